//! nomadscope, a terminal operations console for Nomad and Consul. `docs/architecture.md` shows the way through.

mod actions;
mod api;
mod cli;
mod config;
mod demo;
mod engine;
mod feed;
mod guard;
mod lookup;
mod model;
mod record;
mod report;
mod rules;
mod state;
mod store;
#[cfg(test)]
mod testing;
mod ui;

pub use cli::run;
