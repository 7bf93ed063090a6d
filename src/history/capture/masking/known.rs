//! What all the answers together tell of secrets, and of the names that must stay readable.

use aho_corasick::{AhoCorasick, MatchKind};

use super::documents::each_document;
use crate::client::api::job_secrets::{JobSecrets, SHORTEST_WITHIN_WORDS};
use crate::client::api::nomad::{secrets_with_variables, variables_of};
use crate::client::api::secrets::is_secret;
use crate::history::prelude::*;

/// A field whose name ends in one of these holds what Nomad and Consul join their objects by, or one of their own words.
const IDENTIFYING: [&str; 22] = [
    "id",
    "ids",
    "name",
    "names",
    "namespace",
    "region",
    "datacenter",
    "datacenters",
    "node",
    "service",
    "group",
    "pool",
    "label",
    "address",
    "allocation",
    "eval",
    "status",
    "state",
    "type",
    "driver",
    "provider",
    "topic",
];
/// Named like secrets, but they are an event's subject, a Consul key's path and a root key's id.
const NO_SECRETS: [&str; 3] = ["Key", "FilterKeys", "KeyID"];

/// Each as often as it changed. Null stands for one that does not exist.
type Variables = HashMap<Key, Vec<Value>>;

#[derive(Default)]
pub struct Known {
    pub names: HashSet<String>,
    /// Of all the versions that were read.
    jobs: HashMap<Key, JobSecrets>,
    /// With their submit times: each region has its own version of one number, and so has a job that was purged.
    versions: HashMap<(Key, u64), HashSet<Option<u64>>>,
    allocations: HashMap<String, (Key, Option<u64>)>,
    /// One job's secret may turn up in another's log. These are too long to be there by chance, and part of no name.
    pub anywhere: Option<AhoCorasick>,
}

/// Whose text something is.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Nobody,
    Job(&'a JobSecrets),
    /// An allocation whose version of its job was not read.
    Unread,
}

/// `path` is the keys that lead to the text.
pub fn is_identifier(path: &[String], text: &str) -> bool {
    let Some((key, above)) = path.split_last() else { return false };
    let is_in_map = above.last().is_some_and(|above| above.ends_with("Meta") || above == "Details" || above == "Items");
    let is_named_so = || {
        let lower = key.to_lowercase();
        NO_SECRETS.contains(&key.as_str())
            || (IDENTIFYING.iter().any(|end| lower.ends_with(end)) && !is_secret_name(key))
    };
    !is_in_map
        && is_named_so()
        && !text.contains([' ', '\n', '=', '@', '?'])
        && !is_secret(&[above, &[String::new()]].concat())
}

fn job_of(object: &Value, id_field: &str) -> Option<Key> {
    Some(Key::new(object["Namespace"].as_str()?, object[id_field].as_str()?))
}

