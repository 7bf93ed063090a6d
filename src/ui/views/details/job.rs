//! A job, with its groups and allocations.

use super::links;
use crate::model::{Group, Key, ObjectRef, Text, listed};
use crate::ui::views::details::context::PageContext;
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::theme::Tone;

pub fn page(context: PageContext, key: &Key) -> Option<Page> {
    let workload = &context.site.workload;
    let (job, spec) = (workload.jobs.get(key)?, workload.current_spec(key));
    let mut page = context.page("JOB", &key.name);
    page.fact("Namespace", &key.namespace);
    page.fact("Type", &job.kind);
    page.toned("Status", if job.stopped { "stopped" } else { job.status.as_ref() }, &job.status);
    let version = spec.map(|spec| format!(" as version {}", spec.version)).unwrap_or_default();
    page.fact("Submitted", format!("{}Z{version}", job.submitted.clock_seen_from(context.observation.now)));
    let mut evaluations: Vec<_> = workload.evaluations.of_job(key).iter().filter(|each| !each.is_finished()).collect();
    evaluations.sort_by_key(|evaluation| std::cmp::Reverse(evaluation.created));
    for shortfall in evaluations.iter().flat_map(|each| &each.shortfalls).take(4) {
        page.toned("Unplaced", shortfall, Tone::Caution);
    }

    let group = |group: &Group| {
        let running = workload.of_job(key).filter(|each| each.group == group.name && each.is_running()).count();
        let health = spec
            .filter(|_| job.is_long_running())
            .map(|spec| context.cluster.group_health(context.site, spec, group, context.observation.now));
        (
            vec![
                Cell::text(&group.name),
                health.map(|health| Cell::from(health.counts())).into(),
                Cell::number(running),
                Cell::text(listed(group.services.iter().map(|each| &each.name), 6)),
            ],
            Some(context.target(ObjectRef::Group(key.clone(), group.name.clone()))),
        )
    };
    page.table(
        "Groups",
        &["GROUP", "HEALTHY", "RUNNING", "SERVICES"],
        spec.iter().flat_map(|spec| &spec.groups).map(group),
    );
    links::findings(&mut page, context, &ObjectRef::job(key));
    links::allocations(&mut page, context, workload.of_job(key));
    let deployment = workload.latest_deployment(key).map(|each| ObjectRef::Deployment(each.id.clone()));
    let scheduling =
        deployment.into_iter().chain(evaluations.iter().take(5).map(|each| ObjectRef::Evaluation(each.id.clone())));
    page.table("Scheduling", &["", "", ""], scheduling.filter_map(|object| links::to(context, &object)));
    Some(page)
}

pub fn group_page(context: PageContext, job: &Key, name: &Text) -> Option<Page> {
    let workload = &context.site.workload;
    let group = workload.current_spec(job)?.group(name)?;
    let mut page = context.page("GROUP", format!("{job}.{name}"));
    page.fact("Count", group.count);
    page.fact("Services", listed(group.services.iter().map(|each| &each.name), 12));
    links::allocations(&mut page, context, workload.of_job(job).filter(|each| each.group == *name));
    Some(page)
}
