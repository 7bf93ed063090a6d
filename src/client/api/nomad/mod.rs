//! Reads from one Nomad region.

mod allocation;
mod capacity;
mod client;
mod dependencies;
mod events;
mod files;
mod inspect;
mod job;
mod job_reads;
mod keyring;
mod masking;
mod named_jobs;
mod node;
mod placement;
mod plan;
mod plan_diff;
mod policies;
mod prelude;
mod replication;
mod scheduling;
mod service;
mod tail;
mod template;
mod template_loops;
mod template_syntax;
mod usage;
mod variable;
mod versions;
mod volumes;

use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

pub use self::client::CLIENT_TIMEOUT;
pub use self::events::{EventStream, Frame};

pub use self::files::DirectoryEntry;
pub use self::job_reads::is_misrouted;
pub use self::masking::{secrets_with_variables, variables_of};
pub use self::plan::{PlannedUpdates, spec_of};
pub use self::tail::{LOG_END, Origin};
pub use self::variable::StoredVariable;
pub use self::versions::{Alteration, BOOKKEEPING, History};
pub use self::volumes::MOST_VOLUMES;
use super::transport::request::Request;
use super::{Result, Transport};
use crate::cluster::{Failure, FailureKind, Key, Listing, Source, Text, seconds};

/// A namespace that does not exist.
pub const ACCESS_TEST: &str = "nomadscope-access-test";

#[derive(Clone)]
pub struct Region {
    pub transport: Arc<Transport>,
    pub name: Text,
    /// Whether reads go to the leader. Otherwise any server answers from its own state.
    pub(super) consistent: bool,
    /// The only one that its lists cover.
    namespace: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Named {
    name: Text,
}

impl Region {
    pub fn new(transport: Arc<Transport>, name: Text) -> Self {
        Self { namespace: transport.connection.namespace.clone(), transport, name, consistent: false }
    }

    pub fn consistent(&self) -> Self {
        Self { consistent: true, ..self.clone() }
    }

    /// For an action that reaches past the namespace that is watched.
    pub fn in_all_namespaces(&self) -> Self {
        Self { namespace: None, ..self.clone() }
    }

    /// Sorted, and silently cut down to those that the token may see.
    pub async fn namespaces(&self) -> Result<Vec<Text>> {
        let reply = self.transport.send(&self.get("namespaces")).await?;
        let mut names = reply.list(|namespace: Named| namespace.name).await?.rows;
        names.sort();
        Ok(names)
    }

    /// Nomad does not say when a list leaves something out, so this asks about a namespace that only a wildcard
    /// rule can cover.
    pub async fn sees_all_namespaces(&self) -> Result<()> {
        let limited = |why: String| Err(Failure::new(FailureKind::Denied, why));
        if let Some(namespace) = &self.namespace {
            return limited(format!("only the namespace {namespace} is watched"));
        }
        match self.job(&Key::new(ACCESS_TEST, "none")).await {
            Err(failure) if failure.kind == FailureKind::Denied => {
                limited("the token lacks read-job on namespace \"*\", so some namespaces may be hidden".into())
            }
            Ok(_) => match self.closed_namespace().await {
                Some(name) => limited(format!("the token lacks read-job on the namespace {name}, which is hidden")),
                None => Ok(()),
            },
            Err(failure) => Err(failure),
        }
    }

    /// A rule for one namespace replaces the wildcard's. `None` too where the token's policies cannot be read.
    async fn closed_namespace(&self) -> Option<String> {
        self.transport.connection.token.as_ref()?;
        let grants = self.transport.nomad_grants(&self.name).await.ok()??;
        let has = |scope: &str, word: &str| grants.iter().any(|own| own.0 == scope && own.1 == word);
        let mut closed = grants.iter().filter(|(scope, _)| has(scope, "deny") || !has(scope, "read-job"));
        closed.find_map(|(scope, _)| Some(scope.strip_prefix("namespace:")?.to_owned()))
    }

    /// A blocking query: returns the table's index once that has passed `after`, or after a few seconds.
    pub async fn await_change(&self, table: Source, after: u64) -> Result<u64> {
        let request = match table {
            Source::Nodes => self.get("nodes").needs("node:read"),
            Source::Jobs => self.get_all("jobs").needs("list-jobs"),
            Source::Allocations => self.get_all("allocations").with("task_states", false),
            Source::Evaluations => self.get_all("evaluations"),
            Source::Deployments => self.get_all("deployments"),
            _ => self.get_all("services"),
        };
        let request = request.with("per_page", 1).with("index", after).with("wait", "5s").within(seconds(10));
        Ok(self.transport.send(&request).await?.list(|_: IgnoredAny| ()).await?.index)
    }

    pub fn get(&self, path: &str) -> Request {
        let request = self.transport.in_site(Request::get(path), &self.name);
        if self.consistent { request } else { request.stale() }
    }

    fn watched_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("*")
    }

    /// A list across the watched namespaces.
    pub fn get_all(&self, path: &str) -> Request {
        self.get(path).with("namespace", self.watched_namespace()).needs("read-job").bulky()
    }

    pub fn get_named(&self, path: &str, key: &Key) -> Request {
        self.get(path).join(&key.name).with("namespace", &key.namespace).needs("read-job")
    }

    pub async fn list<W: DeserializeOwned, T: From<W>>(&self, request: Request) -> Result<Listing<T>> {
        self.transport.send(&request).await?.list(T::from).await
    }

    /// One object, or no rows if Nomad itself says that there is none.
    pub async fn single<W: DeserializeOwned, T: From<W>>(&self, request: Request) -> Result<Listing<T>> {
        let reply = self.transport.send_accepting(&request, &[404]).await?;
        let index = reply.index().unwrap_or(0);
        let rows = if reply.status().is_success() { vec![T::from(reply.json::<W>().await?)] } else { Vec::new() };
        Ok(Listing { index, rows })
    }
}
