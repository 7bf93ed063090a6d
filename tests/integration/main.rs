//! Tests of the real binary. Those under `agents` need Nomad and Consul, which `tests/run` provides.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "test helpers fail by panicking")]

mod agents;
mod captures;
mod commands;
mod connecting;
mod first_screens;
mod guard;
mod layering;
mod support;
mod terminal;
