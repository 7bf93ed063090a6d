//! Marks each new critical incident, through the terminal so that it works over SSH.

use std::collections::BTreeSet;

use crate::cluster::{Notice, Severity, Text};
use crate::diagnosis::observation::Observation;

pub struct Bell {
    notice: Notice,
    /// `None` until the first read is complete. Someone who has just opened the console needs no bell for what it
    /// finds.
    known: Option<BTreeSet<Text>>,
}

impl Bell {
    pub fn new(notice: Notice) -> Self {
        Self { notice, known: None }
    }

    /// What to write to the terminal, if anything.
    pub fn ring(&mut self, observation: &Observation) -> Option<String> {
        let critical =
            || observation.incidents.iter().filter(|incident| incident.severity() == Some(Severity::Critical));
        let known = self
            .known
            .replace(observation.synced.then(|| critical().map(|incident| incident.id.clone()).collect())?)?;
        let new = critical().find(|incident| !known.contains(&incident.id))?;
        let (site, title) = (&new.root.site, Text::from(new.title()));
        match self.notice {
            Notice::Off => None,
            Notice::Bell => Some("\x07".into()),
            Notice::Desktop => Some(format!("\x1b]9;nomadscope: {}/{site}: {title}\x07\x07", site.cluster)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn it_rings_once_for_a_new_critical_incident() {
        let (mut bell, mut cluster) = (Bell::new(Notice::Desktop), TestCluster::with_job(Provider::Nomad, 1));
        assert_eq!(bell.ring(&cluster.pass(2).observation()), None);
        cluster.registrations.clear();
        assert!(
            bell.ring(&cluster.pass(15).observation())
                .unwrap()
                .starts_with("\x1b]9;nomadscope: prod/east: web has 0 of 1")
        );
        assert_eq!(bell.ring(&cluster.pass(1).observation()), None);
    }
}
