//! The name of a rule.

use std::fmt;
use std::ops::Deref;

use serde::Serialize;

use crate::cluster::Text;

/// Each rule declares its own, and other code names the rule through that constant, so a typo does not compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct RuleId(&'static str);

impl RuleId {
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }
}

impl Deref for RuleId {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

impl From<RuleId> for Text {
    fn from(rule: RuleId) -> Self {
        Self::new(rule.0)
    }
}

/// Tests name rules as users do.
#[cfg(test)]
mod by_name {
    use super::RuleId;

    impl From<&'static str> for RuleId {
        fn from(name: &'static str) -> Self {
            Self(name)
        }
    }

    impl PartialEq<&str> for RuleId {
        fn eq(&self, name: &&str) -> bool {
            self.0 == *name
        }
    }
}
