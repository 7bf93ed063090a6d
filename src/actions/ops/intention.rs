//! Allows or denies calls between two services of the mesh, or removes the intention about them.

use crate::actions::ops::prelude::*;
use crate::client::api::consul::Datacenter;
use crate::client::api::transport::request::Request;
use crate::client::resources::Resource;
use crate::client::resources::intention_check::IntentionCheck;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

/// From it on, intentions are parts of configuration entries, and have no id.
const BY_NAMES_SINCE: Release = Release([1, 9, 0]);

#[derive(Clone, Debug)]
pub struct SetIntention {
    pub source: Text,
    pub destination: Text,
    /// `None` removes it.
    pub allows: Option<bool>,
}

/// As the leader has them, whole, so that their descriptions and meta can be written back.
async fn intentions(datacenter: &Datacenter) -> Result<Vec<Value>> {
    let request = datacenter.scoped(Request::get("connect/intentions").with("consistent", "").needs("intentions:read"));
    let mut all = datacenter.transport.send(&request).await?.list(|each: Value| each).await?.rows;
    all.retain(|each| each["SourcePeer"].as_str().is_none_or(str::is_empty));
    Ok(all)
}

fn names(intention: &Value) -> [Text; 2] {
    ["SourceName", "DestinationName"].map(|field| intention[field].as_str().unwrap_or_default().into())
}

fn allows(intention: &Value) -> Option<bool> {
    intention["Action"].as_str().filter(|action| !action.is_empty()).map(|action| action == "allow")
}

impl SetIntention {
    fn subcommand(allows: Option<bool>) -> &'static str {
        allows.map_or("remove-intention", |allows| if allows { "allow-calls" } else { "deny-calls" })
    }

    pub fn label(&self) -> String {
        let Self { source, destination, .. } = self;
        match self.allows {
            Some(allows) => format!("{} calls from {source} to {destination}", if allows { "allow" } else { "deny" }),
            None => format!("remove the intention {source} => {destination}"),
        }
    }

    async fn stored(&self, datacenter: &Datacenter) -> Result<Option<Value>> {
        let own = [self.source.clone(), self.destination.clone()];
        Ok(intentions(datacenter).await?.into_iter().find(|each| names(each) == own))
    }

    fn request(&self, site: &SiteId, stored: Option<&Value>, has_ids: bool) -> Write {
        let body = self.allows.map_or(Value::Null, |allows| {
            let kept = |field: &str| stored.map_or(Value::Null, |stored| stored[field].clone());
            json!({"SourceName": self.source, "DestinationName": self.destination, "SourceType": "consul",
                "Action": if allows { "allow" } else { "deny" }, "Description": kept("Description"), "Meta": kept("Meta")})
        });
        let method = if self.allows.is_some() { "PUT" } else { "DELETE" };
        match stored.and_then(|stored| stored["ID"].as_str()).filter(|id| !id.is_empty()) {
            Some(id) => Write { method, ..writes::put(site, &["connect", "intentions", id], None, body) },
            None if has_ids => Write { method: "POST", ..writes::put(site, &["connect", "intentions"], None, body) },
            None => {
                let mut request = writes::put(site, &["connect", "intentions", "exact"], None, body);
                request.query.extend([("source", self.source.clone()), ("destination", self.destination.clone())]);
                Write { method, ..request }
            }
        }
    }
}

