//! CPU, memory and disk, in the shape that nodes and allocations share.

use crate::client::api::nomad::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WireCapacity {
    cpu: OrEmpty<Cpu>,
    memory: OrEmpty<Memory>,
    disk: OrEmpty<Disk>,
}

/// What a client keeps for itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WireReserved {
    cpu: OrEmpty<Cpu>,
    memory: OrEmpty<Memory>,
    disk: OrEmpty<Disk>,
    networks: OrEmpty<ReservedPorts>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ReservedPorts {
    reserved_host_ports: Text,
}

impl WireReserved {
    pub fn into_parts(self) -> (Capacity, Text) {
        let Self { cpu, memory, disk, networks } = self;
        ((&WireCapacity { cpu, memory, disk }).into(), networks.0.reserved_host_ports)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Disk {
    #[serde(rename = "DiskMB")]
    megabytes: i64,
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

pub fn capacity(cpu: i64, memory: i64, disk: i64) -> Capacity {
    let [cpu, memory, disk] = [cpu, memory, disk].map(|amount| amount.try_into().unwrap_or(0));
    Capacity { cpu, memory, disk }
}

impl From<&WireCapacity> for Capacity {
    fn from(wire: &WireCapacity) -> Self {
        capacity(wire.cpu.0.cpu_shares, wire.memory.0.megabytes, wire.disk.0.megabytes)
    }
}
