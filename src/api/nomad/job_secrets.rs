//! The secrets that a job itself spells out, so that they can be masked where its tasks print them.

use std::cmp::Reverse;

use serde_json::Value;

use super::Region;
use super::client::CLIENT_TIMEOUT;
use crate::api::Result;
use crate::model::MASK;

const SECRET_NAMES: [&str; 8] = ["secret", "token", "pass", "pwd", "key", "credential", "auth", "salt"];
/// A shorter value, such as `true`, would mask ordinary words.
const SHORTEST_SECRET: usize = 6;

/// They are held only for as long as quotes are made.
#[derive(Default)]
pub struct JobSecrets(Vec<String>);

impl JobSecrets {
    fn of(job: &Value) -> Self {
        let mut secrets = Self::default();
        secrets.collect("", job);
        secrets.0.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.0.sort_by_key(|secret| Reverse(secret.len()));
        secrets
    }

    fn collect(&mut self, name: &str, value: &Value) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, value)| self.collect(name, value)),
            Value::Array(items) => items.iter().for_each(|item| self.collect(name, item)),
            Value::String(text) => {
                let assignments = text.lines().filter_map(|line| line.split_once(['=', ':']));
                for (name, value) in assignments.chain([(name, text.as_str())]) {
                    self.add(name, value.trim().trim_matches(['"', '\'', ',', ';']));
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        let name = name.to_lowercase();
        let is_path = value.starts_with('/') && name.trim().ends_with("file");
        if SECRET_NAMES.iter().any(|word| name.contains(word)) && !is_path {
            self.0.push(value.to_owned());
        }
        self.0.extend(url::Url::parse(value).ok().and_then(|url| url.password().map(str::to_owned)));
    }

    pub fn masked(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }
}

impl Region {
    /// Of the job version that the allocation runs.
    pub async fn job_secrets(&self, allocation: &str) -> Result<JobSecrets> {
        let request = self.get("allocation").join(allocation).needs("read-job").within(CLIENT_TIMEOUT);
        Ok(JobSecrets::of(&self.transport.send(&request).await?.json::<Value>().await?["Job"]))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_named_like_secrets_and_passwords_in_urls_are_masked() {
        let task = json!({
            "Env": {"API_SECRET": "orchid", "DB": "pg://app:walnut@db/main", "MODE": "turbo-mode", "AUTH": "true"},
            "Templates": [{"EmbeddedTmpl": "port = 80\npassword = \"pebble\"\n"}],
            "Config": {"args": ["--token=meadow"]},
        });
        assert_eq!(
            JobSecrets::of(&json!({"Tasks": [task]})).masked("true: orchid walnut pebble meadow in turbo-mode"),
            "true: ••• ••• ••• ••• in turbo-mode"
        );
    }
}
