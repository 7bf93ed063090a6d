//! A job's versions, and what changed between two of them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::api::secrets::is_secret;
use crate::model::{MASK, Text, Time, without_credentials};

/// Fields that move with every version.
const BOOKKEEPING: [&str; 9] = [
    "Version",
    "SubmitTime",
    "CreateIndex",
    "ModifyIndex",
    "JobModifyIndex",
    "Stable",
    "Status",
    "StatusDescription",
    "NomadTokenID",
];

pub struct Version {
    pub number: u64,
    pub submitted: Time,
    pub stable: bool,
    fields: BTreeMap<Vec<String>, String>,
}

/// Newest first.
pub struct History(pub Vec<Version>);

#[derive(Debug, PartialEq)]
pub struct Alteration {
    pub field: Text,
    pub before: Option<Text>,
    pub after: Option<Text>,
}



impl History {
    pub fn of(reply: &Value) -> Self {
        let version = |job: &Value| {
            let mut fields = BTreeMap::new();
            flatten(job, &mut Vec::new(), &mut fields);
            fields.retain(|path, _| path.first().is_some_and(|key| !BOOKKEEPING.contains(&key.as_str())));
            let submitted = Time::from_nanos(job["SubmitTime"].as_i64().unwrap_or(0));
            Version { number: job["Version"].as_u64().unwrap_or(0), submitted, stable: job["Stable"] == true, fields }
        };
        Self(reply["Versions"].as_array().into_iter().flatten().map(version).collect())
    }

    /// A secret that changed is listed, with its values masked. `None` if either version is no longer kept.
    pub fn changes(&self, from: u64, to: u64, reveal: bool) -> Option<Vec<Alteration>> {
        let fields = |number| self.0.iter().find(|version| version.number == number).map(|version| &version.fields);
        let (old, new) = (fields(from)?, fields(to)?);
        let paths: BTreeSet<_> = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
        let alteration = |path: &Vec<String>| {
            let shown = |value: &String| match () {
                () if reveal => Text::new(value),
                () if is_secret(path) => MASK.into(),
                () => Text::new(&without_credentials(value)),
            };
            Alteration {
                field: path.join(".").into(),
                before: old.get(path).map(shown),
                after: new.get(path).map(shown),
            }
        };
        Some(paths.into_iter().map(alteration).collect())
    }
}

/// Blocks go by their names, so that one added in front does not show as a change of all others.
fn flatten(value: &Value, path: &mut Vec<String>, fields: &mut BTreeMap<Vec<String>, String>) {
    let mut descend = |key: String, value| {
        path.push(key);
        flatten(value, path, fields);
        path.pop();
    };
    match value {
        Value::Null => {}
        Value::Object(members) => members.iter().for_each(|(key, value)| descend(key.clone(), value)),
        Value::Array(items) => {
            let name = |item: &Value| item["Name"].as_str().map(str::to_owned);
            let are_distinct = items.iter().filter_map(name).collect::<BTreeSet<_>>().len() == items.len();
            for (position, item) in items.iter().enumerate() {
                descend(name(item).filter(|_| are_distinct).unwrap_or_else(|| position.to_string()), item);
            }
        }
        scalar => drop(fields.insert(path.clone(), scalar.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_changed_secret_is_named_but_not_shown() {
        let task = |image, password| json!({"Name": "main", "Config": {"image": image}, "Env": {"PW": password}});
        let history = History::of(&json!({"Versions": [
        {"Version": 1, "Tasks": [task("shop:2", "new")]},
        {"Version": 0, "Tasks": [{"Name": "side"}, task("shop:1", "old")]},
        ]}));
        let lines = |reveal| -> Vec<String> {
            let line = |each: Alteration| {
                format!("{} {} {}", each.field, each.before.unwrap_or_default(), each.after.unwrap_or_default())
            };
            history.changes(0, 1, reveal).unwrap().into_iter().map(line).collect()
        };
        assert_eq!(
            lines(false),
            [r#"Tasks.main.Config.image "shop:1" "shop:2""#, "Tasks.main.Env.PW ••• •••", r#"Tasks.side.Name "side" "#]
        );
        assert_eq!(lines(true)[1], r#"Tasks.main.Env.PW "old" "new""#);
        assert!(history.changes(0, 7, false).is_none());
    }
}
