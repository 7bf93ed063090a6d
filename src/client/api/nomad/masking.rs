//! Reads what a job gives its tasks, and masks that in their events before anything else sees them.

use std::sync::{Arc, LazyLock, MutexGuard, PoisonError};

use futures_util::future::join_all;
use regex::Regex;

use super::client::CLIENT_TIMEOUT;
use crate::client::api::job_secrets::JobSecrets;
use crate::client::api::known_secrets::{KnownSecrets, may_hold_secrets};
use crate::client::api::nomad::prelude::*;

const MOST_VARIABLES: usize = 10;
const JOBS_READ_AT_ONCE: usize = 6;

static ACTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").ok());
/// A function that fetches a value which may be secret, with its path if that is a variable's and is spelled out.
static FETCH: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"[{\s(|](?:nomadVar\s+["`]([^"`]+)["`]|(?:nomadVar|secret|pkiCert|key|keyOrDefault|ls|tree|safeLs|safeTree)[\s)}])"#).ok()
});

/// The paths of the variables that a job reads, and whether it also fetches values that cannot be read from here.
fn fetched_by(job: &Value) -> (BTreeSet<&str>, bool) {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let tasks = || items(&job["TaskGroups"]).flat_map(|group| items(&group["Tasks"]));
    let templates = tasks()
        .flat_map(|task| items(&task["Templates"]))
        .map(|template| template["EmbeddedTmpl"].as_str().unwrap_or_default());
    let mut all: Vec<Option<&str>> = Vec::new();
    for text in templates {
        // A template with no text of its own is a file that was downloaded.
        all.extend(text.is_empty().then_some(None));
        let actions = ACTION.iter().flat_map(|pattern| pattern.find_iter(text));
        let found =
            actions.flat_map(|action| FETCH.iter().flat_map(move |pattern| pattern.captures_iter(action.as_str())));
        all.extend(found.map(|found| found.get(1).map(|path| path.as_str())));
    }
    all.extend(
        tasks()
            .flat_map(|task| items(&task["Secrets"]))
            .map(|block| block["Path"].as_str().filter(|_| block["Provider"] == "nomad")),
    );
    (all.iter().flatten().copied().collect(), all.contains(&None))
}

/// Those that are read for the job's secrets.
pub fn variables_of(job: &Value) -> Vec<Key> {
    let key = |path: &str| variable_key(path, job["Namespace"].as_str().unwrap_or("default"));
    fetched_by(job).0.into_iter().take(MOST_VARIABLES).map(key).collect()
}

/// `variables` are those of `variables_of`: null if one does not exist, and `None` if it could not be read.
pub fn secrets_with_variables(job: &Value, variables: impl IntoIterator<Item = Option<Value>>) -> JobSecrets {
    let (mut secrets, (paths, fetches_more)) = (JobSecrets::of(job), fetched_by(job));
    secrets.is_incomplete = fetches_more || paths.len() > MOST_VARIABLES;
    for variable in variables {
        match variable {
            Some(variable) => secrets.add_variable(&variable),
            None => secrets.is_incomplete = true,
        }
    }
    secrets
}

/// With no secrets, only Nomad's own words before the first colon are kept.
fn mask_events(allocation: &mut Allocation, secrets: Option<&JobSecrets>) {
    let tasks = allocation.tasks.iter_mut().flat_map(Arc::make_mut);
    for event in tasks.flat_map(|task| &mut task.events).filter(|event| may_hold_secrets(event)) {
        let start = event
            .message
            .split([':', '"'])
            .next()
            .filter(|words| words.chars().all(|each| each.is_alphabetic() || each == ' '));
        let withheld = || {
            format!(
                "{}: {MASK} (not shown, since the job could not be read)",
                start.unwrap_or(event.kind.as_ref()).trim()
            )
        };
        event.message = secrets.map_or_else(withheld, |secrets| secrets.masked(&event.message)).into();
    }
}

