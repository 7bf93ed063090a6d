//! Everything that the engine learns, it learns from an `Input`.

use crate::client::resources::Reply;
use crate::cluster::Interest;
use crate::cluster::{Change, Discovery, Failure, LogEvent, Mute, Past, Provider, SiteId, Text, Time, Update};

#[derive(Clone, Debug)]
pub struct Input {
    pub at: Time,
    pub event: Event,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The answer of a cluster's entry point to "who is there?".
    Discovery {
        cluster: Text,
        provider: Provider,
        outcome: Result<Discovery, Failure>,
    },
    Site(SiteId, Update),
    /// The outcome of a query.
    Reply(SiteId, Box<Reply>),
    /// A line of this server's log.
    Logged(SiteId, Text, LogEvent),
    /// The nodes that are on screen.
    Focus(Vec<(SiteId, Text)>),
    AskedAbout(Interest),
    /// The user has taken note of a finding that would otherwise stay.
    Acknowledged(Text),
    /// What recordings hold of the time before this session.
    Earlier(Box<Past>),
    /// All that are in force.
    Mutes(Vec<Mute>),
    /// An action has ended. `repaired` is the finding that it was verified to have fixed.
    Acted {
        site: SiteId,
        report: Text,
        succeeded: bool,
        repaired: Option<Text>,
    },
}

impl Event {
    /// Even a storm of restarts has few of these, so they are worth judging without the pause that a storm calls for.
    pub fn may_be_a_fault(&self) -> bool {
        let is_telling = |change: &Change| match change {
            Change::Node(node) => node.is_down(),
            Change::Deregistered(entry) => entry.id_suffix().is_none_or(|suffix| suffix.starts_with("group-")),
            _ => false,
        };
        match self {
            Self::Site(_, Update::Events(_, changes)) => changes.iter().any(is_telling),
            Self::Site(_, Update::Leadership(leadership)) => leadership.leader.is_none(),
            _ => false,
        }
    }
}
