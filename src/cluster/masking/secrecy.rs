//! Which names and which values may be those of a secret. Quotes, documents and the audit log all go by this.

use std::sync::LazyLock;

use regex::Regex;

use super::quote::looks_random;

/// A shorter value is a secret only under the name of one.
const SHORTEST_OPAQUE: usize = 6;
const LONGEST_WORD: usize = 18;

const SECRET_PARTS: [&str; 7] = ["secret", "token", "passw", "passphrase", "credential", "apikey", "privatekey"];
const SECRET_WORDS: [&str; 12] =
    ["pass", "pwd", "pw", "key", "keys", "auth", "authorization", "salt", "pin", "cookie", "private", "creds"];
/// A name that ends in one of these says where something is or what it is like, as `TOKEN_FILE` does.
const PLACE_WORDS: [&str; 24] = [
    "file",
    "path",
    "dir",
    "url",
    "uri",
    "host",
    "hosts",
    "hostname",
    "addr",
    "address",
    "endpoint",
    "server",
    "port",
    "service",
    "region",
    "zone",
    "datacenter",
    "database",
    "name",
    "image",
    "version",
    "ttl",
    "timeout",
    "type",
];
const SWITCHES: [&str; 12] =
    ["true", "false", "yes", "no", "on", "off", "0", "1", "none", "null", "enabled", "disabled"];

static NAME_WORD: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("[A-Z]?[a-z]+|[A-Z]+").ok());
/// Also sizes, spans, versions and times.
static NUMBER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[-+v]?(?:\d[\d.,:_T-]*(?:Z|%|[mun]?s|[hmd]|[kKMGT]i?[bB]?|[mg]b?)?)+$").ok());
/// An IP address, a name with a dot, or any name with a port. A scheme may stand in front.
static ADDRESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let host = r"(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-fA-F:]+\]|localhost|(?:[a-z\d_-]+\.)+[a-z]{2,})";
    Regex::new(&format!(r"^(?:[a-z][a-z\d+]*://)?(?:{host}(?::\d{{1,5}})?|[a-z\d-]*:\d{{2,5}})/?$")).ok()
});
/// `worker-1`, `us-east-1a`
static NUMBERED_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^(?:[a-z]+[-_])+v?\d{1,2}[a-z]?$").ok());

fn fits(pattern: &LazyLock<Option<Regex>>, text: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

fn words_of(name: &str) -> impl Iterator<Item = String> {
    NAME_WORD.iter().flat_map(move |pattern| pattern.find_iter(name)).map(|word| word.as_str().to_lowercase())
}

fn names_a_place(name: &str) -> bool {
    words_of(name).last().is_some_and(|last| PLACE_WORDS.contains(&&*last))
}

pub fn is_secret_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    let has_word = SECRET_PARTS.iter().any(|part| lower.contains(part))
        || words_of(name).any(|word| SECRET_WORDS.contains(&&*word));
    has_word && !names_a_place(name)
}

pub fn is_switch(value: &str) -> bool {
    SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word))
}

fn is_number_or_address(value: &str) -> bool {
    !looks_random(value) && (fits(&NUMBER, value) || (fits(&ADDRESS, value) && !value.split('.').any(looks_random)))
}

/// It is no number, address, path or ordinary word, and so may be a secret whatever it is called.
pub fn is_opaque(value: &str) -> bool {
    let is_path = ["/", "./", "../", "~/", "local/", "secrets/", "alloc/"].iter().any(|start| value.starts_with(start));
    if value.len() < SHORTEST_OPAQUE
        || is_number_or_address(value)
        || fits(&NUMBERED_NAME, value)
        || (is_path && !looks_random(value))
    {
        return false;
    }
    let has = |is_meant: fn(char) -> bool| value.chars().any(is_meant);
    let capitals_within =
        value.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    looks_random(value)
        || (has(char::is_alphabetic) && has(|each| each.is_ascii_digit() || "!@#$%^&*+~".contains(each)))
        || capitals_within.count() * 5 >= value.len()
        || (value.len() > LONGEST_WORD && value.bytes().all(|byte| byte.is_ascii_lowercase()))
}

/// Whether a value is masked wherever it turns up.
pub fn is_secret_value(name: &str, value: &str) -> bool {
    if is_secret_name(name) {
        return !value.is_empty() && !is_switch(value);
    }
    is_opaque(value) && (!names_a_place(name) || looks_random(value))
}

/// Whether a document shows a value that is assigned where secrets are kept. `R` reveals the others.
pub fn is_shown_in_documents(name: &str, value: &str) -> bool {
    let mut parts = value.split([',', ' ', '"', '\'', ';']).filter(|part| !part.is_empty());
    parts.all(|part| is_switch(part) || (is_number_or_address(part) && !is_secret_name(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_may_be_a_secret_is_told_from_what_must_stay_readable() {
        let secrets = [
            ("DB_PASS", "ox"),
            ("apiKey", "orchid"),
            ("--pin", "4041"),
            ("X", "hunter2"),
            ("X", "made-up-4041"),
            ("X", "p@ss!word"),
            ("X", "qXvTbrLmWz"),
            ("X", "correcthorsebatterystaple"),
            ("DB_HOST", "f3a9c1d27b8e4f60a5d1c9e2"),
        ];
        let readable = [
            ("AUTH", "true"),
            ("TOKEN_FILE", "/secrets/token"),
            ("KEYBOARD", "qwerty"),
            ("X", "production"),
            ("X", "orders-db"),
            ("X", "db1.internal:5432"),
            ("X", "10.0.0.1"),
            ("X", "redis:6379"),
            ("X", "/var/lib/app2/data"),
            ("X", "1h30m"),
            ("X", "v1.22.3"),
            ("X", "us-east-1"),
            ("X", "ConnectionRefused"),
            ("DB_HOST", "pg01primary"),
            ("X", "1048576"),
        ];
        assert_eq!(secrets.into_iter().filter(|(name, value)| !is_secret_value(name, value)).collect::<Vec<_>>(), []);
        assert_eq!(readable.into_iter().filter(|(name, value)| is_secret_value(name, value)).collect::<Vec<_>>(), []);
    }
}
