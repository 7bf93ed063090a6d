//! Puts numbered placeholders in the place of secrets.

use std::cell::RefCell;

use regex::Captures;

use super::known::{Known, Owner};
use crate::history::prelude::*;

/// A template's action, one of Nomad's variables, a placeholder, or a word with what shows it to be a name.
static PIECE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?s)(?<action>\{\{.*?\}\})|\$\{[\w.]+\}|•••\d+•|",
        r#"(?<word>[^\s"'`,;:()\[\]{}<>/\\=?&|@•]+)(?<sign>://|["']?(?: ?= ?[^=\s]|: +\S))?"#
    ))
    .ok()
});
/// A string in a template's action, with the function of which it is the first argument.
static LITERAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?s)(?<function>[{(|\s][a-z]\w*\s+)?(?<text>"(?:[^"\\]|\\.)*"|`[^`]*`|/\*.*?\*/)"#).ok()
});
static FLAG: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^(?:--[a-z][a-z-]*|-[a-zA-Z]|\$[A-Z][A-Za-z_]*)$").ok());

/// The functions whose first argument says what to fetch, or how to print it.
const LOOKUPS: [&str; 24] = [
    "service",
    "connect",
    "nomadService",
    "nomadVar",
    "nomadVarExists",
    "nomadVarList",
    "nomadVarListSafe",
    "key",
    "keyExists",
    "keyOrDefault",
    "ls",
    "safeLs",
    "tree",
    "safeTree",
    "secret",
    "secrets",
    "pkiCert",
    "node",
    "nodes",
    "services",
    "env",
    "file",
    "contains",
    "printf",
];

pub struct Redactor<'a> {
    pub known: &'a Known,
    /// In the order in which they were met. A hash would let a weak password be guessed.
    numbers: RefCell<HashMap<String, usize>>,
}

impl<'a> Redactor<'a> {
    pub fn new(known: &'a Known) -> Self {
        Self { known, numbers: RefCell::default() }
    }

    pub fn placeholder(&self, secret: &str) -> String {
        let mut numbers = self.numbers.borrow_mut();
        let next = numbers.len() + 1;
        format!("{MASK}{}•", numbers.entry(secret.to_owned()).or_insert(next))
    }

    fn without_known_secrets(&self, text: &str) -> String {
        let Some(searcher) = &self.known.anywhere else { return self.placeholder(text) };
        let mut masked = String::new();
        searcher.replace_all_with(text, &mut masked, |_, secret, masked| {
            masked.push_str(&self.placeholder(secret));
            true
        });
        masked
    }

    /// By the rule for quotes: what is known or shaped to be a secret goes, and the rest stays.
    pub fn quote(&self, text: &str, owner: Owner) -> String {
        let mask = |secret: &str| {
            if self.known.names.contains(secret) && is_opaque(secret) {
                secret.to_owned()
            } else {
                self.placeholder(secret)
            }
        };
        let masked = match owner {
            Owner::Nobody => self.without_known_secrets(text),
            Owner::Job(secrets) => secrets.masked_with(&self.without_known_secrets(text), &mask),
            Owner::Unread => return self.setting(&redact(text), owner),
        };
        let masked = mask_random_words_with(&redact(&masked), &mask);
        let shown =
            |id: &Captures| if self.known.names.contains(&id[0]) { id[0].to_owned() } else { self.placeholder(&id[0]) };
        UUIDS.as_ref().map(|ids| ids.replace_all(&masked, shown).into_owned()).unwrap_or_default()
    }

    /// A line at a time, as a quote is, so that a pattern that runs to the end of its line finds it.
    pub fn log(&self, text: &str, owner: Owner) -> String {
        let text = self.without_known_secrets(&without_colours(text));
        let mut is_in_key = false;
        let line = |line: &str| {
            is_in_key = (is_in_key || line.contains("PRIVATE KEY-----")) && !line.contains("-----END");
            if is_in_key { MASK.to_owned() } else { self.quote(line, owner) }
        };
        text.split('\n').map(line).collect::<Vec<_>>().join("\n")
    }

    /// A client logs a task's whole command line as it starts it, and without saying whose it is.
    pub fn agent_line(&self, line: &str) -> String {
        match line.split_once("driver_cfg") {
            Some((start, _)) => format!("{}driver_cfg={MASK}", self.quote(start, Owner::Nobody)),
            None => self.log(line, self.known.owner_in(line).unwrap_or(Owner::Nobody)),
        }
    }

    /// By the rule for documents, where secrets are kept: every word goes, unless it is a number, an address or a name.
    pub fn setting(&self, text: &str, owner: Owner) -> String {
        let (text, Some(pieces)) = (self.without_known_secrets(text), PIECE.as_ref()) else { return MASK.into() };
        let (mut masked, mut start) = (String::new(), 0);
        while let Some(piece) = pieces.captures_at(&text, start) {
            let Some(found) = piece.name("word").or(piece.get(0)) else { break };
            masked += &text[start..found.start()];
            start = found.end();
            masked += &match (piece.name("action"), piece.name("word")) {
                (Some(action), _) => self.action(action.as_str(), owner),
                (_, Some(word)) if !self.is_shown(word.as_str(), piece.name("sign").is_some(), owner) => {
                    self.placeholder(word.as_str())
                }
                _ => found.as_str().to_owned(),
            };
        }
        masked + &text[start..]
    }

    fn is_shown(&self, word: &str, is_assigned_to: bool, owner: Owner) -> bool {
        let is_secret = matches!(owner, Owner::Job(secrets) if secrets.values().contains(word));
        let is_name = is_assigned_to && !is_opaque(word) || FLAG.as_ref().is_some_and(|flag| flag.is_match(word));
        let is_harmless = || {
            is_name
                || is_shown_in_documents("", word)
                || self.known.names.contains(word)
                || !word.contains(char::is_alphanumeric)
        };
        !is_secret && is_harmless()
    }

    fn action(&self, action: &str, owner: Owner) -> String {
        let shown = |found: &Captures| match found.name("function").map(|name| name.as_str()) {
            Some(function) if LOOKUPS.contains(&function.trim_matches(|each: char| !each.is_alphabetic())) => {
                format!("{function}{}", self.quote(&found["text"], Owner::Nobody))
            }
            function => {
                format!("{}{}", function.unwrap_or_default(), self.setting(&found["text"].replace("{{", "{ {"), owner))
            }
        };
        LITERAL.as_ref().map(|literal| literal.replace_all(action, shown).into_owned()).unwrap_or_default()
    }
}
