//! nomadscope, a terminal operations console for Nomad and Consul. `docs/architecture.md` shows the way through.

mod actions;
mod cli;
mod client;
mod cluster;
mod config;
mod demo;
mod diagnosis;
mod engine;
mod history;
mod report;
#[cfg(test)]
mod testing;
mod ui;

pub use cli::run;
