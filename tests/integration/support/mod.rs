pub mod console;
pub mod jobs;
pub mod lab;
pub mod mock;
pub mod pki;
pub mod pty;

use std::time::{Duration, Instant};

/// The first `Some` within the time. The limits are generous: they end a hung test, and measure nothing.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_mins(2);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(150));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// A directory that `tests/run` sweeps if the run is interrupted.
pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(std::env::var_os("NOMADSCOPE_TEST_RUN").map_or_else(std::env::temp_dir, Into::into)).unwrap()
}

pub fn signal(name: &str, process: u32) {
    let mut kill = std::process::Command::new("sh");
    kill.args(["-c", &format!("kill -{name} {process} 2>/dev/null")]).status().unwrap();
}

pub fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
