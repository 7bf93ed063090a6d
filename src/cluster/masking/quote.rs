//! Makes a line of a task's log, or a check's output, fit to be quoted. Either may hold anything.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::cluster::{MASK, Text, redact};

const LONGEST_QUOTE: usize = 240;
pub const UUID: &str = r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})";

pub static UUIDS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(UUID).ok());
static LONG_WORDS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[A-Za-z0-9+/_-]{20,}={0,2}").ok());
static TAGS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s)<head>.*?</head>|<[^<>]*>").ok());
static COLOURS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\n]*\x07").ok());

pub fn without_colours(text: &str) -> String {
    COLOURS.as_ref().map_or_else(String::new, |pattern| pattern.replace_all(text, "").into_owned())
}

/// One short line with its secrets masked, except for UUIDs, which `mask_uuids` takes once it is known which are ids.
pub fn quote(text: &str) -> Text {
    let plain = without_colours(text);
    // An error page would fill the quote with its tags.
    let plain = TAGS
        .as_ref()
        .filter(|_| plain.contains("<html"))
        .map_or(plain.clone(), |tags| tags.replace_all(&plain, " ").into());
    let line = plain.split_whitespace().collect::<Vec<_>>().join(" ");
    let masked = mask_random_words(&redact(&line));
    let Some((end, _)) = masked.char_indices().nth(LONGEST_QUOTE) else { return masked.into() };
    // Cutting within a word could leave most of a UUID, which would then no longer be recognised.
    let end = masked[..end].trim_end_matches(|each: char| each.is_ascii_hexdigit() || each == '-').len();
    format!("{}…", masked[..end].trim_end()).into()
}

/// The tokens of Nomad and Consul look just like the ids of their objects.
pub fn mask_uuids(text: &str, is_id: impl Fn(&Text) -> bool) -> Text {
    let shown = |found: &Captures| if is_id(&found[0].into()) { found[0].to_owned() } else { MASK.to_owned() };
    UUIDS.as_ref().map(|pattern| Text::new(&pattern.replace_all(text, shown))).unwrap_or_default()
}

pub fn mask_random_words(text: &str) -> String {
    mask_random_words_with(text, &|_| MASK.into())
}

/// `mask` gives what stands in for a word.
pub fn mask_random_words_with(text: &str, mask: &dyn Fn(&str) -> String) -> String {
    let (Some(uuids), Some(words)) = (UUIDS.as_ref(), LONG_WORDS.as_ref()) else { return String::new() };
    let shown = |found: &Captures| {
        let word = &found[0];
        if looks_random(word) {
            return mask(word);
        }
        let parts = word.split_inclusive(['/', '_', '-']);
        parts.map(|part| if looks_random(part) { mask(part) } else { part.to_owned() }).collect()
    };
    let kept = uuids.find_iter(text).map(|found| found.as_str()).chain([""]);
    uuids.split(text).zip(kept).map(|(between, uuid)| words.replace_all(between, shown).into_owned() + uuid).collect()
}

/// Keys and tokens switch between digits, small letters and capitals far more often than names and paths do.
pub(super) fn looks_random(word: &str) -> bool {
    let switches = word.as_bytes().windows(2).filter(|pair| {
        let is_between_letter_and_digit =
            pair.iter().all(u8::is_ascii_alphanumeric) && pair[0].is_ascii_digit() != pair[1].is_ascii_digit();
        is_between_letter_and_digit || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    });
    let is_hexadecimal = word.trim_end_matches(['/', '_', '-']).bytes().all(|byte| byte.is_ascii_hexdigit());
    let may_be_a_name = word.len() < 32 && !word.contains(|each: char| each.is_ascii_digit());
    word.len() >= 20 && (is_hexadecimal || (!may_be_a_name && switches.count() * 5 >= word.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_words_are_masked_and_names_are_not() {
        for secret in [
            "9f86d081884c7d659a2feaa0c55ad015",
            "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzEXAMPLEkEy9",
            "Zm9vYmFyYmF6cXV4MTIzNDU2Nzg5MA==",
        ] {
            assert_eq!(quote(&format!("bad key {secret} given")), "bad key ••• given");
        }
        for plain in [
            "org.springframework.beans.AbstractAutowireCapableBeanFactory failed",
            "open /opt/nomad/data/alloc/5e0c7b52-9d1f-4a3b-8c6d-0123456789ab/main/local/app.conf: no such file",
            "cannot load /usr/lib/x86_64-linux-gnu/libssl.so.3",
            "ERR_HTTP2_INVALID_SESSION in Http2ConnectionHandlerBuilder",
        ] {
            assert_eq!(quote(plain), plain);
        }
    }

    #[test]
    fn a_quote_is_one_short_line_with_no_login() {
        assert_eq!(quote("\x1b[31mno\x1b[0m\n  pg://admin:hunter2@db/main"), "no pg://•••@db/main");
        let long = format!("{}5e0c7b52-9d1f-4a3b-8c6d-0123456789ab", "word ".repeat(42));
        assert_eq!(&*quote(&long), format!("{}word…", "word ".repeat(41)));
    }

    #[test]
    fn only_the_ids_of_objects_stay() {
        let text = "node 5e0c7b52-9d1f-4a3b-8c6d-0123456789ab refused 11111111-2222-3333-4444-555555555555";
        assert_eq!(
            mask_uuids(text, |id| id.starts_with("5e0c")),
            "node 5e0c7b52-9d1f-4a3b-8c6d-0123456789ab refused •••"
        );
    }
}
