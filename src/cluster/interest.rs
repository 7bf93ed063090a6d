//! What a screen or a command is asking about. It is read for as long as it is asked about, and no longer.

use crate::cluster::{Key, ObjectRef, Query, SiteId};

/// In one screen or command. Each is a request that the servers may have to pass on to a client.
pub const MOST_ASKED: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interest {
    /// Their evidence is read however many other jobs fail.
    pub jobs: Vec<(SiteId, Key)>,
    /// Their logs and their use are compared, whether or not they are healthy.
    pub examined: Vec<(SiteId, ObjectRef)>,
    /// These are kept fresh.
    pub reads: Vec<(SiteId, Query)>,
}

impl Interest {
    /// It names some jobs, and the query is about another.
    pub fn is_elsewhere(&self, site: &SiteId, query: &Query) -> bool {
        let (Query::Job(job) | Query::JobAllocations(job)) = query else { return false };
        !self.jobs.is_empty() && !self.jobs.iter().any(|(own_site, own)| own_site == site && own == job)
    }

    pub fn in_jobs(jobs: Vec<(SiteId, Key)>) -> Self {
        Self { jobs, ..Self::default() }
    }

    pub fn in_reads(reads: impl IntoIterator<Item = (SiteId, Query)>) -> Self {
        Self { reads: reads.into_iter().take(MOST_ASKED).collect(), ..Self::default() }
    }
}
