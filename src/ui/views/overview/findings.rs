//! The findings panel, and what it says when there are none.

use std::collections::HashMap;

use crate::diagnosis::observation::inventory;
use crate::diagnosis::rules::RULES;
use crate::report;
use crate::ui::prelude::*;
use crate::ui::widgets::table::Table;

const EFFECTS_SHOWN: usize = 3;

pub struct FindingRow<const SUSPECTED: bool = false> {
    pub finding: Arc<Finding>,
    depth: usize,
    /// On the first row of an incident.
    incident: Option<Arc<Incident>>,
}

impl<const SUSPECTED: bool> FindingRow<SUSPECTED> {
    /// `None` while it is only suspected.
    fn severity(&self) -> Option<Severity> {
        let own = self.finding.is_confirmed().then_some(self.finding.signal.severity);
        self.incident.as_ref().map_or(own, |incident| incident.severity())
    }

    fn badge(&self) -> (&'static str, Tone) {
        self.severity().map_or(("?", Tone::from(&*self.finding)), |severity| {
            (
                severity.badge(),
                if self.incident.is_some() && self.finding.unverified_since.is_none() {
                    severity.into()
                } else {
                    Tone::from(&*self.finding)
                },
            )
        })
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

impl<const SUSPECTED: bool> Row for FindingRow<SUSPECTED> {
    const TITLE: &str = if SUSPECTED { "SUSPICIONS" } else { "INCIDENTS" };
    const COLUMNS: &[Column<Self>] = &[
        column("", 0, |row, _| Cell::text(row.badge().0).toned(row.badge().1)),
        column("RULE", 0, |Self { finding, depth, .. }, _| {
            let branch = depth.checked_sub(1).map(|above| format!("{}└ ", " ".repeat(above))).unwrap_or_default();
            Cell::text(format!("{branch}{}", finding.rule)).toned(&**finding)
        }),
        column("REGION", 1, |Self { finding, .. }, observation| {
            Cell::text(observation.label(&finding.site)).toned(Tone::Faint)
        }),
        column("FOR", 2, |Self { finding, .. }, _| Cell::age(finding.since).toned(Tone::Faint)),
        column("SUMMARY", 0, |Self { finding, incident, .. }, _| {
            let old = if finding.unverified_since.is_some() {
                "(old) "
            } else if finding.repaired_at.is_some() {
                "(came back) "
            } else if finding.acknowledged {
                "(acknowledged) "
            } else {
                ""
            };
            let tone =
                if finding.is_confirmed() && finding.unverified_since.is_none() { Tone::Plain } else { Tone::Faint };
            Cell::text(format!(
                "{old}{}",
                incident.as_ref().map_or_else(|| finding.summary(), |incident| incident.title())
            ))
            .toned(tone)
        }),
    ];

    fn is_large(view: &View) -> bool {
        view.has_many_findings()
    }

    fn collect(view: &View) -> Vec<Self> {
        if SUSPECTED {
            return suspicions(view).map(|each| Self { finding: Arc::clone(each), depth: 0, incident: None }).collect();
        }
        let of_incident = |incident: &Arc<Incident>| {
            let row = |row: report::rows::Row| Self {
                incident: (row.depth == 0).then(|| Arc::clone(incident)),
                finding: row.finding,
                depth: row.depth,
            };
            report::rows::rows(incident, &view.observation).into_iter().map(row).collect::<Vec<_>>()
        };
        let mut rows: Vec<Self> = shown_incidents(view).flat_map(of_incident).collect();
        // A hundred effects of one cause must not push the next incident off the screen, so most of them go last.
        let mut alike: HashMap<_, usize> = HashMap::new();
        let surplus: Vec<Self> = rows
            .extract_if(.., |Self { finding, depth, .. }| {
                let count = alike.entry((finding.rule, finding.caused_by().cloned())).or_default();
                *count += 1;
                *depth > 0 && *count > EFFECTS_SHOWN
            })
            .collect();
        rows.extend(surplus.into_iter().map(|row| Self { depth: 0, ..row }));
        rows
    }

    /// The worst of the first incident, since its cause may be a mere notice.
    fn initial_selection<'a>(rows: impl Iterator<Item = &'a Self>) -> usize {
        let incident = rows.enumerate().take_while(|(position, row)| *position == 0 || row.depth > 0);
        incident
            .min_by_key(|(_, row)| std::cmp::Reverse(row.finding.signal.severity))
            .map_or(0, |(position, _)| position)
    }

    fn target(&self) -> Target {
        Target::new(&self.finding.site, ObjectRef::Finding(self.finding.id.clone()))
    }
}

fn suspicions(view: &View) -> impl Iterator<Item = &Arc<Finding>> {
    view.observation.all_findings().filter(|each| !each.is_confirmed() && view.covers(&each.site))
}

/// Beside the preview, a pane that is narrower than this has no room for a summary behind the rule's name.
const ONE_LINE_FROM: u16 = 130;

fn takes_two_lines(frame: &Frame, width: u16) -> bool {
    width < frame.area().width && width < ONE_LINE_FROM
}

pub fn height(table: &Table<FindingRow>, frame: &Frame, width: u16) -> usize {
    panel_rows(frame)
        + if table.len() == 0 { 3 } else { table.len() * (1 + usize::from(takes_two_lines(frame, width))) }
}

fn two_lines(row: &FindingRow, view: &View) -> [Vec<Span<'static>>; 2] {
    let (FindingRow { finding, depth, .. }, now) = (row, view.observation.now);
    let cell = |position: usize| {
        <FindingRow>::COLUMNS
            .get(position)
            .map(|column| (column.cell)(row, &view.observation).spans(now))
            .unwrap_or_default()
    };
    let branch = depth.checked_sub(1).map(|above| format!("{}└ ", " ".repeat(above.min(4) * 2))).unwrap_or_default();
    let (badge, tone) = (format!("{:<4}", row.badge().0), row.badge().1);
    let indent = Span::raw(" ".repeat(branch.chars().count() + badge.len() + 1));
    let place = Span::styled(
        format!("  {}  {}", view.observation.label(&finding.site), brief(now.since(finding.since))),
        Tone::Faint,
    );
    let first = [vec![Span::styled(branch, Tone::Faint), Span::styled(format!("{badge} "), tone)], cell(4)].concat();
    [first, vec![indent, Span::styled(finding.rule.to_string(), Tone::Accent), place]]
}

pub fn draw(table: &mut Table<FindingRow>, frame: &mut Frame, area: Rect, view: &View) {
    let suspected = suspicions(view).count();
    let incidents = || (table.len() > 0).then(|| shown_incidents(view).count().to_string());
    let count = table.is_filtered().then(|| table.count()).or_else(incidents);
    let watched = (suspected > 0).then(|| format!("({suspected} under :suspected)"));
    let note = count.into_iter().chain(watched).collect::<Vec<_>>().join(" ");
    let body = panel(frame, area, <FindingRow>::TITLE, Tone::Accent, &note);
    if table.len() > 0 && takes_two_lines(frame, area.width) {
        return table.draw_two_lines_each(frame, body, |row| two_lines(row, view));
    }
    if table.len() > 0 {
        return table.draw(frame, body, view, false);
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
