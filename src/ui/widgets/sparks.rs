//! Strips of one character a sample, oldest first.

use crate::ui::widgets::prelude::*;

const BARS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];

fn strip(signs: impl Iterator<Item = char>, is_steady: bool) -> Cell {
    Cell::text(format!("{:>SLOTS$}", signs.collect::<String>())).toned(if is_steady {
        Tone::Faint
    } else {
        Tone::Caution
    })
}

/// `·` for a steady leader, `E` for an election and `X` for none.
pub fn leaders(trend: &Trend) -> Cell {
    let sign = |sample: Sample| match sample {
        Sample { elected: true, .. } => 'E',
        Sample { leaderless: true, .. } => 'X',
        Sample { ready_nodes: None, .. } => '?',
        _ => '·',
    };
    strip(trend.samples().map(sign), trend.samples().all(|sample| sign(sample) == '·'))
}

/// A thin line. Any shortfall from the highest value lowers it, however small. `?` is a slot that could not be seen.
pub fn counts(trend: &Trend, of: fn(Sample) -> Option<usize>) -> Cell {
    let most = trend.samples().filter_map(of).max().unwrap_or(0);
    let bar = |count: usize| match () {
        () if count == most => '▔',
        () if count * 2 >= most => '─',
        () => '▁',
    };
    strip(trend.samples().map(|sample| of(sample).map_or('?', bar)), trend.samples().last().and_then(of) == Some(most))
}

/// Each value as a share of `limit`.
pub fn against(limit: u64, values: impl Iterator<Item = u64>) -> String {
    let steps = || (1..7).map(|step| limit.saturating_mul(step) / 7);
    values.map(|value| BARS[steps().filter(|step| value > *step).count()]).collect()
}

pub fn is_flat(trend: &Trend) -> bool {
    let state = |sample: Sample| (sample.elected, sample.leaderless, sample.ready_nodes, sample.running);
    trend.samples().all(|sample| Some(state(sample)) == trend.samples().last().map(state) && !sample.leaderless)
}
