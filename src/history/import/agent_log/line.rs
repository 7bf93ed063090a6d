//! One line of a log file: the agent's own line, and what the collector around it says of its host and its time.

use std::borrow::Cow;
use std::net::IpAddr;

use crate::history::prelude::*;

static REGION: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\s*(?:Region: (\S+) \(DC|Datacenter: '([^']+)')").ok());
/// The rest of the start-up banner, a collector's own remarks, and lines with nothing after their prefix.
static BANNER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let keys = "Advertise Addrs|Bind Addrs|Client|Client Addr|Cluster Addr|Encrypt|Log Level|Node I[dD]|Node name|Server|Version|Atlas|Reporting";
    Regex::new(&format!(r"==>|^-- |(?:^|[:|Z])\s*$|(?:^|\s)(?:{keys}): ")).ok()
});
/// A line that names the host of the lines below it, as people type it and as `tail` prints it.
static HEADING: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[#*=\s-]*([\w.-]*\d[\w.-]*):[*=\s-]*$|^==> (\S+) <==$").ok());

#[derive(Debug, PartialEq)]
pub enum Parsed {
    Entry(AgentLine),
    /// The start-up banner's line that names the region or the datacenter.
    Site(Provider, Text),
    Heading(Text),
    Banner,
    Unread,
}

/// Also returns the host, if the collector names one.
pub fn parse(line: &str) -> (Option<Text>, Parsed) {
    let line = if line.contains('\x1b') { Cow::Owned(without_colours(line)) } else { Cow::Borrowed(line) };
    // Web pages and chats hand out no-break spaces.
    let line = if line.is_ascii() { line } else { Cow::Owned(line.replace(char::is_whitespace, " ")) };
    let line = line.trim();
    let Some((host, at, inner)) = in_json(line) else { return in_text(line, None) };
    let (own, parsed) = in_text(inner.trim(), at);
    (host.or(own), parsed)
}

/// A collector's JSON record: its host, its time, and the text in it.
fn in_json(line: &str) -> Option<(Option<Text>, Option<Time>, String)> {
    let record: serde_json::Map<String, Value> =
        serde_json::from_str(line).ok().filter(|_| !line.contains("\"@level\":"))?;
    let named = |keys: &[&str]| keys.iter().find_map(|key| record.get(*key)?.as_str());
    let holding_a_line = || record.values().filter_map(Value::as_str).find(|text| AgentLine::find(text).is_some());
    let text = named(&["MESSAGE", "log", "message"]).or_else(holding_a_line)?;
    let micros = named(&["__REALTIME_TIMESTAMP"]).and_then(|stamp| stamp.parse::<i64>().ok());
    let at =
        micros.map(|micros| Time::from_millis(micros / 1000)).or_else(|| Time::parse(named(&["time", "timestamp"])?));
    Some((named(&["_HOSTNAME", "hostname", "host"]).map(Text::new), at, text.to_owned()))
}

fn in_text(line: &str, outer: Option<Time>) -> (Option<Text>, Parsed) {
    let captured = |pattern: &LazyLock<Option<Regex>>| {
        let found = pattern.as_ref()?.captures(line)?;
        Some((found.get(0)?.start(), found.get(1).is_some(), Text::new(found.get(1).or(found.get(2))?.as_str())))
    };
    if let Some((prefix, mut entry)) = AgentLine::find(line) {
        // Old releases write local time with no zone, which a whole timestamp in front of it makes up for.
        if let Some(at) = outer.or_else(|| time_in(prefix)).filter(|_| !entry.has_zone) {
            (entry.at, entry.has_zone) = (at, true);
        }
        (host_in(prefix), if entry.at == Time::default() { Parsed::Unread } else { Parsed::Entry(entry) })
    } else if let Some((start, is_region, name)) = captured(&REGION) {
        (host_in(&line[..start]), Parsed::Site(if is_region { Provider::Nomad } else { Provider::Consul }, name))
    } else if let Some((.., name)) = captured(&HEADING) {
        (None, Parsed::Heading(name))
    } else {
        (
            None,
            if BANNER.as_ref().is_some_and(|banner| banner.is_match(line)) { Parsed::Banner } else { Parsed::Unread },
        )
    }
}

fn time_in(prefix: &str) -> Option<Time> {
    prefix.split_whitespace().find_map(|word| {
        let (seconds, fraction) = word.split_once('.').unwrap_or((word, ""));
        let millis = || format!("{seconds}{fraction:0<3.3}").parse().ok().filter(|_| seconds.len() == 10);
        Time::parse(word).or_else(|| millis().map(Time::from_millis))
    })
}

/// The word before a bar, as Compose prints it, or before a process's tag, as syslog and journalctl do.
fn host_in(prefix: &str) -> Option<Text> {
    if let Some((before, _)) = prefix.split_once('|') {
        return before.split_whitespace().next_back().map(Text::new);
    }
    let words: Vec<&str> = prefix.split_whitespace().collect();
    let tag = words.iter().position(|word| word.ends_with(':'))?;
    // Alone at the start, it is the name that `grep` or a parallel shell puts there.
    let word = if tag == 0 { words[0].trim_end_matches(':') } else { words[tag - 1] };
    let is_zone = word.len() <= 5 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_name = word.contains(|each: char| each.is_ascii_alphabetic()) && !word.contains([':', '[']) && !is_zone;
    (is_name || word.parse::<IpAddr>().is_ok()).then(|| word.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "2026-01-05T17:00:00.000Z [WARN]  nomad: it says: key=value";

    #[test]
    fn the_agents_line_is_found_in_any_wrapper() {
        let (_, bare) = parse(OWN);
        assert!(matches!(&bare, Parsed::Entry(entry) if entry.message == "nomad: it says: key=value"));
        let wrappers = [
            ("Jan 05 17:00:00 nomad-1 nomad[7]: @", Some("nomad-1")),
            ("2026-01-05T17:00:00+0000 10.0.0.1 start.sh[7]:     @", Some("10.0.0.1")),
            ("1767632400.000123 s1 docker/ab12[7]: @", Some("s1")),
            ("Jan 05 17:00:00 nomad[7]: @", None),
            ("Mon 2026-01-05 17:00:00 UTC nomad[7]: @", None),
            ("1767632400.000123 nomad[7]: @", None),
            ("2026-01-05T17:00:00.000000001Z @", None),
            ("\x1b[36mserver-2  |\x1b[0m 2026-01-05T17:00:00.000000001Z @", Some("server-2")),
            ("s3: @", Some("s3")),
            (r#"{"log":"@\n","stream":"stdout","time":"2026-01-05T17:00:00Z"}"#, None),
            (r#"{"_HOSTNAME":"s1","MESSAGE":"@","__REALTIME_TIMESTAMP":"1767632400000000"}"#, Some("s1")),
            (r#"{"fields":1,"text":"@"}"#, None),
        ];
        for (wrapper, host) in wrappers {
            let (found, parsed) = parse(&wrapper.replace('@', OWN));
            assert_eq!((found.as_deref(), &parsed), (host, &bare), "{wrapper}");
        }
    }

    #[test]
    fn a_time_with_no_zone_takes_the_collectors() {
        let at = |line| match parse(line).1 {
            Parsed::Entry(entry) => (entry.at.to_string(), entry.has_zone),
            other => panic!("{other:?}"),
        };
        assert_eq!(at("1767632400.5 s1 nomad[7]: 2026/01/05 18:00:00 [INFO] a"), ("2026-01-05T17:00:00Z".into(), true));
        assert_eq!(at("Jan 05 18:00:00 2026/01/05 18:00:00.12 [INFO] a"), ("2026-01-05T18:00:00Z".into(), false));
    }
}
