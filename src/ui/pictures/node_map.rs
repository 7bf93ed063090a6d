//! One cell a node, by region, datacenter and pool.

use crate::ui::prelude::*;

pub const PICTURE: Picture = Picture {
    title: "MAP",
    legend: "■ ready  □ takes no work  ! finding  ? silent  ✗ down",
    marks_selection: true,
    draw,
};

const LONGEST_LABEL: usize = 28;
const SIGNS: [(&str, Tone); 5] =
    [("✗", Tone::Bad), ("?", Tone::Bad), ("!", Tone::Caution), ("□", Tone::Caution), ("■", Tone::Good)];

/// A position in `SIGNS`.
fn state(site: &Site, node: &Node, with_findings: &HashSet<&Text>) -> usize {
    let signs = [
        node.is_down(),
        site.heartbeats(&node.id).silent_since().is_some(),
        with_findings.contains(&node.id),
        !node.takes_work(),
    ];
    signs.into_iter().position(|holds| holds).unwrap_or(signs.len())
}

fn draw(view: &View, canvas: &Canvas) -> Vec<Line<'static>> {
    let (observation, now) = (&view.observation, view.observation.now);
    let subjects = observation.all_findings().filter(|each| each.is_confirmed()).map(|each| &each.signal.subject);
    let with_findings: HashSet<&Text> =
        subjects.filter_map(|subject| if let ObjectRef::Node(id) = subject { Some(id) } else { None }).collect();
    let mut groups: BTreeMap<String, (&Site, Vec<&Node>)> = BTreeMap::new();
    for (_, site) in view.sites() {
        for node in site.workload.nodes.iter() {
            let pool = if matches!(&*node.pool, "" | "default") { String::new() } else { format!(" {}", node.pool) };
            groups
                .entry(format!("{} {}{pool}", observation.label(&site.id), node.datacenter))
                .or_insert((site, Vec::new()))
                .1
                .push(node);
        }
    }
    let label_width = groups.keys().map(|label| label.chars().count()).max().unwrap_or(0).min(LONGEST_LABEL);
    let rows_each = (canvas.height / groups.len().max(1)).saturating_sub(1).max(1);
    let mut lines = Vec::new();
    for (label, (site, mut nodes)) in groups {
        // The troubled come first, so that no cut hides one.
        nodes.sort_by_cached_key(|node| (state(site, node, &with_findings), node.name.clone()));
        let is_current = site.require_current(&[Source::Nodes], now).is_ok();
        let cell = |node: &&Node| {
            let (sign, tone) = SIGNS[state(site, node, &with_findings)];
            let tone = if is_current { tone } else { Tone::Faint };
            let is_selected = canvas.target.as_ref().is_some_and(|target| target.object == ObjectRef::node(node));
            Span::styled(sign, if is_selected { tone.badge() } else { tone.style() })
        };
        let booking: Booking = nodes.iter().filter(|node| node.is_ready()).map(|node| site.booking(node)).sum();
        let mut heading = Line::from(vec![
            Span::styled(fit(&label, label_width), Tone::Strong),
            Span::raw(format!(" {:>7}  ", format!("{}/{}", booking.nodes, nodes.len()))),
        ]);
        if booking.total.memory > 0 {
            heading.push_span(Span::styled("memory ", Tone::Faint));
            heading.extend(gauges::reserved(booking, Dimension::Memory).spans(now));
            heading.push_span("  ");
        }
        let is_inline = heading.width() + nodes.len() <= canvas.width;
        heading.extend(nodes.iter().filter(|_| is_inline).map(cell));
        let hidden = if is_inline { 0 } else { nodes.len().saturating_sub(rows_each * canvas.width) };
        heading.extend(
            (hidden > 0).then(|| Span::styled(format!("{} shows {hidden} more", Command::Enlarge.key()), Tone::Faint)),
        );
        lines.push(heading);
        lines.extend(
            nodes
                .chunks(canvas.width.max(1))
                .take(if is_inline { 0 } else { rows_each })
                .map(|row| row.iter().map(cell).collect::<Line>()),
        );
    }
    lines
}
