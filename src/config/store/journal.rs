//! The stored forms of a journal: `journal.jsonl` on this machine, and the items of the shared variable.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cluster::{
    EntryKind, JournalEntry, LONGEST_NOTE, LONGEST_SHARED_MUTE, Provider, SiteId, Text, Time, seconds,
};

const VERSION: u32 = 1;
/// The item that holds it. A variable without it is someone else's.
const VERSION_ITEM: &str = "nomadscope_version";
/// Nomad's limit is 64 KiB for all names and values.
const LARGEST_VARIABLE: usize = 60 << 10;
const SHARED_FOR: Duration = seconds(14 * 86_400);
/// An entry from further ahead would never be pruned.
const CLOCKS_DIFFER_BY: Duration = seconds(300);
const MOST_NAMES: usize = 20;
const TAIL_BYTES: u64 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    version: u32,
    id: Text,
    revision: u32,
    at: Text,
    who: Text,
    cluster: Text,
    provider: Text,
    region: Text,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ids: Vec<Text>,
    names: Vec<Text>,
    kind: Text,
    text: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Text>,
    /// Only on this machine.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    to_share: bool,
}

fn short(text: &Text) -> Text {
    text[..text.floor_char_boundary(LONGEST_NOTE)].into()
}

fn to_json(entry: &JournalEntry, to_share: bool) -> String {
    let JournalEntry { id, revision, at, who, site, ids, mut names, kind, text, .. } = entry.clone();
    names.truncate(MOST_NAMES);
    let (kind, until, action, outcome) = match kind {
        EntryKind::Note => ("note", None, None, None),
        EntryKind::Mute { until } => ("mute", Some(until.to_string().into()), None, None),
        EntryKind::Action { title, outcome } => ("action", None, Some(short(&title)), outcome),
    };
    let (at, kind, provider) = (at.to_string().into(), kind.into(), site.provider.program().into());
    let (version, cluster, region, text) = (VERSION, site.cluster, site.name, short(&text));
    let stored = Stored {
        version,
        id,
        revision,
        at,
        who,
        cluster,
        provider,
        region,
        ids,
        names,
        kind,
        text,
        until,
        action,
        outcome,
        to_share,
    };
    serde_json::to_string(&stored).unwrap_or_default()
}

fn from_json(json: &str) -> Option<JournalEntry> {
    let stored = serde_json::from_str::<Stored>(json).ok().filter(|stored| stored.version == VERSION)?;
    let at = Time::parse(&stored.at)?;
    let kind = match &*stored.kind {
        "note" => EntryKind::Note,
        "mute" => EntryKind::Mute { until: Time::parse(&stored.until?)?.min(at + LONGEST_SHARED_MUTE) },
        "action" => EntryKind::Action { title: short(&stored.action?), outcome: stored.outcome.as_ref().map(short) },
        _ => return None,
    };
    let provider = if stored.provider == Provider::Consul.program() { Provider::Consul } else { Provider::Nomad };
    let site = SiteId { cluster: stored.cluster, provider, name: stored.region };
    let Stored { id, revision, ids, names, to_share: is_unshared, .. } = stored;
    Some(JournalEntry {
        id,
        revision,
        at,
        who: short(&stored.who),
        site,
        ids,
        names,
        kind,
        text: short(&stored.text),
        is_unshared,
    })
}

#[derive(Clone)]
pub struct JournalFile(PathBuf);

