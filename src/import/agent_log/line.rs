//! One line of an agent's log, in any of the forms that Nomad has written since 0.7.

use serde_json::Value;

use crate::model::{Text, Time};

const LEVELS: [&str; 6] = ["[INFO]", "[WARN]", "[ERROR]", "[ERR]", "[DEBUG]", "[TRACE]"];

#[derive(Debug, PartialEq)]
pub enum Parsed {
    Entry {
        at: Time,
        zoned: bool,
        message: String,
    },
    /// The start-up banner's line that names the region.
    Region(Text),
    /// The rest of that banner, and empty lines.
    Banner,
    Unread,
}

/// Also returns the host, if a journald or syslog prefix names one.
pub fn parse(line: &str) -> (Option<Text>, Parsed) {
    let (prefix, rest) = split_prefix(line.trim_end());
    let host = prefix.split_whitespace().next_back().map(Text::new);
    let outer = prefix.split_whitespace().next().and_then(Time::parse);
    let rest = rest.trim_start();
    let parsed = if rest.starts_with('{') { in_json(rest) } else { in_text(rest, outer) };
    (host, parsed.unwrap_or_else(|| banner(rest)))
}

/// At `nomad[123]: ` or `nomad: `, unless the agent's own line has begun by then.
fn split_prefix(line: &str) -> (&str, &str) {
    let split = line.split_once(" nomad").and_then(|(prefix, rest)| {
        let (process, rest) = rest.split_once(':')?;
        let is_tag = process.is_empty() || (process.starts_with('[') && process.ends_with(']'));
        (is_tag && !prefix.contains(['[', '{']) && prefix.contains(':')).then_some((prefix, rest))
    });
    split.unwrap_or(("", line))
}

fn in_json(line: &str) -> Option<Parsed> {
    let entry: serde_json::Map<String, Value> = serde_json::from_str(line).ok()?;
    let text = |key: &str| entry.get(key).and_then(Value::as_str);
    let fields = entry.iter().filter(|(key, _)| !key.starts_with('@')).map(|(key, value)| format!(" {key}={value}"));
    let message =
        format!("{}: {}:{}", text("@module").unwrap_or_default(), text("@message")?, fields.collect::<String>());
    Some(Parsed::Entry { at: Time::parse(text("@timestamp")?)?, zoned: true, message })
}

/// Old releases write local time with no zone. A prefix with a whole timestamp then gives the zone.
fn in_text(line: &str, outer: Option<Time>) -> Option<Parsed> {
    let (stamp, message) =
        LEVELS.iter().filter_map(|level| line.split_once(level)).min_by_key(|(before, _)| before.len())?;
    let stamp = stamp.trim();
    let local = || Time::parse(&format!("{}Z", stamp.replace('/', "-")));
    let (at, zoned) = Time::parse(stamp).or(outer).map(|at| (at, true)).or_else(|| Some((local()?, false)))?;
    Some(Parsed::Entry { at, zoned, message: message.trim().to_owned() })
}

fn banner(line: &str) -> Parsed {
    const KEYS: [&str; 9] =
        ["Advertise Addrs", "Bind Addrs", "Client", "Log Level", "Node Id", "Server", "Version", "Atlas", "Reporting"];
    match line.split_once(": ") {
        Some(("Region", rest)) => Parsed::Region(rest.split_whitespace().next().unwrap_or_default().into()),
        Some((key, _)) if KEYS.contains(&key) => Parsed::Banner,
        _ if line.is_empty() || line.starts_with("==>") || line.starts_with("-- ") => Parsed::Banner,
        _ => Parsed::Unread,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{START, seeded};

    #[test]
    fn every_form_gives_the_same_moment() {
        for (line, host, has_zone) in [
            ("    2026-01-05T17:00:00.000Z [INFO]  nomad: cluster leadership acquired\r\n", None, true),
            ("2026-01-05T18:00:00.000+0100 [INFO]  nomad/leader.go:86: nomad: cluster leadership acquired", None, true),
            ("    2026/01/05 17:00:00.000000 [INFO] nomad: cluster leadership acquired", None, false),
            (
                "Jan 05 12:00:00 s1 nomad[7]:     2026-01-05T12:00:00.000-0500 [INFO]  nomad: cluster leadership acquired",
                Some("s1"),
                true,
            ),
            (
                "2026-01-05T19:00:00+0200 s2 nomad[7]: 2026/01/05 19:00:00 [INFO] nomad: cluster leadership acquired",
                Some("s2"),
                true,
            ),
            (
                r#"Jan  5 17:00:00 s3 nomad: {"@module":"nomad","@message":"cluster leadership acquired","@timestamp":"2026-01-05T17:00:00.000000Z"}"#,
                Some("s3"),
                true,
            ),
        ] {
            let (found, Parsed::Entry { at, zoned, message }) = parse(line) else { panic!("{line}") };
            assert_eq!((found.as_deref(), at, zoned), (host, START, has_zone), "{line}");
            assert!(message.contains("nomad: cluster leadership acquired"), "{message}");
        }
        assert_eq!(parse("   Region: b (DC: dc1)").1, Parsed::Region("b".into()));
        assert_eq!(parse("goroutine 1 [running]:").1, Parsed::Unread);
    }

    proptest::proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_line_panics(line in r#"(\PC| nomad|\[INFO\]|[:{}"=' ]|TTL expired|adding server|\(Addr: ){0,30}"#) {
    let is_blank = line.trim().is_empty();
    let _ = crate::import::agent_log::message::event_in(&line);
    proptest::prop_assert!(parse(&line).1 == Parsed::Banner || !is_blank);
    }
    }
}
