//! Forms incidents from findings, and follows each from one step to the next.

use crate::diagnosis::nodes::outages::what_they_share;
use crate::diagnosis::prelude::*;
use std::cmp::Ordering;

/// What was hurt stays in its incident this long after the cause has gone, so that its recovery pages nobody.
const RECOVERY: Duration = seconds(90);
/// So many nodes with one symptom and no known cause are one incident.
const FEWEST_NODES_MERGED: usize = 4;
const SUMMARIES_KEPT: usize = 8;

fn of_group(job: &Key, group: &Text) -> SubjectNames {
    SubjectNames { group: Some(group.clone()), ..SubjectNames::of_job(job) }
}

/// An id is the same in every process, since it depends only on names. An allocation's entry in Consul counts for its region.
fn incident_id(finding: &Finding, names: SubjectNames, more: &str) -> Text {
    let site = finding.investigation.as_ref().and_then(|found| found.region.as_ref()).unwrap_or(&finding.site);
    id_of("incident", site, &SubjectNames { file: Some(more.into()), ..names })
}

fn id_by_cause(root: &Finding) -> Text {
    match root.origin().map(|leader| &leader.cause) {
        Some(Cause::Provider(job, group, ..)) => incident_id(root, of_group(job, group), ""),
        Some(Cause::Version(job, ..) | Cause::Competitor(job, _) | Cause::Neighbour(job, ..)) => {
            incident_id(root, SubjectNames::of_job(job), "")
        }
        Some(Cause::AbsentService(service)) => incident_id(root, SubjectNames::default(), &service.to_string()),
        Some(
            Cause::Rendering(_, _, name, _)
            | Cause::Node(name, ..)
            | Cause::Nodes(name)
            | Cause::SharedOnNode(name, ..)
            | Cause::Variable(_, name, _)
            | Cause::Intention(_, name)
            | Cause::Plugin(name)
            | Cause::Policy(name, ..)
            | Cause::StaleClaim(Key { name, .. }, _)
            | Cause::Path(Key { name, .. }, _),
        ) => incident_id(root, SubjectNames::default(), name),
        _ => id_by_subject(root),
    }
}

/// One rule's findings about the instances of one job or service share it, and so do all about one group's tasks.
pub fn id_by_subject(finding: &Finding) -> Text {
    let (group, service) = (
        finding.investigation.as_ref().and_then(|found| found.group.clone().non_empty()),
        finding.signal.names.service.clone(),
    );
    match (finding.signal.job(), group) {
        (Some(job), Some(group)) => incident_id(finding, of_group(&job, &group), ""),
        (Some(job), None) => incident_id(finding, SubjectNames::of_job(&job), &finding.rule),
        _ if service.is_some() => {
            incident_id(finding, SubjectNames { service, ..SubjectNames::default() }, &finding.rule)
        }
        _ => incident_id(finding, SubjectNames::default(), &finding.id),
    }
}

fn urgency(finding: &Finding) -> impl Ord + use<'_> {
    (
        Reverse((finding.mute.is_none(), finding.is_confirmed(), finding.signal.severity)),
        Reverse(finding.since),
        &finding.id,
    )
}

type Effects<'a> = HashMap<Option<&'a Text>, Vec<&'a Arc<Finding>>>;

fn with_effects<'a>(finding: &'a Arc<Finding>, depth: usize, effects: &mut Effects<'a>, tree: &mut Vec<RankedFinding>) {
    tree.push(RankedFinding { finding: Arc::clone(finding), depth });
    let mut own = effects.remove(&Some(&finding.id)).unwrap_or_default();
    own.sort_by(|a, b| urgency(a).cmp(&urgency(b)));
    for effect in own {
        with_effects(effect, depth + 1, effects, tree);
    }
}

