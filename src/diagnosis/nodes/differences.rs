//! What some nodes share and others lack.

use crate::cluster::Node;

/// Each attribute that has one value on all of `these` and another on each of `others`, such as `datacenter dc2`.
pub fn distinguishing(these: &[&Node], others: &[&Node]) -> Vec<String> {
    let Some(first) = these.first().filter(|_| !others.is_empty()) else { return Vec::new() };
    let sets_apart = first.attributes().filter(|(name, value)| {
        let is_same = |node: &Node| node.attributes().find(|(own, _)| own == name).map(|(_, own)| own == *value);
        these.iter().all(|node| is_same(node) == Some(true)) && others.iter().all(|node| is_same(node) == Some(false))
    });
    sets_apart
        .map(|(name, value)| if value.is_empty() { format!("no {name}") } else { format!("{name} {value}") })
        .collect()
}
