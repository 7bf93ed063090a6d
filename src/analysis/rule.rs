//! What a rule is made of.

use std::time::Duration;

use crate::analysis::context::Context;
use crate::analysis::verdict::Verdict;
use crate::model::{Key, Provider, Source};
use crate::state::Scope;

pub const NOMAD: &[Provider] = &[Provider::Nomad];

pub const BOTH: &[Provider] = &[Provider::Nomad, Provider::Consul];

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
    /// `None` if the rule does not judge that kind of unit.
    pub fn judge(&self, context: &Context, scope: &Scope) -> Option<Verdict> {
        let mut verdict = Verdict::default();
        match (&self.check, scope) {
            (Check::Site(check), Scope::Site) => check(context, &mut verdict),
            (Check::Job(check), Scope::Job(key)) | (Check::Service(check), Scope::Service(key)) => {
                check(context, key, &mut verdict);
            }
            _ => return None,
        }
        verdict.violations.retain_mut(|violation| context.find_owner(&mut violation.diagnosis));
        Some(verdict)
    }
}
