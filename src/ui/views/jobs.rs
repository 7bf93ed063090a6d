//! `:jobs`

use std::sync::Arc;

use super::list::{Origin, list_route};
use super::route::Route;
use crate::model::{Job, ObjectRef, Source, Text};
use crate::state::{HealthCounts, Site};
use crate::ui::view::{Target, View};
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::rows::{Column, Row, column};
use crate::ui::widgets::theme::Tone;

pub static ROUTE: Route = list_route::<JobRow>("jobs", &[], "Jobs, with healthy and wanted allocations");

pub struct JobRow {
    origin: Arc<Origin>,
    job: Arc<Job>,
    version: Option<u64>,
    /// Counted from the allocations, since Nomad's own summaries drift. `None` while those are unread.
    running: Option<usize>,
    /// Only service and system jobs have a count to keep up.
    health: Option<HealthCounts>,
}

impl JobRow {
    fn new(origin: Arc<Origin>, site: &Site, job: &Arc<Job>) -> Self {
        let spec = site.workload.current_spec(&job.key);
        let is_read = site.coverage.was_read(Source::Allocations);
        let running = site.workload.of_job(&job.key).filter(|allocation| allocation.is_running()).count();
        Self {
            origin,
            job: Arc::clone(job),
            version: spec.map(|spec| spec.version),
            running: is_read.then_some(running),
            health: (is_read && job.is_long_running())
                .then(|| site.job_health.get(&job.key).copied().unwrap_or_default()),
        }
    }
}

impl Row for JobRow {
    const TITLE: &str = "JOBS";
    const COLUMNS: &[Column<Self>] = &[
        column("JOB", 0, |row, _| Cell::text(&row.job.key.name)),
        column("NAMESPACE", 2, |row, _| Cell::text(&row.job.key.namespace)),
        column("REGION", 1, |row, _| Cell::text(&row.origin.label)),
        column("TYPE", 4, |row, _| {
            if row.job.is_parent { Cell::text(format!("{} parent", row.job.kind)) } else { Cell::text(&row.job.kind) }
        }),
        column("STATUS", 0, |row, _| {
            if row.job.stopped { Cell::text("stopped").toned(Tone::Faint) } else { Cell::status(&row.job.status) }
        }),
        column("HEALTHY", 0, |row, _| row.health.map(Cell::from).into()),
        column("RUNNING", 2, |row, _| row.running.map(Cell::number).into()),
        column("VERSION", 5, |row, _| row.version.map(Cell::number).into()),
        column("SUBMITTED", 3, |row, _| Cell::age(row.job.submitted)),
    ];

    fn collect(view: &View) -> Vec<Self> {
        let mut rows = Origin::rows(
            view,
            |site| site.workload.jobs.iter().map(|job| (site, job)).collect(),
            |origin, (site, job)| Self::new(origin, site, job),
        );
        rows.sort_by_cached_key(|row| {
            (
                !row.health.is_some_and(HealthCounts::is_short),
                row.job.is_dead(),
                row.job.key.name.clone(),
                row.origin.label.clone(),
            )
        });
        rows
    }

    fn namespace(&self) -> Option<&Text> {
        Some(&self.job.key.namespace)
    }
    fn target(&self) -> Target {
        Target::new(&self.origin.id, ObjectRef::Job(self.job.key.clone()))
    }
}
