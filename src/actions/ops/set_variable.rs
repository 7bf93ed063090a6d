//! Changes one item of a Nomad variable, by check-and-set.

use crate::actions::ops::prelude::*;
use crate::actions::values::{NewValue, StoredValue, planned_for_readers, words_for};
use crate::client::api::nomad::StoredVariable;
use crate::client::guard::Body;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

/// Of all names and values together.
const LARGEST_VARIABLE: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct SetVariable {
    variable: Key,
    item: Item,
    value: NewValue,
}

#[derive(Clone, Debug)]
enum Item {
    Unchosen,
    /// The user has yet to name it.
    New,
    Named(String),
}

impl SetVariable {
    pub fn of(variable: Key) -> Self {
        Self { variable, item: Item::Unchosen, value: NewValue::Unwritten }
    }

    fn with_item(&self, item: Item) -> Arc<dyn Action> {
        Arc::new(Self { item, ..self.clone() })
    }

    async fn read(&self, region: &Region) -> Result<(&str, StoredVariable, StoredValue)> {
        let Item::Named(item) = &self.item else { return Err(Refusal(format!("name an item of {}", self.variable))) };
        let stored = region.variable(&self.variable).await?.unwrap_or_default();
        let value = stored.items.0.get(item).map(|value| value.as_bytes().to_vec());
        Ok((item, stored, value))
    }
}

#[async_trait]
impl Action for SetVariable {
    fn permission(&self) -> Permission<'_> {
        Permission::Variable
    }

    fn since_nomad(&self) -> Option<[u32; 2]> {
        Some([1, 4])
    }

    fn input(&self) -> Option<Input> {
        match (&self.item, &self.value) {
            (Item::Unchosen, _) => Some(Input::Choice),
            (Item::New, _) => Some(Input::Line("It does not exist yet. What is its first item named?".into())),
            (_, NewValue::Unwritten) => Some(Input::Editor),
            _ => None,
        }
    }

    async fn choices(&self, runner: &ActionRunner, site: &SiteId) -> Result<Choices> {
        let Some(stored) = runner.region(site)?.variable(&self.variable).await? else {
            return Ok(vec![("a new item".into(), self.with_item(Item::New))]);
        };
        Ok(stored.items.0.into_keys().map(|item| (item.clone(), self.with_item(Item::Named(item)))).collect())
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        require!(!answer.is_empty(), "an item needs a name");
        Ok(self.with_item(Item::Named(answer.into())))
    }

    async fn edited(&self, runner: &ActionRunner, site: &SiteId) -> Result<Arc<dyn Action>> {
        let (.., old) = self.read(&runner.region(site)?).await?;
        Ok(Arc::new(Self { value: NewValue::from_editor(runner, old).await?, ..self.clone() }))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, variable, region) = (&intent.site, &self.variable, runner.region(&intent.site)?);
        let (item, stored, old) = self.read(&region).await?;
        require!(stored.lock.is_none(), "{variable} is locked, and only the holder of the lock can write it");
        let (new, mut items) = (self.value.over(&old)?, stored.items.0);
        let warning = match () {
            () if old.is_some() => None,
            () if items.is_empty() => Some(format!("There is no variable {variable}, so this creates it.")),
            () => Some(format!("{variable} has no item {item}, so this adds one beside {}.", listed(items.keys(), 8))),
        };
        let kept = counted(items.keys().filter(|name| *name != item).count(), "other item");
        match &new {
            Some(value) => items.insert(item.into(), String::from_utf8_lossy(value).into()),
            None => items.remove(item),
        };
        let bytes: usize = items.iter().map(|(name, value)| name.len() + value.len()).sum();
        require!(bytes <= LARGEST_VARIABLE, "{variable} would have {bytes} bytes, and Nomad's limit is 64 KiB");

        let path: Vec<&str> = std::iter::once("var").chain(variable.name.split('/')).collect();
        let mut request = writes::delete(site, &path, Some(&variable.namespace));
        request.query.push(("cas", stored.modify_index.to_string().into()));
        if !items.is_empty() {
            let body = json!({"Namespace": variable.namespace, "Path": variable.name, "Items": items});
            request = Write { method: "PUT", body: Body::Withheld(body, "its items".into()), ..request };
        }
        let (verb, how) = words_for(&old, &new);
        let title = format!("{verb} the item {item} of the variable {variable}");
        let mut draft =
            PlannedStep::new(site, title, item, format!("It keeps {kept}.")).sending(request).warning(warning);
        draft.step.names = vec![variable.to_string().into()];
        draft.step.diff = vec![format!("{item}: {how}").into()];
        draft.aftermath.undo =
            Some(Intent::new(site, Self { value: NewValue::replacing(new.clone(), old), ..self.clone() }));
        let action = self.clone();
        Ok(planned_for_readers(draft, runner, intent, &ObjectRef::Variable(variable.clone()), move || {
            let (action, region, new) = (action.clone(), region.clone(), new.clone());
            async move { Ok(action.read(&region).await?.2 == new) }
        }))
    }
}

fn offers(menu: &mut Menu) {
    if let ObjectRef::Variable(variable) = menu.object {
        menu.add("change an item of the variable", SetVariable::of(variable.clone()));
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Change one item of a Nomad variable, from a file or in the editor
    SetVariable {
        path: String,
        /// Needed if the variable has several
        item: Option<String>,
        /// Holds the new value. Without it the editor opens
        #[arg(long, value_name = "FILE")]
        value_file: Option<PathBuf>,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::SetVariable { path, item, value_file } = self;
        // It is not quoted, since it would hold the value.
        require!(
            !item.iter().chain([&path]).any(|word| word.is_empty() || word.contains('=')),
            "give the path and the item's name alone; the value comes from --value-file or the editor"
        );
        let site = find.region()?;
        let variable = variable_key(path.trim_matches('/'), &find.namespace(&site)?);
        let (item, value) = (item.map_or(Item::Unchosen, Item::Named), NewValue::from_file(value_file.as_deref())?);
        Ok(vec![Intent::new(&site, SetVariable { variable, item, value })])
    }
}
