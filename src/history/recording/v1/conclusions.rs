//! The stored form of what changed among the findings and incidents. It came with format 3.

use super::convert::{Stores, Undecoded, stored_struct};
use super::incidents::{Finding, Investigation, NotChecked, WorstMoment};
use super::objects::{Key, SiteId};
use super::past::Past;
use crate::cluster::{self, Text, Time};
use crate::history::recording::conclusions;

stored_struct! {
    Concluded for conclusions::Concluded {
        investigations: Vec<(u64, Undecoded<Investigation>)>, findings: Vec<(u64, Undecoded<Finding>, Option<u64>)>,
        incidents: Vec<(u64, NumberedIncident)>, standing: Option<Standing>,
        health: Vec<(SiteId, Vec<JobHealth>)>, past: Past,
    }

    JobHealth for cluster::JobHealth { job: Key, counts: HealthCounts, not_healthy: Option<Vec<Text>> }

    HealthCounts for cluster::HealthCounts { healthy: usize, unknown: usize, wanted: usize }

    Standing for conclusions::Standing {
        incidents: Vec<u64>, not_checked: Vec<NotChecked>, synced: bool, first_read: Option<Time>,
    }

    NumberedIncident for conclusions::NumberedIncident {
        id: Text, cause_ids: Vec<Text>, since: Time, root: u64, findings: Vec<(u64, usize)>, summary_of_nodes: Option<Text>,
        last_cause: Option<u64>, has_lost_cause: bool, recovering_since: Option<Time>, worst: Option<WorstMoment>,
    }
}
