//! Finds the one object that a user's word names.

use crate::diagnosis::jobs::dependencies::provided_by;
use crate::diagnosis::observation::Observation;
use crate::diagnosis::prelude::*;

const KINDS: [&str; 8] = ["job", "service", "node", "consul-node", "server", "allocation", "finding", "region"];
const CANDIDATES_LISTED: usize = 8;

struct Candidate {
    kind: &'static str,
    /// It tells the object from the others of its kind in its site.
    name: String,
    site: SiteId,
    object: ObjectRef,
}

/// The ways to read `[KIND:]NAME[@REGION]`, as kind, name and region. A name may itself hold `:`, `@` or brackets, so
/// the first reading that fits an object counts.
pub fn readings(typed: &str) -> Vec<(&str, &str, &str)> {
    let whole = typed.trim();
    // Reports print a finding's id in brackets.
    let bare = whole.trim_matches(['[', ']']);
    let mut all = vec![("", whole, "")];
    if let Some((kind, rest)) = whole.split_once(':').filter(|(kind, _)| KINDS.contains(kind)) {
        all.extend(rest.rsplit_once('@').map(|(name, label)| (kind, name, label)));
        all.push((kind, rest, ""));
    }
    all.extend(whole.rsplit_once('@').map(|(name, label)| ("", name, label)));
    all.extend((bare != whole).then_some(("", bare, "")));
    all
}

/// The error lists the candidates in the form that `readings` takes.
pub fn find_target(observation: &Observation, typed: &str) -> Result<(SiteId, ObjectRef), String> {
    let fitting = |(kind, name, label)| {
        let is_meant = |site: &Site| str::is_empty(label) || observation.label(&site.id) == label;
        let sites = observation.sites().filter(|(_, site)| is_meant(site));
        let mut found: Vec<Candidate> =
            sites.flat_map(|(cluster, site)| in_site(observation, cluster, site, name)).collect();
        found.retain(|each| str::is_empty(kind) || each.kind == kind);
        (!found.is_empty()).then_some((name, found))
    };
    let (name, mut found) = readings(typed).into_iter().find_map(fitting).ok_or_else(|| unknown(observation, typed))?;
    // The answer about a Nomad node, or about a server, covers the Consul agent of that name.
    if found.iter().any(|each| matches!(each.kind, "node" | "server" | "job" | "service")) {
        found.retain(|each| each.kind != "consul-node");
    }
    // A datacenter is also found without its prefix, unless anything else has that name.
    if found.len() > 1 {
        found.retain(|each| each.kind != "region" || each.site.to_string() == name);
    }
    let provided = services_of_jobs(observation, &found);
    found.retain(|each| !matches!(&each.object, ObjectRef::Service(key) if provided.contains(key)));
    found.sort_by(|a, b| (a.kind, &a.site, &a.name).cmp(&(b.kind, &b.site, &b.name)));
    found.dedup_by(|a, b| (&a.site, &a.object) == (&b.site, &b.object));
    let spelled = |each: &Candidate| format!("{}:{}@{}", each.kind, each.name, observation.label(&each.site));
    match &found[..] {
        [] => Err(unknown(observation, typed)),
        [only] => Ok((only.site.clone(), only.object.clone())),
        _ => {
            Err(format!("{typed:?} fits several; name one of {}", listed(found.iter().map(spelled), CANDIDATES_LISTED)))
        }
    }
}

/// A name that a job shares with a service that it provides means the job.
fn services_of_jobs(observation: &Observation, found: &[Candidate]) -> BTreeSet<Key> {
    let mut services = BTreeSet::new();
    for Candidate { site, object, .. } in found {
        let (ObjectRef::Job(job), Some((cluster, region))) = (object, observation.site(site)) else { continue };
        let groups = region.workload.current_spec(job).into_iter().flat_map(|spec| &spec.groups);
        services.extend(groups.flat_map(|group| provided_by(job, group)).map(|(_, service)| service));
        let entries = region.workload.of_job(job).flat_map(|each| cluster.registrations(region, &each.id));
        services.extend(entries.map(|(_, entry)| entry.service.clone()));
    }
    services
}