/// Worst first. Each goes on from the one of `previous` that had its cause, or else from the oldest that had its findings.
pub fn form<'a>(
    findings: impl Iterator<Item = &'a Arc<Finding>>,
    previous: &[Arc<Incident>],
    clusters: &[Cluster],
    now: Time,
) -> Vec<Arc<Incident>> {
    let mut effects = Effects::new();
    findings.for_each(|finding| effects.entry(finding.caused_by()).or_default().push(finding));
    let mut roots = effects.remove(&None).unwrap_or_default();
    roots.sort_by(|a, b| (!a.has_cause(), urgency(a)).cmp(&(!b.has_cause(), urgency(b))));
    let by_finding: HashMap<&Text, &Arc<Incident>> = previous
        .iter()
        .flat_map(|incident| incident.findings.iter().map(move |ranked| (&ranked.finding.id, incident)))
        .collect();
    let by_cause: HashMap<&Text, &Arc<Incident>> =
        previous.iter().filter_map(|incident| Some((incident.cause_ids.last()?, incident))).collect();
    let is_silent_node = |root: &Finding| matches!(root.signal.subject, ObjectRef::Node(_)) && !root.has_cause();
    let mut silent: HashMap<_, Vec<&Finding>> = HashMap::new();
    roots
        .iter()
        .filter(|root| is_silent_node(root))
        .for_each(|root| silent.entry((&root.site, root.rule)).or_default().push(root));
    silent.retain(|_, alike| alike.len() >= FEWEST_NODES_MERGED);
    let merged = |root: &'a Finding| silent.get(&(&root.site, root.rule)).filter(|_| is_silent_node(root));
    let ids: Vec<Text> = roots
        .iter()
        .map(|root| match merged(root) {
            Some(_) => incident_id(root, SubjectNames::default(), &root.rule),
            None => id_by_cause(root),
        })
        .collect();
    let stays_in = |root: &Finding, id: &Text| {
        by_finding.get(&root.id).copied().filter(|before| is_recovering(root, id, before, now))
    };
    let mut roots: Vec<_> = roots.into_iter().zip(&ids).map(|(root, id)| (root, id, stays_in(root, id))).collect();
    roots.sort_by_key(|(.., before)| before.is_some());

    let (mut all, mut positions): (Vec<Incident>, HashMap<&Text, usize>) = Default::default();
    for (root, id, before) in roots {
        let id = before.and_then(|before| before.cause_ids.last()).unwrap_or(id);
        let position = *positions.entry(id).or_insert(all.len());
        if position == all.len() {
            let mut incident = Incident::new(id.clone(), Arc::clone(before.map_or(root, |before| &before.root)), now);
            incident.summary_of_nodes = merged(root).and_then(|alike| summary_of_nodes(clusters, alike, now));
            incident.has_lost_cause = before.is_some();
            all.push(incident);
        }
        let Some(incident) = all.get_mut(position) else { continue };
        incident.recovering_since =
            incident.recovering_since.or(before.map(|before| before.recovering_since.unwrap_or(now)));
        with_effects(root, 0, &mut effects, &mut incident.findings);
    }

    let previous_ids: HashSet<&Text> = previous.iter().map(|incident| &incident.id).collect();
    let mut taken: HashSet<Text> =
        all.iter().filter_map(|incident| Some(by_cause.get(&incident.id)?.id.clone())).collect();
    for incident in &mut all {
        let had_findings = incident.findings.iter().filter_map(|ranked| by_finding.get(&ranked.finding.id));
        let free = had_findings.filter(|before| !taken.contains(&before.id));
        let oldest = free.min_by_key(|before| (before.worst.is_none(), before.since, &before.id));
        let same = by_cause.get(&incident.id);
        // The id that was announced outlives one that was not.
        match same.filter(|same| same.worst.is_some() || oldest.is_none_or(|oldest| oldest.worst.is_none())).or(oldest)
        {
            Some(before) => incident.go_on_from(before),
            None if taken.contains(&incident.id) || previous_ids.contains(&incident.id) => {
                incident.id = incident_id(&incident.root, SubjectNames::default(), &format!("{} {now}", incident.id));
            }
            None => {}
        }
        taken.insert(incident.id.clone());
        incident.since = incident.findings.iter().map(|ranked| ranked.finding.since).fold(incident.since, Time::min);
        incident.note_worst(now);
        // Once what was changed is put back, the task's own error is all that is left, and says less.
        let says_less = incident.root.origin().is_none()
            && incident
                .last_cause
                .as_ref()
                .is_some_and(|known| known.origin().is_some_and(|own| own.edge == Edge::Renders))
            && incident.root.investigation.as_ref().is_some_and(|found| found.repair_under_way.is_some());
        if incident.root.has_cause() && incident.is_alarm() && !says_less {
            incident.last_cause = Some(Arc::clone(&incident.root));
        }
    }
    all.sort_by_cached_key(|incident| {
        let suspected = incident.unmuted().map(|finding| finding.signal.severity).max();
        (Reverse((incident.severity(), suspected, incident.root.since)), incident.root.id.clone())
    });
    all.into_iter().map(Arc::new).collect()
}

