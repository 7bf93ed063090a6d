//! A job's versions, and what changed between two of them.

use crate::client::api::job_secrets::JobSecrets;
use crate::client::api::nomad::prelude::*;
use crate::client::api::secrets::{self, is_secret};

/// Fields that move with every version.
pub const BOOKKEEPING: [&str; 9] = [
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

/// The fields whose text is shown without being asked for. Any other may hold a secret.
const PLAIN_FIELDS: [&str; 14] = [
    "Driver",
    "Datacenters",
    "NodePool",
    "LTarget",
    "Operand",
    "RTarget",
    "PortLabel",
    "Label",
    "Provider",
    "Source",
    "Type",
    "Mode",
    "ChangeMode",
    "AddressMode",
];
/// Of a group or a task.
const UPDATED_IN_PLACE: [&str; 10] = [
    "Count",
    "Update",
    "Migrate",
    "ReschedulePolicy",
    "RestartPolicy",
    "Scaling",
    "Services",
    "ShutdownDelay",
    "KillTimeout",
    "KillSignal",
];
const FIELDS_IN_SUMMARY: usize = 6;

pub struct Version {
    pub number: u64,
    pub submitted: Time,
    pub stable: bool,
    fields: BTreeMap<Vec<String>, String>,
    job: Value,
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
            Version {
                number: job["Version"].as_u64().unwrap_or(0),
                submitted,
                stable: job["Stable"] == true,
                fields,
                job: job.clone(),
            }
        };
        Self(reply["Versions"].as_array().into_iter().flatten().map(version).collect())
    }

    fn fields(&self, number: u64) -> Option<&BTreeMap<Vec<String>, String>> {
        self.0.iter().find(|version| version.number == number).map(|version| &version.fields)
    }

    /// Each field that differs, with its old and its new value.
    fn differences(&self, from: u64, to: u64) -> Option<Vec<Difference<'_>>> {
        let (old, new) = (self.fields(from)?, self.fields(to)?);
        let paths: BTreeSet<_> = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
        Some(paths.into_iter().map(|path| (path, old.get(path), new.get(path))).collect())
    }

    /// What a version changed, in a form that may be stored and quoted.
    pub(super) fn summary(&self, number: u64) -> Option<Changes> {
        self.summary_between(number.checked_sub(1)?, number, true, FIELDS_IN_SUMMARY)
    }

    pub fn summary_between(&self, from: u64, to: u64, with_counts: bool, most: usize) -> Option<Changes> {
        let mut all = self.differences(from, to)?;
        all.retain(|(path, ..)| {
            with_counts || !matches!(&path[..], [groups, _, count] if groups == "TaskGroups" && count == "Count")
        });
        // A new block brings dozens of defaults, which must not crowd out a value that someone edited.
        all.sort_by_key(|(path, old, new)| !(old.and(*new).is_some() || is_users_own(path)));
        let fields = all.iter().take(most).map(field_change).collect();
        Some(Changes { fields, total: all.len() as u64 })
    }

    /// As Nomad keeps it, secrets included.
    pub fn job(&self, number: u64) -> Option<&Value> {
        self.0.iter().find(|version| version.number == number).map(|version| &version.job)
    }

    /// Whether Nomad takes the group's allocations from one version to the other without restarting them.
    pub fn updates_in_place(&self, from: u64, to: u64, group: &str) -> bool {
        self.differences(from, to).is_some_and(|all| all.iter().all(|(path, ..)| leaves_tasks_running(path, group)))
    }

    /// A secret that changed is listed, with its values masked. `None` if either version is no longer kept.
    pub fn changes(&self, from: u64, to: u64, reveal: bool) -> Option<Vec<Alteration>> {
        let mut secrets = JobSecrets::of(self.job(from)?);
        secrets.extend(&JobSecrets::of(self.job(to)?));
        let alteration = |(path, old, new): Difference| {
            let name = path.last().map_or("", String::as_str);
            let shown = |value: &String| {
                if reveal { Text::new(value) } else { secrets::shown(name, value, is_secret(path), &secrets).into() }
            };
            Alteration { field: path.join(".").into(), before: old.map(shown), after: new.map(shown) }
        };
        Some(self.differences(from, to)?.into_iter().map(alteration).collect())
    }
}

type Difference<'a> = (&'a Vec<String>, Option<&'a String>, Option<&'a String>);

/// A field that is not known to be harmless counts as one that restarts them.
fn leaves_tasks_running(path: &[String], group: &str) -> bool {
    match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["TaskGroups", other, ..] if other != group => true,
        ["TaskGroups", _, "Tasks", _, field, ref rest @ ..] | ["TaskGroups", _, field, ref rest @ ..] => {
            UPDATED_IN_PLACE.contains(&field) && !rest.iter().any(|part| matches!(*part, "Connect" | "RenderTemplates"))
        }
        [field, ..] => !matches!(field, "Meta" | "Affinities" | "Spreads" | "Constraints" | "Datacenters" | "NodePool"),
        [] => true,
    }
}

/// Under these, the job's author chooses the names as well as the values.
fn is_users_own(path: &[String]) -> bool {
    path.iter().any(|key| matches!(key.as_str(), "Env" | "Meta" | "Config"))
}

pub(super) fn field_change(&(path, old, new): &Difference) -> FieldChange {
    let is_image = path.ends_with(&["Config".into(), "image".into()]);
    let name = path.iter().rfind(|key| key.parse::<usize>().is_err()).map_or("", String::as_str);
    let is_number = |value: &String| !value.starts_with('"');
    let is_plain = PLAIN_FIELDS.contains(&name) || old.into_iter().chain(new).all(is_number);
    let shown = |value: Option<&String>| value.map_or("none", |value| value.trim_matches('"')).to_owned();
    let how = match (old, new) {
        _ if is_image || (is_plain && !is_users_own(path) && !is_secret(path)) => {
            Text::from(format!("{} → {}", shown(old), shown(new))).redacted()
        }
        (None, _) => "added".into(),
        (_, None) => "removed".into(),
        _ => "changed".into(),
    };
    let named: Vec<&str> =
        path.iter().map(String::as_str).filter(|key| !matches!(*key, "TaskGroups" | "Tasks")).collect();
    FieldChange { field: named.join(".").into(), how }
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
    fn a_summary_shows_only_values_that_cannot_be_secret() {
        let version = |number: u64, text: &str| {
            let config = json!({"image": format!("shop:{number}"), "command": text});
            let task = json!({"Name": "main", "Config": config, "Env": {"Type": text}, "Meta": {"pin": number}});
            let group = json!({"Name": "app", "Count": 2 + number, "Tasks": [task]});
            json!({"Version": number, "Datacenters": [format!("dc{number}")], "TaskGroups": [group]})
        };
        let history = History::of(&json!({"Versions": [version(1, "new"), version(0, "old")]}));
        assert_eq!(
            history.summary(1).unwrap().to_string(),
            "Datacenters.0 (dc0 → dc1), app.Count (2 → 3), app.main.Config.command, \
             app.main.Config.image (shop:0 → shop:1), app.main.Env.Type, app.main.Meta.pin"
        );
        assert_eq!(history.summary(0), None);
    }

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
