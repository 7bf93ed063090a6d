//! `template-stale`

use crate::client::resources::file::RenderedFile;
use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::template_comparison::{Difference, Rendered, compare};
use crate::diagnosis::services::template_queries;
use crate::diagnosis::verdict::Unknown;

pub static RULE: Rule = Rule {
    id: RuleId::new("template-stale"),
    meaning: "A rendered file does not list a service's current instances, although its template plainly prints them, or \
              another allocation's copy does.",
    why: "The client's watch on that one service hangs, while its other watches go on. The file keeps getting new \
          timestamps and the task keeps getting signals, so only the content shows it.",
    advice: "Reschedule the allocation. A restart of the task keeps the hung watch, unless the job sets \
             render_templates.",
    quiet: "Per-allocation text, ordering, tag and health filters, chosen subsets, and the normal wait before a \
            render, which is added to the grace period. Files in secrets/, and those whose template has \
            conditions or filters of its own and no current copy to compare with, are listed under NOT CHECKED.",
    grace: seconds(30),
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations],
    check: Check::Job(check),
    repairs: &[Remedy::RestartTask, Remedy::Reschedule],
    investigates: Investigates::Agents,
    ..Rule::DEFAULTS
};

/// However its pools change, a file is read at most this often, and a stale one this often.
const SHORTEST_REREAD: Duration = seconds(8);
const SWEEP: Duration = seconds(300);

fn check(cx: &Context, job: &Key, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    if !workload.has_templates(job) {
        return;
    }
    let mut families: BTreeMap<(&Text, &Text, &Text), (&Template, Vec<&Allocation>)> = BTreeMap::new();
    for allocation in workload.of_job(job).filter(|each| each.is_live()) {
        let Some(group) = workload.group_of(allocation) else {
            verdict.unknown_about(&allocation.id, crate::cluster::Unreadable::NotYetRead);
            continue;
        };
        if allocation.tasks.is_none() {
            verdict.await_tasks(cx.site, allocation);
        }
        let on_ready_node = workload.nodes.get(&allocation.node).is_some_and(|node| node.is_ready());
        for template in group
            .templates
            .iter()
            .filter(|each| on_ready_node && allocation.task(&each.task).is_some_and(TaskState::is_serving))
        {
            let family = families.entry((&group.name, &template.path, &template.digest));
            family.or_insert((template, Vec::new())).1.push(allocation);
        }
    }
    for (template, allocations) in families.into_values() {
        let before = verdict.unknowns.len();
        match &template.opaque {
            Some(reason) => verdict.caveat(reason),
            None => check_family(cx, template, &allocations, verdict),
        }
        name_once(cx, job, template, &mut verdict.unknowns[before..]);
    }
}

/// However many allocations cannot be judged, and for whatever reasons, NOT CHECKED has the template once.
fn name_once(cx: &Context, job: &Key, template: &Template, unknowns: &mut [Unknown]) {
    let still_being_read = crate::cluster::Unreadable::NotYetRead.to_string();
    let mut first = None;
    for unknown in unknowns.iter_mut().filter(|each| each.reason != &*still_being_read) {
        unknown.reason = first.get_or_insert_with(|| unknown.reason.clone()).clone();
        unknown.name = Some(format!("{} of {}", template.path, reported_as(cx, job)).into());
    }
}

fn check_family(cx: &Context, template: &Template, allocations: &[&Allocation], verdict: &mut Verdict) {
    let datacenter = |allocation: &Allocation| cx.cluster.datacenter_of(cx.site, allocation).map(|site| &site.id.name);
    let mut answers: BTreeMap<Option<&Text>, Result<Vec<QueryResult>, String>> = BTreeMap::new();
    for allocation in allocations {
        let ask = || template.queries.iter().map(|query| template_queries::answer(cx, allocation, query)).collect();
        answers.entry(datacenter(allocation)).or_insert_with(ask);
    }
    verdict
        .watches
        .extend(answers.values().flatten().flatten().map(|answer| (answer.site.id.clone(), answer.service.clone())));
    let mut files = Vec::new();
    for allocation in allocations {
        match answers.get(&datacenter(allocation)) {
            Some(Ok(answers)) => files.extend(rendered(cx, template, allocation, answers, verdict)),
            Some(Err(why)) => verdict.unknown_about(&allocation.id, why),
            None => {}
        }
    }
    for file in &files {
        let difference = compare(template, file, &files);
        if difference.is_stale() {
            let query = Query::File(file.allocation.id.clone(), template.path.clone());
            verdict.query_at(file.read + SHORTEST_REREAD, cx.now, Priority::Files, query);
            verdict.flag(stale(cx, template, file.allocation, &difference));
        } else if difference.unproven {
            let why = "templates with conditions of their own, and no other allocation's complete copy to compare with";
            verdict.unknown_about(&file.allocation.id, why);
        }
    }
}

