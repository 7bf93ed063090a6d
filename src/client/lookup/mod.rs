//! Reads that a screen asks for and that end with it. Nothing here is kept in the engine or changes a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use line_buffer::Label;
use similar::TextDiff;

use crate::client::api::consul::Datacenter;
use crate::client::api::job_secrets::JobSecrets;
use crate::client::api::nomad::Region;
use crate::client::api::{Result, SiteApi, Transport, hcl_secrets, secrets};
use crate::cluster::{
    AgentRef, Failure, FailureKind, Key, LogPattern, ObjectRef, Provider, SiteId, Text, Time, quote, seconds,
};

pub mod line_buffer;
mod logs;

mod checks;
pub mod search;

pub use self::checks::{CheckSource, Checks, ConsulEntries};
pub use self::line_buffer::{LineBuffer, LogLine};
pub use self::logs::{Follower, LogFeed, LogSource, MOST_STREAMS};

pub use crate::client::api::nomad::{Alteration, History};
/// The way to each cluster.
#[derive(Clone, Default)]
pub struct Connections(BTreeMap<(Text, Provider), Arc<Transport>>);

impl Connections {
    pub fn add(&mut self, cluster: &Text, transport: Arc<Transport>) {
        self.0.insert((cluster.clone(), transport.connection.provider), transport);
    }

    pub fn of_cluster(&self, cluster: &Text, provider: Provider) -> Option<Arc<Transport>> {
        self.0.get(&(cluster.clone(), provider)).cloned()
    }

    pub fn transport(&self, site: &SiteId) -> Result<Arc<Transport>> {
        let unknown = || Failure::new(FailureKind::Setup, format!("{} has no {} address", site.cluster, site.provider));
        self.of_cluster(&site.cluster, site.provider).ok_or_else(unknown)
    }

    pub fn region(&self, site: &SiteId) -> Result<Region> {
        Ok(Region::new(self.transport(site)?, site.name.clone()))
    }

    pub fn datacenter(&self, site: &SiteId) -> Result<Datacenter> {
        Ok(Datacenter { transport: self.transport(site)?, name: site.name.clone() })
    }

    /// An object's JSON, with what may be secret masked unless it is to be revealed.
    pub async fn json(&self, site: &SiteId, object: &ObjectRef, reveal: bool) -> Result<LineBuffer> {
        let mut value = match site.provider {
            Provider::Nomad => self.region(site)?.raw(object).await?,
            Provider::Consul => self.datacenter(site)?.raw(object).await?,
        };
        if !reveal {
            let known = match object
                .allocation_id()
                .filter(|_| site.provider == Provider::Nomad && !matches!(object, ObjectRef::Registration(_)))
            {
                Some(id) => self.region(site)?.job_secrets(id).await?,
                None => JobSecrets::of(&value),
            };
            secrets::mask(&mut value, &mut Vec::new(), &known);
        }
        Ok(LineBuffer::of(format!("{value:#}").as_bytes()))
    }

    /// The end of a task's stdout and then of its stderr, with secrets masked as in any quote.
    pub async fn last_lines(&self, site: &SiteId, allocation: &str, task: &str) -> Result<Vec<Text>> {
        const OF_EACH_STREAM: usize = 3;
        let region = self.region(site)?;
        let (secrets, mut found) = (region.job_secrets(allocation).await?, Vec::new());
        for stream in ["stdout", "stderr"] {
            let text = secrets.masked(&region.log_end(allocation, task, stream).await?);
            let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
            found.extend(lines.iter().skip(lines.len().saturating_sub(OF_EACH_STREAM)).map(|line| quote(line)));
        }
        Ok(found)
    }

    /// What an agent has logged as warnings and errors since it was first asked for, as quotes.
    pub async fn warnings(&self, site: &SiteId, agent: &AgentRef) -> Result<Vec<LogPattern>> {
        Ok(SiteApi::from(&self.region(site)?).warnings(agent).await?.patterns)
    }

    /// As it was written if the server kept that, and otherwise as JSON.
    pub async fn specification(&self, site: &SiteId, job: &Key, reveal: bool) -> Result<LineBuffer> {
        let region = self.region(site)?;
        if let Some(source) = region.hcl_source(job).await? {
            let known = JobSecrets::of(&region.raw(&ObjectRef::job(job)).await?);
            if let Some(shown) = if reveal { Some(source) } else { hcl_secrets::mask(&source, &known) } {
                return Ok(LineBuffer::of(shown.as_bytes()));
            }
        }
        let mut buffer = self.json(site, &ObjectRef::job(job), reveal).await?;
        let raw = "Nomad has kept no HCL 2 of this version, so this is its JSON".into();
        buffer.lines.push_front(LogLine { label: Label::default(), raw, is_remark: true, order: Time::default() });
        Ok(buffer)
    }

    /// The items of a variable, or the one value of a key with no name. `None` if it does not exist.
    pub async fn values(&self, site: &SiteId, object: &ObjectRef) -> Result<Option<Vec<(Text, Vec<u8>)>>> {
        Ok(match object {
            ObjectRef::Variable(variable) => self.region(site)?.variable(variable).await?.map(|stored| {
                stored.items.0.into_iter().map(|(name, value)| (name.into(), value.into_bytes())).collect()
            }),
            ObjectRef::ConsulKey(key) => {
                self.datacenter(site)?.key(key).await?.map(|stored| vec![(Text::default(), stored.value)])
            }
            _ => None,
        })
    }

    pub async fn history(&self, site: &SiteId, job: &Key) -> Result<History> {
        Ok(History::of(&self.region(site)?.raw(&ObjectRef::Versions(job.clone(), None)).await?))
    }

    pub async fn file(&self, site: &SiteId, allocation: &str, path: &str, reveal: bool) -> Result<LineBuffer> {
        let region = self.region(site)?;
        let (content, whole) = region.file_start(allocation, path).await?;
        let is_binary = content.contains(&0);
        let mut buffer = match () {
            () if is_binary => LineBuffer::default(),
            () if reveal => LineBuffer::of(&content),
            () => {
                let known = region.job_secrets(allocation).await?;
                let lines: Vec<String> =
                    String::from_utf8_lossy(&content).lines().map(|line| secrets::mask_line(line, &known)).collect();
                LineBuffer::of(lines.join("\n").as_bytes())
            }
        };
        match () {
            () if is_binary => buffer.remark(&Label::default(), &format!("{whole} bytes that are not text")),
            () if whole == 0 => buffer.remark(&Label::default(), "this file is empty"),
            () if whole > content.len() => {
                buffer
                    .remark(&Label::default(), &format!("only the first {} of {whole} bytes are shown", content.len()));
            }
            () => {}
        }
        Ok(buffer)
    }

    /// The lines of a unified diff from one allocation's file to another's, each masked and as it is.
    pub async fn diff(&self, site: &SiteId, path: &str, from: &Text, to: &Text) -> Result<Vec<(Text, Text)>> {
        let region = self.region(site)?;
        let (old, new) = tokio::try_join!(region.file(from, path), region.file(to, path))?;
        let diff = TextDiff::configure().timeout(seconds(1)).diff_lines(&old, &new);
        let diff = diff.unified_diff().context_radius(1).to_string();
        let known = region.secrets_of_allocations([from.clone(), to.clone()].into()).await;
        let masked = |line: &str| match line.split_at_checked(1) {
            Some((sign @ ("+" | "-" | " "), rest)) => format!("{sign}{}", secrets::mask_line(rest, &known)).into(),
            _ => Text::new(line),
        };
        Ok(diff.lines().map(|line| (masked(line), Text::new(line))).collect())
    }
}
