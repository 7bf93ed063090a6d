//! `changes`: what was changed, oldest first.

use crate::cli::prelude::*;
use crate::client::resources::Resource;
use crate::client::resources::intentions::Intentions;
use crate::diagnosis::changes::{Surroundings, concerns_service, folded};
use crate::diagnosis::context::Context as RuleContext;
use crate::report::changes::ChangesReport;

const READING_TIME: Duration = seconds(8);
/// The first answers name further things to read.
const ROUNDS: usize = 2;

#[derive(clap::Args)]
pub struct Options {
    /// A job, service, node, allocation id or region, with what it needs and reads. Without one, everything
    target: Option<String>,
    /// How far to look back
    #[arg(long, default_value = "15m", value_name = "TIME", value_parser = crate::cluster::span_argument)]
    since: Duration,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

fn surroundings<'a>(observation: &'a Observation, targets: &[TargetRef], since: Time) -> Vec<Surroundings<'a>> {
    let of = |(site, object): &TargetRef| {
        let cx = RuleContext::of(&observation.clusters, site, observation.now).filter(|cx| !cx.is_consul())?;
        Some(Surroundings::of(cx, object, since))
    };
    targets.iter().filter_map(of).collect()
}

pub async fn run(Options { target, since, output }: Options, settings: Settings) -> Result<()> {
    let render = |report: &ChangesReport, since| match output {
        Format::Text => report.text(since),
        Format::Json => format!("{:#}", report.json()),
    };
    print(&list(&mut Session::start(settings, &Depth::Verdicts)?, target.as_ref(), since, render).await?).map(drop)
}

/// `render` also gets the time that `since` reaches back to.
pub async fn list<T>(
    session: &mut Session,
    target: Option<&String>,
    since: Duration,
    render: impl FnOnce(&ChangesReport, Time) -> T,
) -> Result<T> {
    let mut observation = session.first_read().await;
    ensure!(
        observation.sites().any(|(_, site)| site.coverage.was_read(Source::Services)),
        observation.not_found("nothing was read")
    );
    let mut targets = super::targets::resolve_or_all(&observation, target)?;
    // A service or a finding stands for its job.
    let of_job = targets
        .first()
        .and_then(|(site, object)| Answer::about(&observation, site, object))
        .filter(|_| target.is_some());
    targets.extend(
        of_job.and_then(|answer| Some((answer.site, answer.target.object?))).filter(|own| !targets.contains(own)),
    );
    let (since, mut wanted) = (observation.now - since, Vec::new());
    for _ in 0..ROUNDS {
        let datacenters = observation.sites().filter(|(_, site)| site.id.provider == Provider::Consul);
        wanted = datacenters.map(|(_, site)| (site.id.clone(), Query::Intentions)).collect();
        wanted.extend(surroundings(&observation, &targets, since).iter().flat_map(Surroundings::reads));
        let mut seen = std::collections::HashSet::new();
        wanted.retain(|read| seen.insert(read.clone()));
        observation = session.ask(Interest::in_reads(wanted.clone()), READING_TIME).await;
    }

    let around = surroundings(&observation, &targets, since);
    let mut changes: Vec<_> = around.iter().flat_map(Surroundings::changes).collect();
    let mut missing: Vec<String> = around.iter().flat_map(Surroundings::missing).collect();
    for (id, object) in targets.iter().filter(|(site, _)| site.provider == Provider::Consul) {
        let Some((_, site)) = observation.site(id) else { continue };
        let concerns = |change: &ChangeRecord| match object {
            ObjectRef::Service(service) => concerns_service(change, service),
            other => *other == ObjectRef::Site,
        };
        changes.extend(folded(site, since).into_iter().filter(concerns).map(|change| (&site.id, change)));
        let has_timeless =
            Intentions::latest(site, ()).is_some_and(|(_, all)| all.iter().any(|each| each.updated.is_none()));
        missing.extend(
            has_timeless.then(|| "when intentions in configuration entries were written: Consul keeps no time".into()),
        );
    }
    let records = session.runner.audit.as_ref().and_then(|audit| audit.recent().ok()).unwrap_or_default().0;
    Ok(render(&ChangesReport::new(&observation, changes, missing, &wanted, &records), since))
}