/// The file as last read. It is wanted again when its pools have changed, and a few at a time.
fn rendered<'a>(
    cx: &Context<'a>,
    template: &Template,
    allocation: &'a Allocation,
    answers: &'a [QueryResult<'a>],
    verdict: &mut Verdict,
) -> Option<Rendered<'a>> {
    let query = Query::File(allocation.id.clone(), template.path.clone());
    let started = allocation.task(&template.task).and_then(|task| task.started).filter(|at| *at <= cx.now);
    let Some((read, endpoints)) = RenderedFile::latest(cx.site, (allocation.id.clone(), template.path.clone()))
        .filter(|(read, _)| Some(*read) >= started)
    else {
        verdict.unknown_about(&allocation.id, cx.site.why_unread(&query));
        verdict.queries.push((Priority::Files, query));
        return None;
    };
    let changes = Changes::of(template, answers);
    let (at, priority): (Time, _) = changes
        .next_read(read)
        .map_or((read + SWEEP, Priority::Sweep), |at| (at.max(read + SHORTEST_REREAD), Priority::Files));
    verdict.query_at(at, cx.now, priority, query);
    Some(Rendered { allocation, answers, endpoints, read, due: changes.rendered_by(read) })
}

fn stale(cx: &Context, template: &Template, allocation: &Allocation, difference: &Difference) -> Signal {
    let Difference { lacking, left_over, services, fresh, since, .. } = difference;
    let faults = |most| {
        let parts =
            [("lacks", lacking), ("still has", left_over)].into_iter().filter(|(_, endpoints)| !endpoints.is_empty());
        parts.map(|(verb, endpoints)| format!("{verb} {}", listed(endpoints, most))).collect::<Vec<_>>()
    };
    let file = template.path.strip_prefix(&format!("{}/", template.task)).unwrap_or(&template.path);
    let mut evidence: Vec<_> = faults(50)
        .into_iter()
        .map(|fault| format!("{} in {} on {} {fault}", template.path, allocation.name, allocation.node_name))
        .collect();
    let pools = if services.is_empty() { "its pools".into() } else { listed(services, 4) };
    evidence.push(match fresh.len() {
        0 => format!("its template prints the instances of {pools}, and has had time to"),
        count => format!("it is right in {}, which rendered {pools} from the same template", counted(count, "sibling")),
    });
    let sibling = fresh.first().map(|id| Text::clone(id));
    let mut signal = Signal {
        subject: ObjectRef::File(allocation.id.clone(), template.path.clone()),
        severity: Severity::Warning,
        summary: format!("{} {} {file} {}", allocation.job, allocation.id.short(), faults(2).join(" and ")),
        evidence,
        impact: if left_over.is_empty() {
            "This allocation sends nothing to those endpoints."
        } else {
            "This allocation sends traffic to endpoints that the service no longer lists."
        }
        .into(),
        next: "Reschedule the allocation; a restart keeps the hung watch.".into(),
        command: allocation_command(cx.site, "alloc stop", allocation),
        related: sibling.iter().cloned().map(ObjectRef::Allocation).collect(),
        ..Signal::default()
    };
    // Siblings that have it right have the same rights, and so has a file that once had an instance.
    if difference.may_be_hidden && fresh.is_empty() && left_over.is_empty() {
        signal.evidence.push("Consul has ACLs, and answers with an empty list where a token may not read".into());
        signal.next = format!(
            "Give the task a Consul token that may read {pools} and the nodes; from Nomad 1.10 on, that takes a consul block \
             and a workload identity. A new allocation would get the same empty answer."
        );
        (signal.command, signal.needs_job_change) = (cx.job_command("job inspect", &allocation.job), true);
    }
    let second_reads = [allocation.id.clone()]
        .into_iter()
        .chain(sibling)
        .map(|id| (cx.site.id.clone(), Query::File(id, template.path.clone())));
    Signal { since: *since, extra_grace: template.wait.0, second_reads: second_reads.collect(), ..signal }
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Health, Provider, Query, Template, TemplateQuery, endpoints_in, seconds};
    use crate::testing::TestCluster;

    const RULE: &str = "template-stale";
    const ONE: &str = "10.0.1.4:7001";
    const BOTH: &str = "10.0.1.4:7002 10.0.1.4:7001";

    /// Three siblings that render the Consul service `pool`, which has the ports 7001 and 7002.
    fn siblings(files: [&str; 3]) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Consul, 3);
        let query = TemplateQuery {
            provider: Provider::Consul,
            name: "pool".into(),
            health: vec![Health::Passing],
            ..TemplateQuery::default()
        };
        let (task, path, wait) = ("main".into(), "main/local/upstreams".into(), (seconds(5), seconds(240)));
        cluster.specs[0].groups[0].templates.push(Template {
            task,
            path,
            queries: vec![query],
            wait,
            ..Template::default()
        });
        cluster.foreign("one", "pool", 7001);
        cluster.foreign("two", "pool", 7002);
        cluster.files = files.map(str::to_owned).into();
        cluster
    }

    fn template(cluster: &mut TestCluster) -> &mut Template {
        &mut cluster.specs[0].groups[0].templates[0]
    }

    #[test]
    fn the_one_that_lacks_an_endpoint_is_named_until_it_catches_up() {
        let mut cluster = siblings([BOTH, ONE, BOTH]);
        assert!(cluster.pass(33).confirmed(RULE).is_empty());
        assert_eq!(cluster.pass(5).only(RULE).signal.summary, "shop 00000001 local/upstreams lacks 10.0.1.4:7002");
        cluster.files[1] = BOTH.into();
        assert!(cluster.pass(10).open(RULE).is_empty());
    }

    #[test]
    fn a_left_over_is_named_by_address_or_by_a_remembered_name() {
        let mut cluster = siblings([BOTH, &format!("{BOTH} [fd00::9]:80"), BOTH]);
        assert!(cluster.pass(40).only(RULE).signal.summary.ends_with("still has [fd00::9]:80"));

        let named = format!("{BOTH} db.example:80 own:1");
        let mut cluster = siblings([&named; 3]);
        cluster.foreign("three", "pool", 80);
        cluster.catalog.registrations.last_mut().unwrap().address = "db.example".into();
        cluster.pass(5).catalog.registrations.pop();
        cluster.files[0] = format!("{BOTH} own:1");
        cluster.files[2] = cluster.files[0].clone();
        assert!(cluster.pass(40).only(RULE).signal.summary.ends_with("still has db.example:80"));
    }

    #[test]
    fn filters_subsets_and_own_content_stay_quiet() {
        let traps: [fn(&mut TestCluster); 7] = [
            |cluster| cluster.catalog.registrations[4].health = Health::Warning,
            |cluster| {
                template(cluster).queries[0].tag = Some("blue".into());
                cluster.catalog.registrations[3].tags = ["blue".into()].into();
            },
            |cluster| {
                template(cluster).queries[0].chooses = true;
                cluster.files[0] = BOTH.into();
            },
            |cluster| cluster.files = (0..3).map(|n| format!("{BOTH} 10.0.1.{n}:2000{n} 10.9.9.{n}:9090")).collect(),
            |cluster| cluster.files = vec![format!("{BOTH} 10.0.1.0:20000"), BOTH.into(), BOTH.into()],
            |cluster| {
                template(cluster).literals = endpoints_in("127.0.0.1:65535");
                cluster.files = vec![format!("{BOTH} 127.0.0.1:65535"), BOTH.into(), BOTH.into()];
            },
            |cluster| {
                template(cluster).selective = true;
                cluster.files = vec![BOTH.into(), String::new(), String::new()];
            },
        ];
        for (number, trap) in traps.into_iter().enumerate() {
            let mut cluster = siblings([ONE; 3]);
            trap(&mut cluster);
            assert!(cluster.pass(60).open(RULE).is_empty(), "trap {number}");
            assert_eq!(cluster.unchecked(RULE).is_some(), number == 6, "trap {number}");
        }
    }

    #[test]
    fn a_pool_that_never_rests_gets_the_longest_wait() {
        let mut cluster = siblings([BOTH; 3]);
        cluster.pass(2).foreign("three", "pool", 7003);
        cluster.files[0] = format!("{BOTH} 10.0.1.4:7003");
        cluster.files[1] = cluster.files[0].clone();
        for round in 0..90 {
            assert!(round > 78 || cluster.open(RULE).is_empty(), "round {round}");
            cluster.catalog.registrations[3].health = if round % 2 == 0 { Health::Critical } else { Health::Passing };
            cluster.pass(3);
        }
        assert!(cluster.only(RULE).signal.summary.ends_with("lacks 10.0.1.4:7003"));
    }

    #[test]
    fn what_cannot_be_judged_is_listed() {
        let traps: [fn(&mut TestCluster); 3] = [
            |_| {},
            |cluster| template(cluster).opaque = Some("in secrets/".into()),
            |cluster| cluster.refuse = |query| matches!(query, Query::File(..)),
        ];
        for (trap, reason) in traps.into_iter().zip([
            "no other allocation's complete copy to compare with",
            "in secrets/",
            "the token lacks",
        ]) {
            let mut cluster = siblings([ONE; 3]);
            trap(&mut cluster);
            assert!(
                cluster.pass(60).open(RULE).is_empty() && cluster.unchecked(RULE).unwrap().contains(reason),
                "{reason}"
            );
        }
    }

    #[test]
    fn a_plain_template_needs_no_sibling() {
        let mut cluster = siblings(["host: 10.0.1.4\nport: 7001"; 3]);
        let query = &mut template(&mut cluster).queries[0];
        (query.lists, query.prints) = (crate::cluster::Lists::All, crate::cluster::Prints::HostThenPort);
        assert_eq!(cluster.pass(40).confirmed(RULE).len(), 3);
        cluster.files = vec!["host: 10.0.1.4\nport: 7001\nhost: 10.0.1.4\nport: 7002".into(); 3];
        assert!(cluster.pass(10).open(RULE).is_empty() && cluster.unchecked(RULE).is_none());
    }
}
