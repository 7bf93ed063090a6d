//! What is reserved and free on a node, and on several together.

use std::iter::Sum;

use super::Site;
use crate::cluster::{Capacity, Node};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Booking {
    pub nodes: usize,
    pub reserved: Capacity,
    pub total: Capacity,
    /// What new allocations can have, which is nothing on a node that is down, draining or ineligible.
    pub free: Capacity,
}

impl Sum for Booking {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, each| Self {
            nodes: sum.nodes + each.nodes,
            reserved: sum.reserved + each.reserved,
            total: sum.total + each.total,
            free: sum.free + each.free,
        })
    }
}

impl Site {
    pub fn booking(&self, node: &Node) -> Booking {
        let (reserved, total) = (self.workload.reserved_on(&node.id), node.capacity.unwrap_or_default());
        Booking {
            nodes: 1,
            reserved,
            total,
            free: if node.takes_work() { total - reserved } else { Capacity::default() },
        }
    }

    /// Of the nodes that are ready.
    pub fn total_booking(&self) -> Booking {
        self.workload.nodes.iter().filter(|node| node.is_ready()).map(|node| self.booking(node)).sum()
    }
}
