//! What a template's queries return now, and which of their recent changes it has had time to render.

use crate::diagnosis::prelude::*;

/// For the client to hear of a change and write the file, on top of its wait.
const RENDERING: Duration = seconds(2);

/// One query's answer. Maps are keyed by what the template prints of an instance.
pub struct QueryResult<'a> {
    pub query: &'a TemplateQuery,
    pub site: &'a Site,
    pub service: Key,
    pub wanted: BTreeMap<Text, &'a Registration>,
    /// What the pool holds or recently held beyond that, as `host:port`.
    pub unwanted: BTreeMap<Text, Text>,
    /// When each endpoint last came, went or changed.
    pub changed: BTreeMap<Text, Time>,
    /// Otherwise some instances would not be recognised in a file.
    pub is_whole: bool,
}

pub fn answer<'a>(
    cx: &Context<'a>,
    allocation: &Allocation,
    query: &'a TemplateQuery,
) -> Result<QueryResult<'a>, String> {
    let site = match (query.provider, &query.site) {
        (provider, Some(name)) => cx.cluster.site(provider, name),
        (Provider::Nomad, None) => Some(cx.site),
        (Provider::Consul, None) => cx.cluster.datacenter_of(cx.site, allocation),
    };
    let site = site.ok_or_else(|| format!("templates that read a {} which is not watched", query.provider))?;
    let in_consul = query.provider == Provider::Consul;
    let service = Key::new(if in_consul { "" } else { &allocation.job.namespace }, &query.name);
    let pool = site.registry.pool(&service);
    let whole = || if in_consul { site.visibility.clone() } else { Ok(()) };
    site.require_current(&[Source::Services], cx.now)
        .and_then(|()| whole())
        .map_err(|why| format!("templates that read {}: {why}", site.id))?;
    if pool.is_some_and(|pool| pool.unread) {
        return Err(site.why_unread(&Query::Service(service)).to_string());
    }
    let (mut wanted, mut unwanted, mut changed) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let printed = |entry: &Registration| query.prints.of(&entry.address, entry.port);
    for (at, entry) in pool.into_iter().flat_map(|pool| &pool.changes) {
        changed.extend(printed(entry).map(|key| (key, *at)));
        unwanted.extend(printed(entry).map(|key| (key, entry.endpoint().into())));
    }
    let mut is_whole = true;
    for entry in site.registry.instances(&service) {
        let passes = query.tag.as_ref().is_none_or(|tag| entry.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)))
            && (query.health.is_empty() || query.health.contains(&entry.health));
        match printed(entry).filter(|_| !entry.address.is_empty() && !entry.address.starts_with('/')) {
            Some(key) if passes => drop(wanted.insert(key, &**entry)),
            Some(key) => drop(unwanted.insert(key, entry.endpoint().into())),
            None => is_whole &= !passes,
        }
    }
    Ok(QueryResult { query, site, service, wanted, unwanted, changed, is_whole })
}

/// The times at which a template's pools changed, oldest first.
pub struct Changes {
    times: Vec<Time>,
    quiet: Duration,
    longest: Duration,
}

impl Changes {
    pub fn of(template: &Template, answers: &[QueryResult]) -> Self {
        let mut times: Vec<Time> = answers.iter().flat_map(|answer| answer.changed.values().copied()).collect();
        times.sort();
        Self {
            times,
            quiet: template.wait.0.saturating_add(RENDERING),
            longest: template.wait.1.saturating_add(RENDERING),
        }
    }

    /// A file that was read at `read` must hold every change up to this time: the client renders once its pools
    /// have been quiet for a while, or after its longest wait.
    pub fn rendered_by(&self, read: Time) -> Time {
        let mut next = read;
        for time in self.times.iter().rev().filter(|time| **time <= read) {
            if next.since(*time) >= self.quiet {
                break;
            }
            next = *time;
        }
        (next - self.quiet).max(read - self.longest.max(self.quiet))
    }

    /// When to read again a file that was read at `read`, if a change came too late for that.
    pub fn next_read(&self, read: Time) -> Option<Time> {
        let rendered = self.rendered_by(read);
        let first = self.times.iter().find(|time| **time > rendered)?;
        Some((*self.times.last()? + self.quiet).min(*first + self.longest.max(self.quiet)))
    }
}