/// It was an effect in an incident that has paged, and nothing outside it explains it any more.
fn is_recovering(root: &Finding, id: &Text, before: &Incident, now: Time) -> bool {
    let had_a_dependency = before.root.origin().is_some_and(|leader| leader.edge == Edge::Needs);
    before.worst.is_some()
        && before.cause_ids.last() != Some(id)
        && (before.root.id != root.id || had_a_dependency)
        && before.summary_of_nodes.is_none()
        && before.recovering_since.is_none_or(|since| now.since(since) < RECOVERY)
        && !root.signal.is_cause
        && root.origin().is_none_or(|leader| !leader.cause.explains_itself())
}

fn summary_of_nodes(clusters: &[Cluster], findings: &[&Finding], now: Time) -> Option<String> {
    let id = &findings.first()?.site;
    let cluster = clusters.iter().find(|cluster| cluster.name == id.cluster)?;
    let cx = Context { now, cluster, site: cluster.sites.get(id)? };
    let mut nodes: Vec<&Node> =
        findings.iter().filter_map(|finding| Some(&**cx.site.workload.nodes.get(finding.signal.node()?)?)).collect();
    nodes.sort_by_key(|node| &node.name);
    let shared = what_they_share(&cx, &nodes).map(|shared| format!(", {shared}")).unwrap_or_default();
    Some(format!("{} nodes are silent{shared}: {}", findings.len(), listed(nodes.iter().map(|node| &node.name), 3)))
}

impl Incident {
    fn go_on_from(&mut self, before: &Self) {
        let earlier = before.cause_ids.iter().filter(|id| **id != self.id).cloned();
        self.cause_ids = earlier.chain([self.id.clone()]).collect();
        (self.id, self.since, self.worst) = (before.id.clone(), before.since, before.worst.clone());
        self.last_cause.clone_from(&before.last_cause);
    }

    fn note_worst(&mut self, now: Time) {
        let Some(severity) = self.severity().filter(|_| self.is_alarm()) else { return };
        let mut confirmed: Vec<&Arc<Finding>> = self.unmuted().filter(|finding| finding.is_confirmed()).collect();
        // A group's shortfall says how bad it was.
        confirmed.sort_by_key(|finding| {
            (Reverse(finding.signal.severity), !matches!(finding.signal.subject, ObjectRef::Group(..)))
        });
        let mut seen = HashSet::new();
        confirmed.retain(|finding| seen.insert(finding.signal.job().ok_or(&finding.signal.subject)));
        let objects = confirmed.len() as u64;
        let critical = confirmed.iter().filter(|finding| finding.signal.severity == Severity::Critical).count() as u64;
        let is_group = |finding: &&Arc<Finding>| matches!(finding.signal.subject, ObjectRef::Group(..));
        // Of two moments that are as bad, the one that says how many instances were left tells more.
        let tells_more = confirmed.iter().all(is_group);
        let is_worse = |worst: &WorstMoment| match (severity, critical, objects).cmp(&(
            worst.severity,
            worst.critical,
            worst.objects,
        )) {
            Ordering::Equal => tells_more && !worst.counts_instances,
            order => order.is_gt(),
        };
        if self.worst.as_ref().is_none_or(is_worse) {
            let summaries =
                confirmed.iter().take(SUMMARIES_KEPT).map(|finding| finding.signal.summary.clone()).collect();
            self.worst =
                Some(WorstMoment { at: now, severity, summaries, objects, critical, counts_instances: tells_more });
        }
    }
}
