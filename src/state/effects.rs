//! What an update touched, so that only that is judged again.

use std::collections::HashSet;

use super::TimelineEntry;
use crate::model::{Key, Text};

/// The smallest part of a site that a rule judges at once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Site,
    Job(Key),
    Service(Key),
}

#[derive(Debug, Default)]
pub struct Effects {
    pub scopes: HashSet<Scope>,
    /// Allocations that changed. Their registrations may be in another site.
    pub allocations: Vec<Text>,
    /// Allocations whose registrations changed. Their jobs may be in another site.
    pub registrants: Vec<Text>,
    /// The pairing of Nomad nodes with Consul nodes changed.
    pub links: bool,
    pub timeline_entries: Vec<TimelineEntry>,
    /// Nodes whose name or address changed: the id, what it was, and what it is.
    pub renamed: Vec<(Text, Text, Text)>,
    /// Nodes that restarted or came back different: the id, and what changed.
    pub node_changes: Vec<(Text, Text)>,
}
