//! An evaluation, and a deployment.

use super::links;
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;

pub fn evaluation(context: PageContext, id: &Text) -> Option<Page> {
    let evaluation = context.site.workload.evaluations.get(id)?;
    let clock = |at: Time| format!("{}Z", at.clock_seen_from(context.observation.now));
    let mut page = context.page("EVALUATION", id.short());
    page.fact("ID", id);
    page.toned("Status", &evaluation.status, &evaluation.status);
    page.fact("", &evaluation.description);
    page.fact("Trigger", &evaluation.trigger);
    page.fact("Created", clock(evaluation.created));
    page.fact("Waits until", evaluation.not_before.map(clock).unwrap_or_default());
    for shortfall in &evaluation.shortfalls {
        page.toned("Unplaced", shortfall, Tone::Caution);
    }
    page.table("Belongs to", &["", "", ""], links::to(context, &ObjectRef::Job(evaluation.job.clone())));
    Some(page)
}

pub fn deployment(context: PageContext, id: &Text) -> Option<Page> {
    let deployment = context.site.workload.deployments.get(id)?;
    let Deployment { job, job_version, desired, placed, healthy, unhealthy, .. } = &**deployment;
    let mut page = context.page("DEPLOYMENT", format!("of {job} version {job_version}"));
    page.fact("ID", id);
    page.toned("Status", &deployment.description, &deployment.status);
    page.fact("Progress", format!("{placed} of {desired} placed, {healthy} healthy, {unhealthy} unhealthy"));
    let deadline = deployment.progress_by.filter(|_| deployment.is_active());
    page.fact(
        "Deadline",
        deadline.map(|at| format!("{}Z", at.clock_seen_from(context.observation.now))).unwrap_or_default(),
    );
    page.fact("If it fails", if deployment.reverts { "the job reverts" } else { "the job stays on this version" });
    page.table("Belongs to", &["", "", ""], links::to(context, &ObjectRef::Job(job.clone())));
    links::findings(&mut page, context, &ObjectRef::job(job));
    links::allocations(
        &mut page,
        context,
        context.site.workload.of_job(job).filter(|each| each.job_version == Some(*job_version)),
    );
    Some(page)
}
