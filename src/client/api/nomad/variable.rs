//! One Nomad variable, with its values.

use crate::client::api::nomad::prelude::*;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct StoredVariable {
    pub items: OrEmpty<BTreeMap<String, String>>,
    pub modify_index: u64,
    /// In nanoseconds.
    pub modify_time: i64,
    pub lock: Option<IgnoredAny>,
}

impl Region {
    pub async fn variable(&self, variable: &Key) -> Result<Option<StoredVariable>> {
        let request = self.get_named("var", variable).needs("read on that variable");
        Ok(self.single::<StoredVariable, _>(request).await?.rows.pop())
    }
}
