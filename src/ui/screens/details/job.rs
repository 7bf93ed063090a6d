//! A job, with its groups and allocations.

use super::{Scene, links};
use crate::model::{Group, Key, listed};
use crate::ui::theme::Tone;
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::page::Page;

pub fn page(scene: Scene, key: &Key) -> Option<Page> {
    let workload = &scene.site.workload;
    let (job, spec) = (workload.jobs.get(key)?, workload.current_spec(key));
    let mut page = scene.page("JOB", &key.name);
    page.fact("Namespace", &key.namespace);
    page.fact("Type", &job.kind);
    page.toned("Status", if job.stopped { "stopped" } else { &job.status }, Tone::of_status(&job.status));
    let version = spec.map(|spec| format!(" as version {}", spec.version)).unwrap_or_default();
    page.fact("Submitted", format!("{}Z{version}", job.submitted.clock_seen_from(scene.snapshot.now)));
    if let Some(deployment) = workload.latest_deployment(key) {
        let text = format!("version {}: {}", deployment.job_version, deployment.description);
        page.toned("Deployment", text, Tone::of_status(&deployment.status));
    }
    let mut evaluations: Vec<_> = workload.evaluations.iter().filter(|each| each.job == *key).collect();
    evaluations.sort_by_key(|evaluation| std::cmp::Reverse(evaluation.created));
    let evaluations = evaluations.iter().map(|each| format!("{} {} ({})", each.id.short(), each.status, each.trigger));
    page.toned("Evaluations", listed(evaluations, 4), Tone::Caution);

    let group = |group: &Group| {
        let running = workload.of_job(key).filter(|each| each.group == group.name && each.is_running()).count();
        let wanted = usize::try_from(group.count).ok().filter(|_| job.kind == "service" && !job.stopped);
        let running = wanted.map_or(Cell::number(running), |wanted| Cell::share(running, wanted));
        (
            vec![Cell::text(&group.name), running, Cell::text(listed(group.services.iter().map(|each| &each.name), 6))],
            None,
        )
    };
    page.table("Groups", &["GROUP", "RUNNING", "SERVICES"], spec.iter().flat_map(|spec| &spec.groups).map(group));
    links::findings(&mut page, scene, |subject| subject.job_key().as_ref() == Some(key));
    links::allocations(&mut page, scene, workload.of_job(key));
    Some(page)
}
