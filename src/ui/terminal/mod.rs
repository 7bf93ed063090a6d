//! Takes the terminal, runs the event loop, and gives the terminal back however the program ends.

pub mod appearance;
pub mod bell;
pub mod keyboard;
pub mod shell;

use std::io;
use std::io::stdout;
use std::sync::Arc;
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::Print;
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use futures_util::FutureExt;
use ratatui::backend::CrosstermBackend;
use ratatui::{DefaultTerminal, Terminal};
use rustix::process::{Signal, getpid, kill_process};
use tokio::sync::mpsc;
use tokio::time::sleep;

use self::bell::Bell;
use self::keyboard::{Keyboard, Stroke};
use super::app::{App, Request};
use crate::model::News;
use crate::ui::Looks;

/// As the Rust runtime exits after a panic.
const PANICKED: i32 = 101;
/// Between two frames that no key asked for.
const SHORTEST_FRAME: Duration = Duration::from_millis(40);
/// Clicks and the wheel alone. crossterm's own switch also reports every movement.
const MOUSE: (&str, &str) = ("\x1b[?1000h\x1b[?1006h", "\x1b[?1006l\x1b[?1000l");

struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        leave_screen();
        let _ = disable_raw_mode();
    }
}

fn leave_screen() {
    let _ = execute!(stdout(), Print(MOUSE.1), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
}

/// A new terminal has no memory of the last frame, and so draws all of the next.
fn take_screen(with_mouse: bool) -> io::Result<DefaultTerminal> {
    enable_raw_mode()?;
    let mouse = Print(if with_mouse { MOUSE.0 } else { "" });
    execute!(stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste, mouse)?;
    Terminal::new(CrosstermBackend::new(stdout()))
}

pub async fn run(mut app: App, looks: Looks, stopped: impl Future<Output = ()>) -> io::Result<()> {
    let _restore = Restore;
    let mut terminal = take_screen(looks.mouse)?;
    let report = std::panic::take_hook();
    // After a panic in a feed the screen would go on, showing data that no longer moves.
    std::panic::set_hook(Box::new(move |panic| {
        drop(Restore);
        report(panic);
        std::process::exit(PANICKED);
    }));
    let (mut keyboard, (ushers, mut seats)) = (Keyboard::start(), mpsc::channel(1));
    app.links.operator.terminal = Some(ushers);
    tokio::pin!(stopped);
    let (links, mut focus) = (app.links.clone(), Vec::new());
    let (mut snapshots, mut bell) = (links.operator.snapshots.clone(), Bell::new(app.banner.notice));
    loop {
        terminal.draw(|frame| {
            app.draw(frame);
            looks.apply(frame.buffer_mut());
        })?;
        let in_sight = app.nodes_in_sight();
        if in_sight != focus && links.tell(News::Focus(in_sight.clone())).now_or_never().is_some() {
            focus = in_sight;
        }
        let mut next = tokio::select! {
                        () = &mut stopped => return Ok(()),
                        stroke = keyboard.strokes.recv() => stroke,
                        () = sleep(SHORTEST_FRAME).then(|()| links.redraw.notified()) => None,
                        Ok(()) = snapshots.changed() => {
                        let snapshot = Arc::clone(&snapshots.borrow_and_update());
                if let Some(signal) = bell.ring(&snapshot) {
                execute!(stdout(), Print(signal))?;
                }
                app.show(snapshot);
                        None
                        }
                        () = sleep(SHORTEST_FRAME * 3), if app.is_playing() => None,
        Some(seat) = seats.recv() => {
                        leave_screen();
                        tokio::select! {
                        () = &mut stopped => return Ok(()),
                        attached = self::shell::attach(seat, &mut keyboard) => attached?,
                        }
                        terminal = take_screen(looks.mouse)?;
                        None
                        }
                        };
        // Keys that have queued up share one frame.
        while let Some(stroke) = next {
            next = keyboard.strokes.try_recv().ok();
            let Stroke::Event(event) = stroke? else { continue };
            match app.handle(&event) {
                Some(Request::Quit) => return Ok(()),
                Some(Request::Suspend) => {
                    drop(Restore);
                    kill_process(getpid(), Signal::TSTP)?;
                    terminal = take_screen(looks.mouse)?;
                }
                Some(Request::Copy(text)) => execute!(stdout(), CopyToClipboard::to_clipboard_from(text))?,
                Some(Request::Mutes(mutes)) => links.tell(News::Mutes(mutes)).await,
                Some(Request::Acknowledge(finding)) => links.tell(News::Acknowledged(finding)).await,
                None => {}
            }
        }
    }
}
