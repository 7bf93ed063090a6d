//! What unit tests share.

mod cluster;
mod feed;
mod findings;
mod jobs;

pub use self::feed::metrics_of;
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};

pub use self::cluster::{START, TestCluster, dc1, east};

pub fn seeded() -> Config {
    Config { cases: 200, rng_seed: RngSeed::Fixed(4646), failure_persistence: None, ..Config::default() }
}

/// Holds a page's tail, from its marker on, to `generated`. `UPDATE_DOCS=1` rewrites it.
pub fn assert_generated(page: &str, generated: &str) {
    const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -->\n\n";
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let text = std::fs::read_to_string(&path).unwrap();
    let (head, tail) = text.split_once(MARKER).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, format!("{head}{MARKER}{generated}")).unwrap();
    }
    assert!(tail == generated, "{page} is out of date: run UPDATE_DOCS=1 cargo test");
}

/// Waits for another thread. The limit ends a hung test, and measures nothing.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(value) = probe() {
            return value;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting");
}

/// A gzipped tar.
pub fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    crate::demo::archive(files).unwrap()
}
