//! Everything that the engine learns, it learns from an `Input`.

use crate::model::{Discovery, Failure, Key, LogEvent, Mute, Provider, SiteId, Text, Time, Update};
use crate::resources::Reply;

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
    /// The jobs that the user is asking about, whose evidence is read however many others fail.
    AskedAbout(Vec<(SiteId, Key)>),
    /// The user has taken note of a finding that would otherwise stay.
    Acknowledged(Text),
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
