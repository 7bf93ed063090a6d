//! The config file. Its errors give a line number and never the line, which may hold a secret.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::document::{Document, RuleSection, Section};
use super::layer::Layer;
use super::{ConfigError, Environment, KeySettings, TokenSource};
use crate::cluster::{Colour, EVERY_RULE, Key, Notice, Quoting, Text, Tuning, Tunings, parse_span, variable_key};
use crate::config::store::read_text;

const VERSION: u32 = 1;

#[derive(Default)]
pub struct ConfigFile {
    pub clusters: Vec<NamedCluster>,
    pub tunings: Tunings,
    pub notify: Notice,
    pub quoting: Quoting,
    pub keys: KeySettings,
}

#[derive(Clone, Default)]
pub struct NamedCluster {
    pub name: Text,
    pub nomad: Layer,
    pub consul: Layer,
    pub read_only: bool,
    pub colour: Option<Colour>,
    pub shared_variable: Option<Key>,
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

impl RuleSection {
    fn into_tuning(self, rule: &str) -> Result<Tuning, String> {
        let Self { enabled, grace, severity, exclude_jobs, exclude_namespaces, exclude_services } = self;
        if rule == EVERY_RULE && (enabled.is_some() || grace.is_some() || severity.is_some()) {
            return Err("[rules.\"*\"] takes only exclude_jobs, exclude_namespaces and exclude_services".into());
        }
        let span = |grace: String| {
            parse_span(&grace).ok_or(format!("[rules.{rule}] grace {grace:?} is not a time such as \"90s\""))
        };
        Ok(Tuning {
            switched_off: enabled == Some(false),
            grace: grace.map(span).transpose()?,
            severity,
            exclude_jobs,
            exclude_namespaces,
            exclude_services,
        })
    }
}

pub fn load(path: &Path, environment: &Environment, rules: &[&str]) -> Result<ConfigFile, ConfigError> {
    let text = read_text(path).map_err(|error| ConfigError(format!("cannot read {}: {error}", path.display())))?;
    parse(&text, path.parent().unwrap_or(path), environment, rules)
        .map_err(|problem| ConfigError(format!("{}: {}", path.display(), Text::from(problem))))
}

fn parse(text: &str, directory: &Path, environment: &Environment, rules: &[&str]) -> Result<ConfigFile, String> {
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let Versioned { version } = toml::from_str(text).map_err(|error| explain(&error, text))?;
    if let Some(newer) = version.filter(|version| *version > VERSION) {
        return Err(format!(
            "this is a version {newer} config, and this nomadscope reads version {VERSION}: upgrade it"
        ));
    }
    let document: Document = toml::from_str(text).map_err(|error| explain(&error, text))?;
    // A guess at a name, a path or a pattern would silently mean something else. A comment may hold anything.
    let values = toml::from_str::<toml::Table>(text).map_err(|error| explain(&error, text))?.to_string();
    if let Some(line) = values.lines().find(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
        let key = line.split(" = ").next().unwrap_or_default();
        return Err(format!("`{key}` has a character that is not UTF-8; save the file as UTF-8"));
    }
    let quoting = match (document.quote_output, document.record_quotes) {
        (Some(false), _) => Quoting::Off,
        (_, false) => Quoting::Shown,
        (_, true) => Quoting::Recorded,
    };
    let remapped = document.keys.into_iter().map(|(name, keys)| (name, keys.into())).collect();
    let keys = KeySettings { remapped, custom: document.command };
    let mut file = ConfigFile { notify: document.notify, quoting, keys, ..ConfigFile::default() };
    for section in document.cluster {
        let cluster = section.into_cluster(directory, environment)?;
        if file.clusters.iter().any(|other| other.name == cluster.name) {
            return Err(format!("two clusters are named {:?}", cluster.name));
        }
        file.clusters.push(cluster);
    }
    for (rule, section) in document.rules {
        if rule != EVERY_RULE && !rules.contains(&rule.as_str()) {
            let hint = nearest(&rule, rules.iter().copied());
            return Err(format!("[rules.{rule}] names no rule{hint}; `nomadscope explain` lists them"));
        }
        let tuning = section.into_tuning(&rule)?;
        file.tunings.insert(rule, tuning);
    }
    Ok(file)
}

impl Section {
    fn into_cluster(mut self, directory: &Path, environment: &Environment) -> Result<NamedCluster, String> {
        let name = self.name.take().and_then(|name| Text::new(name.trim()).non_empty());
        let name = name.ok_or("a [[cluster]] has no name")?;
        let within = |problem: String| format!("cluster {name:?}: {problem}");
        let has_consul = self.consul.is_some();
        let consul = *self.consul.take().unwrap_or_default();
        let misplaced = [
            ("datacenter", self.datacenter.is_some(), "under"),
            ("partition", self.partition.is_some(), "under"),
            ("name", consul.name.is_some(), "above"),
            ("region", consul.region.is_some(), "above"),
            ("read_only", consul.read_only.is_some(), "above"),
            ("color", consul.color.is_some(), "above"),
            ("shared_variable", consul.shared_variable.is_some(), "above"),
            ("ask_clients", consul.ask_clients.is_some(), "above"),
            ("no_consul", consul.no_consul.is_some(), "above"),
            ("consul", consul.consul.is_some(), "above"),
        ];
        if let Some((key, _, place)) = misplaced.iter().find(|(_, found, _)| *found) {
            return Err(within(format!("`{key}` belongs {place} [cluster.consul]")));
        }
        if has_consul && self.no_consul == Some(true) {
            return Err(within("it has both `no_consul = true` and a [cluster.consul]; remove one".into()));
        }
        let (read_only, colour) = (self.read_only.unwrap_or(false), self.color);
        let shared_variable = self.shared_variable.as_deref().map(variable_to_share).transpose().map_err(within)?;
        let nomad = self.into_layer(directory, environment).map_err(within)?;
        let consul = consul.into_layer(directory, environment).map_err(within)?;
        if consul.addresses.is_empty() && (has_consul || nomad.addresses.is_empty()) {
            return Err(within(format!("{} has no `address`", if has_consul { "[cluster.consul]" } else { "it" })));
        }
        if shared_variable.is_some() && nomad.addresses.is_empty() {
            return Err(within("`shared_variable` needs Nomad's `address`".into()));
        }
        Ok(NamedCluster { name, nomad, consul, read_only, colour, shared_variable })
    }

