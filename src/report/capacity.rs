//! The text and the JSON of `capacity`. Fields may be added to the JSON; none is ever renamed or removed.

use super::json::SCHEMA;
use super::text::aligned;
use crate::report::prelude::*;

/// In the text. The JSON has all.
const MOST_LISTED: usize = 20;

pub(super) type Part = fn(&WhatIf) -> &Vec<Stranded>;

pub struct CapacityReport<'a> {
    pub observation: &'a Observation,
    /// By node id, for those whose client answered.
    pub used: BTreeMap<Text, Capacity>,
    /// One for each region that loses nodes.
    pub answers: Vec<(SiteId, Prediction)>,
}

struct Row<'a> {
    site: &'a Site,
    name: &'a Text,
    node: Option<&'a Node>,
    booking: Booking,
    /// `None` unless every node of the row was measured.
    used: Option<Capacity>,
}

pub(super) fn stranded(site: &SiteId, each: &Stranded) -> Value {
    json!({
        "cluster": site.cluster, "region": site.name, "namespace": each.job.namespace, "job": each.job.name,
        "group": each.group, "count": each.count, "reason": each.reason,
    })
}

impl<'a> CapacityReport<'a> {
    /// Those that are not ready first, and then the fullest.
    fn nodes(&self) -> Vec<Row<'a>> {
        let regions = self.observation.sites().map(|(_, site)| site).filter(|site| site.id.provider == Provider::Nomad);
        let all = regions.flat_map(|site| site.workload.nodes.iter().map(move |node| (site, &**node)));
        let mut rows: Vec<_> = all
            .map(|(site, node)| Row {
                site,
                name: &node.name,
                node: Some(node),
                booking: site.booking(node),
                used: self.used.get(&node.id).copied(),
            })
            .collect();
        rows.sort_by_key(|row| (row.booking.free.memory, &row.site.id, row.name));
        rows
    }

    /// Of the nodes that are ready.
    fn grouped(&self, by: fn(&Node) -> &Text) -> Vec<Row<'a>> {
        let mut groups: BTreeMap<(&SiteId, &Text), Row> = BTreeMap::new();
        for row in self.nodes() {
            let Some(name) = row.node.filter(|node| node.is_ready()).map(by) else { continue };
            let sum = groups.entry((&row.site.id, name)).or_insert(Row {
                name,
                node: None,
                booking: Booking::default(),
                used: Some(Capacity::default()),
                ..row
            });
            sum.booking = [sum.booking, row.booking].into_iter().sum();
            sum.used = sum.used.zip(row.used).map(|(sum, own)| sum + own);
        }
        groups.into_values().collect()
    }

    fn all(&self, part: Part) -> impl Iterator<Item = (&SiteId, &Stranded)> {
        self.answers.iter().flat_map(move |(site, answer)| part(&answer.placement).iter().map(move |each| (site, each)))
    }

    fn unread(&self) -> Vec<String> {
        let regions = self.observation.sites().map(|(_, site)| site).filter(|site| site.id.provider == Provider::Nomad);
        let why = |site: &Site| {
            Some(format!(
                "{}: {}",
                self.observation.label(&site.id),
                site.require_core_current(self.observation.now).and(site.visibility.clone()).err()?
            ))
        };
        regions.filter_map(why).collect()
    }

    pub fn json(&self) -> Value {
        let rows = |rows: Vec<Row>| -> Value { rows.iter().map(Row::json).collect() };
        let placed = |part| -> Value { self.all(part).map(|(site, each)| stranded(site, each)).collect() };
        json!({
            "schema": SCHEMA,
            "nodes": rows(self.nodes()),
            "pools": rows(self.grouped(|node| &node.pool)),
            "datacenters": rows(self.grouped(|node| &node.datacenter)),
            "groups": super::prediction::groups(self.answers.iter().map(|(site, answer)| (site, answer))),
            "stranded": placed(|answer| &answer.stranded),
            "unknown": placed(|answer| &answer.unknown),
            "not_read": self.unread(),
        })
    }

    pub fn text(&self) -> String {
        let mut parts = vec![
            self.table("DATACENTER", &self.grouped(|node| &node.datacenter)),
            self.table("POOL", &self.grouped(|node| &node.pool)),
            self.table("NODE", &self.nodes()),
        ];
        for table in self.answers.iter().filter_map(|(_, answer)| super::prediction::table(answer)) {
            parts.push(cut(&table, table.lines().count() - 1, 1));
        }
        let lists: [(_, Part); 2] =
            [("CANNOT BE PLACED", |answer| &answer.stranded), ("UNKNOWN", |answer| &answer.unknown)];
        for (title, part) in lists {
            let lines: Vec<_> =
                self.all(part).map(|(site, each)| format!("  {}: {each}", self.observation.label(site))).collect();
            parts.extend((!lines.is_empty()).then(|| format!("{title}\n{}", cut(&lines.join("\n"), lines.len(), 0))));
        }
        let all_placed = self.answers.iter().filter(|(_, answer)| answer.placement.warnings().is_empty());
        parts.extend(
            all_placed
                .map(|(site, answer)| format!("{}: {}", self.observation.label(site), answer.placement.sentence())),
        );
        parts.extend(self.unread().into_iter().map(|why| format!("NOT READ {why}")));
        parts.join("\n\n")
    }

    fn table(&self, title: &str, rows: &[Row]) -> String {
        let third = if rows.iter().any(|row| row.node.is_some()) { "STATUS" } else { "NODES" };
        let header =
            [title, "REGION", third, "MHz RESERVED", "USED", "FREE", "MB RESERVED", "USED", "FREE"].map(str::to_owned);
        let line = |row: &Row| {
            let [[cpu, cpu_used, cpu_free], [memory, memory_used, memory_free]] = Dimension::ALL.map(|each| {
                let (reserved, total) = (row.booking.reserved.of(each), row.booking.total.of(each));
                [
                    format!("{reserved} of {total}"),
                    row.used.map_or("?".into(), |used| used.of(each).to_string()),
                    row.booking.free.of(each).to_string(),
                ]
            });
            let nodes = row.node.map_or(row.booking.nodes.to_string(), |node| node.standing().to_owned());
            let name = row.name.clone().non_empty().map_or("-".into(), |name| name.to_string());
            [
                name,
                self.observation.label(&row.site.id),
                nodes,
                cpu,
                cpu_used,
                cpu_free,
                memory,
                memory_used,
                memory_free,
            ]
        };
        cut(&aligned(&std::iter::once(header).chain(rows.iter().map(line)).collect::<Vec<_>>()), rows.len(), 1)
    }
}

fn cut(text: &str, rows: usize, headers: usize) -> String {
    let rest = (rows > MOST_LISTED).then(|| format!("and {} more; -o json has them all", rows - MOST_LISTED));
    text.lines().take(MOST_LISTED + headers).map(str::to_owned).chain(rest).collect::<Vec<_>>().join("\n")
}

impl Row<'_> {
    fn json(&self) -> Value {
        let mut value = json!({"name": self.name, "cluster": self.site.id.cluster, "region": self.site.id.name});
        for dimension in Dimension::WITH_DISK {
            let Booking { reserved, total, free, .. } = self.booking;
            let used = self.used.filter(|_| dimension != Dimension::Disk).map(|used| used.of(dimension));
            value[dimension.word()] = json!({"reserved": reserved.of(dimension), "used": used, "free": free.of(dimension), "total": total.of(dimension)});
        }
        match self.node {
            Some(node) => {
                for (name, text) in [
                    ("id", &*node.id),
                    ("status", node.standing()),
                    ("datacenter", &node.datacenter),
                    ("pool", &node.pool),
                ] {
                    value[name] = text.into();
                }
            }
            None => value["nodes"] = self.booking.nodes.into(),
        }
        value
    }
}
