//! A job, with its groups and allocations.

use super::links;
use crate::diagnosis::jobs::dependencies::needed_by;
use crate::diagnosis::jobs::runs::Run;
use crate::diagnosis::jobs::waits::Wait;
use crate::diagnosis::placement::scheduling::shortfalls;
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;
use crate::ui::widgets::status::{next_launch, outcome_sign};

pub fn page(context: PageContext, key: &Key) -> Option<Page> {
    let workload = &context.site.workload;
    let (job, spec) = (workload.jobs.get(key)?, workload.current_spec(key));
    let mut page = context.page("JOB", &key.name);
    page.fact("Namespace", &key.namespace);
    page.fact("Type", &job.kind);
    page.toned("Status", if job.stopped { "stopped" } else { job.status.as_ref() }, &job.status);
    let version = spec.map(|spec| format!(" as version {}", spec.version)).unwrap_or_default();
    page.fact("Submitted", format!("{}Z{version}", job.submitted.clock_seen_from(context.observation.now)));
    let wait = Wait::of(workload, key, context.observation.now);
    page.toned("Waits", wait.map(|wait| wait.sentence(context.observation.now)).unwrap_or_default(), Tone::Caution);
    add_change(&mut page, context, key);
    add_dependencies(&mut page, context, key);
    let mut evaluations: Vec<_> = workload.evaluations.of_job(key).iter().filter(|each| !each.is_finished()).collect();
    evaluations.sort_by_key(|evaluation| std::cmp::Reverse(evaluation.created));
    if evaluations.iter().any(|each| !each.shortfalls.is_empty()) {
        for shortfall in shortfalls(&context.as_rule_context(), key).iter().take(4) {
            page.toned("Unplaced", shortfall, Tone::Caution);
        }
    }

    let group = |group: &Group| {
        let running = workload.of_job(key).filter(|each| each.group == group.name && each.is_running()).count();
        let health = spec
            .filter(|_| job.is_long_running())
            .map(|spec| context.cluster.group_health(context.site, spec, group, context.observation.now));
        (
            vec![
                Cell::text(&group.name),
                health.as_ref().map(|health| Cell::from(health.counts())).into(),
                health.map(|health| gauges::allocations(health.counts())).into(),
                Cell::number(running),
                Cell::text(listed(group.services.iter().map(|each| &each.name), 6)),
            ],
            Some(context.target(ObjectRef::Group(key.clone(), group.name.clone()))),
        )
    };
    page.table(
        "Groups",
        &["GROUP", "HEALTHY", "", "RUNNING", "SERVICES"],
        spec.iter().flat_map(|spec| &spec.groups).map(group),
    );
    links::findings(&mut page, context, &ObjectRef::job(key));
    let nodes: BTreeSet<&Text> =
        workload.of_job(key).filter(|each| each.is_wanted() || each.was_lost()).map(|each| &each.node).collect();
    let of_nodes = context.observation.all_findings().filter(|each| {
        each.site == context.site.id && matches!(&each.signal.subject, ObjectRef::Node(id) if nodes.contains(id))
    });
    page.table("Findings on its nodes", &["", "", ""], of_nodes.map(|each| links::finding(each)));
    add_runs(&mut page, context, key);
    links::allocations(&mut page, context, workload.of_job(key));
    let deployment = workload.latest_deployment(key).map(|each| ObjectRef::Deployment(each.id.clone()));
    let scheduling =
        deployment.into_iter().chain(evaluations.iter().take(5).map(|each| ObjectRef::Evaluation(each.id.clone())));
    page.table("Scheduling", &["", "", ""], scheduling.filter_map(|object| links::to(context, &object)));
    Some(page)
}

fn add_change(page: &mut Page, context: PageContext, key: &Key) {
    let workload = &context.site.workload;
    let changes = workload.history(key).and_then(<[_]>::first).and_then(|version| version.changes.as_ref());
    page.fact("Changed", changes.map(ToString::to_string).unwrap_or_default());
    if let Some(deployment) = workload.latest_deployment(key).filter(|each| each.is_active()) {
        page.cells("Deploying", vec![gauges::progress(deployment)]);
    }
    let next = workload.current_spec(key).and_then(|spec| next_launch(spec, context.observation.now));
    page.fact(
        "Next run",
        next.map(|at| format!("{}Z", at.clock_seen_from(context.observation.now))).unwrap_or_default(),
    );
}

fn add_dependencies(page: &mut Page, context: PageContext, key: &Key) {
    let groups = || context.site.workload.current_spec(key).into_iter().flat_map(|spec| &spec.groups);
    let needed: BTreeSet<Text> =
        groups().flat_map(|group| needed_by(key, group)).map(|(_, service)| service.name).collect();
    page.fact("Needs", listed(needed, 8));
    let mut dependents = ServiceGraph::of(context.site).dependents(groups().flat_map(|group| provided_by(key, group)));
    dependents.remove(key);
    page.fact("Needed by", listed(dependents, 8));
}

fn add_runs(page: &mut Page, context: PageContext, key: &Key) {
    let cx = context.as_rule_context();
    let row = |job: &Arc<Job>| {
        let run = Run::of(&cx, job);
        let (sign, word, tone) = outcome_sign(run.outcome);
        (
            vec![
                Cell::clock(run.launched()),
                Cell::text(format!("{sign} {word}")).toned(tone),
                Cell::text(&job.key.name),
            ],
            Some(context.target(ObjectRef::job(&job.key))),
        )
    };
    page.table("Runs", &["LAUNCHED", "OUTCOME", "JOB"], context.site.workload.runs_of(key).map(row));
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
