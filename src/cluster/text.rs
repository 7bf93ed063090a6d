//! Strings that are safe to draw, and small helpers for prose.

use std::borrow::{Borrow, Cow};
use std::cell::RefCell;
use std::fmt;
use std::hash::BuildHasher;
use std::ops::Deref;

use arcstr::ArcStr;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// With `WAYS` texts in each, enough for the names and ids of a large region's jobs and nodes.
const RECENT_SETS: usize = 1 << 11;
const WAYS: usize = 4;
const LONGEST_SHARED: usize = 64;

/// The texts whose hashes lead here, newest first. It fills one line of the processor's cache.
#[derive(Clone, Default)]
#[repr(align(64))]
struct Recent {
    texts: [Text; WAYS],
    hashes: [u32; WAYS],
    /// Of the last others that came here. Only one that comes twice moves in, so ids that never repeat push nothing out.
    passed_by: [u32; WAYS],
}

impl Recent {
    fn shared(&mut self, raw: &str, hash: u32) -> Text {
        if let Some((_, text)) = self.hashes.iter().zip(&self.texts).find(|(own, text)| **own == hash && **text == raw)
        {
            return text.clone();
        }
        let text = Text::unshared(raw);
        if self.passed_by.contains(&hash) {
            push_front(&mut self.texts, text.clone());
            push_front(&mut self.hashes, hash);
        } else {
            push_front(&mut self.passed_by, hash);
        }
        text
    }
}

fn push_front<T>(ways: &mut [T; WAYS], newest: T) {
    ways.rotate_right(1);
    ways[0] = newest;
}

thread_local! {
    /// Most of what a cluster sends repeats a name, an id or a message, and shares its copy.
    static RECENT: RefCell<Vec<Recent>> = RefCell::new(vec![Recent::default(); RECENT_SETS]);
}

/// A cheap-to-clone string with no control characters, so it cannot steer a terminal.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(ArcStr);

impl Text {
    pub fn new(raw: &str) -> Self {
        if raw.is_empty() || raw.len() > LONGEST_SHARED {
            return Self::unshared(raw);
        }
        let hash = foldhash::fast::FixedState::default().hash_one(raw);
        let position = usize::try_from(hash >> 32).unwrap_or_default();
        let hash = u32::try_from(hash & u64::from(u32::MAX)).unwrap_or_default();
        RECENT.with_borrow_mut(|all| all[position % RECENT_SETS].shared(raw, hash))
    }

    /// For one that nothing else holds, such as an allocation's id. It is spared the search for a copy.
    pub fn unshared(raw: &str) -> Self {
        // Without an early exit the compiler tests many bytes at once.
        if raw.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte)) {
            return Self(raw.into());
        }
        Self(raw.chars().map(printable).collect::<String>().into())
    }

    /// The first eight characters, as the `nomad` CLI shows an id.
    pub fn short(&self) -> &str {
        self.char_indices().nth(8).map_or(self, |(end, _)| &self[..end])
    }

    pub fn non_empty(self) -> Option<Self> {
        (!self.is_empty()).then_some(self)
    }
}

pub fn printable(character: char) -> char {
    match character {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
        // Direction overrides make a line read differently from what it holds.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        control if control.is_control() => char::REPLACEMENT_CHARACTER,
        other => other,
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl From<&str> for Text {
    fn from(raw: &str) -> Self {
        Self::new(raw)
    }
}

impl From<String> for Text {
    fn from(raw: String) -> Self {
        Self::new(&raw)
    }
}

impl From<&Text> for Text {
    fn from(text: &Text) -> Self {
        text.clone()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, Self::new)
    }
}

/// Reads a string without a copy of it. Null counts as the empty one.
pub fn from_text<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    convert: impl FnOnce(&str) -> T,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(TextOrNull(convert))
}

struct TextOrNull<F>(F);

impl<T, F: FnOnce(&str) -> T> de::Visitor<'_> for TextOrNull<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, raw: &str) -> Result<T, E> {
        Ok(self.0(raw))
    }

    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        Ok(self.0(""))
    }
}

/// `1 node`, `3 nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `a, b, c and 4 more`.
pub fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let named: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        rest => format!("{} and {rest} more", named.join(", ")),
    }
}

/// One shell word, whatever a cluster put into it.
pub fn quoted(word: &str) -> Cow<'_, str> {
    // It refuses only a NUL, which no `Text` holds.
    shlex::try_quote(word).unwrap_or(Cow::Borrowed("''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_overrides_do_not_survive() {
        assert_eq!(Text::new("a\x1b[2Jb\u{9b}c\u{202e}d\ne 日本"), "a\u{fffd}[2Jb\u{fffd}c\u{fffd}d e 日本");
    }

    #[test]
    fn a_text_that_keeps_coming_shares_one_copy() {
        let [_, first, second] = [1, 2, 3].map(|_| Text::new("0f861d70-d7cb-2876-c760-62bddce1edcb"));
        assert_eq!(first.as_ptr(), second.as_ptr());
    }

    #[test]
    fn nearly_all_names_of_a_large_region_keep_their_copies() {
        let round = || (0..3000).map(|number| Text::new(&format!("node-{number}"))).collect::<Vec<_>>();
        let [_, _, earlier, later] = [round(), round(), round(), round()];
        let shared = earlier.iter().zip(&later).filter(|(a, b)| a.as_ptr() == b.as_ptr()).count();
        assert!(shared > 2700, "{shared}");
    }

    #[test]
    fn null_reads_as_empty() {
        assert_eq!(serde_json::from_str::<Text>("null").unwrap(), "");
    }

    #[test]
    fn short_cuts_between_characters() {
        assert_eq!(Text::new("日本語日本語日本語").short(), "日本語日本語日本");
        assert_eq!(Text::new("abc").short(), "abc");
    }

    #[test]
    fn shell_syntax_is_quoted() {
        assert_eq!(quoted("redis-1.prod"), "redis-1.prod");
        assert_eq!(quoted("$(id); it's"), r#"'$(id); it'"'s""#);
        assert_eq!(quoted(""), "''");
    }

    #[test]
    fn long_lists_are_counted() {
        assert_eq!(listed(1..=5, 2), "1, 2 and 3 more");
        assert_eq!(listed(1..=2, 2), "1, 2");
    }
}
