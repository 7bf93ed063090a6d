//! Keeps the journal: always on this machine, and in each region's shared variable where the config names one.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use tokio::sync::{Mutex, watch};

use crate::actions::prelude::*;
use crate::client::guard::{Confirmed, Step};
use crate::config::store::{JournalFile, SharedItems};

/// No plan and no outcome waits longer for a region that is in trouble.
const TIME_LIMIT: Duration = seconds(3);
const READ_EVERY: Duration = seconds(5);
/// In rounds of reading.
const WRITE_AGAIN_EVERY: usize = 6;
/// What could not be shared in this time stays on this machine.
const WORTH_SHARING: Duration = seconds(86_400);
/// A plan warns of what others did to its object in this time.
const LATELY: Duration = seconds(900);

#[derive(Clone, Default)]
pub struct JournalKeeper {
    pub file: Option<JournalFile>,
    pub who: Text,
    /// By cluster.
    pub variables: BTreeMap<Text, Key>,
    pub latest: watch::Sender<Arc<Journal>>,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    /// With the size that the file had.
    local: (u64, Vec<JournalEntry>),
    /// By region. What was last read stays while it cannot be read again.
    shared: BTreeMap<SiteId, Vec<JournalEntry>>,
    write_failures: BTreeMap<SiteId, Refusal>,
}

impl JournalKeeper {
    pub fn new(directory: Option<&Path>, who: Text, variables: BTreeMap<Text, Key>) -> Self {
        Self { file: directory.map(JournalFile::new), who, variables, ..Self::default() }
    }
}

/// The highest revision of each, oldest first. Of two that are alike, the later counts.
fn merged(entries: impl Iterator<Item = JournalEntry>) -> Vec<JournalEntry> {
    let mut by_id: BTreeMap<Text, JournalEntry> = BTreeMap::new();
    for entry in entries {
        if by_id.get(&entry.id).is_none_or(|known| known.revision <= entry.revision) {
            by_id.insert(entry.id.clone(), entry);
        }
    }
    let mut all: Vec<JournalEntry> = by_id.into_values().collect();
    all.sort_by_key(|entry| entry.at);
    all
}

impl ActionRunner {
    pub fn new_entry(&self, site: &SiteId, kind: EntryKind, text: &str) -> JournalEntry {
        JournalEntry {
            id: format!("{:012x}", fastrand::u64(..1 << 48)).into(),
            revision: 0,
            at: (self.clock)(),
            who: self.journal.who.clone(),
            site: site.clone(),
            ids: Vec::new(),
            names: Vec::new(),
            kind,
            text: Text::new(text.trim()).redacted(),
            is_unshared: self.journal.variables.contains_key(&site.cluster) && self.writer(site).is_ok(),
        }
    }

    /// A note or a mute. `object` is a finding, which stands for its incident, or a job or a node.
    pub fn entry_about(&self, site: &SiteId, object: &ObjectRef, kind: EntryKind, text: &str) -> Option<JournalEntry> {
        let (observation, entry) = (self.latest(), self.new_entry(site, kind, text));
        let name = match object {
            ObjectRef::Finding(id) => {
                let incident = observation.incident_of(id)?;
                let names = incident.root.object_names().take(1).collect();
                return Some(JournalEntry { ids: incident.ids().cloned().collect(), names, ..entry });
            }
            ObjectRef::Job(job) => job.to_string().into(),
            ObjectRef::Node(id) => observation.site(site)?.1.workload.nodes.get(id)?.name.clone(),
            ObjectRef::ConsulNode(name) => name.clone(),
            _ => return None,
        };
        Some(JournalEntry { names: vec![name], ..entry })
    }

    pub fn entry_of_mute(
        &self,
        site: &SiteId,
        object: &ObjectRef,
        span: Duration,
        reason: &str,
    ) -> Option<JournalEntry> {
        let entry = self.entry_about(site, object, EntryKind::Note, reason)?;
        Some(JournalEntry { kind: EntryKind::Mute { until: entry.at + span.min(LONGEST_SHARED_MUTE) }, ..entry })
    }

