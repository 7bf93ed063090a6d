//! What a template waits for, or has failed to read, by its task's event.

use std::sync::LazyLock;

use regex::Regex;

use crate::cluster::{Key, TaskEvent, TaskEventType, Text};

#[derive(Clone, Debug, PartialEq)]
pub enum TemplateRead {
    Variable(Key),
    /// In the node's own datacenter.
    Key(Text),
    /// A key or a service in this datacenter.
    InDatacenter(Text),
    Other,
}

/// As in `kv.block(db/url@dc2)`.
static READ: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\b([a-z]+(?:\.[a-z]+)+)\(([^()@]*)(?:@([^()|~?]*))?[^()]*\)").ok());

impl TaskEvent {
    pub fn is_template_wait(&self) -> bool {
        self.kind == TaskEventType::Template && self.message.starts_with("Missing")
    }

    /// The task waits for its template, or was killed by it.
    pub fn is_held_by_template(&self) -> bool {
        self.is_template_wait() || self.message.starts_with("Template failed")
    }

    pub fn template_reads(&self) -> Vec<TemplateRead> {
        let found =
            READ.iter().filter(|_| self.is_held_by_template()).flat_map(|read| read.captures_iter(&self.message));
        let read = |found: regex::Captures| {
            let part = |number| found.get(number).map_or("", |part| part.as_str());
            match (part(1), part(2), part(3)) {
                ("nomad.var.block" | "nomad.var.get", path, place) => {
                    TemplateRead::Variable(Key::new(place.split('.').next().unwrap_or_default(), path))
                }
                ("kv.block", key, "") => TemplateRead::Key(key.trim_start_matches('/').into()),
                (kind, _, datacenter)
                    if !kind.starts_with("nomad.") && !kind.starts_with("vault.") && !datacenter.is_empty() =>
                {
                    TemplateRead::InDatacenter(datacenter.into())
                }
                _ => TemplateRead::Other,
            }
        };
        found.map(read).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::TemplateRead::{InDatacenter, Other, Variable};
    use super::*;

    #[test]
    fn each_read_of_a_wait_or_a_failure_is_told_apart() {
        let reads = |message: &str| {
            TaskEvent { kind: "Template".into(), message: message.into(), ..TaskEvent::default() }.template_reads()
        };
        assert_eq!(
            reads(
                "Missing: health.service(v2.db@west|passing), kv.block(a/b), nomad.var.block(x/y@team.east), vault.read(kv/a@b), and 2 more"
            ),
            [InDatacenter("west".into()), TemplateRead::Key("a/b".into()), Variable(Key::new("team", "x/y")), Other]
        );
        assert_eq!(
            reads("Template failed: kv.block(a@west): Unexpected response code: 500 (No path)"),
            [InDatacenter("west".into())]
        );
        assert!(reads("Exit Code: 1, kv.block(a)").is_empty());
    }
}