impl Region {
    /// Of the job version that the allocation runs.
    pub async fn job_secrets(&self, allocation: &str) -> Result<JobSecrets> {
        let request = self.get("allocation").join(allocation).needs("read-job").within(CLIENT_TIMEOUT);
        let job = match self.transport.send(&request).await {
            Err(failure) if failure.kind == FailureKind::NotCaptured => return Ok(JobSecrets::unknown()),
            reply => reply?.json::<Value>().await?.get_mut("Job").map(Value::take).unwrap_or_default(),
        };
        let read = variables_of(&job).into_iter().map(|variable| async move {
            let found = self.single::<Value, Value>(self.get_named("var", &variable).within(CLIENT_TIMEOUT)).await;
            found.ok().map(|mut listing| listing.rows.pop().unwrap_or_default())
        });
        Ok(secrets_with_variables(&job, join_all(read).await))
    }

    fn known_secrets(&self) -> MutexGuard<'_, KnownSecrets> {
        self.transport.secrets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nomad's message about a failed download or start quotes what the job gave the task.
    pub async fn mask_task_events<'a>(&self, allocations: impl Iterator<Item = &'a mut Allocation>) {
        let mut by_job: BTreeMap<Key, Vec<&mut Allocation>> = BTreeMap::new();
        for allocation in
            allocations.filter(|each| each.tasks().iter().flat_map(|task| &task.events).any(may_hold_secrets))
        {
            by_job.entry(allocation.job.clone()).or_default().push(allocation);
        }
        let mut jobs: Vec<_> = by_job.into_values().collect();
        for batch in jobs.chunks_mut(JOBS_READ_AT_ONCE) {
            join_all(batch.iter_mut().map(|allocations| self.mask_job(allocations))).await;
        }
    }

    async fn mask_job(&self, allocations: &mut [&mut Allocation]) {
        for allocation in allocations {
            let is_covered = self.known_secrets().covering(&self.name, allocation).is_some();
            if !is_covered && self.known_secrets().may_read() {
                match self.job_secrets(&allocation.id).await {
                    Ok(secrets) => self.known_secrets().learn(&self.name, allocation, &secrets),
                    Err(failure) if failure.kind == FailureKind::NotFound => {}
                    Err(_) => self.known_secrets().pause(),
                }
            }
            let known = self.known_secrets();
            let secrets = known.covering(&self.name, allocation);
            mask_events(allocation, secrets);
        }
    }

    /// For lines of an agent's log, which name the allocations that they are about.
    pub async fn secrets_of_allocations(&self, ids: BTreeSet<Text>) -> JobSecrets {
        let mut all = if ids.len() > JOBS_READ_AT_ONCE { JobSecrets::unknown() } else { JobSecrets::default() };
        for secrets in join_all(ids.iter().take(JOBS_READ_AT_ONCE).map(|id| self.job_secrets(id))).await {
            all.extend(&secrets.unwrap_or_else(|_| JobSecrets::unknown()));
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_variable_that_a_template_names_is_read_and_any_other_fetch_is_known_to_be_missing() {
        let cases: [(&str, &[&str], bool); 6] = [
            (r#"{{ range service "db" }}{{ .Address }}{{ end }} the key is here"#, &[], false),
            (r#"{{with nomadVar "a"}}{{.x}}{{end}} {{- with (nomadVar `b@prod`) -}}"#, &["a", "b@prod"], false),
            (r#"{{ printf "%s:%s" (nomadVar "a").user (nomadVar "b").pass }}"#, &["a", "b"], false),
            (r#"{{ with nomadVar (env "PATH_OF") }}"#, &[], true),
            (r#"{{ with nomadVar "a" }}{{ end }}{{ with secret "kv/db" }}"#, &["a"], true),
            (r#"{{key "db/password"}}"#, &[], true),
        ];
        for (text, paths, fetches_more) in cases {
            let job = json!({"TaskGroups": [{"Tasks": [{"Templates": [{"EmbeddedTmpl": text}]}]}]});
            assert_eq!(fetched_by(&job), (paths.iter().copied().collect(), fetches_more), "{text}");
        }
    }
}