#[async_trait]
impl Action for SetIntention {
    fn permission(&self) -> Permission<'_> {
        Permission::Consul("intention", &self.destination)
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, datacenter) = (&intent.site, runner.datacenter_to_change(&intent.site)?);
        let Self { source, destination, .. } = self;
        let stored = self.stored(&datacenter).await?;
        let before = stored.as_ref().and_then(allows);
        require!(
            stored.is_none() || before.is_some(),
            "{source} => {destination} has rules for HTTP requests, which are not changed here"
        );
        require!(
            before != self.allows,
            "there is {} {source} => {destination}",
            if before.is_some() { "already such an intention" } else { "no intention" }
        );
        let covers = |own: &Text, name: &Text| *own == "*" || own == name;
        let wider = intentions(&datacenter).await?.into_iter().filter(|each| {
            let [from, to] = names(each);
            covers(&from, source) && covers(&to, destination) && (&from, &to) != (source, destination)
        });
        let impact = match (self.allows, wider.max_by_key(|each| each["Precedence"].as_u64())) {
            (Some(true), _) => "New connections are accepted within seconds.".into(),
            (Some(false), _) => "New connections are refused within seconds.".into(),
            (None, Some(next)) => {
                format!("Then {} decides, whose action is {}.", names(&next).join(" => "), next["Action"])
            }
            (None, None) => "Then Consul's default decides.".into(),
        };
        let members = datacenter.transport.members().await?;
        let has_ids = members
            .iter()
            .any(|each| each.is_alive() && Release::parse(&each.version).is_some_and(|own| own < BY_NAMES_SINCE));
        let is_wide = *source == "*" || *destination == "*";
        let warning = is_wide.then(|| "It is about every service that has no intention of its own.".to_owned());
        Ok(PlannedStep::new(site, self.label(), destination, format!("{impact} Intentions hold in every datacenter."))
            .sending(self.request(site, stored.as_ref(), has_ids))
            .resting_on(stored.as_ref().map(|stored| &stored["ModifyIndex"]))
            .warning(warning)
            .undone_by([Self::subcommand(before).into(), source.to_string(), destination.to_string()])
            .verified_by((Arc::new(datacenter), self.clone()), move |(datacenter, wanted), _| async move {
                let is_stored = wanted.stored(&datacenter).await?.as_ref().and_then(allows) == wanted.allows;
                if is_wide || !is_stored {
                    return Ok(Progress::when(
                        is_stored,
                        format!("Consul {} it so", if is_stored { "has" } else { "does not have" }),
                    ));
                }
                let may =
                    IntentionCheck::fetch(&datacenter, &(wanted.source.clone(), wanted.destination.clone())).await?;
                let verdict = format!(
                    "Consul says that {} may {}call {}",
                    wanted.source,
                    if may { "" } else { "not " },
                    wanted.destination
                );
                Ok(Progress::when(wanted.allows.is_none_or(|allows| allows == may), verdict))
            }))
    }
}

/// Stands for the intentions that deny calls of one service, until one is chosen.
#[derive(Debug)]
struct Denials(Text);

#[async_trait]
impl Action for Denials {
    fn permission(&self) -> Permission<'_> {
        Permission::Consul("intention", &self.0)
    }

    fn input(&self) -> Option<Input> {
        Some(Input::Choice)
    }

    async fn choices(&self, runner: &ActionRunner, site: &SiteId) -> Result<Choices> {
        let mut choices = Choices::new();
        for intention in intentions(&runner.datacenter_to_change(site)?).await? {
            let [source, destination] = names(&intention);
            if allows(&intention) == Some(false) && (source == self.0 || destination == self.0) {
                for allows in [Some(true), None] {
                    let action = SetIntention { source: source.clone(), destination: destination.clone(), allows };
                    choices.push((action.label(), Arc::new(action)));
                }
            }
        }
        require!(!choices.is_empty(), "no intention that names {} denies a call", self.0);
        Ok(choices)
    }

    async fn plan(&self, _: &ActionRunner, _: &Intent) -> Result<PlannedStep> {
        Err(Refusal("an intention has yet to be chosen".into()))
    }
}

fn offers(menu: &mut Menu) {
    let ObjectRef::Service(service) = menu.object else { return };
    let proxy = Key::new("", format!("{}{SIDECAR}", service.name));
    if menu.site.id.provider == Provider::Consul && !menu.site.registry.instances(&proxy).is_empty() {
        menu.add("change or remove an intention that denies a call", Denials(service.name.clone()));
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Allow one service of the mesh to call another
    AllowCalls { source: String, destination: String },
    /// Deny one service of the mesh to call another
    DenyCalls { source: String, destination: String },
    /// Remove the intention about calls from one service to another
    RemoveIntention { source: String, destination: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let (source, destination, allows) = match self {
            Self::AllowCalls { source, destination } => (source, destination, Some(true)),
            Self::DenyCalls { source, destination } => (source, destination, Some(false)),
            Self::RemoveIntention { source, destination } => (source, destination, None),
        };
        let action = SetIntention { source: source.into(), destination: destination.into(), allows };
        Ok(vec![Intent::new(&find.datacenter()?, action)])
    }
}