    /// One for the whole plan. `None` for one that changes nothing.
    pub(super) fn entry_of_plan(&self, confirmed: &Confirmed) -> Option<JournalEntry> {
        let steps = confirmed.steps();
        let first = steps.iter().find(|step| step.operations.iter().any(|each| matches!(each, Operation::Write(_))))?;
        let more =
            if steps.len() > 1 { format!(" and {}", counted(steps.len() - 1, "more step")) } else { String::new() };
        let title = Text::from(format!("{}{more}", first.title)).redacted();
        let names: BTreeSet<&Text> = steps.iter().flat_map(|step| &step.names).collect();
        let entry = self.new_entry(&first.site, EntryKind::Action { title, outcome: None }, confirmed.why());
        Some(JournalEntry { names: names.into_iter().cloned().collect(), ..entry })
    }

    pub async fn enter_outcome(&self, entry: &mut JournalEntry, word: &str) -> Option<String> {
        if let EntryKind::Action { outcome, .. } = &mut entry.kind {
            (*outcome, entry.revision) = (Some(word.into()), entry.revision + 1);
        }
        self.enter(entry).await.err()
    }

    /// Returns whether it was shared. The error says where it did not get to.
    pub async fn enter(&self, entry: &JournalEntry) -> std::result::Result<bool, String> {
        let file = self.journal.file.as_ref().ok_or("not kept: there is no state directory; set XDG_STATE_HOME")?;
        file.append(entry).map_err(|error| format!("not kept: {}: {error}", file.path().display()))?;
        let journal = self.sync_journal(entry.is_unshared).await;
        let is_pending = journal.entries.iter().any(|own| own.id == entry.id && own.is_unshared);
        match self.journal.variables.get(&entry.site.cluster) {
            None => Ok(false),
            Some(_) if !entry.is_unshared => {
                Err("kept on this machine, and not shared: this console is read-only".into())
            }
            Some(_) if is_pending => {
                let why = journal.problems.first().map_or("no region of Nomad is known", |problem| problem);
                Err(format!("kept on this machine, and not shared: {why}"))
            }
            Some(_) => Ok(true),
        }
    }

    pub async fn enter_and_tell(&self, entry: &JournalEntry) -> String {
        match self.enter(entry).await {
            Ok(is_shared) => if is_shared { "shared" } else { "kept on this machine" }.into(),
            Err(problem) => problem,
        }
    }

    /// Consul has no variables, so its entries go to its cluster's first region.
    fn home_of(regions: &[SiteId], entry: &JournalEntry) -> Option<SiteId> {
        let is_home = |region: &&SiteId| entry.is_near(region);
        regions.iter().find(is_home).cloned()
    }

