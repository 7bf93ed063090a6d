//! What is searched for, and where.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};

use crate::client::lookup::line_buffer::Label;
use crate::cluster::{Allocation, Site, SiteId, Time};

#[derive(Clone)]
pub struct Searched {
    pub site: SiteId,
    pub allocation: Arc<Allocation>,
    pub(super) is_node_down: bool,
}

#[derive(Clone)]
pub struct Search {
    /// Those that come first are searched if there are too many.
    pub allocations: Vec<Searched>,
    pub pattern: Option<Regex>,
    pub since: Option<Time>,
    /// In bytes, for all logs together.
    pub limit: usize,
}

impl Searched {
    pub fn new(region: &Site, allocation: &Arc<Allocation>) -> Self {
        let is_node_down = region.workload.nodes.get(&allocation.node).is_some_and(|node| node.is_down());
        Self { site: region.id.clone(), allocation: Arc::clone(allocation), is_node_down }
    }
}

/// Case counts only where the pattern has a capital letter.
///
/// # Errors
/// If it is no regular expression.
pub fn pattern(expression: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(expression).case_insensitive(!expression.contains(char::is_uppercase)).build()
}

/// `3fa2c1d9 main err`. The task is named only where there are several.
pub fn label(short_id: Option<&str>, allocation: &Allocation, task: &str, is_stderr: bool) -> Label {
    let parts = [short_id, (allocation.tasks().len() != 1).then_some(task), is_stderr.then_some("err")];
    let text = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    Label { text: text.into(), is_stderr, allocation: short_id.unwrap_or_default().into() }
}
