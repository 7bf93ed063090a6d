//! The list of incidents, and what it says when there are none.

use crate::diagnosis::observation::inventory;
use crate::diagnosis::rules::RULES;
use crate::report::rows::rows;
use crate::report::story::{hurt, leading};
use crate::ui::prelude::*;
use crate::ui::views::findings::suspicions;
use crate::ui::widgets::table::Table;

/// No line has room for more.
const JOBS_NAMED: usize = 8;

pub struct IncidentRow {
    incident: Arc<Incident>,
    /// The one that keys act on.
    finding: Arc<Finding>,
    jobs: Vec<(String, Option<HealthCounts>)>,
    muted_by: Option<Text>,
}

impl IncidentRow {
    fn tone(&self) -> Tone {
        let is_current = self.finding.unverified_since.is_none();
        self.incident.severity().filter(|_| is_current).map_or(Tone::Faint, Tone::from)
    }

    fn cause(&self) -> Cell {
        let finding = &self.finding;
        let mark = match &self.muted_by {
            _ if finding.unverified_since.is_some() => "(old) ".into(),
            _ if finding.repaired_at.is_some() => "(came back) ".into(),
            _ if self.incident.unmuted().any(|each| each.acknowledged) => "(acknowledged) ".into(),
            Some(who) => format!("(muted by {who}) "),
            None => String::new(),
        };
        let is_faint = self.tone() == Tone::Faint || self.muted_by.is_some();
        Cell::text(format!("{mark}{}", self.incident.cause())).toned(if is_faint { Tone::Faint } else { Tone::Plain })
    }

    fn badge(&self) -> &'static str {
        self.incident.severity().map_or("?", Severity::badge)
    }

    fn lines(&self, view: &View) -> [Vec<Span<'static>>; 2] {
        let (observation, now) = (&view.observation, view.observation.now);
        let first = [vec![Span::styled(format!("{:<5}", self.badge()), self.tone())], self.cause().spans(now)].concat();
        let site = (observation.sites().count() > 1).then(|| format!(" {}", observation.label(&self.finding.site)));
        let mut second = vec![
            Span::styled(format!("     {} ", brief(now.since(self.incident.since))), Tone::Faint),
            Span::styled(self.finding.rule.to_string(), Tone::Accent),
            Span::styled(site.unwrap_or_default(), Tone::Faint),
        ];
        for (job, counts) in self.jobs.iter().take(JOBS_NAMED) {
            second.push(Span::raw(format!("  {job} ")));
            second.extend(counts.iter().flat_map(|counts| gauges::allocations(*counts).spans(now)));
        }
        [first, second]
    }
}

fn shown_incidents(view: &View) -> impl Iterator<Item = &Arc<Incident>> {
    // What the first read suspects is likely why the console was opened, and a suspicion with a cause is no fluke.
    let is_shown = move |finding: &Arc<Finding>| {
        view.covers(&finding.site)
            && (finding.is_confirmed()
                || finding.caused_by().is_some()
                || finding.signal.severity == Severity::Critical
                || view.observation.first_read.is_none_or(|at| finding.since <= at))
    };
    view.observation.incidents.iter().filter(move |incident| incident.unmuted().any(is_shown))
}

impl Row for IncidentRow {
    const TITLE: &str = "INCIDENTS";
    /// For the filter and the order.
    const COLUMNS: &[Column<Self>] = &[
        column("CAUSE", 0, |row, _| row.cause()),
        column("FOR", 0, |row, _| Cell::age(row.incident.since)),
        column("REGION", 0, |row, observation| Cell::text(observation.label(&row.finding.site))),
        column("SEVERITY", 0, |row, _| Cell::text(row.badge())),
        column("FINDINGS", 0, |row, _| {
            let words =
                row.incident.unmuted().flat_map(|each| each.object_names().chain([each.rule.to_string().into()]));
            Cell::text(Vec::from_iter(words.collect::<BTreeSet<Text>>()).join(" "))
        }),
    ];

