//! Rules that catch any lasting shortfall, whatever its cause.

pub mod group_unhealthy;
pub mod service_down;
mod shortfall;
