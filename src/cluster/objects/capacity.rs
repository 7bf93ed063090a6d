//! CPU, memory and disk, as the scheduler books them.

use std::ops::{Add, Sub};

use crate::cluster::Text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capacity {
    /// In megahertz.
    pub cpu: u64,
    /// In megabytes.
    pub memory: u64,
    /// In megabytes. 0 in old recordings.
    pub disk: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Dimension {
    Cpu,
    Memory,
    Disk,
}

impl Dimension {
    /// Without the disk, which a client measures anew at each start.
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];
    pub const WITH_DISK: [Self; 3] = [Self::Cpu, Self::Memory, Self::Disk];

    /// As in an evaluation.
    pub fn word(self) -> &'static str {
        self.into()
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Cpu => "MHz",
            Self::Memory | Self::Disk => "MB",
        }
    }
}

impl Capacity {
    pub fn of(self, dimension: Dimension) -> u64 {
        match dimension {
            Dimension::Cpu => self.cpu,
            Dimension::Memory => self.memory,
            Dimension::Disk => self.disk,
        }
    }

    /// What a group's tasks cost together: those that never run at the same time share their room.
    ///
    /// Each task comes with its lifecycle hook, which is empty for a main task, and whether it is a sidecar.
    pub fn of_tasks<'a>(tasks: impl IntoIterator<Item = (&'a str, bool, Self)>) -> Self {
        let [mut sidecars, mut prestart, mut main, mut poststop] = [Self::default(); 4];
        for (hook, is_sidecar, own) in tasks {
            let phase = match hook {
                "prestart" if is_sidecar => &mut sidecars,
                "prestart" => &mut prestart,
                "poststop" => &mut poststop,
                _ => &mut main,
            };
            *phase = *phase + own;
        }
        let largest = |dimension| main.of(dimension).max(prestart.of(dimension)).max(poststop.of(dimension));
        sidecars + Self { cpu: largest(Dimension::Cpu), memory: largest(Dimension::Memory), disk: 0 }
    }
}

impl Add for Capacity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cpu: self.cpu.saturating_add(other.cpu),
            memory: self.memory.saturating_add(other.memory),
            disk: self.disk.saturating_add(other.disk),
        }
    }
}

impl Sub for Capacity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            cpu: self.cpu.saturating_sub(other.cpu),
            memory: self.memory.saturating_sub(other.memory),
            disk: self.disk.saturating_sub(other.disk),
        }
    }
}

/// What else decides where a group may be placed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub static_ports: Vec<u16>,
    /// `distinct_hosts` is set on the job, and so keeps its groups apart from each other too.
    pub is_distinct_in_job: bool,
    /// What it asks for that only the scheduler can weigh, such as `devices`.
    pub not_modelled: Vec<Text>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_costs_its_largest_phase_and_its_sidecars() {
        let size = |cpu, memory| Capacity { cpu, memory, disk: 0 };
        let tasks = [
            ("prestart", false, size(900, 10)),
            ("prestart", true, size(1, 2)),
            ("", false, size(100, 200)),
            ("poststart", false, size(100, 200)),
            ("poststop", false, size(50, 300)),
        ];
        assert_eq!(Capacity::of_tasks(tasks), size(901, 402));
    }
}
