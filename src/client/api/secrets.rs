//! Which parts of an object's JSON, or of a file, may be secret.

use super::job_secrets::JobSecrets;
use crate::client::api::prelude::*;

/// Everything under these keys.
const HOLDERS: [&str; 10] = [
    "Env",
    "EmbeddedTmpl",
    "Payload",
    "Header",
    "GetterHeaders",
    "GetterOptions",
    "GetterSource",
    "Args",
    "ScriptArgs",
    "Watches",
];
/// A driver's settings hold arguments and logins, so only these are shown.
const PLAIN_SETTINGS: [&str; 4] = ["image", "command", "ports", "network_mode"];

/// `path` is the keys that lead to a text.
pub fn is_secret(path: &[String]) -> bool {
    path.iter().enumerate().any(|(depth, key)| {
        let is_setting =
            key == "Config" && path.get(depth + 1).is_none_or(|name| !PLAIN_SETTINGS.contains(&name.as_str()));
        let is_label = depth + 1 == path.len() || path[..depth].iter().any(|above| above.ends_with("Meta"));
        is_setting || HOLDERS.contains(&key.as_str()) || key == "SignedIdentities" || (is_label && is_secret_name(key))
    })
}

/// The one rule for a value in a document. `is_hidden` says that it stands where secrets are kept.
pub fn shown(name: &str, value: &str, is_hidden: bool, secrets: &JobSecrets) -> String {
    if is_hidden && !is_shown_in_documents(name, value) {
        MASK.into()
    } else {
        redact(&secrets.masked(value)).into_owned()
    }
}

pub fn mask(value: &mut Value, path: &mut Vec<String>, secrets: &JobSecrets) {
    match value {
        Value::Object(fields) => {
            for (key, value) in fields {
                path.push(key.clone());
                mask(value, path, secrets);
                path.pop();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, path, secrets)),
        Value::String(text) => *text = shown(path.last().map_or("", String::as_str), text, is_secret(path), secrets),
        _ => {}
    }
}

/// `NAME=value` as in an environment file, or `name: value` with one word or a quoted string, as in YAML and JSON.
static ASSIGNMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"^(\s*(?:export |- )?["']?([\w.-]+)["']?\s*)(?:(=\s*)(.*[^\s{\[(])|(:\s+)("[^"]*",?|'[^']*'|\S*[^\s{\[(|>]))\s*$"#).ok()
});

/// A line of a file in an allocation's directory.
pub fn mask_line(line: &str, secrets: &JobSecrets) -> String {
    let parts = ASSIGNMENT.as_ref().and_then(|pattern| pattern.captures(line));
    let parts: Vec<&str> =
        parts.iter().flat_map(|found| found.iter().skip(1).flatten()).map(|part| part.as_str()).collect();
    match parts[..] {
        [start, name, sign, value] if !looks_like_key_material(start) => {
            format!("{start}{sign}{}", shown(name, value, true, secrets))
        }
        _ => mask_random_words(&shown("", line, false, secrets)),
    }
}

/// Base64 ends in `=`, and so reads as an assignment.
fn looks_like_key_material(text: &str) -> bool {
    mask_random_words(text) != text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_masked_and_their_names_are_not() {
        let task = json!({
        "Name": "main", "Env": {"DB": "hunter2"}, "Templates": [{"EmbeddedTmpl": "hunter2", "DestPath": "local/a"}],
        "Config": {"image": "redis:7", "args": ["-p", "hunter2"], "auth": [{"username": "hunter2"}]},
        "Meta": {"api_token": "hunter2", "team": "shop"}, "Artifacts": [{"GetterSource": "https://u:hunter2@host"}],
        });
        let mut job = json!({"Job": {"VaultToken": "hunter2", "TaskGroups": [{"Tasks": [task]}]}});
        mask(&mut job, &mut Vec::new(), &JobSecrets::default());
        let text = job.to_string();
        assert!(!text.contains("hunter2"), "{text}");
        assert!(["\"DB\"", "local/a", "redis:7", "shop"].iter().all(|plain| text.contains(plain)), "{text}");
    }

    #[test]
    fn a_file_shows_its_addresses_numbers_and_switches_and_no_other_value() {
        let lines = [
            ("DB_PASSWORD=orchid", "DB_PASSWORD=•••"),
            ("export PIN = 4041", "export PIN = •••"),
            (r#"  "mode": "orchid","#, r#"  "mode": •••"#),
            ("db_pass: orchid", "db_pass: •••"),
            ("aGVsbG8gd29ybGQ4MjM0NTY3ODkwQUJD==", "•••"),
        ];
        for (line, masked) in lines {
            assert_eq!(mask_line(line, &JobSecrets::default()), masked);
        }
        for line in [
            "PEERS=10.0.0.1:80,10.0.0.2:80",
            "tls = true",
            "port: 80",
            "  server 10.0.0.1:80;",
            "db = {",
            "error: no such host",
        ] {
            assert_eq!(mask_line(line, &JobSecrets::default()), line);
        }
    }
}
