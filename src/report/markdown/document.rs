//! Markdown in which text from a cluster stays text.

use std::fmt;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use crate::report::prelude::*;

const MOST_TIMELINE_ENTRIES: usize = 300;

/// A word that a renderer would turn into a link or a mention.
static LINK_OR_MENTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[^\s`|]*(?:://|@|www\.)[^\s`|]*").ok());

/// Text from a cluster stays text: no markup, link, table cell or mention comes of it.
///
/// A URL goes into a code span, where it is inert and can still be copied whole.
pub fn plain(text: impl fmt::Display) -> String {
    let (text, mut shown) = (Text::from(text.to_string()), String::new());
    let Some(pattern) = LINK_OR_MENTION.as_ref() else { return shown };
    let spans = pattern.find_iter(&text).map(|found| format!("`{}`", found.as_str())).chain([String::new()]);
    for (between, span) in pattern.split(&text).zip(spans) {
        for character in between.chars() {
            shown.extend("\\`*_[]<>|#&~$".contains(character).then_some('\\'));
            shown.push(character);
        }
        shown.push_str(&span);
    }
    shown
}

pub fn fenced(command: &str) -> String {
    let fence = "`".repeat(command.split(|character| character != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}sh\n{}\n{fence}", Text::new(command))
}

#[derive(Default)]
pub struct Document(pub String);

impl Document {
    pub fn block(&mut self, text: impl fmt::Display) {
        let _ = write!(self.0, "{text}\n\n");
    }

    /// `items` are Markdown already.
    pub fn list(&mut self, title: &str, items: impl IntoIterator<Item = String>, if_none: &str) {
        self.block(title);
        let items: Vec<String> = items.into_iter().collect();
        self.block(if items.is_empty() { if_none.to_owned() } else { items.join("\n") });
    }

    pub fn timeline(&mut self, title: &str, place: &str, mut rows: Vec<(Time, String, String)>) {
        let omitted = rows.drain(..rows.len().saturating_sub(MOST_TIMELINE_ENTRIES)).len();
        let head = (!rows.is_empty()).then(|| format!("| UTC | {place} | What |\n|---|---|---|"));
        let rows = rows
            .into_iter()
            .map(|(at, place, text)| format!("| {} | {} | {} |", at.format("%F %T"), plain(place), plain(text)));
        self.list(title, head.into_iter().chain(rows), "No events were recorded.");
        if omitted > 0 {
            self.block(format!("{omitted} earlier entries are left out."));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clusters_text_stays_text() {
        assert_eq!(plain("[a](b)|<i>`#\n*"), "\\[a\\](b)\\|\\<i\\>\\`\\# \\*");
        assert_eq!(plain("get http://a/b_c?d&e for @all|www.x"), "get `http://a/b_c?d&e` for `@all`\\|`www.x`");
        assert_eq!(fenced("a '```'"), "````sh\na '```'\n````");
    }
}
