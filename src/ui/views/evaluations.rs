//! `:evaluations`

use super::list::{Origin, list_route};
use crate::ui::prelude::*;

pub static ROUTE: Route =
    list_route::<EvaluationRow>("evaluations", &[], "Evaluations that wait, failed or left something unplaced");

pub struct EvaluationRow(Arc<Origin>, Arc<Evaluation>);

impl Row for EvaluationRow {
    const TITLE: &str = "OPEN EVALUATIONS";
    const PREVIEW_FROM: u16 = 160;
    const COLUMNS: &[Column<Self>] = &[
        column("ID", 4, |Self(_, each), _| Cell::id(&each.id)),
        column("JOB", 0, |Self(_, each), _| Cell::text(each.job.to_string())),
        column("REGION", 2, |Self(origin, _), _| Cell::text(&origin.label)),
        column("STATUS", 0, |Self(_, each), _| Cell::status(&each.status)),
        column("TRIGGER", 3, |Self(_, each), _| Cell::text(&each.trigger)),
        column("AGE", 1, |Self(_, each), _| Cell::age(each.created)),
        column("WHY", 0, |Self(_, each), _| {
            Cell::text(
                Text::from(listed(each.shortfalls.iter().flat_map(|short| &short.reasons), 3))
                    .non_empty()
                    .unwrap_or(each.description.clone()),
            )
        }),
    ];

    fn collect(view: &View) -> Vec<Self> {
        let mut rows = Origin::rows(view, |site| site.workload.evaluations.iter().cloned().collect(), Self);
        rows.sort_by_key(|Self(_, each)| (each.is_finished(), Reverse(each.created)));
        rows
    }

    fn target(&self) -> Target {
        Target::new(&self.0.id, ObjectRef::Evaluation(self.1.id.clone()))
    }

    fn namespace(&self) -> Option<&Text> {
        Some(&self.1.job.namespace)
    }
}
