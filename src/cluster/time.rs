//! Moments and spans. Arithmetic saturates, since a cluster may send any timestamp.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(i64);

impl Time {
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos / 1_000_000)
    }

    /// RFC 3339. Go writes year 1 for "never", which gives `None`.
    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<Timestamp>().ok().map(Timestamp::as_millisecond).filter(|millis| *millis > 0).map(Self)
    }

    pub fn parse_http_date(text: &str) -> Option<Self> {
        let parsed = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text);
        parsed.ok().map(|stamp| Self(stamp.as_millisecond()))
    }

    /// Zero when `earlier` is in fact later, as with a skewed clock.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    /// `17:01:51`, in UTC.
    pub fn clock(self) -> String {
        self.format("%H:%M:%S")
    }

    /// The clock time, with the date in front unless it is that of `now`.
    pub fn clock_seen_from(self, now: Self) -> String {
        if self.format("%F") == now.format("%F") { self.clock() } else { self.format("%b %d %H:%M:%S") }
    }

    pub fn format(self, pattern: &str) -> String {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::UNIX_EPOCH).strftime(pattern).to_string()
    }
}

/// How far one clock is ahead of another, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skew(i64);

impl Skew {
    /// An HTTP `Date` has whole seconds, so a smaller difference cannot be measured.
    const TOLERANCE: u64 = 2000;

    /// From a reading of each clock. It keeps its value unless that is clearly wrong, so that times do not waver.
    pub fn updated(self, theirs: Time, ours: Time) -> Self {
        match theirs.0.saturating_sub(ours.0) {
            measured if measured.abs_diff(self.0) <= Self::TOLERANCE => self,
            measured if measured.unsigned_abs() <= Self::TOLERANCE => Self(0),
            measured => Self(measured),
        }
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub fn reversed(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl Add<Skew> for Time {
    type Output = Self;

    fn add(self, skew: Skew) -> Self {
        Self(self.0.saturating_add(skew.0))
    }
}

impl fmt::Display for Skew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = brief(seconds(self.0.unsigned_abs().saturating_add(500) / 1000));
        write!(f, "{size} {}", if self.0 > 0 { "ahead of" } else { "behind" })
    }
}

fn millis(span: Duration) -> i64 {
    span.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.format("%Y-%m-%dT%H:%M:%SZ"))
    }
}

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A span as Go and people write it: `90s`, `1m24.37s`, `5 min`, `1d`, `0`.
pub fn parse_span(text: &str) -> Option<Duration> {
    match text.trim() {
        "0" => Some(Duration::ZERO),
        other => {
            let span: Span = other.to_lowercase().parse().ok()?;
            span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        }
    }
}

/// `48s`, `2m41s`, `14m`, `3h05m`, `2d`: coarser as it grows.
pub fn brief(span: Duration) -> String {
    match span.as_secs() {
        s @ 0..60 => format!("{s}s"),
        s @ 60..600 if s % 60 != 0 => format!("{}m{:02}s", s / 60, s % 60),
        s @ 60..3600 => format!("{}m", s / 60),
        s @ 3600..86_400 => format!("{}h{:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}d", s / 86_400),
    }
}

/// `parse_span` for a flag.
pub fn span_argument(text: &str) -> Result<Duration, String> {
    parse_span(text).ok_or_else(|| "write a time with its unit, such as 90s or 2m".into())
}

/// A moment as a user types it, which may depend on the present.
#[derive(Clone, Debug)]
pub enum TypedMoment {
    At(Time),
    Ago(Duration),
    /// A time of day in UTC.
    Clock(jiff::civil::Time),
}

impl TypedMoment {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let clock = || text.trim_end_matches('Z').parse().ok().filter(|_| text.find(':') == Some(2)).map(Self::Clock);
        let at = || Time::parse(text).or_else(|| Time::parse(&format!("{text}Z"))).map(Self::At);
        at().or_else(clock).or_else(|| parse_span(text).map(Self::Ago)).ok_or_else(|| {
            "write how long ago, such as 2h, or a time in UTC, such as 17:01:51 or 2026-01-05T17:00Z".into()
        })
    }

    /// A time of day is the last such before `now`.
    pub fn seen_from(&self, now: Time) -> Time {
        match self {
            Self::At(at) => *at,
            Self::Ago(span) => now - *span,
            Self::Clock(clock) => {
                let that_day = Time::parse(&format!("{}T{clock}Z", now.format("%F"))).unwrap_or(now);
                if that_day > now { that_day - seconds(86_400) } else { that_day }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_a_span_a_time_of_day_or_a_date() {
        let now = Time::parse("2026-01-05T01:00:00Z").unwrap();
        let moment = |text| TypedMoment::parse(text).map(|typed| typed.seen_from(now));
        for text in ["2h", "23:00", "23:00:00Z", "2026-01-04T23:00Z", "2026-01-04 23:00:00", "2026-01-05T00:00+01:00"] {
            assert_eq!(moment(text), Ok(now - seconds(7200)), "{text}");
        }
        assert!(moment("yesterday").is_err() && moment("23").is_err());
    }

    #[test]
    fn go_durations_parse() {
        assert_eq!(parse_span("1m24.37s"), Some(Duration::from_millis(84_370)));
        assert_eq!(parse_span("52.5µs"), Some(Duration::from_nanos(52_500)));
        assert_eq!(parse_span("0"), Some(Duration::ZERO));
        assert_eq!(["1d", "1w", "1d12h"].map(parse_span), [24, 168, 36].map(|hours| Some(Duration::from_hours(hours))));
        assert_eq!(parse_span("-5s"), None);
        assert_eq!(parse_span("5"), None);
    }

    #[test]
    fn spans_get_coarser() {
        let written = [48, 161, 300, 850, 11_100, 200_000].map(|s| brief(seconds(s)));
        assert_eq!(written, ["48s", "2m41s", "5m", "14m", "3h05m", "2d"]);
    }

    #[test]
    fn absurd_times_do_not_panic() {
        let far = Time::from_millis(i64::MAX) + Duration::MAX;
        assert_eq!(far.clock(), "00:00:00");
        assert_eq!(Time::from_millis(i64::MIN).since(far), Duration::ZERO);
        assert_eq!(Time::parse("0001-01-01T00:00:00Z"), None);
    }
}
