//! `:nodes`

use std::sync::Arc;

use super::Origin;
use crate::model::{Node, Object};
use crate::ui::theme::Tone;
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::table::{Column, Row, column};
use crate::ui::{Target, View};

pub struct NodeRow {
    origin: Arc<Origin>,
    node: Arc<Node>,
}

pub fn node_status(node: &Node) -> Cell {
    match node {
        Node { draining: true, .. } if node.is_ready() => Cell::text("draining").toned(Tone::Caution),
        Node { eligible: false, .. } if node.is_ready() => Cell::text("ineligible").toned(Tone::Caution),
        _ => Cell::status(&node.status),
    }
}

impl Row for NodeRow {
    const TITLE: &str = "NODES";
    const COLUMNS: &[Column<Self>] = &[
        column("ID", 3, |row, _| Cell::id(&row.node.id)),
        column("NAME", 0, |row, _| Cell::text(&row.node.name)),
        column("STATUS", 0, |row, _| node_status(&row.node)),
        column("REGION", 1, |row, _| Cell::text(&row.origin.label)),
        column("ALLOCS", 2, |row, snapshot| {
            let Some((_, site)) = snapshot.site(&row.origin.id) else { return Cell::NOTHING };
            Cell::number(site.workload.on_node(&row.node.id).filter(|allocation| allocation.is_running()).count())
        }),
        column("ADDRESS", 4, |row, _| Cell::text(&row.node.address)),
        column("DATACENTER", 6, |row, _| Cell::text(&row.node.datacenter)),
        column("POOL", 8, |row, _| Cell::text(&row.node.pool)),
        column("CLASS", 7, |row, _| Cell::text(&row.node.class)),
        column("VERSION", 5, |row, _| Cell::text(&row.node.version)),
    ];

    fn collect(view: &View) -> Vec<Self> {
        let mut rows = Vec::new();
        for (_, site) in view.sites() {
            let origin = Origin::of(site, view);
            rows.extend(
                site.workload.nodes.iter().map(|node| Self { origin: Arc::clone(&origin), node: Arc::clone(node) }),
            );
        }
        rows.sort_by_cached_key(|Self { origin, node }| {
            (node.is_ready(), node.eligible, origin.label.clone(), node.name.clone())
        });
        rows
    }

    fn target(&self) -> Target {
        Target::new(&self.origin.id, Object::Node(self.node.id.clone()))
    }
}
