//! When a periodic job is launched.

use croner::parser::CronParser;
use jiff::Timestamp;

use crate::cluster::{Text, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    pub crons: Vec<Text>,
    /// Empty for UTC.
    pub time_zone: Text,
    pub enabled: bool,
    pub prohibit_overlap: bool,
}

impl Schedule {
    /// The first launch after `time`. `None` if there is none, or if an expression or the time zone is not understood.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        let zone = if self.time_zone.is_empty() { "UTC" } else { &self.time_zone };
        let start = Timestamp::from_second(time.millis() / 1000).ok()?.in_tz(zone).ok()?;
        let parser = CronParser::builder().sloppy_ranges(true).build();
        let next = |cron: &Text| {
            // Nomad reads a sixth field as the year, and has seconds only with seven.
            let padding = if cron.split_whitespace().count() == 6 { "0 " } else { "" };
            let found = parser.parse(&format!("{padding}{cron}")).ok()?.find_next_occurrence(&start, false).ok()?;
            Some(Time::from_millis(found.timestamp().as_millisecond()))
        };
        self.crons.iter().filter_map(next).min()
    }

    /// The launches after `time`, in order.
    pub fn launches_after(&self, time: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.next_after(time), |last| self.next_after(*last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_are_read_as_nomad_reads_them() {
        let next = |crons: &[&str], zone: &str| {
            let crons = crons.iter().copied().map(Text::new).collect();
            let schedule = Schedule { crons, time_zone: zone.into(), ..Schedule::default() };
            schedule.next_after(Time::parse("2026-01-05T17:00:00.4Z").unwrap()).map(|at| at.to_string())
        };
        assert_eq!(next(&["*/5 * * * *"], "").unwrap(), "2026-01-05T17:05:00Z");
        assert_eq!(next(&["*/5 * * * * *"], "").unwrap(), "2026-01-05T17:05:00Z");
        assert_eq!(next(&["*/5 * * * * * *"], "").unwrap(), "2026-01-05T17:00:05Z");
        assert_eq!(next(&["@daily", "30 20 * * *"], "UTC").unwrap(), "2026-01-05T20:30:00Z");
        assert_eq!(next(&["0 3 * * *"], "Europe/Berlin").unwrap(), "2026-01-06T02:00:00Z");
        assert_eq!((next(&["never"], ""), next(&["@daily"], "Mars/Base")), (None, None));
    }
}
