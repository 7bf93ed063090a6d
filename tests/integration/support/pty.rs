//! The binary in a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::console::{BINARY, Console};
use super::{eventually, until};

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    parser: Arc<Mutex<vt100::Parser>>,
    modes_at_start: String,
}

impl Terminal {
    pub fn open(console: &Console, arguments: &[&str], cols: u16, rows: u16) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let modes_at_start = format!("{:?}", pair.master.get_termios());
        let mut command = CommandBuilder::new(BINARY);
        command.args(arguments);
        command.cwd(console.home());
        command.env_clear();
        console.variables.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let parser = Arc::new(Mutex::new(vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0)));
        let (shared, mut output) = (Arc::clone(&parser), pair.master.try_clone_reader().unwrap());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                shared.lock().unwrap().process(&buffer[..count]);
            }
        });
        Self { keyboard: pair.master.take_writer().unwrap(), master: pair.master, child, parser, modes_at_start }
    }

    pub fn screen(&self) -> String {
        self.parser.lock().unwrap().screen().contents()
    }

    /// Once it no longer changes, without the spaces that end its lines.
    pub fn settled(&self) -> String {
        let mut before = String::new();
        eventually("the screen to settle", || {
            let now = self.screen().lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
            (std::mem::replace(&mut before, now.clone()) == now).then_some(now)
        })
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn shows(&mut self, texts: &[&str]) -> &mut Self {
        until(&format!("{texts:?} on screen"), || texts.iter().all(|text| self.screen().contains(text)));
        self
    }

    /// Types a plan's target. An enter that follows at once is taken for a paste.
    pub fn confirm(&mut self, target: &str) -> &mut Self {
        self.shows(&[&format!("To go ahead, type {target}")]).press(target).shows(&[&format!("> {target}")]);
        std::thread::sleep(std::time::Duration::from_millis(300));
        self.press("\r")
    }

    /// Opens the entry of a menu that has this text.
    pub fn choose(&mut self, text: &str) -> &mut Self {
        let screen = self.shows(&["ACTIONS", text]).screen();
        let row = |text: &str| screen.lines().position(|line| line.contains(text)).unwrap();
        self.press(&"j".repeat(row(text) - row("›"))).press("\r")
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.parser.lock().unwrap().screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub fn process(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    #[track_caller]
    pub fn ends_restored(&mut self) {
        assert!(eventually("the dashboard to end", || self.child.try_wait().unwrap()).success());
        until("the normal screen and the cursor", || {
            let parser = self.parser.lock().unwrap();
            !(parser.screen().alternate_screen() || parser.screen().hide_cursor() || parser.screen().bracketed_paste())
        });
        assert_eq!(format!("{:?}", self.master.get_termios()), self.modes_at_start);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the screen was:\n{}", self.screen());
        }
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = (self.child.kill(), self.child.wait());
        }
    }
}
