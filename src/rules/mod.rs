//! The rules, and the tracker that turns their verdicts into findings.
//!
//! A rule is one file with its prose, its check and its tests. To add one, list it in `RULES`.

mod context;
mod health;
mod nodes;
mod scheduling;
mod servers;
mod services;
mod tasks;
mod templates;
mod tracker;
mod tuning;
mod verdict;

use std::time::Duration;

pub use self::context::{Context, command};
pub use self::tracker::{Progress, Tracker, Transition};
pub use self::verdict::{Verdict, Violation};
use crate::model::{Key, Provider, Source};
use crate::state::Unit;

/// In the order of the documentation.
pub static RULES: &[&Rule] = &[
    &health::group_unhealthy::RULE,
    &health::service_down::RULE,
    &services::missing::RULE,
    &services::zero_port::RULE,
    &services::orphan::RULE,
    &services::duplicate::RULE,
    &services::address_mismatch::RULE,
    &services::check_failing::RULE,
    &templates::stale::RULE,
    &templates::failing::RULE,
    &servers::no_leader::RULE,
    &servers::leader_changed::RULE,
    &servers::leader_flapping::RULE,
    &servers::peer_dead::RULE,
    &servers::peer_shared::RULE,
    &servers::state_replaced::RULE,
    &servers::split_brain::RULE,
    &servers::region_unreachable::RULE,
    &servers::slow::RULE,
    &servers::version_skew::RULE,
    &servers::credential_expiring::RULE,
    &nodes::unreachable::RULE,
    &nodes::down::RULE,
    &nodes::heartbeat_storm::RULE,
    &nodes::flapping::RULE,
    &nodes::id_duplicate::RULE,
    &nodes::driver_unhealthy::RULE,
    &nodes::drain_stuck::RULE,
    &nodes::left_ineligible::RULE,
    &scheduling::placement_blocked::RULE,
    &scheduling::eval_backlog::RULE,
    &scheduling::eval_failing::RULE,
    &scheduling::under_replicated::RULE,
    &scheduling::system_job_missing::RULE,
    &scheduling::deployment_stuck::RULE,
    &tasks::restart_loop::RULE,
    &tasks::restart_storm::RULE,
    &tasks::stuck_pending::RULE,
    &tasks::wont_stop::RULE,
    &tasks::index_duplicate::RULE,
];

const NOMAD: &[Provider] = &[Provider::Nomad];
const BOTH: &[Provider] = &[Provider::Nomad, Provider::Consul];

pub struct Rule {
    pub name: &'static str,
    /// When it holds, in a line.
    pub meaning: &'static str,
    pub why: &'static str,
    pub advice: &'static str,
    /// What looks the same and raises no alarm.
    pub quiet: &'static str,
    /// How long the condition must hold before the finding is confirmed.
    pub grace: Duration,
    /// Once confirmed, a finding stays until it is acknowledged, because its signal fades and its harm does not.
    pub latches: bool,
    /// The kinds of site that it judges.
    pub providers: &'static [Provider],
    /// While one of these is not current, the rule neither raises nor clears anything in that site.
    pub needs: &'static [Source],
    pub check: Check,
}

/// Site checks run every second. The others run when their job or service changes, or when they ask to.
pub enum Check {
    Site(fn(&Context, &mut Verdict)),
    Job(fn(&Context, &Key, &mut Verdict)),
    Service(fn(&Context, &Key, &mut Verdict)),
}

impl Rule {
    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.name == name)
    }

    pub fn of(provider: Provider) -> impl Iterator<Item = &'static Self> {
        RULES.iter().copied().filter(move |rule| rule.providers.contains(&provider))
    }

    /// `None` if the rule does not judge that kind of unit.
    pub fn judge(&self, context: &Context, unit: &Unit) -> Option<Verdict> {
        let mut verdict = Verdict::default();
        match (&self.check, unit) {
            (Check::Site(check), Unit::Site) => check(context, &mut verdict),
            (Check::Job(check), Unit::Job(key)) | (Check::Service(check), Unit::Service(key)) => {
                check(context, key, &mut verdict);
            }
            _ => return None,
        }
        verdict.violations.retain_mut(|violation| context.find_owner(&mut violation.diagnosis));
        Some(verdict)
    }
}
