//! Reads the terminal on a thread of its own: as events for the dashboard, as plain bytes for a shell, or not at all.
//!
//! crossterm's default source is edge-triggered, and loses a key that arrives together with a resize. Its
//! `use-dev-tty` source does not.

use std::io;
use std::time::Duration;

use crossterm::event::{self, Event as TerminalEvent, KeyCode, KeyEvent, KeyModifiers};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::sync::{mpsc, watch};

/// How soon the thread notices a change of mode. crossterm sleeps for the whole milliseconds that are left and spins for
/// the rest, which for a round number would be nearly a millisecond each time.
const TURN: Duration = Duration::from_micros(100_050);

pub enum Keystroke {
    Event(TerminalEvent),
    Bytes(Vec<u8>),
}

#[derive(Clone, Copy)]
pub enum Mode {
    Events,
    Bytes,
    /// Another program reads the terminal.
    Paused,
}

pub struct Keyboard {
    pub strokes: mpsc::Receiver<io::Result<Keystroke>>,
    mode: watch::Sender<Mode>,
}

impl Keyboard {
    pub fn start() -> Self {
        let ((sender, strokes), (mode, wanted)) = (mpsc::channel(256), watch::channel(Mode::Events));
        std::thread::spawn(move || {
            while !sender.is_closed() {
                let mode = *wanted.borrow();
                let read = match mode {
                    Mode::Events => read_event(),
                    Mode::Bytes => read_bytes(),
                    Mode::Paused => {
                        std::thread::sleep(TURN);
                        continue;
                    }
                };
                if let Some(stroke) = read.transpose() {
                    let _ = sender.blocking_send(stroke);
                }
            }
        });
        Self { strokes, mode }
    }

    /// Returns once the thread reads in the new way.
    pub async fn set_mode(&self, mode: Mode) {
        self.mode.send_replace(mode);
        tokio::time::sleep(TURN * 3 / 2).await;
    }
}

fn read_event() -> io::Result<Option<Keystroke>> {
    // An enter that was typed before the terminal went raw arrives as a line feed, which is ctrl-j.
    let line_feed = TerminalEvent::Key(KeyEvent::new(KeyCode::Char('j'), KeyModifiers::CONTROL));
    let event = event::poll(TURN)?.then(event::read).transpose()?;
    Ok(event.map(|event| {
        Keystroke::Event(if event == line_feed { TerminalEvent::Key(KeyCode::Enter.into()) } else { event })
    }))
}

fn read_bytes() -> io::Result<Option<Keystroke>> {
    let (input, mut buffer) = (rustix::stdio::stdin(), [0; 4096]);
    let time_limit = Timespec::try_from(TURN).ok();
    match poll(&mut [PollFd::new(&input, PollFlags::IN)], time_limit.as_ref()) {
        Ok(0) | Err(rustix::io::Errno::INTR) => Ok(None),
        ready => match ready.and_then(|_| rustix::io::read(input, &mut buffer))? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            count => Ok(Some(Keystroke::Bytes(buffer[..count].to_vec()))),
        },
    }
}
