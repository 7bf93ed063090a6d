//! The timeline as one lane for each region and for the jobs with the most trouble, with the selection as a cursor.

use crate::ui::prelude::*;

pub const PICTURE: Picture =
    Picture { title: "LANES", legend: "• info  ▲ warning  ✗ critical", marks_selection: true, draw };

/// The shortest of these that holds the selection and the last hour's trouble is shown.
const SPANS: [Duration; 5] = [seconds(300), seconds(900), seconds(3600), seconds(6 * 3600), seconds(86_400)];
const LABEL_WIDTH: usize = 16;
const MOST_JOBS: usize = 5;

fn job_of(view: &View, site: &SiteId, entry: &TimelineEntry) -> Option<String> {
    match entry.object.as_ref()? {
        ObjectRef::Job(job) => Some(job.to_string()),
        ObjectRef::Finding(id) => Some(view.observation.finding(id)?.signal.job()?.to_string()),
        other => Some(view.observation.site(site)?.1.workload.allocations.get(other.allocation_id()?)?.job.to_string()),
    }
}

fn draw(view: &View, canvas: &Canvas) -> Vec<Line<'static>> {
    let (observation, now) = (&view.observation, view.observation.now);
    let entries = || observation.timeline.newest_first().filter(|(_, site)| view.covers(site));
    let trouble = entries()
        .take_while(|(entry, _)| now.since(entry.at) < SPANS[2])
        .filter(|(entry, _)| entry.severity > Severity::Info)
        .last();
    let Some(oldest) = canvas.time.into_iter().chain(trouble.map(|(entry, _)| entry.at)).min() else {
        return Vec::new();
    };
    let span = SPANS.into_iter().find(|span| now.since(oldest) < *span).unwrap_or(now.since(oldest) + seconds(1));
    let columns = canvas.width.saturating_sub(LABEL_WIDTH + 1).max(1);
    let column = |at: Time| {
        (columns - 1).checked_sub(usize::try_from(now.since(at).as_millis() * columns as u128 / span.as_millis()).ok()?)
    };
    let empty = || vec![None; columns];
    // By region and job, with no job for the region's own lane.
    let mut lanes: BTreeMap<(String, Option<String>), Vec<Option<Severity>>> =
        view.sites().map(|(_, site)| ((observation.label(&site.id), None), empty())).collect();
    for (entry, site, column) in entries().map_while(|(entry, site)| Some((entry, site, column(entry.at)?))) {
        for job in std::iter::once(None).chain(job_of(view, site, entry).map(Some)) {
            let lane = lanes.entry((observation.label(site), job)).or_insert_with(empty);
            lane[column] = lane[column].max(Some(entry.severity));
        }
    }
    // A finding has one entry when it begins, and the trouble lasts.
    let open = observation.all_findings().filter(|each| each.is_confirmed()).map(|each| (now, each));
    for (until, finding) in open.chain(observation.ended.iter().map(|(at, each)| (*at, each))) {
        let (Some(job), Some(last)) = (finding.signal.job().filter(|_| view.covers(&finding.site)), column(until))
        else {
            continue;
        };
        let lane = lanes.entry((observation.label(&finding.site), Some(job.to_string()))).or_insert_with(empty);
        for cell in lane.iter_mut().take(last + 1).skip(column(finding.since).unwrap_or(0)) {
            *cell = (*cell).max(Some(finding.worst));
        }
    }
    let (mut jobs, mut shown): (Vec<_>, Vec<_>) = lanes.into_iter().partition(|((_, job), _)| job.is_some());
    jobs.retain(|(_, lane)| lane.iter().max() > Some(&Some(Severity::Info)));
    jobs.sort_by_key(|(_, lane)| Reverse((lane.iter().max().copied(), lane.iter().flatten().count())));
    shown.extend(jobs.into_iter().take(MOST_JOBS));
    shown.truncate(canvas.height.saturating_sub(1));
    shown.sort();
    let cursor = canvas.time.and_then(column);
    let cell = |(position, worst): (usize, Option<Severity>)| {
        let (sign, tone) = match worst {
            None => (if cursor == Some(position) { "│" } else { "·" }, Tone::Faint),
            Some(Severity::Info) => ("•", Tone::Plain),
            Some(Severity::Warning) => ("▲", Tone::Caution),
            Some(Severity::Critical) => ("✗", Tone::Bad),
        };
        Span::styled(sign, if cursor == Some(position) { Tone::Accent.badge() } else { tone.style() })
    };
    let lane = |((region, job), lane): ((String, Option<String>), Vec<Option<Severity>>)| -> Line {
        let label = job.map_or(region, |job| format!("  {job}"));
        std::iter::once(Span::raw(format!("{} ", fit(&label, LABEL_WIDTH))))
            .chain(lane.into_iter().enumerate().map(cell))
            .collect()
    };
    let (first, last) = ((now - span).clock_seen_from(now), now.clock());
    let axis = format!("{}{}{last}", " ".repeat(LABEL_WIDTH + 1), fit(&first, columns.saturating_sub(last.len())));
    shown.into_iter().map(lane).chain([Line::styled(axis, Tone::Faint)]).collect()
}
