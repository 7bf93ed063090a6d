//! What the rules about service registrations share, for Nomad's registry and for Consul.

use crate::diagnosis::context::command;
use crate::diagnosis::prelude::*;

pub const GRACE: Duration = seconds(10);
/// On top of `GRACE`. Nomad itself repairs its Consul entries every 30 s.
pub const CONSUL_SYNC: Duration = seconds(35);

/// The instances of a service, unless they have yet to be read.
pub fn instances<'a>(
    cx: &Context<'a>,
    service: &Key,
    verdict: &mut Verdict,
) -> impl Iterator<Item = &'a Registration> + Clone + use<'a> {
    let pool = cx.site.registry.pool(service);
    if pool.is_some_and(|pool| pool.unread) {
        verdict.unknown(cx.site.why_unread(&Query::Service(service.clone())));
    }
    pool.filter(|pool| !pool.unread).into_iter().flat_map(|pool| &pool.instances).map(AsRef::as_ref)
}

/// What an allocation declares, or why that is not known.
pub fn services<'a>(
    cx: &Context<'a>,
    region: &'a Site,
    allocation: &'a Allocation,
) -> Result<ExpectedServices<'a>, Unreadable> {
    ExpectedServices::of(cx.cluster, region, allocation).ok_or_else(|| {
        let job = &allocation.job;
        let reads =
            [Query::Job(job.clone()), Query::JobAllocations(job.clone()), Query::Allocation(allocation.id.clone())];
        reads
            .iter()
            .map(|query| region.why_unread(query))
            .find(|why| *why != Unreadable::NotYetRead)
            .unwrap_or(Unreadable::NotYetRead)
    })
}

/// The declarations of the running allocation behind an entry. `None` if there is none, or if it is unknown.
pub fn owners_services<'a>(
    cx: &Context<'a>,
    entry: &Registration,
    verdict: &mut Verdict,
) -> Option<(&'a Site, ExpectedServices<'a>)> {
    let (region, allocation) = cx.cluster.owner(cx.site, entry)?;
    let outcome = match cx.require_current_allocations(region) {
        Ok(()) if !allocation.is_live() => return None,
        seen => seen.and_then(|()| services(cx, region, allocation)),
    };
    outcome.map(|services| (region, services)).map_err(|why| verdict.unknown_about(&entry.id, why)).ok()
}

pub fn subject(cx: &Context, entry: &Registration) -> ObjectRef {
    ObjectRef::Registration(Box::new(RegistrationRef {
        service: entry.service.clone(),
        id: entry.id.clone(),
        consul_node: cx.is_consul().then(|| entry.node.clone()),
        allocation: entry.allocation.clone(),
    }))
}

/// A warning about one entry that is there and should not be, or not like this.
pub fn bad_entry(cx: &Context, entry: &Registration, summary: String, seen: String) -> Signal {
    let service = &entry.service;
    let (place, next, command) = if cx.is_consul() {
        let next =
            format!("Deregister it at the agent on {}; removed from the catalog alone, it comes back.", entry.node);
        (
            format!("on Consul node {}", entry.node),
            next,
            format!("consul services deregister -id={}", quoted(&entry.id)),
        )
    } else {
        let delete = command(cx.site, "service delete", Some(&service.namespace), Some(&service.name));
        ("in Nomad's registry".into(), "Delete the registration.".into(), format!("{delete} {}", quoted(&entry.id)))
    };
    let total = cx.site.registry.instances(service).len();
    let signal = Signal {
        subject: subject(cx, entry),
        severity: Severity::Warning,
        summary,
        evidence: vec![seen, format!("{} at {} {place}", entry.id, entry.endpoint())],
        impact: format!("1 of {total} endpoints of {service} does not work."),
        next,
        command,
        related: vec![ObjectRef::Service(service.clone())],
        ..Signal::default()
    };
    let synced_by_nomad = cx.is_consul() && entry.allocation.is_some();
    let mut signal = signal;
    signal.extra_grace = if synced_by_nomad { CONSUL_SYNC } else { Duration::ZERO };
    if cx.site.id.provider == Provider::Nomad {
        signal.second_reads.push((cx.site.id.clone(), Query::Service(service.clone())));
    }
    signal
}

/// For an entry of a running allocation that has the wrong content. It is critical if the service has no other.
pub fn wrong_entry(
    cx: &Context,
    entry: &Registration,
    owner: (&Site, &ExpectedServices),
    summary: String,
    seen: String,
) -> Signal {
    let (region, services) = owner;
    let mut signal = bad_entry(cx, entry, summary, seen);
    signal.extra_grace += services.group.shutdown_delay.min(seconds(60));
    if cx.site.registry.instances(&entry.service).len() == 1 {
        signal.severity = Severity::Critical;
    }
    signal.next = "Restart the allocation, so that it registers again.".into();
    signal.command = crate::diagnosis::context::allocation_command(region, "alloc restart", services.allocation);
    signal
}

/// The entry of the service that a Connect proxy's entry belongs to. What is wrong with both is said of that one.
pub fn parent_of<'a>(cx: &Context<'a>, entry: &Registration) -> Option<&'a Registration> {
    let (name, id) = entry.service.name.strip_suffix(SIDECAR).zip(entry.id.strip_suffix(SIDECAR))?;
    let instances = cx.site.registry.instances(&Key::new(&entry.service.namespace, name));
    instances.iter().find(|each| each.id == id && each.node == entry.node).map(AsRef::as_ref)
}

pub fn missing_subject(services: &ExpectedServices, declared: &DeclaredService) -> ObjectRef {
    ObjectRef::MissingRegistration {
        allocation: services.allocation.id.clone(),
        service: declared.name.clone(),
        id: services.expected_id(declared),
    }
}

/// How much longer than a few seconds a registration may be absent with nothing wrong.
pub fn registration_delay(group: &Group, declared: &DeclaredService) -> Duration {
    let delay = if declared.task.is_none() { group.shutdown_delay } else { Duration::ZERO };
    delay.saturating_add(sync_time(declared))
}

pub fn sync_time(declared: &DeclaredService) -> Duration {
    if declared.provider == Provider::Consul { CONSUL_SYNC } else { Duration::ZERO }
}
