//! `:findings` and `:suspected`

use super::list::list_route;
use crate::ui::prelude::*;

pub static ALL: Route = list_route::<FindingRow<false>>("findings", &[], "Every finding, each effect under its cause");
pub static SUSPECTED: Route =
    list_route::<FindingRow<true>>("suspected", &[], "Findings that are still within their grace period");

pub struct FindingRow<const ONLY_SUSPECTED: bool>(RankedFinding);

pub fn suspicions(view: &View) -> impl Iterator<Item = &Arc<Finding>> {
    view.observation.all_findings().filter(|each| !each.is_confirmed() && view.covers(&each.site))
}

impl<const ONLY_SUSPECTED: bool> Row for FindingRow<ONLY_SUSPECTED> {
    const TITLE: &str = if ONLY_SUSPECTED { "SUSPICIONS" } else { "FINDINGS" };
    const PREVIEW_FROM: u16 = 180;
    const COLUMNS: &[Column<Self>] = &[
        column("", 0, |Self(RankedFinding { finding, .. }), _| {
            Cell::text(if finding.is_confirmed() { finding.signal.severity.badge() } else { "?" }).toned(&**finding)
        }),
        column("RULE", 0, |Self(RankedFinding { finding, depth }), _| {
            let branch =
                depth.checked_sub(1).map(|above| format!("{}└ ", " ".repeat(above.min(4)))).unwrap_or_default();
            Cell::text(format!("{branch}{}", finding.rule)).toned(&**finding)
        }),
        column("REGION", 1, |Self(own), observation| {
            Cell::text(observation.label(&own.finding.site)).toned(Tone::Faint)
        }),
        column("FOR", 2, |Self(own), _| Cell::age(own.finding.since).toned(Tone::Faint)),
        column("SUMMARY", 0, |Self(own), _| {
            let old = if own.finding.unverified_since.is_some() { "(old) " } else { "" };
            Cell::text(format!("{old}{}", own.finding.summary()))
        }),
    ];

    fn is_large(view: &View) -> bool {
        view.has_many_findings()
    }

    fn collect(view: &View) -> Vec<Self> {
        if ONLY_SUSPECTED {
            return suspicions(view).map(|each| Self(RankedFinding { finding: Arc::clone(each), depth: 0 })).collect();
        }
        let all = view.observation.incidents.iter().flat_map(|incident| &incident.findings);
        all.filter(|own| own.finding.mute.is_none() && view.covers(&own.finding.site)).cloned().map(Self).collect()
    }

    fn target(&self) -> Target {
        Target::new(&self.0.finding.site, ObjectRef::Finding(self.0.finding.id.clone()))
    }
}
