//! CPU and memory, in the shape that nodes and allocations share.

use serde::Deserialize;

use crate::api::wire::OrEmpty;
use crate::model::Capacity;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WireCapacity {
    cpu: OrEmpty<Cpu>,
    memory: OrEmpty<Memory>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Cpu {
    cpu_shares: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Memory {
    #[serde(rename = "MemoryMB")]
    megabytes: i64,
}

pub fn capacity(cpu: i64, memory: i64) -> Capacity {
    Capacity { cpu: cpu.try_into().unwrap_or(0), memory: memory.try_into().unwrap_or(0) }
}

impl From<&WireCapacity> for Capacity {
    fn from(wire: &WireCapacity) -> Self {
        capacity(wire.cpu.0.cpu_shares, wire.memory.0.megabytes)
    }
}
