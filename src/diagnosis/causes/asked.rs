//! Serves what the user is asking about: keeps its reads fresh, and examines its targets.

use super::examination::examine;
use super::inquiry::{Inquiry, OpenFindings, Reading};
use crate::diagnosis::prelude::*;

#[derive(Clone, Default)]
pub struct Asked {
    pub interest: Interest,
    pub examinations: Vec<((SiteId, ObjectRef), Arc<Examination>)>,
    /// The reads that are due.
    pub queries: Vec<(SiteId, Query)>,
    updated: Time,
}

fn is_due(site: &Site, query: &Query, now: Time) -> bool {
    let fresh_for = seconds(match query {
        Query::Usage(_) | Query::HostStats(_) => 2,
        Query::PastLog(_) => 600,
        _ => 15,
    });
    site.reads.get(query).is_none_or(|read| now.since(read.at) >= fresh_for)
}

impl Asked {
    pub fn update(&mut self, clusters: &[Cluster], now: Time, has_news: bool) {
        if !has_news && (self.updated..self.updated + Duration::from_millis(900)).contains(&now) {
            return;
        }
        self.updated = now;
        let due = self
            .interest
            .reads
            .iter()
            .filter(|(id, query)| find_site(clusters, id).is_some_and(|site| is_due(site, query, now)));
        self.queries = due.cloned().collect();
        self.examinations.clear();
        let none = OpenFindings::default();
        for (site, object) in &self.interest.examined {
            let Some(cx) = Context::of(clusters, site, now) else { continue };
            let mut inquiry = Inquiry::new(cx, &none, Reading { is_allowed: true, is_storm: false });
            self.examinations.push(((site.clone(), object.clone()), Arc::new(examine(&mut inquiry, object))));
            self.queries.extend(inquiry.queries.into_iter().map(|(site, _, query)| (site, query)));
        }
    }
}
