//! The values that a job gives its tasks, so that they can be masked wherever they turn up. They stay in memory.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::prelude::Engine;
use regex::Captures;

use crate::client::api::prelude::*;

/// What a task is given. In `Config`, all but `NOT_GIVEN`.
const HOLDERS: [&str; 11] = [
    "Env",
    "Meta",
    "Config",
    "EmbeddedTmpl",
    "GetterSource",
    "GetterOptions",
    "GetterHeaders",
    "Args",
    "Header",
    "Body",
    "Path",
];
const NOT_GIVEN: [&str; 4] = ["image", "ports", "network_mode", "jar_path"];
/// Their values are how people find things, so they stay readable.
const NAMES: [&str; 7] = ["ID", "Name", "Namespace", "Region", "Datacenters", "NodePool", "PortLabel"];
/// A shorter value is masked only where it stands as a word.
pub const SHORTEST_WITHIN_WORDS: usize = 6;

fn pattern(text: &str) -> Option<Regex> {
    Regex::new(text).ok()
}

const VALUE: &str = r#""([^"\n]*)"|'([^'\n]*)'|([^\s,;&"']+)"#;
/// `NAME=value` and `--flag value` anywhere, and `name: value` as YAML and JSON have it.
static ASSIGNMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(&format!(
        r#"(?m)(?:([\w.-]+)["']?[ \t]*=[ \t]*|^[ \t-]*([\w.-]+):[ \t]+|"([\w.-]+)"[ \t]*:[ \t]*|(?:^|\s)--?([\w.-]+)[ \t]+)(?:{VALUE})"#
    ))
});
/// `//user:password@`, `user:password@tcp(` and `-u user:password`.
static LOGIN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(
        r#"//[^\s:/@]*:(\S+)@|\w:([^\s:@/]+)@(?:tcp|unix)\(|(?:^|\s)(?:-[A-Za-z]*[uU]\s*|--user[\s=])["']?[^\s:"']*:([^\s"']+)"#,
    )
});
const WORD_PATTERN: &str = r#"[^\s"'`,;:()\[\]{}<>/\\=?&|]+"#;
static WORD: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(WORD_PATTERN));
/// A template's read, as in `kv.block(db/url@dc2)`, names a place and holds no value.
static READ_OR_WORD: LazyLock<Option<Regex>> =
    LazyLock::new(|| pattern(&format!(r"(\b(?:kv|nomad|health|catalog|vault)\.[a-z.]+\([^()\s?]*\))|{WORD_PATTERN}")));
/// What is filled in later: a template's action, or a variable of Nomad's or of a shell.
static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| pattern(r"(?s)\{\{.*?\}\}|\$\{[^}]*\}|\B\$[A-Z_][A-Z_\d]*\b|\B\$[!?$#@*]"));
/// The program that a line of a script runs.
static PROGRAM: LazyLock<Option<Regex>> =
    LazyLock::new(|| pattern(r"(?m)(?:^|[;|&]|\bexec\s|\bthen\s|\bdo\s)\s*[a-z][a-z\d_.-]*[ \t]"));
static PATH: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(r#"(?m)(?:^|[\s="'>])[.~]*/[\w./-]+"#));
static ID: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(UUID));

#[derive(Clone, Default)]
pub struct JobSecrets {
    values: BTreeSet<String>,
    names: BTreeSet<String>,
    /// Its templates fetch values that are not among these, so whatever has the shape of a secret is masked as well.
    pub is_incomplete: bool,
}

impl JobSecrets {
    /// Of a job, or of any JSON that holds some.
    pub fn of(job: &Value) -> Self {
        let mut secrets = Self::default();
        secrets.collect_names("", job);
        secrets.collect("", job, false);
        secrets
    }

    /// For text of a job of which nothing is known.
    pub fn unknown() -> Self {
        Self { is_incomplete: true, ..Self::default() }
    }

    fn collect_names(&mut self, key: &str, value: &Value) {
        match value {
            Value::Object(fields) if !HOLDERS.contains(&key) => {
                fields.iter().for_each(|(key, value)| self.collect_names(key, value));
            }
            Value::Array(items) => items.iter().for_each(|item| self.collect_names(key, item)),
            Value::String(name) if NAMES.contains(&key) => drop(self.names.insert(name.clone())),
            // The services that a template looks up.
            Value::String(text) if key == "EmbeddedTmpl" => {
                let looked_up = text.split("ervice \"").skip(1).filter_map(|rest| rest.split('"').next());
                self.names.extend(looked_up.map(str::to_owned));
            }
            _ => {}
        }
    }

