//! What rules are written with: the `Rule` type, its context and verdict, and the questions that several rules ask.

pub mod consul_agents;
pub mod context;
pub mod dependencies;
pub mod differences;
pub mod fit;
pub mod hosts;
pub mod known_messages;
pub mod losses;
pub mod nodes;
pub mod prediction;
pub mod registrations;
pub mod rule;
pub mod runs;
pub mod scheduling;
pub mod servers;
pub mod tasks;
pub mod template_comparison;
pub mod template_queries;
pub mod troubles;
pub mod vacancies;
pub mod verdict;