    /// Reads the file and the variables. With `may_write` it also shares what has yet to be.
    pub async fn sync_journal(&self, may_write: bool) -> Arc<Journal> {
        let (keeper, now, mut problems) = (&self.journal, (self.clock)(), Vec::new());
        let mut known = keeper.known.lock().await;
        if let Some(file) = keeper.file.as_ref().filter(|file| file.size() != known.local.0) {
            match (file.size(), file.read()) {
                (size, Ok(entries)) => known.local = (size, merged(entries.into_iter())),
                (_, Err(error)) => problems.push(format!("{} cannot be read: {error}", file.path().display()).into()),
            }
        }
        let shares = |id: &&SiteId| id.provider == Provider::Nomad && keeper.variables.contains_key(&id.cluster);
        let regions: Vec<SiteId> = self.latest().sites().map(|(_, site)| &site.id).filter(shares).cloned().collect();
        let exchange = |region: &SiteId| {
            let is_due = |entry: &&JournalEntry| {
                may_write
                    && entry.is_unshared
                    && now.since(entry.at) < WORTH_SHARING
                    && Self::home_of(&regions, entry).as_ref() == Some(region)
            };
            self.exchange(region.clone(), known.local.1.iter().filter(is_due).cloned().collect())
        };
        let outcomes = join_all(regions.iter().map(exchange).collect::<Vec<_>>()).await;
        for (region, (read, written)) in regions.iter().zip(outcomes) {
            match written {
                Some(Err(why)) => drop(known.write_failures.insert(region.clone(), why)),
                Some(Ok(())) => drop(known.write_failures.remove(region)),
                None => {}
            }
            let why = match read {
                Ok(items) => {
                    known.shared.insert(region.clone(), items.entries(&region.cluster, now));
                    known.write_failures.get(region).cloned()
                }
                Err(why) => Some(why),
            };
            problems.extend(why.map(|why| format!("the shared variable in {region}: {why}").into()));
        }
        let mut entries = merged(known.local.1.iter().chain(known.shared.values().flatten()).cloned());
        for entry in &mut entries {
            entry.is_unshared &= now.since(entry.at) < WORTH_SHARING;
        }
        let journal = Arc::new(Journal { entries, problems, variables: keeper.variables.values().cloned().collect() });
        keeper.latest.send_replace(Arc::clone(&journal));
        journal
    }

    /// Returns what the variable holds, and how the write went if one was due.
    async fn exchange(&self, site: SiteId, own: Vec<JournalEntry>) -> (Result<SharedItems>, Option<Result<()>>) {
        let late = || Refusal(format!("no answer within {}", brief(TIME_LIMIT)));
        let mut last_read = Err(late());
        let attempts = async {
            let variable = self.journal.variables.get(&site.cluster).ok_or_else(late)?;
            loop {
                let stored = self.connections.region(&site)?.variable(variable).await?.unwrap_or_default();
                let items = SharedItems::of(stored.items.0).map_err(|why| Refusal(why.into()))?;
                let (wanted, now) = (items.with(&own, (self.clock)()), (self.clock)());
                let is_current = own.is_empty() || wanted == items.with(&[], now);
                last_read = Ok(items);
                if is_current {
                    return Ok(());
                }
                if self.writer(&site)?.share(&site, variable, stored.modify_index, &wanted).await? {
                    last_read = Ok(wanted);
                    return Ok(());
                }
                tokio::time::sleep(Duration::from_millis(fastrand::u64(20..150))).await;
            }
        };
        let outcome = tokio::time::timeout(TIME_LIMIT, attempts).await.unwrap_or_else(|_| Err(late()));
        let read = last_read.map_err(|unread| outcome.clone().err().unwrap_or(unread));
        (read, (!own.is_empty()).then_some(outcome))
    }

    /// For as long as the dashboard is open.
    pub async fn follow_journal(mut self) {
        self.sync_journal(false).await;
        let _ = self.observations.wait_for(|observation| observation.sites().next().is_some()).await.map(drop);
        for round in (0..WRITE_AGAIN_EVERY).cycle() {
            self.sync_journal(round == 0).await;
            tokio::time::sleep(READ_EVERY).await;
        }
    }

    /// What someone else has lately done to the same object.
    pub(super) fn acts_of_others(&self, step: &Step) -> Option<String> {
        let (journal, now) = (Arc::clone(&self.journal.latest.borrow()), (self.clock)());
        let is_of_another = |entry: &&JournalEntry| {
            matches!(entry.kind, EntryKind::Action { .. })
                && entry.who != self.journal.who
                && now.since(entry.at) < LATELY
                && entry.is_near(&step.site)
                && entry.names.iter().any(|name| step.names.contains(name))
        };
        let entry = journal.entries.iter().rfind(is_of_another)?;
        Some(format!("Someone else acted on this at {}Z. {}.", entry.at.clock(), entry.sentence()))
    }
}