    fn collect(&mut self, key: &str, value: &Value, is_given: bool) {
        match value {
            Value::Object(fields) => {
                for (own, value) in
                    fields.iter().filter(|(own, _)| key != "Config" || !NOT_GIVEN.contains(&own.as_str()))
                {
                    self.collect(own, value, is_given || HOLDERS.contains(&own.as_str()));
                }
            }
            Value::Array(items) => {
                let mut flag = None;
                for item in items {
                    self.collect(flag.unwrap_or(key), item, is_given);
                    flag = item.as_str().filter(|word| word.starts_with('-') && !word.contains('='));
                }
            }
            Value::String(encoded) if key == "Payload" && !is_given => self.add_base64(key, encoded),
            Value::String(text) if is_given && key.starts_with('-') => {
                self.add_text(key, &format!("{key} {text}"), text);
            }
            Value::String(text) if is_given => self.add(key, text),
            _ => {}
        }
    }

    /// One value under its name, such as an item of a Nomad variable.
    pub fn add(&mut self, name: &str, value: &str) {
        self.add_text(name, value, value);
    }

    /// Every item of a Nomad variable.
    pub fn add_variable(&mut self, variable: &Value) {
        for (name, value) in variable["Items"].as_object().into_iter().flatten() {
            self.add(name, value.as_str().unwrap_or_default());
        }
    }

    /// As a dispatched job's payload and a Consul key's value are sent.
    pub fn add_base64(&mut self, name: &str, encoded: &str) {
        self.add(name, &String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()));
    }

    /// `context` is `value` with the flag that stands before it.
    fn add_text(&mut self, name: &str, context: &str, value: &str) {
        let (Some(placeholder), Some(assignment), Some(login), Some(word), Some(program), Some(path)) =
            (&*PLACEHOLDER, &*ASSIGNMENT, &*LOGIN, &*WORD, &*PROGRAM, &*PATH)
        else {
            return self.is_incomplete = true;
        };
        let (context, bare) = (placeholder.replace_all(context, "\n"), placeholder.replace_all(value, "\n"));
        for password in login.captures_iter(&context).filter_map(|found| found.iter().skip(1).flatten().next()) {
            self.weigh("password", password.as_str());
        }
        let is_one_value =
            !bare.contains(char::is_whitespace) && !bare.contains("://") && !bare.trim_end_matches('=').contains('=');
        if is_one_value || is_secret_name(name) {
            bare.lines().for_each(|line| self.weigh(name, line.trim()));
            if is_one_value {
                return;
            }
        }
        let mut start = 0;
        while let Some(found) = assignment.captures_at(&bare, start) {
            let mut parts = found.iter().skip(1).flatten();
            let Some((name, value)) = parts.next().zip(parts.next()) else { break };
            let text = value.as_str();
            if !text.starts_with('-') && (is_secret_name(name.as_str()) || !text.contains([' ', '/', '='])) {
                self.weigh(name.as_str(), text);
            }
            // A value may hold further assignments, as a URL does.
            start = value.start().max(name.end());
        }
        // The host behind a login is no part of its password.
        let mut rest = assignment_free(&login.replace_all(&bare, " "));
        if ["-c", "-ec", "args", "command", "EmbeddedTmpl"].contains(&name) {
            rest = program.replace_all(&rest, " ").into_owned();
        }
        for found in word.find_iter(&path.replace_all(&rest, " ")) {
            self.weigh("", found.as_str().trim_matches(['.', '-', '!', '*']));
        }
    }

    fn weigh(&mut self, name: &str, value: &str) {
        let is_named = self.names.contains(value) && !is_secret_name(name);
        if is_secret_value(name, value) && !is_named {
            // As a URL and a quoted string would carry it.
            let encoded: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            self.values.extend([
                value.to_owned(),
                encoded.replace('+', "%20"),
                encoded,
                value.escape_debug().to_string(),
            ]);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.values.extend(other.values.iter().cloned());
        self.names.extend(other.names.iter().cloned());
        self.is_incomplete |= other.is_incomplete;
    }

    pub fn values(&self) -> &BTreeSet<String> {
        &self.values
    }

    pub fn masked(&self, text: &str) -> String {
        self.masked_with(text, &|_| MASK.into())
    }

    /// `mask` gives what stands in for a secret.
    pub fn masked_with(&self, text: &str, mask: &dyn Fn(&str) -> String) -> String {
        let mut found: Vec<&String> = self.values.iter().filter(|value| text.contains(*value)).collect();
        found.sort_by_key(|value| Reverse(value.len()));
        let text = found.into_iter().fold(text.to_owned(), |text, value| without(&text, value, mask));
        match READ_OR_WORD.as_ref().zip(ID.as_ref()).filter(|_| self.is_incomplete) {
            Some((word, id)) => {
                let shown = |found: &Captures| {
                    let bare = found[0].trim_end_matches(['.', '!']);
                    let is_hidden =
                        found.get(1).is_none() && is_opaque(bare) && !self.names.contains(bare) && !id.is_match(bare);
                    if is_hidden { found[0].replacen(bare, &mask(bare), 1) } else { found[0].to_owned() }
                };
                word.replace_all(&text, shown).into_owned()
            }
            None => text,
        }
    }
}

