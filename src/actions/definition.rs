//! How an action is reached: from the dashboard's menu, as a finding's repair, and from `act`.

use clap::{ArgMatches, Subcommand};

use super::finder::Finder;
use super::intent::Intent;
use super::menu::Menu;
use crate::actions::prelude::*;

pub struct Definition {
    /// Adds the action to the menu if it applies to the menu's object.
    pub offers: fn(&mut Menu),
    /// Adds it if it is that remedy. The menu's object is the finding's subject.
    pub repairs: fn(&mut Menu, Remedy),
    pub command: Option<CommandLine>,
}

impl Definition {
    pub const DEFAULTS: Self = Self { offers: |_| {}, repairs: |_, _| {}, command: None };
}

/// An action's subcommands of `act`.
pub trait ActCommand: Subcommand {
    /// It moves the allocations of every namespace, and so is followed in all of them.
    const SPANS_NAMESPACES: bool = false;

    fn intents(self, find: &Finder) -> Result<Vec<Intent>>;
}

/// An `ActCommand`, without its type.
pub struct CommandLine {
    pub declare: fn(clap::Command) -> clap::Command,
    pub has_subcommand: fn(&str) -> bool,
    pub spans_namespaces: bool,
    pub intents: fn(&ArgMatches, &Finder) -> Result<Vec<Intent>>,
}

impl CommandLine {
    pub const fn of<C: ActCommand>() -> Self {
        Self {
            declare: C::augment_subcommands,
            has_subcommand: C::has_subcommand,
            spans_namespaces: C::SPANS_NAMESPACES,
            intents: |matches, find| {
                C::from_arg_matches(matches).map_err(|error| Refusal(error.to_string()))?.intents(find)
            },
        }
    }
}
