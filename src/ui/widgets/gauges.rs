//! Small pictures of a share. Each differs by shape as well as by colour.

use crate::ui::widgets::prelude::*;

const GAUGE_WIDTH: u64 = 10;
/// With more allocations than this, a cell stands for several.
const MOST_CELLS: usize = 12;

pub fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).checked_div(whole).unwrap_or(0)
}

fn bar(percent: u64, tone: Tone, label: &str) -> Cell {
    let filled = (percent.min(100) * GAUGE_WIDTH).div_ceil(100).min(GAUGE_WIDTH - u64::from(percent < 100));
    let run = |sign: &str, count: u64| sign.repeat(count.try_into().unwrap_or(0));
    Cell::picture(
        percent,
        vec![
            (run("━", filled), tone),
            (run("┄", GAUGE_WIDTH - filled), Tone::Faint),
            (format!(" {label}"), Tone::Plain),
        ],
    )
}

/// `━━━━━━━┄┄┄  72%`
pub fn gauge(part: u64, whole: u64) -> Cell {
    let percent = percent(part, whole);
    if whole == 0 {
        Cell::NOTHING
    } else {
        bar(percent, if percent < 90 { Tone::Accent } else { Tone::Caution }, &format!("{percent:>3}%"))
    }
}

pub fn reserved(booking: Booking, dimension: Dimension) -> Cell {
    gauge(booking.reserved.of(dimension), booking.total.of(dimension))
}

pub fn progress(deployment: &Deployment) -> Cell {
    let Deployment { healthy, desired, unhealthy, job_version, .. } = *deployment;
    let state = if deployment.awaits_promotion { ", awaits promotion" } else { "" };
    bar(
        percent(healthy, desired),
        if unhealthy > 0 { Tone::Bad } else { Tone::Good },
        &format!("v{job_version} {healthy}/{desired}{state}"),
    )
}

/// `■■□?`: healthy, unhealthy or missing, and unknown. However many there are, one that is not healthy shows.
pub fn allocations(HealthCounts { healthy, unknown, wanted }: HealthCounts) -> Cell {
    let (cells, short) = (wanted.min(MOST_CELLS), wanted.saturating_sub(healthy.saturating_add(unknown)));
    let share = |count: usize| count.saturating_mul(cells).div_ceil(wanted.max(1));
    let bad = share(short).min(cells - usize::from(healthy > 0 && cells > 0));
    let doubtful = share(unknown).min(cells - bad);
    let pieces = [("■", cells - bad - doubtful, Tone::Good), ("□", bad, Tone::Bad), ("?", doubtful, Tone::Caution)];
    Cell::picture(
        percent(healthy as u64, wanted as u64),
        pieces.map(|(sign, count, tone)| (sign.repeat(count), tone)).into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::START;

    #[test]
    fn a_small_shortfall_and_a_last_survivor_both_show() {
        let drawn =
            |healthy, unknown, wanted| allocations(HealthCounts { healthy, unknown, wanted }).show(START).into_owned();
        assert_eq!(
            [drawn(2, 1, 4), drawn(999, 0, 1000), drawn(1, 0, 1000), drawn(0, 0, 0)],
            ["■■□?", "■■■■■■■■■■■□", "■□□□□□□□□□□□", ""]
        );
    }

    #[test]
    fn a_gauge_is_full_or_empty_only_when_its_value_is() {
        let drawn = |part| gauge(part, 100).show(START).into_owned();
        assert_eq!(
            [0, 1, 99, 130].map(drawn),
            ["┄┄┄┄┄┄┄┄┄┄   0%", "━┄┄┄┄┄┄┄┄┄   1%", "━━━━━━━━━┄  99%", "━━━━━━━━━━ 130%"]
        );
    }
}
