//! Standard error and signals.

use std::io::Write;

use tokio::signal::unix::{SignalKind, signal};

use crate::cli::runtime::prelude::*;

/// The same on Linux and macOS.
pub const SIGXFSZ: i32 = 25;

/// On standard error, which may be closed.
pub fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "nomadscope: {}", Text::new(text));
}

/// Ends on SIGINT, SIGTERM or SIGHUP. The handlers are in place once this returns.
pub fn termination() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, other) = (signal(SignalKind::interrupt())?, terminate_or_hangup()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            () = other => {}
        }
    })
}

pub fn terminate_or_hangup() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    // Left to itself, a file-size limit kills the process, which then cannot remove a partial snapshot.
    drop(signal(SignalKind::from_raw(SIGXFSZ))?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// Freeing a large region's state row by row would take a tenth of a command's time.
pub fn leave_to_exit(last: Arc<Observation>) {
    std::mem::forget(last);
}
