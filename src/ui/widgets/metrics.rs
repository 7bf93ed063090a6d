//! A server's metrics, each as its latest figure and a strip of the earlier ones.

use super::sparks;
use crate::ui::widgets::prelude::*;

pub struct Chart {
    pub label: &'static str,
    unit: &'static str,
    figure: fn(&ServerMetrics) -> Option<u64>,
    /// The top of the strip, unless a figure is higher. So ordinary figures draw a low line.
    scale: u64,
}

pub const COMMIT: Chart = Chart { label: "Commit", unit: " ms", figure: |own| own.commit_time, scale: 100 };
pub const LOG_WRITE: Chart = Chart { label: "Log write", unit: " ms", figure: |own| own.log_write_time, scale: 100 };
pub const ALL: [Chart; 7] = [
    COMMIT,
    LOG_WRITE,
    Chart { label: "Apply", unit: " ms", figure: |own| own.apply_time, scale: 100 },
    Chart { label: "Plan queue", unit: "", figure: |own| own.plan_queue, scale: 20 },
    Chart { label: "Ready evals", unit: "", figure: |own| own.ready_evaluations, scale: 100 },
    Chart { label: "New RPC conns", unit: " in 10 s", figure: |own| Some(own.rpc_connections), scale: 100 },
    Chart { label: "Memory", unit: " MiB", figure: |own| Some(own.memory_bytes? >> 20), scale: 1024 },
];

impl Chart {
    /// Of at most `width` intervals. `None` if none of those has the figure.
    pub fn cell(&self, intervals: &[ServerMetrics], width: usize) -> Option<Cell> {
        let recent = intervals.iter().skip(intervals.len().saturating_sub(width));
        let figures: Vec<u64> = recent.filter_map(self.figure).collect();
        let (latest, top) = (*figures.last()?, figures.iter().copied().fold(self.scale, u64::max));
        let strip = sparks::against(top, figures.into_iter());
        let figure = (format!("{latest:>4}{} ", self.unit), Tone::Plain);
        Some(Cell::picture(latest, vec![figure, (strip, Tone::Faint)]))
    }
}
