//! What rules and causes ask about registrations, Consul agents and templates.

pub mod consul_agents;
pub mod registrations;
pub mod template_comparison;
pub mod template_queries;
