//! Reads what a template asks of the service registries.

use super::template_loops::{Action, loops};
use super::template_syntax::{Token, call, tokens};
use crate::client::api::nomad::prelude::*;

/// Nomad's own defaults.
const WAIT: (Duration, Duration) = (seconds(5), seconds(240));
/// Functions that can bring in an endpoint which no query has returned.
const OTHER_DATA: [&str; 11] =
    ["key", "keyOrDefault", "ls", "safeLs", "tree", "safeTree", "nomadVar", "secret", "file", "node", "nodes"];
/// Functions whose result differs from one allocation to the next.
const OWN_INPUTS: [&str; 7] = ["env", "mustEnv", "envOrDefault", "node", "file", "timestamp", "sprig_randInt"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WireTemplate {
    dest_path: Text,
    embedded_tmpl: OrEmpty<String>,
    left_delim: Text,
    right_delim: Text,
    once: bool,
    change_mode: Text,
    splay: u64,
    wait: OrEmpty<Wait>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Wait {
    min: Option<u64>,
    max: Option<u64>,
}

impl WireTemplate {
    fn actions(&self) -> impl Iterator<Item = Vec<Token<'_>>> {
        self.actions_with_text().into_iter().map(|action| action.tokens)
    }

    fn actions_with_text<'a>(&'a self) -> Vec<Action<'a>> {
        let left = if self.left_delim.is_empty() { "{{" } else { &self.left_delim };
        let right = if self.right_delim.is_empty() { "}}" } else { &self.right_delim };
        let pieces: Vec<_> =
            self.embedded_tmpl.0.split(left).skip(1).filter_map(|rest| rest.split_once(right)).collect();
        let action = |(position, &(action, mut after)): (usize, &(&'a str, &'a str))| {
            // A dash at the edge of an action removes the white space beside it.
            if action.ends_with('-') {
                after = after.trim_start();
            }
            if pieces.get(position + 1).is_some_and(|(next, _)| next.starts_with('-')) {
                after = after.trim_end();
            }
            Action { tokens: tokens(action.trim_matches(['-', ' ', '\t', '\r', '\n'])), after }
        };
        pieces.iter().enumerate().map(action).collect()
    }

    /// `None` if it reads no key, variable or secret by name, or is rendered only once.
    pub fn configuration(&self, task: &Text) -> Option<ConfigurationFile> {
        let input = |pair: &[Token]| {
            let [Token::Word(function), Token::Literal(name)] = pair else { return None };
            let kind = match *function {
                "key" | "keyOrDefault" | "ls" | "safeLs" | "tree" | "safeTree" => TemplateInput::Key,
                "nomadVar" | "nomadVarList" | "nomadVarListSafe" => TemplateInput::Variable,
                "secret" | "secrets" => TemplateInput::Secret,
                _ => return None,
            };
            Some(kind(Text::new(name).redacted()))
        };
        let inputs: BTreeSet<TemplateInput> =
            self.actions().flat_map(|action| action.windows(2).filter_map(input).collect::<Vec<_>>()).collect();
        (!inputs.is_empty() && !self.once).then(|| ConfigurationFile {
            task: task.clone(),
            path: locate(&self.dest_path, task),
            inputs: inputs.into_iter().collect(),
            change_mode: self.change_mode.clone(),
            splay: Duration::from_nanos(self.splay),
        })
    }

    /// The services that it looks up or spells out, in the allocation's own region or datacenter.
    pub fn dependencies(&self) -> Vec<Dependency> {
        let mut read = Template::default();
        for mut action in self.actions() {
            // `connect` takes the same arguments as `service`, and lists that service's proxies.
            action
                .iter_mut()
                .filter(|each| **each == Token::Word("connect"))
                .for_each(|each| *each = Token::Word("service"));
            read_action(&action, &mut read);
        }
        let local = read.queries.into_iter().filter(|query| query.site.is_none());
        let looked_up = local.map(|query| Dependency::Service(query.provider, query.name));
        looked_up.chain(Dependency::in_dns_names(&self.embedded_tmpl.0)).collect()
    }

    /// `None` if it reads no service, or is meant to be rendered only once.
    pub fn summarize(&self, task: &Text) -> Option<Template> {
        let text = &self.embedded_tmpl.0;
        let Wait { min, max } = self.wait.0;
        let mut template = Template {
            task: task.clone(),
            wait: (min.map_or(WAIT.0, Duration::from_nanos), max.map_or(WAIT.1, Duration::from_nanos)),
            ..Template::default()
        };
        self.actions().for_each(|action| read_action(&action, &mut template));
        let reads_services = !template.queries.is_empty() || template.has_computed_queries;
        if self.once || !(reads_services || text.is_empty()) {
            return None;
        }
        let printed = loops(&self.actions_with_text());
        template.queries.retain(|query| printed.iter().all(|(own, _)| own != query));
        template.queries.extend(printed.into_iter().map(|(_, query)| query));
        template.reads_other_data =
            self.actions().flatten().any(|token| matches!(token, Token::Word(word) if OTHER_DATA.contains(&word)));
        template.path = locate(&self.dest_path, task);
        template.opaque = match () {
            () if text.is_empty() => Some("templates whose text is not in the job, but in a source file"),
            () if template.path.starts_with(&format!("{task}/secrets/")) => {
                Some("templates in secrets/, which Nomad does not serve")
            }
            () if template.path.contains("${") => Some("templates whose destination only the client knows"),
            () if template.queries.is_empty() => Some("templates that compute the names of their services"),
            () => None,
        }
        .map(Text::new);
        (template.digest, template.literals) = (digest(text.as_bytes()).into(), endpoints_in(text));
        Some(template)
    }
}

