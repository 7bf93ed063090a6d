//! Changes one Consul key, by check-and-set.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::actions::ops::prelude::*;
use crate::actions::values::{NewValue, planned_for_readers, words_for};
use crate::client::guard::Body;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

/// Consul takes a transaction of 512 KiB, in which the value is in Base64.
const LARGEST_VALUE: usize = 380 << 10;

#[derive(Clone, Debug)]
pub struct SetKey {
    key: Text,
    value: NewValue,
}

impl SetKey {
    pub fn of(key: Text) -> Self {
        Self { key, value: NewValue::Unwritten }
    }
}

#[async_trait]
impl Action for SetKey {
    fn permission(&self) -> Permission<'_> {
        Permission::Consul("key", &self.key)
    }

    fn input(&self) -> Option<Input> {
        matches!(self.value, NewValue::Unwritten).then_some(Input::Editor)
    }

    async fn edited(&self, runner: &ActionRunner, site: &SiteId) -> Result<Arc<dyn Action>> {
        let old = runner.datacenter_to_change(site)?.key(&self.key).await?.map(|stored| stored.value);
        Ok(Arc::new(Self { key: self.key.clone(), value: NewValue::from_editor(runner, old).await? }))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, key, datacenter) = (&intent.site, &self.key, runner.datacenter_to_change(&intent.site)?);
        let stored = datacenter.key(key).await?;
        let (index, flags) = stored.as_ref().map_or((0, 0), |stored| (stored.modify_index, stored.flags));
        let old = stored.map(|stored| stored.value);
        let new = self.value.over(&old)?;
        require!(
            new.as_ref().is_none_or(|value| value.len() <= LARGEST_VALUE),
            "the value is past the limit of 380 KiB"
        );

        let operation = if new.is_some() { "cas" } else { "delete-cas" };
        let value = new.as_ref().map(|value| BASE64_STANDARD.encode(value));
        let body = json!([{"KV": {"Verb": operation, "Key": key, "Value": value, "Flags": flags, "Index": index}}]);
        let body = Body::Withheld(body, format!("{operation} of {key} at index {index}").into());
        let (verb, how) = words_for(&old, &new);
        let name = key.rsplit('/').find(|part| !part.is_empty()).unwrap_or(key);
        let mut draft = PlannedStep::new(site, format!("{verb} the key {key}"), name, "No other key changes.".into())
            .sending(Write { body, ..writes::put(site, &["txn"], None, Value::Null) })
            .warning(old.is_none().then(|| format!("There is no key {key}, so this creates it.")));
        draft.step.names = vec![key.clone()];
        draft.step.diff = vec![format!("{key}: {how}").into()];
        let undo = Self { key: key.clone(), value: NewValue::replacing(new.clone(), old) };
        draft.aftermath.undo = Some(Intent::new(site, undo));
        let (key, datacenter) = (key.clone(), Arc::new(datacenter));
        Ok(planned_for_readers(draft, runner, intent, &ObjectRef::ConsulKey(key.clone()), move || {
            let (key, datacenter, new) = (key.clone(), Arc::clone(&datacenter), new.clone());
            async move { Ok(datacenter.key(&key).await?.map(|stored| stored.value) == new) }
        }))
    }
}

fn offers(menu: &mut Menu) {
    if let ObjectRef::ConsulKey(key) = menu.object {
        menu.add("change the key", SetKey::of(key.clone()));
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Change one Consul key, from a file or in the editor
    SetKey {
        key: String,
        /// Holds the new value. Without it the editor opens
        #[arg(long, value_name = "FILE")]
        value_file: Option<PathBuf>,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::SetKey { key, value_file } = self;
        let key = key.trim_start_matches('/');
        // The URL that reads it would lose these parts, and name another key.
        require!(!key.split('/').any(|part| matches!(part, "" | "." | "..")), "a key here has no empty part, . or ..");
        let value = NewValue::from_file(value_file.as_deref())?;
        Ok(vec![Intent::new(&find.datacenter()?, SetKey { key: key.into(), value })])
    }
}
