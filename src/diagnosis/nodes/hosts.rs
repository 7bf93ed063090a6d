//! What a node's own measurements and its recent past say about it.

use crate::diagnosis::prelude::*;

const MIB: u64 = 1 << 20;
pub const AN_HOUR: Duration = seconds(3600);
/// A change to a node is mentioned beside a failure that followed it within this time.
pub const SHORTLY: Duration = seconds(300);

fn place(disk: &Disk) -> String {
    if disk.mount.is_empty() { "the disk of its allocations".into() } else { format!("its disk {}", disk.mount) }
}

/// A disk that takes no more writes. A large one is not full at 99%.
pub fn disk_fault(stats: &HostStats) -> Option<String> {
    stats.disks.iter().find_map(|disk| match () {
        () if disk.available < (disk.size / 50).min(64 * MIB) => {
            Some(format!("{} is full, with {} of {} MiB free", place(disk), disk.available / MIB, disk.size / MIB))
        }
        () if disk.inodes_used_percent >= 99.5 => Some(format!("{} has no inodes left", place(disk))),
        () => None,
    })
}

pub fn memory_fault(stats: &HostStats) -> Option<String> {
    let (available, total) = (stats.memory_available / MIB, stats.memory_total / MIB);
    (available < total / 50).then(|| format!("its memory is used up, with {available} of {total} MiB available"))
}

/// `disk 41% used, inodes 3%, memory 20%`
pub fn usage(stats: &HostStats) -> String {
    let percent = |free: u64, all: u64| Some(100_u64.saturating_sub(free.saturating_mul(100).checked_div(all)?));
    let disk = stats.disks.first().and_then(|disk| {
        Some(format!("disk {}% used, inodes {:.0}%", percent(disk.available, disk.size)?, disk.inodes_used_percent))
    });
    let memory = percent(stats.memory_available, stats.memory_total).map(|used| format!("memory {used}%"));
    let parts: Vec<String> = disk.into_iter().chain(memory).collect();
    if parts.is_empty() { "it measures neither disk nor memory".into() } else { listed(parts, 2) }
}

/// Each dimension in which its allocations reserve more than it has, with what is reserved and what it has.
pub fn overcommitted(cx: &Context, node: &Node) -> Vec<(Dimension, u64, u64)> {
    let Some(capacity) = node.capacity else { return Vec::new() };
    let reserved = cx.site.workload.reserved_on(&node.id);
    let sizes = Dimension::ALL.into_iter().map(|each| (each, reserved.of(each), capacity.of(each)));
    sizes.filter(|(_, reserved, total)| reserved > total).collect()
}

/// A reboot, a return after an outage, and what this console saw change, from `since` on.
pub fn recent_changes(cx: &Context, node: &Node, stats: Option<&HostStats>, since: Time) -> Vec<String> {
    let uptime = stats.map(|stats| seconds(stats.uptime_seconds)).filter(|up| !up.is_zero() && cx.now - *up >= since);
    let booted = uptime.map(|up| format!("{} booted {} ago", node.name, brief(up)));
    let returned =
        node.events().iter().skip(1).rfind(|event| event.is_arrival()).map(|event| (event.at, &event.message));
    let seen = cx.site.node_changes.get(&node.id).into_iter().flatten().map(|(at, change)| (*at, change));
    let recent = returned.into_iter().chain(seen).filter(|(at, _)| *at >= since);
    booted.into_iter().chain(recent.map(|(at, change)| format!("{} at {}Z: {change}", node.name, at.clock()))).collect()
}
