//! The diff in Nomad's plan of a job.

use super::versions::field_change;
use crate::client::api::nomad::prelude::*;

/// A job, a group, a task or a block.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct WireDiff {
    r#type: Text,
    name: Text,
    fields: List<WireField>,
    objects: List<Self>,
    task_groups: List<Self>,
    tasks: List<Self>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireField {
    r#type: Text,
    name: Text,
    old: String,
    new: String,
}

impl WireDiff {
    pub fn changes(&self) -> Vec<FieldChange> {
        let mut found = Vec::new();
        self.collect(&[], &mut found);
        found
    }

    fn collect(&self, path: &[String], found: &mut Vec<FieldChange>) {
        for field in self.fields.0.iter().filter(|field| field.r#type != "None") {
            // `Env[PASSWORD]` is masked as the path to it in the job would be.
            let parts = field.name.split(['[', ']']).filter(|part| !part.is_empty()).map(str::to_owned);
            let path: Vec<String> = path.iter().cloned().chain(parts).collect();
            let value = |text: &String, absent_if: &str| {
                let is_plain = text.parse::<i64>().is_ok() || text.parse::<bool>().is_ok();
                (field.r#type != absent_if)
                    .then(|| if is_plain { text.clone() } else { Value::from(&**text).to_string() })
            };
            let (old, new) = (value(&field.old, "Added"), value(&field.new, "Deleted"));
            found.push(field_change(&(&path, old.as_ref(), new.as_ref())));
        }
        for inner in [&self.objects, &self.task_groups, &self.tasks].into_iter().flat_map(|list| &list.0) {
            let path: Vec<String> = path.iter().cloned().chain([inner.name.to_string()]).collect();
            // A whole block brings dozens of defaults.
            match &*inner.r#type {
                "Added" => found.push(FieldChange { field: path.join(".").into(), how: "added".into() }),
                "Deleted" => found.push(FieldChange { field: path.join(".").into(), how: "removed".into() }),
                _ => inner.collect(&path, found),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_values_that_cannot_be_secret_are_shown() {
        let edited = |name, old, new| json!({"Type": "Edited", "Name": name, "Old": old, "New": new});
        let block = |name, fields| json!({"Type": "Edited", "Name": name, "Fields": fields});
        let task = json!({"Type": "Edited", "Name": "main", "Fields": [edited("Env[PIN]", "1234", "5678")], "Objects": [
            block("Resources", json!([edited("MemoryMB", "32", "128"), {"Type": "None", "Name": "CPU", "Old": "1", "New": "1"}])),
            block("Config", json!([edited("image", "shop:1", "shop:2"), edited("args[1]", "a", "b")])),
            block("Template", json!([edited("EmbeddedTmpl", "a", "b")])),
            {"Type": "Added", "Name": "Vault", "Fields": [edited("Role", "", "x")]},
        ]});
        let diff = json!({"Type": "Edited", "TaskGroups": [{"Type": "Edited", "Name": "app", "Tasks": [task]}]});
        let changes = WireDiff::deserialize(&diff).unwrap().changes();
        let lines: Vec<String> = changes.iter().map(|each| format!("{} {}", each.field, each.how)).collect();
        assert_eq!(
            lines.join(", ").replace("app.main.", ""),
            "Env.PIN changed, Resources.MemoryMB 32 → 128, Config.image shop:1 → shop:2, Config.args.1 changed, \
             Template.EmbeddedTmpl changed, Vault added"
        );
    }
}