impl Known {
    /// `tokens` are the console's own.
    pub fn from<'a>(all: impl Iterator<Item = &'a Answers> + Clone, tokens: &[String]) -> Self {
        let bodies = all.flat_map(|answers| &answers.by_question).flat_map(|(question, answers)| {
            let replies = answers.iter().filter_map(|answer| answer.outcome.as_ref().ok());
            let mut bodies: Vec<_> = replies.map(|reply| (question, reply.status, &reply.body)).collect();
            bodies.dedup();
            bodies
        });
        let (mut known, mut loose, mut variables) = (Self::default(), JobSecrets::default(), Variables::new());
        for (question, status, body) in bodies.clone().filter(|(_, status, _)| [200, 404].contains(status)) {
            let Some((path, namespace)) = question.path.strip_prefix("/v1/var/").zip(question.scope.get("namespace"))
            else {
                continue;
            };
            let versions = variables.entry(Key::new(namespace.as_str(), path)).or_default();
            versions.extend((status == 404).then_some(Value::Null));
            each_document(question, body, |variable| {
                loose.add_variable(variable);
                versions.push(variable.clone());
            });
        }
        for (question, _, body) in bodies.filter(|(_, status, _)| *status == 200) {
            each_document(question, body, |document| {
                known.learn(document, &mut Vec::new(), &variables);
                if question.path.starts_with("/v1/kv/") {
                    let field = |name: &str| document[name].as_str().unwrap_or_default();
                    loose.add_base64(field("Key"), field("Value"));
                }
            });
            if let (Endpoint::File, Body::Whole(content)) = (question.endpoint(), body) {
                loose.add("", &String::from_utf8_lossy(content));
            }
        }
        let values = known.jobs.values().chain([&loose]).flat_map(JobSecrets::values).chain(tokens);
        known.anywhere = known.searcher(values.filter(|value| value.len() >= SHORTEST_WITHIN_WORDS).collect());
        known
    }

    fn searcher(&self, values: BTreeSet<&String>) -> Option<AhoCorasick> {
        let values: Vec<&String> = values.into_iter().collect();
        let all = AhoCorasick::new(&values).ok()?;
        let found = self.names.iter().flat_map(|name| all.find_overlapping_iter(name));
        let in_names: HashSet<usize> = found.map(|found| found.pattern().as_usize()).collect();
        let kept = values.iter().enumerate().filter(|(position, _)| !in_names.contains(position));
        AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(kept.map(|(_, value)| value)).ok()
    }

    fn learn(&mut self, value: &Value, path: &mut Vec<String>, variables: &Variables) {
        match value {
            Value::Object(fields) => {
                if let Some(job) = job_of(value, "ID").filter(|_| value["TaskGroups"].is_array()) {
                    self.learn_job(job, value, variables);
                }
                if let Some((id, job)) =
                    value["ID"].as_str().zip(job_of(value, "JobID")).filter(|_| fields.contains_key("ClientStatus"))
                {
                    let version = value["JobVersion"].as_u64().or(value["Job"]["Version"].as_u64());
                    let known = self.allocations.entry(id.to_owned()).or_insert((job, None));
                    known.1 = known.1.max(version);
                }
                for (key, value) in fields {
                    path.push(key.clone());
                    self.learn(value, path, variables);
                    path.pop();
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.learn(item, path, variables)),
            Value::String(text) if !self.names.contains(text) && is_identifier(path, text) => {
                self.names.extend(allocation_in(text).map(|id| id.to_string()));
                self.names.insert(text.clone());
            }
            _ => {}
        }
    }

    fn learn_job(&mut self, key: Key, job: &Value, variables: &Variables) {
        let submissions = self.versions.entry((key.clone(), job["Version"].as_u64().unwrap_or(0))).or_default();
        if submissions.insert(job["SubmitTime"].as_u64()) {
            let read = variables_of(job).into_iter().flat_map(|variable| match variables.get(&variable) {
                Some(all) => all.iter().cloned().map(Some).collect(),
                None => vec![None],
            });
            self.jobs.entry(key).or_default().extend(&secrets_with_variables(job, read));
        }
    }

    fn of_allocation(&self, id: &str) -> Option<Owner<'_>> {
        let (job, version) = self.allocations.get(id)?;
        let is_read = version.is_none_or(|version| self.versions.contains_key(&(job.clone(), version)));
        Some(self.jobs.get(job).filter(|_| is_read).map_or(Owner::Unread, Owner::Job))
    }

    /// That of the first allocation that the text names.
    pub fn owner_in(&self, text: &str) -> Option<Owner<'_>> {
        UUIDS.as_ref()?.find_iter(text).find_map(|id| self.of_allocation(id.as_str()))
    }

    pub fn owner_of_answers(&self, question: &Question) -> Owner<'_> {
        let of_client =
            if question.path.starts_with("/v1/client/allocation/") || question.path.starts_with("/v1/client/fs/") {
                Owner::Unread
            } else {
                Owner::Nobody
            };
        self.owner_in(&question.path).unwrap_or(of_client)
    }

    /// Of a job, an allocation or a Consul check.
    pub fn owner_of(&self, object: &Value) -> Option<Owner<'_>> {
        if object["TaskGroups"].is_array() {
            return self.jobs.get(&job_of(object, "ID")?).map(Owner::Job);
        }
        let registrant = object["ServiceID"].as_str().and_then(allocation_in);
        self.of_allocation(registrant.as_deref().or(object["ID"].as_str())?)
    }
}
