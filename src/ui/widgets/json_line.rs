//! A log line in JSON, as a person reads it: time, level and message first, and then the other fields.

use ratatui::style::Style;
use serde_json::{Map, Value};

use super::ansi::{self, Glyph};
use super::theme::Tone;

/// As zap, zerolog, logrus, slog, hclog, pino, structlog and Elastic's schema name them.
const TIME: [&str; 5] = ["time", "ts", "timestamp", "@timestamp", "t"];
const LEVEL: [&str; 5] = ["level", "severity", "@level", "lvl", "log.level"];
const MESSAGE: [&str; 4] = ["msg", "message", "@message", "event"];

/// `None` unless the line is one JSON object.
pub fn glyphs(raw: &str) -> Option<Vec<Glyph>> {
    let mut fields: Map<String, Value> = serde_json::from_str(raw).ok().filter(|all: &Map<_, _>| !all.is_empty())?;
    let plain = |value: Value| value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\n', "\\n"));
    let mut take = |names: &[&str]| names.iter().find_map(|name| fields.remove(*name)).map(plain);
    let (time, level, message) = (take(&TIME), take(&LEVEL).map(|level| level.to_uppercase()), take(&MESSAGE));
    let tone = match level.as_deref() {
        Some("ERROR" | "FATAL" | "PANIC" | "CRITICAL") => Tone::Bad,
        Some("WARN" | "WARNING") => Tone::Caution,
        _ => Tone::Plain,
    };
    let first = [(time, Tone::Faint), (level, tone), (message, Tone::Strong)];
    let first = first.into_iter().filter_map(|(text, tone)| Some((format!("{} ", text?), tone)));
    let others = fields
        .into_iter()
        .flat_map(|(name, value)| [(format!("{name}="), Tone::Faint), (format!("{} ", plain(value)), Tone::Plain)]);
    let paint =
        |(text, tone): (String, Tone)| ansi::glyphs(&text).into_iter().map(move |(each, _)| (each, Style::from(tone)));
    Some(first.chain(others).flat_map(paint).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_comes_first_and_no_field_is_lost() {
        let read = |raw| glyphs(raw).map(|all| all.into_iter().map(|(character, _)| character).collect::<String>());
        let line = r#"{"err":{"code":7},"level":"warn","msg":"a\u001b[2J\nb","time":"17:00:01","user":"ann"}"#;
        assert_eq!(read(line).unwrap(), r#"17:00:01 WARN a\nb err={"code":7} user=ann "#);
        assert_eq!([read("{broken"), read("[1]"), read("{}")], [None, None, None]);
    }
}
