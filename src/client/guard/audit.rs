//! The audit log: JSON lines, one before each request and one with its outcome.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write as _};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Operation;
use super::plan::Approved;
use crate::cluster::{SiteId, Text, Time};
use crate::config::store::make_directory;

const VERSION: u32 = 1;
/// How much of the end of the log is read for the screen.
const TAIL_BYTES: u64 = 1 << 20;

/// A line. The one with the outcome repeats the request's, so that each can be read alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub version: u32,
    pub id: Text,
    pub at: Text,
    /// The `at` of the request's own line, once the log has been read.
    #[serde(skip)]
    pub sent: Text,
    pub who: Text,
    pub cluster: Text,
    pub provider: Text,
    pub region: Text,
    pub namespace: Option<Text>,
    pub action: Text,
    pub target: Text,
    pub request: Text,
    pub why: Text,
    /// `None` on the line that comes before the request.
    pub outcome: Option<Text>,
    pub detail: Option<Text>,
    /// The arguments of `act` that undo it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inverse: Vec<Text>,
}

/// Leave to carry out one operation, once.
pub struct Permit {
    site: SiteId,
    operation: Operation,
}

impl Permit {
    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    pub fn redeem(self) -> (SiteId, Operation) {
        (self.site, self.operation)
    }
}

#[derive(Clone)]
pub struct Audit {
    path: PathBuf,
    pub who: Text,
}

impl Audit {
    pub fn new(directory: &Path, who: Text) -> Self {
        Self { path: directory.join("audit.jsonl"), who }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Also returns the record, to which `conclude` adds the outcome.
    pub fn permit(&self, approved: Approved, now: Time) -> io::Result<(Permit, Record)> {
        let Approved { step, mut operation, why } = approved;
        let why = why.redacted();
        if let Operation::Write(write) = &mut operation {
            write.sign(&self.who, &why);
        }
        let record = Record {
            version: VERSION,
            id: format!("{:012x}", fastrand::u64(..1 << 48)).into(),
            at: now.to_string().into(),
            sent: Text::default(),
            who: self.who.clone(),
            cluster: step.site.cluster.clone(),
            provider: step.site.provider.program().into(),
            region: step.site.name.clone(),
            namespace: step.namespace,
            action: Text::from(step.title).redacted(),
            target: step.target,
            request: operation.for_audit(),
            why,
            outcome: None,
            detail: None,
            inverse: step.inverse,
        };
        self.append(&record)?;
        Ok((Permit { site: step.site, operation }, record))
    }

    pub fn conclude(&self, record: Record, outcome: &str, detail: &str, now: Time) -> io::Result<()> {
        self.append(&Record {
            at: now.to_string().into(),
            outcome: Some(outcome.into()),
            detail: Some(detail.into()),
            ..record
        })
    }

    fn append(&self, record: &Record) -> io::Result<()> {
        let directory = self.path.parent().unwrap_or(&self.path);
        make_directory(directory)?;
        let mut file = File::options().create(true).read(true).append(true).mode(0o600).open(&self.path)?;
        // A line that a full disk tore must not swallow the next one.
        let mut last = [b'\n'];
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        let separator = if last == [b'\n'] { "" } else { "\n" };
        file.write_all(format!("{separator}{}\n", serde_json::to_string(record)?).as_bytes())?;
        file.sync_all()?;
        File::open(directory)?.sync_all()
    }

    /// The latest line of each recent request, newest first, and how many lines could not be read.
    pub fn recent(&self) -> io::Result<(Vec<Record>, usize)> {
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok((Vec::new(), 0)),
            opened => opened?,
        };
        let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.take(TAIL_BYTES).read_to_end(&mut tail)?;
        let (mut records, mut positions, mut unreadable): (Vec<Record>, _, _) = (Vec::new(), HashMap::new(), 0);
        for line in String::from_utf8_lossy(&tail).lines().skip(usize::from(start > 0)).filter(|line| !line.is_empty())
        {
            let Ok(record) = serde_json::from_str::<Record>(line) else {
                unreadable += 1;
                continue;
            };
            let position = *positions.entry(record.id.clone()).or_insert(records.len());
            match records.get_mut(position) {
                Some(earlier) => *earlier = Record { sent: earlier.sent.clone(), ..record },
                None => records.push(Record { sent: record.at.clone(), ..record }),
            }
        }
        records.reverse();
        Ok((records, unreadable))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::guard::{Plan, Step};
    use crate::testing::{START, east};

    #[test]
    fn every_released_version_opens_and_a_torn_line_costs_only_itself() {
        let directory = tempfile::tempdir().unwrap();
        let audit = Audit::new(directory.path(), "ops".into());
        std::fs::write(audit.path(), concat!(include_str!("../../../tests/samples/audit-v1.jsonl"), "{\"torn"))
            .unwrap();
        let operations = vec![Operation::Save { path: "a.snap".into(), stale: false }];
        let (title, impact, warnings, basis) = Default::default();
        let step = Step {
            site: east(),
            namespace: None,
            title,
            target: "east".into(),
            operations,
            impact,
            warnings,
            basis,
            diff: Vec::new(),
            region: crate::testing::east(),
            prediction: crate::cluster::Prediction::default(),
            part_of: None,
            takes_yes: false,
            inverse: Vec::new(),
            names: Vec::new(),
        };
        let plan = Plan { steps: vec![step], is_forced: false }.confirm("", "".into()).err().unwrap();
        let (_, mut approved) = plan.confirm("y", "a test".into()).unwrap().into_steps().next().unwrap();
        audit.permit(approved.remove(0), START).unwrap();

        let (records, unreadable) = audit.recent().unwrap();
        let told: Vec<_> = records.iter().map(|record| (&*record.target, record.outcome.as_deref())).collect();
        assert_eq!((told, unreadable), (vec![("east", None), ("redis", Some("fixed"))], 1));
    }
}
