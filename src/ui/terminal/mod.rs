//! Takes the terminal, runs the event loop, and gives the terminal back however the program ends.

pub mod appearance;
pub mod bell;
pub mod keyboard;
pub mod shell;

use std::io;
use std::io::{BufWriter, Stdout, stdout};
use std::process::ExitStatus;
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
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use rustix::process::{Signal, getpid, kill_process};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::sleep;

use self::bell::Bell;
use self::keyboard::{Keyboard, Keystroke, Mode};
use super::app::{App, Request};
use crate::actions::Handover;
use crate::client::input::Event;
use crate::ui::Appearance;

/// As the Rust runtime exits after a panic.
const PANICKED: i32 = 101;
/// Between two frames that no key asked for.
const SHORTEST_FRAME: Duration = Duration::from_millis(40);
/// A frame goes out in one write. Standard output alone would send it a kilobyte at a time.
const FRAME_BYTES: usize = 128 << 10;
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
fn take_screen(with_mouse: bool) -> io::Result<Terminal<CrosstermBackend<BufWriter<Stdout>>>> {
    enable_raw_mode()?;
    let mouse = Print(if with_mouse { MOUSE.0 } else { "" });
    execute!(stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste, mouse)?;
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(FRAME_BYTES, stdout())))
}

async fn run_program(mut command: Command, keyboard: &mut Keyboard) -> io::Result<io::Result<ExitStatus>> {
    leave_screen();
    keyboard.set_mode(Mode::Paused).await;
    disable_raw_mode()?;
    let ending = command.status().await;
    enable_raw_mode()?;
    keyboard.set_mode(Mode::Events).await;
    Ok(ending)
}

async fn hand_over(handover: Handover, keyboard: &mut Keyboard) -> io::Result<()> {
    match handover {
        Handover::Shell(session) => {
            leave_screen();
            shell::attach(*session, keyboard).await
        }
        Handover::Program(command, ending) => {
            run_program(*command, keyboard).await.map(|ended| drop(ending.send(ended)))
        }
    }
}

/// `stopped` must not end on SIGINT, which is also what ctrl-c sends while another program has the terminal.
pub async fn run(mut app: App, appearance: Appearance, stopped: impl Future<Output = ()>) -> io::Result<()> {
    let (mut interrupts, _restore) = (signal(SignalKind::interrupt())?, Restore);
    let mut terminal = take_screen(appearance.mouse)?;
    let report = std::panic::take_hook();
    // After a panic in a feed the screen would go on, showing data that no longer moves.
    std::panic::set_hook(Box::new(move |panic| {
        drop(Restore);
        report(panic);
        std::process::exit(PANICKED);
    }));
    let (mut keyboard, (to_terminal, mut handovers)) = (Keyboard::start(), mpsc::channel(1));
    app.handles.runner.terminal = Some(to_terminal);
    tokio::pin!(stopped);
    let (handles, mut focus, mut asked_about) = (app.handles.clone(), Vec::new(), crate::cluster::Interest::default());
    let (mut observations, mut bell) = (handles.runner.observations.clone(), Bell::new(app.banner.notice));
    let mut newest = Arc::clone(&observations.borrow());
    loop {
        terminal.draw(|frame| {
            app.draw(frame);
            appearance.apply(frame.buffer_mut());
        })?;
        let on_screen = app.nodes_on_screen();
        if on_screen != focus && handles.notify_engine(Event::Focus(on_screen.clone())).now_or_never().is_some() {
            focus = on_screen;
        }
        let interest = app.interest();
        if interest != asked_about
            && handles.notify_engine(Event::AskedAbout(interest.clone())).now_or_never().is_some()
        {
            asked_about = interest;
        }
        let mut next = tokio::select! {
            // A key does not wait for a frame that only brings new data.
            biased;
            () = &mut stopped => return Ok(()),
            _ = interrupts.recv() => return Ok(()),
            stroke = keyboard.strokes.recv() => stroke,
            Some(handover) = handovers.recv() => {
                tokio::select! {
                    () = &mut stopped => return Ok(()),
                    ended = hand_over(handover, &mut keyboard) => ended?,
                }
                (terminal, interrupts) = (take_screen(appearance.mouse)?, signal(SignalKind::interrupt())?);
                None
            }
            Ok(()) = observations.changed() => {
                let observation = Arc::clone(&observations.borrow_and_update());
                if let Some(ring) = bell.ring(&observation) {
                    execute!(stdout(), Print(ring))?;
                }
                app.show(Arc::clone(&observation));
                // Freeing what has since changed in a large cluster takes as long as several frames.
                let previous = std::mem::replace(&mut newest, observation);
                tokio::spawn(async { drop(previous) });
                None
            }
            () = sleep(SHORTEST_FRAME).then(|()| handles.redraw.notified()) => None,
            () = sleep(SHORTEST_FRAME * 3), if app.is_playing() => None,
        };
        // Keys that have queued up share one frame.
        while let Some(stroke) = next {
            next = keyboard.strokes.try_recv().ok();
            let Keystroke::Event(event) = stroke? else { continue };
            match app.handle(&event) {
                Some(Request::Quit) => return Ok(()),
                Some(Request::Suspend) => {
                    drop(Restore);
                    kill_process(getpid(), Signal::TSTP)?;
                    terminal = take_screen(appearance.mouse)?;
                }
                Some(Request::Run(invocation)) => {
                    let ended = tokio::select! {
                        () = &mut stopped => return Ok(()),
                        ended = run_program(invocation.process(), &mut keyboard) => ended?,
                    };
                    let name = &invocation.command.name;
                    app.notify(ended.map_or_else(
                        |why| format!("{name} did not start: {why}"),
                        |status| format!("{name} ended with {status}"),
                    ));
                    (terminal, interrupts) = (take_screen(appearance.mouse)?, signal(SignalKind::interrupt())?);
                }
                Some(Request::Copy(text)) => execute!(stdout(), CopyToClipboard::to_clipboard_from(text))?,
                Some(Request::Mutes(mutes)) => handles.notify_engine(Event::Mutes(mutes)).await,
                Some(Request::Acknowledge(finding)) => handles.notify_engine(Event::Acknowledged(finding)).await,
                None => {}
            }
        }
    }
}
