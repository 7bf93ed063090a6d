//! Recordings, and evidence from before we were running. `docs/recordings.md` describes the format.

mod conclusions;
mod deferred;
mod destination;
pub mod entry;
mod file;
pub mod format;
pub mod history;
mod player;
pub mod reader;
mod recorder;
#[cfg(test)]
mod tests;
mod v1;

pub use self::destination::Destination;
pub use self::file::RecordingFile;
pub use self::player::Player;
pub use self::reader::Recording;
pub use self::recorder::{Recorder, RecorderStatus};
