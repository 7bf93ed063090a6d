//! `top`: allocations by what they use.

use crate::cli::prelude::*;
use crate::diagnosis::context::Context as RuleContext;
use crate::diagnosis::jobs::allocations::allocations_of;
use crate::diagnosis::usage;
use crate::report::top::{Row, TopReport};

const MEASURING_TIME: Duration = seconds(6);

#[derive(clap::Args)]
pub struct Options {
    /// A job, service, node, allocation id or region. Without one, every region
    target: Option<String>,
    /// What to sort by, the most first
    #[arg(long, value_enum, default_value_t)]
    sort: Sort,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Sort {
    #[default]
    Cpu,
    Memory,
}

pub async fn run(Options { target, sort, output }: Options, settings: Settings) -> Result<()> {
    let render = |report: &TopReport| match output {
        Format::Text => report.text(),
        Format::Json => format!("{:#}", report.json()),
    };
    print(&measure(&mut Session::start(settings, &Depth::Verdicts)?, target.as_ref(), sort, render).await?).map(drop)
}

pub async fn measure<T>(
    session: &mut Session,
    target: Option<&String>,
    sort: Sort,
    render: impl FnOnce(&TopReport) -> T,
) -> Result<T> {
    let listed = session.first_read().await;
    let targets = super::targets::resolve_or_all(&listed, target)?;
    ensure!(
        listed.sites().any(|(_, site)| site.coverage.was_read(Source::Allocations)),
        listed.not_found("there is no Nomad region")
    );
    let mut running = Vec::new();
    for (id, object) in &targets {
        let Some((cluster, site)) = listed.site(id) else { continue };
        let all = allocations_of(&RuleContext { now: listed.now, cluster, site }, object);
        running.extend(all.into_iter().filter(|(_, each)| each.is_running()));
    }
    // Where not all can be asked, those that reserve most are.
    running
        .sort_by_key(|(site, each)| std::cmp::Reverse(usage::reserved(site, each).map(|size| (size.cpu, size.memory))));
    let left_out = running.drain(MOST_ASKED.min(running.len())..).len();
    let read = |(site, each): &(&Site, &Arc<Allocation>)| {
        Some((site.id.clone(), usage::query(site, &ObjectRef::allocation(each))?))
    };
    let observation = session.ask(Interest::in_reads(running.iter().filter_map(read)), MEASURING_TIME).await;

    let row = |(site, allocation): (&Site, _)| {
        let (_, site) = observation.site(&site.id)?;
        let (used, reserved) =
            (usage::of_allocation(site, allocation, observation.now), usage::reserved(site, allocation));
        Some(Row { site: &site.id, allocation, used, reserved })
    };
    let mut rows: Vec<Row> = running.into_iter().map(|(site, each)| (site, &**each)).filter_map(row).collect();
    let dimension = match sort {
        Sort::Cpu => Dimension::Cpu,
        Sort::Memory => Dimension::Memory,
    };
    rows.sort_by_key(|row| {
        (std::cmp::Reverse(row.used.as_ref().ok().map(|used| used.of(dimension))), &row.allocation.name)
    });
    Ok(render(&TopReport { observation: &observation, rows, left_out }))
}
