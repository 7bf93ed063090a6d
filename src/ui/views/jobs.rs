//! `:jobs`

use super::list::{Origin, list_route};
use crate::diagnosis::jobs::runs::{Outcome, Run};
use crate::ui::prelude::*;
use crate::ui::widgets::status::{next_launch, outcome_sign};

pub static ROUTE: Route = list_route::<JobRow>("jobs", &[], "Jobs, with healthy and wanted allocations");

pub struct JobRow {
    origin: Arc<Origin>,
    job: Arc<Job>,
    version: Option<u64>,
    /// Counted from the allocations, since Nomad's own summaries drift. `None` while those are unread.
    running: Option<usize>,
    /// Only service and system jobs have a count to keep up.
    health: Option<HealthCounts>,
    /// For a periodic or parameterized job: its latest runs, newest first, and its next.
    runs: Vec<Outcome>,
    next: Option<Time>,
    deployment: Option<Arc<Deployment>>,
}

const RUNS_SHOWN: usize = 8;

impl JobRow {
    fn picture(&self) -> Cell {
        let runs =
            self.runs.iter().rev().map(|outcome| outcome_sign(*outcome)).map(|(sign, _, tone)| (sign.to_owned(), tone));
        match self.health {
            Some(counts) => gauges::allocations(counts),
            None if self.runs.is_empty() => Cell::NOTHING,
            None => Cell::picture(0, runs.collect()),
        }
    }

    fn activity(&self, now: Time) -> Cell {
        let next = self.next.map(|at| Cell::text(format!("next run in {}", brief(at.since(now)))));
        self.deployment.as_deref().map(gauges::progress).or(next).into()
    }

    /// Down, then short, and then the rest.
    fn rank(&self) -> u8 {
        match self.health.filter(|counts| counts.is_short()) {
            Some(counts) => u8::from(counts.healthy > 0),
            None if self.runs.first() == Some(&Outcome::Failed) => 1,
            None if self.deployment.is_some() => 2,
            None => 3 + u8::from(self.job.is_dead()),
        }
    }

    fn new(origin: Arc<Origin>, cx: &Context, job: &Arc<Job>) -> Self {
        let site = cx.site;
        let spec = site.workload.current_spec(&job.key);
        let is_read = site.coverage.was_read(Source::Allocations);
        let running = site.workload.of_job(&job.key).filter(|allocation| allocation.is_running()).count();
        Self {
            origin,
            job: Arc::clone(job),
            runs: site.workload.runs_of(&job.key).take(RUNS_SHOWN).map(|run| Run::of(cx, run).outcome).collect(),
            next: spec.and_then(|spec| next_launch(spec, cx.now)),
            deployment: site.workload.latest_deployment(&job.key).filter(|each| each.is_active()).cloned(),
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
        column("NAMESPACE", 4, |row, _| Cell::text(&row.job.key.namespace)),
        column("REGION", 1, |row, _| Cell::text(&row.origin.label)),
        column("TYPE", 6, |row, _| {
            if row.job.is_parent { Cell::text(format!("{} parent", row.job.kind)) } else { Cell::text(&row.job.kind) }
        }),
        column("STATUS", 2, |row, _| {
            if row.job.stopped { Cell::text("stopped").toned(Tone::Faint) } else { Cell::status(&row.job.status) }
        }),
        column("HEALTHY", 0, |row, _| row.health.map(Cell::from).into()),
        column("", 0, |row, _| row.picture()),
        column("ACTIVITY", 3, |row, observation| row.activity(observation.now)),
        column("RUNNING", 8, |row, _| row.running.map(Cell::number).into()),
        column("VERSION", 7, |row, _| row.version.map(Cell::number).into()),
        column("SUBMITTED", 5, |row, _| Cell::age(row.job.submitted)),
    ];

    /// A run is listed in its parent's detail, and not here.
    fn collect(view: &View) -> Vec<Self> {
        let mut rows = Vec::new();
        for (cluster, site) in view.sites() {
            let (origin, cx) = (Origin::of(site, view), Context { now: view.observation.now, cluster, site });
            let jobs = site
                .workload
                .jobs
                .iter()
                .filter(|job| job.parent_key().is_none_or(|parent| site.workload.jobs.get(&parent).is_none()));
            rows.extend(jobs.map(|job| Self::new(Arc::clone(&origin), &cx, job)));
        }
        rows.sort_by_cached_key(|row| (row.rank(), row.job.key.name.clone(), row.origin.label.clone()));
        rows
    }

    fn namespace(&self) -> Option<&Text> {
        Some(&self.job.key.namespace)
    }
    fn target(&self) -> Target {
        Target::new(&self.origin.id, ObjectRef::Job(self.job.key.clone()))
    }
}