fn in_site(observation: &Observation, cluster: &Cluster, site: &Site, name: &str) -> Vec<Candidate> {
    let workload = &site.workload;
    let lower = name.to_lowercase();
    let is_id = |id: &str| name.len() >= 4 && id.starts_with(&lower);
    let full = |key: &Key| {
        if key.namespace.is_empty() { key.name.to_string() } else { format!("{}/{}", key.namespace, key.name) }
    };
    let is_key = |key: &Key| key.name == name || (name.contains('/') && full(key) == name);
    let mut found = Vec::new();
    let mut add =
        |kind, name: String, site: &Site, object| found.push(Candidate { kind, name, site: site.id.clone(), object });
    for job in workload.jobs.iter().filter(|job| is_key(&job.key)) {
        add("job", full(&job.key), site, ObjectRef::job(&job.key));
    }
    // A service with no instance left is in no registry, and that is when people ask about it.
    let specs =
        workload.jobs.iter().filter(|job| job.parent.is_none()).filter_map(|job| workload.current_spec(&job.key));
    let declared = specs.flat_map(|spec| spec.groups.iter().flat_map(|group| provided_by(&spec.job.key, group)));
    let is_listed = |provider, key: &Key| {
        provider == Provider::Consul && cluster.sites_of(provider).any(|each| !each.registry.instances(key).is_empty())
    };
    let unlisted = declared.filter(|(provider, key)| is_key(key) && !is_listed(*provider, key)).map(|(_, key)| key);
    let listed =
        site.registry.services().filter(|key| is_key(key) && !site.registry.instances(key).is_empty()).cloned();
    for key in listed.chain(unlisted) {
        add("service", full(&key), site, ObjectRef::Service(key));
    }
    for node in workload.nodes.iter().filter(|node| node.name == name || node.address == name || is_id(&node.id)) {
        add("node", node.id.short().into(), site, ObjectRef::node(node));
    }
    for node in site.catalog_nodes.values().filter(|node| node.name == name || node.address == name) {
        add("consul-node", node.name.to_string(), site, ObjectRef::ConsulNode(node.name.clone()));
    }
    for server in site.raft.servers().into_iter().filter(|server| server.name == name || server.address == name) {
        add("server", server.address.to_string(), site, ObjectRef::Server(server.address));
    }
    let listens = |host: &str, port: u16| name.contains(':') && endpoint(host, port) == name;
    for each in workload.allocations.iter() {
        if is_id(&each.id) || (each.is_wanted() && each.ports().iter().any(|port| listens(&port.host, port.value))) {
            add("allocation", each.id.to_string(), site, ObjectRef::allocation(each));
        }
    }
    for entry in site
        .registry
        .services()
        .flat_map(|key| site.registry.instances(key))
        .filter(|each| listens(&each.address, each.port))
    {
        match cluster.owner(site, entry) {
            Some((region, each)) => add("allocation", each.id.to_string(), region, ObjectRef::allocation(each)),
            None => add("service", full(&entry.service), site, ObjectRef::Service(entry.service.clone())),
        }
    }
    if let Some(finding) =
        observation.finding(&observation.finding_id(&lower.as_str().into())).filter(|finding| finding.site == site.id)
    {
        add("finding", lower.clone(), site, ObjectRef::Finding(finding.id.clone()));
    }
    let deployments = workload.deployments.iter();
    let of_jobs = deployments
        .map(|each| (&each.id, &each.job))
        .chain(workload.evaluations.iter().map(|each| (&each.id, &each.job)));
    for (_, job) in of_jobs.filter(|(id, _)| name.len() >= 8 && is_id(id)) {
        add("job", full(job), site, ObjectRef::job(job));
    }
    if site.id.to_string() == name || site.id.name == name {
        add("region", name.to_owned(), site, ObjectRef::Site);
    }
    found
}

fn unknown(observation: &Observation, typed: &str) -> String {
    let mut names: BTreeSet<&str> = BTreeSet::new();
    for (_, site) in observation.sites() {
        names.extend(site.workload.jobs.iter().filter(|job| job.parent.is_none()).map(|job| &*job.key.name));
        names.extend(site.registry.services().map(|key| &*key.name));
        names.extend(site.workload.nodes.iter().map(|node| &*node.name));
        names.extend(site.catalog_nodes.keys().map(|name| &**name));
    }
    let mut nearest: Vec<&str> = names.into_iter().collect();
    let start: String = typed.trim().to_lowercase().chars().take(100).collect();
    let distance = |name: &str| strsim::damerau_levenshtein(&start, &name.to_lowercase());
    nearest.sort_by_cached_key(|name| (!name.contains(&start), distance(name)));
    nearest.truncate(5);
    let hint =
        if nearest.is_empty() { String::new() } else { format!("; the nearest names are {}", nearest.join(", ")) };
    observation.not_found(&format!("no job, service, node, server, allocation or finding is named {typed:?}{hint}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    #[test]
    fn every_kind_of_name_is_found_and_the_others_get_candidates() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        cluster.add_job("db", &[0], &[]);
        cluster.add_job("node-4", &[0], &[]);
        let observation = cluster.pass(2).observation();
        let find = |typed| find_target(&observation, typed).map(|(_, object)| object);
        let (db, second) = (ObjectRef::Job(Key::new("default", "db")), ObjectRef::allocation(&cluster.allocations[1]));
        for typed in ["db", " default/db ", "job:db@east"] {
            assert_eq!(find(typed), Ok(db.clone()));
        }
        assert_eq!((find("00000001-0"), find("10.0.1.1:20001")), (Ok(second.clone()), Ok(second)));
        assert_eq!(find("web"), Ok(ObjectRef::Service(Key::new("default", "web"))));
        assert_eq!(cluster.why("web").target.name, "shop");
        assert_eq!(find("east-1"), Ok(ObjectRef::Server("10.0.0.1:4647".into())));
        assert_eq!(find("node:node-4"), Ok(ObjectRef::node(&cluster.nodes[4])));
        assert!(find("node-4").unwrap_err().ends_with("job:default/node-4@east, node:00000004@east"));
        assert!(find("shpo").unwrap_err().contains("the nearest names are shop,"));
    }

    #[test]
    fn a_name_that_looks_like_the_syntax_of_targets_is_found_as_it_is() {
        let (mut cluster, names) =
            (TestCluster::with_job(Provider::Nomad, 1), ["db", "db@east", "job:db", "[br]", "a/b"]);
        for name in names {
            cluster.add_job(name, &[0], &[]);
        }
        let observation = cluster.pass(2).observation();
        for name in names {
            for typed in [name.to_owned(), format!("job:default/{name}@east")] {
                assert_eq!(find_target(&observation, &typed).unwrap().1, ObjectRef::Job(Key::new("default", name)));
            }
        }
    }

    #[test]
    fn a_cluster_that_cannot_be_read_is_not_said_to_lack_the_name() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.cut_off = true;
        let error = find_target(&cluster.pass(2).observation(), "shop").unwrap_err();
        assert_eq!(error, "the cluster cannot be read: east: refused");
    }
}
