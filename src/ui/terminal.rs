//! Takes the terminal, runs the event loop, and gives the terminal back however the program ends.

use std::io::{self, stdout};
use std::sync::Arc;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::{cursor, execute};
use futures_util::FutureExt;

use super::app::{App, Request};
use super::keyboard::{Keyboard, Stroke};

use crate::model::News;

/// As the Rust runtime exits after a panic.
const PANICKED: i32 = 101;

struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        let _ = execute!(stdout(), DisableBracketedPaste, cursor::Show);
        let _ = ratatui::try_restore();
    }
}

pub async fn run(mut app: App, stopped: impl Future<Output = ()>) -> io::Result<()> {
    let _restore = Restore;
    let mut terminal = ratatui::try_init()?;
    let report = std::panic::take_hook();
    // After a panic in a feed the screen would go on, showing data that no longer moves.
    std::panic::set_hook(Box::new(move |panic| {
        drop(Restore);
        report(panic);
        std::process::exit(PANICKED);
    }));
    execute!(stdout(), EnableBracketedPaste)?;
    let mut keyboard = Keyboard::start();
    tokio::pin!(stopped);
    let (links, mut focus) = (app.links.clone(), Vec::new());
    let mut snapshots = links.operator.snapshots.clone();
    loop {
        terminal.draw(|frame| app.draw(frame))?;
        let in_sight = app.nodes_in_sight();
        if in_sight != focus && links.tell(News::Focus(in_sight.clone())).now_or_never().is_some() {
            focus = in_sight;
        }
        let mut next = tokio::select! {
            () = &mut stopped => return Ok(()),
            stroke = keyboard.strokes.recv() => stroke,
            () = links.redraw.notified() => None,
            Ok(()) = snapshots.changed() => {
                app.show(Arc::clone(&snapshots.borrow_and_update()));
                None
            }
        };
        // Keys that have queued up share one frame.
        while let Some(stroke) = next {
            next = keyboard.strokes.try_recv().ok();
            let Stroke::Event(event) = stroke? else { continue };
            match app.handle(&event) {
                Some(Request::Quit) => return Ok(()),
                Some(Request::Copy(text)) => execute!(stdout(), CopyToClipboard::to_clipboard_from(text))?,
                Some(Request::Acknowledge(finding)) => links.tell(News::Acknowledged(finding)).await,
                None => {}
            }
        }
    }
}
