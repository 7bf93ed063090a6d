//! nomadscope, a terminal operations console for Nomad and Consul. `docs/architecture.md` shows the way through.

mod actions;
mod analysis;
mod api;
mod capture;
mod cli;
mod config;
mod demo;
mod engine;
mod feed;
mod guard;
mod import;
mod investigation;
mod lookup;
mod model;
mod recording;
mod report;
mod resources;
mod rules;
mod runtime;
mod state;
mod store;
#[cfg(test)]
mod testing;
mod ui;
mod why;

pub use cli::run;
