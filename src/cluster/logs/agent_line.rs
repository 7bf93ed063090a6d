//! Finds an agent's own line within whatever a log collector has put in front of it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::cluster::Time;

/// The time and the level with which Nomad and Consul begin a line. Old releases write no time to syslog.
static START: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let time = r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?";
    Regex::new(&format!(r"(?-u)(?:({time}) +)?\[(TRACE|DEBUG|INFO|WARN|ERROR|ERR)\] ")).ok()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Debug, PartialEq)]
pub struct AgentLine {
    /// The default if the line has none.
    pub at: Time,
    /// Otherwise its time, if any, was taken as UTC.
    pub has_zone: bool,
    pub level: Level,
    /// With the module in front, and the fields behind.
    pub message: String,
}

fn level(word: &str) -> Level {
    match word {
        "WARN" | "warn" => Level::Warning,
        "ERROR" | "ERR" | "error" => Level::Error,
        _ => Level::Info,
    }
}

impl AgentLine {
    /// Returns what stands before it, too.
    pub fn find(text: &str) -> Option<(&str, Self)> {
        let in_json = text.find("{\"@").and_then(|start| Some((&text[..start], Self::in_json(&text[start..])?)));
        in_json.or_else(|| Self::in_text(text))
    }

    pub fn is_election_win(&self) -> bool {
        self.message.contains("cluster leadership acquired")
    }

    fn in_text(text: &str) -> Option<(&str, Self)> {
        let found = START.as_ref()?.captures(text)?;
        let (whole, stamp) = (found.get(0)?, found.get(1).map_or("", |stamp| stamp.as_str()));
        let zoned = Time::parse(stamp);
        let at = zoned.or_else(|| Time::parse(&format!("{}Z", stamp.replace('/', "-")))).unwrap_or_default();
        let message = text[whole.end()..].trim().to_owned();
        Some((&text[..whole.start()], Self { at, has_zone: zoned.is_some(), level: level(&found[2]), message }))
    }

    fn in_json(text: &str) -> Option<Self> {
        let entry: serde_json::Map<String, Value> = serde_json::from_str(text).ok()?;
        let field = |key: &str| entry.get(key).and_then(Value::as_str);
        let fields =
            entry.iter().filter(|(key, _)| !key.starts_with('@')).map(|(key, value)| format!(" {key}={value}"));
        let fields: String = fields.collect();
        let colon = if fields.is_empty() { "" } else { ":" };
        Some(Self {
            at: Time::parse(field("@timestamp")?)?,
            has_zone: true,
            level: level(field("@level").unwrap_or_default()),
            message: format!("{}: {}{colon}{fields}", field("@module").unwrap_or_default(), field("@message")?),
        })
    }
}