/// Without the names of the assignments, and the values that their names call places.
fn assignment_free(text: &str) -> String {
    let kept = |found: &Captures| {
        let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
        let (name, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let is_settled = !value.contains([' ', '/', '=']) && is_opaque(value) && !is_secret_value(name, value);
        if is_settled { " ".to_owned() } else { format!(" : {value} ") }
    };
    ASSIGNMENT.as_ref().map_or(text.into(), |pattern| pattern.replace_all(text, kept)).into_owned()
}

fn without(text: &str, value: &str, mask: &dyn Fn(&str) -> String) -> String {
    let (mut shown, mut end) = (String::new(), 0);
    for (start, _) in text.match_indices(value) {
        let (before, after) = (&text[..start], &text[start + value.len()..]);
        if value.len() >= SHORTEST_WITHIN_WORDS
            || !(before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric))
        {
            shown.extend([&text[end..start], &mask(value)]);
            end = start + value.len();
        }
    }
    shown + &text[end..]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_value_that_a_job_gives_its_tasks_is_masked_and_its_names_and_addresses_are_not() {
        let script = "python3 /opt/app2/run.py bare-4041 --db-pass willow && curl -u ops:maple https://api.example.com/v2/x?key=birch";
        let task = json!({
            "Name": "api2go",
            "Env": {"API_SECRET": "orchid", "DB": "pg://app:wal nut@db/main", "MQ": "amqp://app:walnut@mq", "PIN": "77", "MODE": "turbo-mode",
                    "AUTH": "true", "X": "s3cr3t p@ss", "PEER": "api2go", "DB_HOST": "pg01primary", "UPSTREAM": "db1.internal:5432"},
            "Meta": {"deploy": "m3ta/va+lue"},
            "Templates": [{"EmbeddedTmpl": "port = 8080\npassword = \"pebble\"\ntoken: {{ key \"app/token\" }}\nhost: redis7a\n"}],
            "Config": {"image": "shop:1a2b3c4", "args": ["--token=meadow", "--secret", "cedar", "-u", "me:aspen", "plain-9001", "-c", script]},
            "Artifacts": [{"GetterSource": "https://store.example.com/builds/art-5150/${X}/app.tgz"}],
        });
        let secrets = JobSecrets::of(&json!({"Tasks": [task]}));
        let hidden = "orchid walnut 77 s3cr3t m3ta/va+lue m3ta%2Fva%2Blue pebble meadow cedar aspen plain-9001 bare-4041 willow maple birch art-5150";
        assert_eq!(secrets.masked(hidden).replace(MASK, "").trim(), "");
        let readable = "true 1777 turbo-mode api2go pg01primary db1.internal:5432 8080 redis7a shop:1a2b3c4 python3 /opt/app2/run.py app/token store.example.com";
        assert_eq!(secrets.masked(readable), readable);
    }

    #[test]
    fn with_values_unknown_all_that_has_the_shape_of_a_secret_is_masked() {
        let line = "login made-up-4041 refused by db1.internal:5432 for worker-1 in /alloc/0b6ea3c1-7a1f-4e0b-9c55-0123456789ab.";
        assert_eq!(JobSecrets::unknown().masked(line), line.replace("made-up-4041", MASK));
        let wait = "Missing: kv.block(tuning/workers@dc2), nomad.var.block(v2keys@default.eu1)";
        assert_eq!(JobSecrets::unknown().masked(wait), wait);
    }
}
