//! What the config file says of the dashboard's keys.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default)]
pub struct KeySettings {
    /// By the command's name.
    pub remapped: BTreeMap<String, Vec<String>>,
    pub custom: Vec<CustomCommand>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CustomCommand {
    /// Its name in the footer and the help
    #[schemars(with = "String")]
    pub name: crate::cluster::Text,
    /// A key that no other command has
    pub key: String,
    /// A command for `sh`. It gets the terminal, and the row's names in its environment
    pub run: String,
    /// It applies only to rows that have all these names
    #[serde(default)]
    pub needs: Vec<RowName>,
    /// It changes nothing, so it runs without a question, and in read-only mode too
    #[serde(default)]
    pub harmless: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RowName {
    Cluster,
    Region,
    Namespace,
    Job,
    Allocation,
    Node,
    NodeId,
    Service,
    Server,
    Incident,
}

impl RowName {
    pub fn variable(self) -> String {
        format!("NOMADSCOPE_{self}").to_uppercase()
    }
}