/// The destination as a path within the allocation's directory.
fn locate(destination: &str, task: &str) -> Text {
    let directories =
        [("${NOMAD_TASK_DIR}", "local"), ("${NOMAD_SECRETS_DIR}", "secrets"), ("${NOMAD_ALLOC_DIR}", "../alloc")];
    let destination = directories
        .iter()
        .fold(destination.to_owned(), |path, (variable, directory)| path.replace(variable, directory));
    let mut parts = vec![task];
    for part in destination.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/").into()
}

fn read_action(tokens: &[Token], template: &mut Template) {
    let is_own_input = |token: &Token| matches!(token, Token::Word(word) if OWN_INPUTS.contains(word));
    // An action that begins with such a value only prints it.
    template.selective |= tokens.iter().skip(1).any(is_own_input) && !tokens.first().is_some_and(is_own_input);
    for (position, token) in tokens.iter().enumerate() {
        if !matches!(token, Token::Word("service" | "nomadService" | "connect")) {
            continue;
        }
        let query = call(&tokens[position..]);
        template.has_computed_queries |= query.is_none();
        template.queries.extend(query.filter(|query| !template.queries.contains(query)));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::cluster::TemplateQuery;

    fn summary(destination: &str, text: &str) -> Option<Template> {
        let wire = WireTemplate {
            dest_path: destination.into(),
            embedded_tmpl: OrEmpty(text.into()),
            ..WireTemplate::default()
        };
        wire.summarize(&"t".into())
    }

    #[test]
    fn queries_are_read_with_their_filters() {
        let text = r#"{{- range service "v1.api@dc2~_agent|passing,warning" -}}{{ range service `db` "any" | byTag }}
            {{ range nomadService 2 (env "NOMAD_ALLOC_ID") "cache" }}{{/* service "not" */}} service "nor""#;
        let template = summary("local/a", text).unwrap();
        let described = |query: &TemplateQuery| {
            format!("{} {:?} {:?} {:?} {}", query.name, query.tag, query.site, query.health, query.chooses)
        };
        assert_eq!(
            template.queries.iter().map(described).collect::<Vec<_>>(),
            [
                r#"api Some("v1") Some("dc2") [Passing, Warning] false"#,
                "db None None [] false",
                "cache None None [] true"
            ]
        );
        assert!(template.selective && !template.has_computed_queries);
    }

    #[test]
    fn printing_an_own_value_does_not_make_a_template_selective() {
        assert!(!summary("a", r#"{{ env "ID" | toUpper }}{{ range service "a" }}{{ end }}"#).unwrap().selective);
    }

    #[test]
    fn destinations_are_located_and_the_unreadable_is_marked() {
        let of = |destination| summary(destination, r#"{{ service "a" }}"#).unwrap();
        let paths = ["${NOMAD_TASK_DIR}/d", "${NOMAD_ALLOC_DIR}/s", "/abs", "./local//x"].map(|each| of(each).path);
        assert_eq!(paths, ["t/local/d", "alloc/s", "t/abs", "t/local/x"]);
        assert!(of("${NOMAD_SECRETS_DIR}/env").opaque.unwrap().contains("secrets/"));
        assert!(summary("a", "{{ range services }}{{ range service .Name }}").unwrap().opaque.is_some());
        assert_eq!(summary("a", r#"{{ key "service" }}"#), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_text_panics_or_survives(text in r#"(\{\{|\}\}|service|nomadService| |"|`|\(|\)|\||é|1|hunter2 = x){0,30}"#) {
            let summary = summary("a", &format!("{{{{ service \"a\" }}}} password=hunter3 {text}"));
            let kept = format!("{:?}", summary.unwrap());
            prop_assert!(!kept.contains("hunter3"));
        }
    }
}
