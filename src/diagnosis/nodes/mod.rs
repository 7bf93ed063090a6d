//! What rules and causes ask about client nodes.

pub mod differences;
pub mod hosts;
pub mod losses;
pub mod outages;