    fn is_large(view: &View) -> bool {
        view.has_many_findings()
    }

    fn collect(view: &View) -> Vec<Self> {
        let observation = &view.observation;
        let row = |incident: &Arc<Incident>| {
            let rows = rows(incident, observation);
            let mut jobs: Vec<_> =
                hurt(incident, &rows, observation).into_iter().map(|each| (each.job, each.counts)).collect();
            jobs.retain(|(job, _)| !job.is_empty());
            jobs.dedup();
            let muted_by = observation.journal.muted_by(incident, observation.now).cloned();
            Self { finding: Arc::clone(leading(incident, &rows)), incident: Arc::clone(incident), jobs, muted_by }
        };
        shown_incidents(view).map(row).collect()
    }

    fn target(&self) -> Target {
        Target::new(&self.finding.site, ObjectRef::Finding(self.finding.id.clone()))
    }

    fn is(&self, other: &Self) -> bool {
        self.incident.id == other.incident.id
    }
}

pub fn height(table: &Table<IncidentRow>, frame: &Frame) -> usize {
    panel_rows(frame) + if table.len() == 0 { 3 } else { table.len() * 2 }
}

pub fn draw(table: &mut Table<IncidentRow>, frame: &mut Frame, area: Rect, view: &View) {
    let suspected = suspicions(view).count();
    let count = (table.len() > 0 || table.is_filtered()).then(|| table.count());
    let watched = (suspected > 0).then(|| format!("({suspected} under :suspected)"));
    let note = count.into_iter().chain(watched).collect::<Vec<_>>().join(" ");
    let body = panel(frame, area, IncidentRow::TITLE, Tone::Accent, &note);
    if table.len() > 0 {
        return table.draw_two_lines_each(frame, body, |row| row.lines(view));
    }
    let text = without_findings(view, table.is_filtered())
        .into_iter()
        .flat_map(|(text, tone)| labelled("", 0, &text, tone, body.width));
    lines(frame, body, text);
}

fn without_findings(view: &View, filtered: bool) -> Vec<(String, Tone)> {
    let observation = &view.observation;
    let seen = || view.sites().map(|(_, site)| site).filter(|site| site.require_core_current(observation.now).is_ok());
    let is_judged = |site: &crate::cluster::Site, rule: &&&crate::diagnosis::rule::Rule| {
        rule.providers.contains(&site.id.provider) && site.require_current(rule.needs, observation.now).is_ok()
    };
    let rules = RULES.iter().filter(|rule| seen().any(|site| is_judged(site, rule))).count();
    let checked = (format!("Checked {} against {rules} rules.", inventory(seen())), Tone::Faint);
    // The rows of a storm are collected on another thread.
    let are_rows_late = observation.all_findings().any(|each| each.is_confirmed() && view.covers(&each.site));
    let verdict = match () {
        () if filtered => return vec![("Nothing matches. esc clears the filter.".into(), Tone::Faint)],
        () if !observation.synced || are_rows_late => return vec![("Reading the cluster…".into(), Tone::Faint)],
        () if seen().next().is_none()
            && view.sites().any(|(_, site)| site.require_current(&[Source::Allocations], observation.now).is_ok()) =>
        {
            return vec![(
                "No findings, but only a part could be checked. NOT CHECKED says why.".into(),
                Tone::Caution,
            )];
        }
        () if seen().next().is_none() => {
            return vec![("Nothing could be checked. NOT CHECKED says why.".into(), Tone::Bad)];
        }
        () if !observation.muted.is_empty() => {
            ("No findings except the muted ones, which :muted lists.".into(), Tone::Caution)
        }
        () if observation.all_findings().any(|each| view.covers(&each.site)) => {
            ("Nothing is confirmed.".into(), Tone::Plain)
        }
        () if view.not_checked().next().is_some() => ("No findings in what could be checked.".into(), Tone::Caution),
        () => ("✓ Nothing is wrong.".into(), Tone::Good),
    };
    vec![verdict, checked]
}