    fn into_layer(self, directory: &Path, environment: &Environment) -> Result<Layer, String> {
        let path = |written: String| -> PathBuf {
            match (written.trim().strip_prefix("~/"), environment.home()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => directory.join(written.trim()),
            }
        };
        let variable = |name: String| environment.token(name.trim()).unwrap_or(TokenSource::Unset(name));
        let file = self.token_file.map(path).map(TokenSource::File);
        let sources = [self.token_env.map(variable), file, self.token_command.map(TokenSource::Command)];
        let mut sources = sources.into_iter().flatten();
        let token = sources.next();
        if sources.next().is_some() {
            return Err("give only one of token_env, token_file and token_command".into());
        }
        Ok(Layer {
            addresses: self.address.map(Into::into).unwrap_or_default(),
            token,
            http_auth: self.http_auth_env.and_then(|name| environment.get(name.trim())).map(Into::into),
            ca_cert: self.ca_cert.map(path),
            ca_path: self.ca_path.map(path),
            client_cert: self.client_cert.map(path),
            client_key: self.client_key.map(path),
            tls_server_name: self.tls_server_name,
            tls_skip_verify: self.tls_skip_verify,
            force_tls: None,
            site: self.region.or(self.datacenter),
            namespace: self.namespace,
            partition: self.partition,
            ask_clients: self.ask_clients,
            no_consul: self.no_consul,
        })
    }
}

/// Nomad keeps the paths under `nomad/` for itself and for jobs, whose tasks could read this one.
fn variable_to_share(written: &str) -> Result<Key, String> {
    let key = variable_key(written.trim().trim_matches('/'), "default");
    let is_allowed =
        |part: &str| !part.is_empty() && part.chars().all(|each| each.is_ascii_alphanumeric() || "-_~".contains(each));
    let is_valid = key.name.len() <= 128 && key.name.split('/').all(is_allowed) && is_allowed(&key.namespace);
    if is_valid && key.name.split('/').next() != Some("nomad") {
        return Ok(key);
    }
    Err(format!(
        "shared_variable {written:?} is no path outside nomad/, such as \"nomadscope/shared\" or \"on-call@ops\""
    ))
}

fn explain(error: &toml::de::Error, text: &str) -> String {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let number = before.matches('\n').count() + 1;
    let line = text.lines().nth(number - 1).unwrap_or_default();
    let message = error.message().trim();
    let mut quoted = message.split('`').skip(1).step_by(2);
    let problem = match quoted.next().filter(|_| message.starts_with("unknown field")) {
        Some("token") => "a token does not belong in this file; use token_env, token_file or token_command".to_owned(),
        Some(key) => format!("unknown key `{key}`{}", nearest(key, quoted)),
        None if line.contains(['“', '”', '‘', '’']) => {
            "these are typographic quotes; use plain \" marks".to_owned()
        }
        None if line.contains('\u{a0}') => "it holds a non-breaking space; use a plain one".to_owned(),
        None if line.contains('\\') => format!("{message}; put a Windows path in single quotes"),
        None if matches!(line.trim(), "[cluster]" | "[command]") => {
            format!("write [{}], with two brackets", line.trim())
        }
        None => message.to_owned(),
    };
    format!("line {number}: {problem}")
}

/// ` (did you mean ...?)` if one of `known` is close.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&typed.to_lowercase(), name), name));
    let best = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!(" (did you mean `{name}`?)")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Severity, decode};

    const CLUSTER: &str = "[[cluster]]\nname = \"prod\"\naddress = \"host\"\n";

    fn read(bytes: &[u8]) -> Result<ConfigFile, String> {
        parse(&decode(bytes), Path::new("/etc/scope"), &Environment::default(), &["no-leader"])
    }

    fn problem(more: &str) -> String {
        read(format!("{CLUSTER}{more}").as_bytes()).err().unwrap()
    }

    #[test]
    fn files_saved_on_windows_read_the_same() {
        let text = format!("\u{feff}# é\n{CLUSTER}ca_cert = 'ca.pem'\n").replace('\n', "\r\n");
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1: Vec<u8> = text.chars().filter_map(|c| u8::try_from(c).ok()).collect();
        for bytes in [text.as_bytes(), &utf16, &latin1] {
            let cluster = read(bytes).unwrap().clusters.remove(0);
            assert_eq!(cluster.name, "prod");
            assert_eq!(cluster.nomad.ca_cert, Some("/etc/scope/ca.pem".into()));
        }
    }

    #[test]
    fn the_shipped_sample_and_every_released_version_open() {
        let open = |text| {
            parse(text, Path::new("/etc"), &Environment::default(), &["service-missing", "task-restart-loop"]).unwrap()
        };
        assert_eq!(open(include_str!("../../assets/config.toml")).clusters.len(), 2);
        let file = open(include_str!("../../tests/samples/config-v1.toml"));
        let NamedCluster { nomad, consul, read_only, .. } = &file.clusters[0];
        assert_eq!((nomad.addresses.len(), nomad.site.as_deref(), *read_only), (2, Some("east"), true));
        assert_eq!((consul.site.as_deref(), consul.partition.as_deref()), (Some("dc1"), Some("north")));
        assert_eq!(file.tunings["service-missing"].grace, Some(crate::cluster::seconds(90)));
        let (own, all) = (&file.tunings["task-restart-loop"], &file.tunings["*"]);
        assert!(own.switched_off && own.severity == Some(Severity::Info) && own.exclude_jobs == ["ci-*"]);
        assert!(all.exclude_namespaces == ["sandbox"] && all.exclude_services == ["debug-*"]);
        assert_eq!((file.notify, file.clusters[0].colour), (Notice::Desktop, Some(Colour::Red)));
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(problem("read_olny = true"), "line 4: unknown key `read_olny` (did you mean `read_only`?)");
        assert!(problem("[rules.no-lead]").starts_with("[rules.no-lead] names no rule (did you mean `no-leader`?)"));
        assert!(problem("[rules.no-leader]\ngrace = \"5\"").contains("is not a time"));
        assert!(problem("ca_cert = \"C:\\Users\\ca.pem\"").ends_with("in single quotes"));
        assert!(problem("token_env = 'A'\ntoken_file = 'b'").contains("only one of"));
        assert!(problem("[cluster.consul]\naddress = 'c'\nread_only = true").contains("belongs above"));
        assert!(problem("read_only\u{a0}= true").contains("non-breaking space"));
        assert!(problem("shared_variable = 'nomad/jobs/notes'").contains("no path outside nomad/"));
        assert!(problem(CLUSTER).contains("two clusters"));
    }

    #[test]
    fn a_pasted_token_is_refused_without_being_shown() {
        let said = problem("token = \"hunter2\"");
        assert!(said.contains("token_env") && !said.contains("hunter2"), "{said}");
    }

    #[test]
    fn a_newer_version_is_refused_before_its_keys_are() {
        assert!(read(b"version = 2\nnovelty = 1").err().unwrap().contains("version 2"));
    }

    #[test]
    fn a_latin_1_file_opens_unless_a_value_is_damaged() {
        let load = |bytes: &[u8]| parse(&decode(bytes), Path::new("/"), &Environment::default(), &[]);
        assert_eq!(load(b"# caf\xe9\n[[cluster]]\nname = 'prod'\naddress = 'a'").unwrap().clusters[0].name, "prod");
        let error = load(b"[[cluster]]\nname = 'z\xfcrich'\naddress = 'a'").err().unwrap();
        assert!(error.ends_with("save the file as UTF-8"), "{error}");
        let error = load(b"[rules.'*']\nexclude_jobs = ['caf\xe9']").err().unwrap();
        assert!(error.starts_with("`exclude_jobs` has a character"), "{error}");
    }
}
