//! Which parts of an object's JSON may be secret.

use serde_json::Value;

use crate::model::{MASK, without_credentials};

/// Everything under these keys.
const HOLDERS: [&str; 8] =
    ["Env", "EmbeddedTmpl", "Payload", "Header", "GetterHeaders", "GetterOptions", "GetterSource", "Args"];
const TELLTALES: [&str; 7] = ["secret", "token", "passw", "credential", "private", "apikey", "api_key"];
/// A driver's settings hold arguments and logins, so only these are shown.
const PLAIN_SETTINGS: [&str; 4] = ["image", "command", "ports", "network_mode"];

/// `path` is the keys that lead to a text.
pub fn is_secret(path: &[String]) -> bool {
    path.iter().enumerate().any(|(depth, key)| {
        let lower = key.to_lowercase();
        let is_setting =
            key == "Config" && path.get(depth + 1).is_none_or(|name| !PLAIN_SETTINGS.contains(&name.as_str()));
        let is_label = depth + 1 == path.len() || path[..depth].iter().any(|above| above.ends_with("Meta"));
        is_setting
            || HOLDERS.contains(&key.as_str())
            || key == "SignedIdentities"
            || (is_label && TELLTALES.iter().any(|word| lower.contains(word)))
    })
}

pub fn mask(value: &mut Value, path: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (key, value) in fields {
                path.push(key.clone());
                mask(value, path);
                path.pop();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, path)),
        Value::String(text) if !text.is_empty() && is_secret(path) => MASK.clone_into(text),
        Value::String(text) => *text = without_credentials(text).into_owned(),
        _ => {}
    }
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
        mask(&mut job, &mut Vec::new());
        let text = job.to_string();
        assert!(!text.contains("hunter2"), "{text}");
        assert!(["\"DB\"", "local/a", "redis:7", "shop"].iter().all(|plain| text.contains(plain)), "{text}");
    }
}