impl JournalFile {
    pub fn new(directory: &Path) -> Self {
        Self(directory.join("journal.jsonl"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn append(&self, entry: &JournalEntry) -> io::Result<()> {
        super::make_directory(self.0.parent().unwrap_or(&self.0))?;
        let mut file = File::options().create(true).append(true).mode(0o600).open(&self.0)?;
        // The line break comes first, so that a line that a full disk tore does not swallow this one.
        file.write_all(format!("\n{}", to_json(entry, entry.is_unshared)).as_bytes())
    }

    /// Grows with each entry.
    pub fn size(&self) -> u64 {
        self.0.metadata().map_or(0, |metadata| metadata.len())
    }

    /// Every revision of the latest entries.
    pub fn read(&self) -> io::Result<Vec<JournalEntry>> {
        let mut file = match File::open(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            opened => opened?,
        };
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(self.size().saturating_sub(TAIL_BYTES)))?;
        file.take(TAIL_BYTES).read_to_end(&mut tail)?;
        Ok(String::from_utf8_lossy(&tail).lines().filter_map(from_json).collect())
    }
}

/// One item for each entry, named by its id.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SharedItems(pub BTreeMap<String, String>);

impl SharedItems {
    /// The items of a variable, which are none if it does not exist.
    pub fn of(items: BTreeMap<String, String>) -> Result<Self, &'static str> {
        match items.get(VERSION_ITEM).map(|version| version.parse::<u32>()) {
            None if items.is_empty() => Ok(Self(items)),
            Some(Ok(VERSION)) => Ok(Self(items)),
            Some(Ok(_)) => Err("it is from another version of nomadscope"),
            _ => Err("it holds something else; name a path that is free"),
        }
    }

    /// Its writers may know the cluster by other names than this.
    pub fn entries(&self, cluster: &Text, now: Time) -> Vec<JournalEntry> {
        let mut all: Vec<JournalEntry> = self.0.values().filter_map(|json| from_json(json)).collect();
        all.retain(|entry| entry.at <= now + CLOCKS_DIFFER_BY);
        for entry in &mut all {
            entry.is_unshared = false;
            if entry.site.cluster != *cluster {
                (entry.site.cluster, entry.ids) = (cluster.clone(), Vec::new());
            }
        }
        all
    }

    /// With these entries, and then without what is old or does not fit. Mutes that are in force go last.
    pub fn with(&self, entries: &[JournalEntry], now: Time) -> Self {
        let mut items = self.0.clone();
        items.remove(VERSION_ITEM);
        for entry in entries {
            let known = items.get(&*entry.id).and_then(|json| from_json(json));
            if known.is_none_or(|known| known.revision < entry.revision) {
                items.insert(entry.id.to_string(), to_json(entry, false));
            }
        }
        let worth = |json: &str| {
            let entry = from_json(json)
                .filter(|entry| entry.at <= now + CLOCKS_DIFFER_BY && now.since(entry.at) < SHARED_FOR)?;
            Some((matches!(entry.kind, EntryKind::Mute { until } if now < until), entry.at))
        };
        let mut ranked: Vec<_> =
            items.into_iter().filter_map(|(name, json)| Some((worth(&json)?, name, json))).collect();
        ranked.sort();
        let mut room = LARGEST_VARIABLE;
        let fitting = ranked.into_iter().rev().map_while(|(_, name, json)| {
            room = room.checked_sub(name.len() + json.len())?;
            Some((name, json))
        });
        Self(fitting.chain([(VERSION_ITEM.into(), VERSION.to_string())]).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{START, east};

    fn note(number: u64, text: &str) -> JournalEntry {
        let (id, at, who) = (format!("{number:012}").into(), START + seconds(number), "ops".into());
        let (ids, names) = (vec!["3fa2c1d9".into()], vec!["redis".into()]);
        JournalEntry {
            id,
            revision: 0,
            at,
            who,
            site: east(),
            ids,
            names,
            kind: EntryKind::Note,
            text: text.into(),
            is_unshared: false,
        }
    }

    #[test]
    fn version_1_opens_and_a_torn_line_costs_only_itself() {
        let directory = tempfile::tempdir().unwrap();
        let (file, sample) =
            (JournalFile::new(directory.path()), include_str!("../../../tests/samples/journal-v1.jsonl"));
        std::fs::write(file.path(), format!("{sample}{{\"torn")).unwrap();
        file.append(&note(9, "later")).unwrap();
        let sentences = |entries: Vec<JournalEntry>| entries.iter().map(JournalEntry::sentence).collect::<Vec<_>>();
        let expected = [
            "ops noted: it began with the failover",
            "ops muted it until 19:00:00Z: INC-7",
            "ops: drain worker-3, healthy; why: a full disk",
        ];
        assert_eq!(sentences(file.read().unwrap()), [&expected[..], &["ops noted: later"]].concat());
        let shared =
            SharedItems::of(serde_json::from_str(include_str!("../../../tests/samples/shared-v1.json")).unwrap())
                .unwrap();
        assert_eq!(sentences(shared.entries(&"prod".into(), Time::parse("2026-01-05T18:00:00Z").unwrap())), expected);
    }

    #[test]
    fn the_oldest_give_way_but_not_a_mute_in_force_and_no_mute_lasts_for_ever() {
        let mute = JournalEntry { kind: EntryKind::Mute { until: START + seconds(900 * 86_400) }, ..note(0, "known") };
        let all: Vec<_> = std::iter::once(mute).chain((1..200).map(|number| note(number, &"x".repeat(900)))).collect();
        let now = START + seconds(200);
        let shared = SharedItems::default().with(&all, now);
        assert!(shared.0.iter().map(|(name, json)| name.len() + json.len()).sum::<usize>() < 64 << 10);
        assert_eq!(shared.with(&all, now), shared);
        let kept = shared.entries(&"production".into(), now);
        assert_eq!(kept[0].kind, EntryKind::Mute { until: START + LONGEST_SHARED_MUTE });
        assert!(kept[1].at > START + seconds(100) && kept.last().unwrap().at == all[199].at && kept[1].ids.is_empty());
        assert_eq!(shared.with(&[], now + SHARED_FOR).0.len(), 1);
    }

    #[test]
    fn a_variable_that_holds_anything_else_is_left_alone() {
        for (name, value) in [("password", "x"), (VERSION_ITEM, "2")] {
            assert!(SharedItems::of([(name.into(), value.into())].into()).is_err());
        }
    }
}
