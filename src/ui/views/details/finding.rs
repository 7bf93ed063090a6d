//! A finding in full.

use super::links;
use crate::diagnosis::why::Answer;
use crate::report::details::details;
use crate::report::why::heading;
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;
use crate::ui::views::incident::tone;

pub fn page(context: PageContext, id: &Text) -> Option<Page> {
    let observation = context.observation;
    let finding = observation.finding(id)?;
    let (signal, subject) = (&finding.signal, &finding.signal.subject);
    let mut page = context.page("FINDING", format!("{} {id}", finding.rule));
    page.toned(
        if finding.is_confirmed() { signal.severity.badge() } else { "Suspected" },
        finding.summary(),
        &**finding,
    );
    page.fact(
        "Since",
        format!(
            "{}Z, {} ago",
            finding.since.clock_seen_from(observation.now),
            brief(observation.now.since(finding.since))
        ),
    );
    for (label, text) in details(finding, observation) {
        page.toned(label.word(), text, tone(label));
    }
    if let Some(answer) = Answer::about(observation, &finding.site, &ObjectRef::Finding(id.clone())) {
        let steps = answer.chain.steps.iter().enumerate().map(|(position, (_, step))| heading(position, step));
        page.fact("Chain", if answer.chain.steps.len() > 1 { listed(steps, 8) } else { String::new() });
    }
    // The allocation behind a Consul entry is in one of the regions.
    let regions = std::iter::once(context.site).chain(context.cluster.sites_of(Provider::Nomad));
    let allocation = subject.allocation_id().cloned().map(ObjectRef::Allocation);
    let allocation = allocation
        .and_then(|object| regions.into_iter().find_map(|site| links::to(PageContext { site, ..context }, &object)));
    let mut objects: Vec<ObjectRef> = [
        signal.node().cloned().map(ObjectRef::Node),
        signal.job().map(ObjectRef::Job),
        matches!(subject, ObjectRef::Server(_) | ObjectRef::ConsulNode(_)).then(|| subject.clone()),
    ]
    .into_iter()
    .flatten()
    .collect();
    objects.extend(signal.related.iter().cloned());
    objects.extend(objects.is_empty().then_some(ObjectRef::Site));
    page.table(
        "Involved",
        &["", "", ""],
        allocation.into_iter().chain(objects.iter().filter_map(|object| links::to(context, object))),
    );
    let cause = finding.caused_by().and_then(|cause| observation.finding(cause));
    page.table("Cause", &["", "", ""], cause.map(|cause| links::finding(cause)));
    let others = observation.incident_of(id).into_iter().flat_map(|incident| incident.unmuted());
    let others = others.filter(|other| other.id != *id && Some(&other.id) != finding.caused_by());
    page.table("Other findings of its incident", &["", "", ""], others.map(|other| links::finding(other)));
    Some(page)
}
