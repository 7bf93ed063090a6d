//! A finding told in order, with a label on the first line of each part.

use crate::diagnosis::jobs::waits::Wait;
use crate::diagnosis::rules;
use crate::report::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Label {
    /// A further line of the part above.
    #[strum(serialize = "")]
    More,
    Old,
    Ended,
    Returned,
    Muted,
    Where,
    Hurt,
    Done,
    For,
    Against,
    Seen,
    Cause,
    Perhaps,
    Noticed,
    Unread,
    Why,
    Impact,
    Waits,
    Next,
    Run,
    Links,
    Result,
    State,
    #[strum(serialize = "Needed by")]
    NeededBy,
    Affects,
    #[strum(serialize = "Ruled out")]
    RuledOut,
    #[strum(serialize = "Not known")]
    NotKnown,
    Also,
    Earlier,
}

impl Label {
    pub fn word(self) -> &'static str {
        self.into()
    }

    /// It says that the finding may not be what holds now.
    pub fn is_caveat(self) -> bool {
        matches!(self, Self::Old | Self::Ended | Self::Returned | Self::Muted)
    }

    pub fn part(self, lines: impl IntoIterator<Item = String>) -> Vec<(Self, String)> {
        std::iter::once(self).chain(std::iter::repeat(Self::More)).zip(lines).collect()
    }
}

pub fn caveat(finding: &Finding, now: Time) -> Option<(Label, String)> {
    let clock = |at: Time| at.clock_seen_from(now);
    let caveats = [
        finding
            .mute
            .as_ref()
            .map(|mute| (Label::Muted, format!("by {} until {}Z: {}", mute.by, clock(mute.until), mute.reason))),
        finding
            .faded_at
            .map(|at| (Label::Ended, format!("no sign of it since {}Z; it stays until you acknowledge it", clock(at)))),
        finding.unverified_since.map(|at| (Label::Old, format!("not checked since {}Z", clock(at)))),
        finding.repaired_at.map(|at| (Label::Returned, format!("it came back after the repair at {}Z", clock(at)))),
    ];
    caveats.into_iter().flatten().next()
}

pub fn details(finding: &Finding, observation: &Observation) -> Vec<(Label, String)> {
    let seen = Label::Seen.part(finding.evidence(observation.now));
    let mut lines: Vec<_> = caveat(finding, observation.now).into_iter().chain(seen).collect();
    if let Some(cause) = finding.caused_by().and_then(|id| observation.finding(id)) {
        let likely = if finding.is_likely_an_effect() { "likely " } else { "" };
        lines.push((Label::Cause, format!("{likely}{}: {}", cause.rule, cause.summary())));
    }
    lines.extend(
        finding.investigation.iter().flat_map(|found| &found.missing).map(|what| (Label::Unread, what.clone())),
    );
    lines.extend(rules::named(&finding.rule).map(|rule| (Label::Why, rule.why.to_owned())));
    let Advice { next, command, .. } = finding.advice();
    let workload = observation.site(&finding.site).map(|(_, site)| &site.workload);
    let wait = workload.zip(finding.signal.job()).and_then(|(workload, job)| Wait::of(workload, &job, observation.now));
    let wait = wait.map(|wait| wait.sentence(observation.now)).unwrap_or_default();
    lines.extend([
        (Label::Impact, finding.signal.impact.clone()),
        (Label::Waits, wait),
        (Label::Next, next),
        (Label::Run, command),
    ]);
    lines.retain(|(_, text)| !text.is_empty());
    lines
}
