//! Hands the terminal to a command in a task until it ends.

use std::io;
use std::io::{Write, stdout};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::time::interval;

use super::keyboard::{Keyboard, Keystroke, Mode};
use crate::actions::{ExecSession, Shell, ShellOutput};
use crate::cluster::{Failure, FailureKind, Text, seconds};

/// ctrl-]
const HANG_UP: u8 = 0x1d;
const KEEP_ALIVE: Duration = seconds(10);

pub async fn attach(ExecSession { mut shell, title, ending }: ExecSession, keyboard: &mut Keyboard) -> io::Result<()> {
    keyboard.set_mode(Mode::Bytes).await;
    write!(stdout(), "\r\nnomadscope: {}. ctrl-] disconnects.\r\n", Text::from(title))?;
    let outcome = relay(&mut shell, keyboard).await;
    let _ = ending.send(outcome);
    // A full-screen program that was cut off leaves its modes behind: soft reset, and no mouse reports.
    write!(stdout(), "\x1b[!p\x1b[?1000;1002;1003;1006l\r\n")?;
    keyboard.set_mode(Mode::Events).await;
    Ok(())
}

async fn relay(shell: &mut Shell, keyboard: &mut Keyboard) -> Result<Option<i64>, Failure> {
    let ours = |error: io::Error| Failure::new(FailureKind::Interrupted, format!("the terminal failed: {error}"));
    let size = || crossterm::terminal::size().map_err(ours);
    let (mut resized, mut idle) = (signal(SignalKind::window_change()).map_err(ours)?, interval(KEEP_ALIVE));
    shell.resize(size()?).await?;
    loop {
        // A failed send is not the end: a command that has exited takes no input, and its status is still to come.
        let _ = tokio::select! {
        output = shell.next() => match output? {
        ShellOutput::Exited(status) => return Ok(Some(status)),
        ShellOutput::Bytes(bytes) => Ok(stdout().write_all(&bytes).and_then(|()| stdout().flush()).map_err(ours)?),
        },
        Some(stroke) = keyboard.strokes.recv() => match stroke.map_err(ours)? {
        Keystroke::Bytes(bytes) if bytes.contains(&HANG_UP) => return Ok(None),
        Keystroke::Bytes(bytes) => shell.type_in(&bytes).await,
        Keystroke::Event(_) => Ok(()),
        },
        _ = resized.recv() => shell.resize(size()?).await,
        _ = idle.tick() => shell.keep_alive().await,
        };
    }
}
