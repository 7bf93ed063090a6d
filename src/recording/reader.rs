//! Reads recordings back into an engine.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::entry::Entry;
use super::format;
use super::format::Chunk;
use crate::engine::{Engine, Observation};
use crate::model::{NotChecked, Time, counted, seconds};
use crate::rules::RULES;

const LONGEST_SEAM: Duration = seconds(5);
/// One or more files, in the order in which they were written.
#[derive(Clone)]
pub struct Recording {
    files: Vec<Arc<File>>,
}

/// A position in a recording, with the engine as it was there.
#[derive(Clone, Default)]
pub struct Playhead {
    file: usize,
    offset: u64,
    engine: Option<Engine>,
    /// Something was lost since the last keyframe, so what follows does not fit the engine's state.
    is_out_of_step: bool,
    /// How many damaged stretches lie before it.
    damage: usize,
    pub time: Option<Time>,
}

impl Recording {
    pub fn of(file: File) -> io::Result<Self> {
        Chunk::at(&file, 0)?;
        let recording = Self { files: vec![Arc::new(file)] };
        let mut head = Playhead::default();
        while head.engine.is_none() {
            if !head.advance(&recording, None) {
                return Err(io::Error::other("this recording has no complete chunk to start playing from"));
            }
        }
        Ok(recording)
    }

    pub fn over(files: Vec<Arc<File>>) -> Self {
        Self { files }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.files.iter().map(Arc::as_ptr).eq(other.files.iter().map(Arc::as_ptr))
    }
    /// Goes on with another.
    pub fn then(mut self, next: Self) -> Self {
        self.files.extend(next.files);
        self.files.sort_by_cached_key(|file| Chunk::at(file, 0).ok().flatten().map(|chunk| chunk.time));
        self
    }

    /// The first and the last moment.
    pub fn span(&self) -> Option<(Time, Time)> {
        let chunks = |file: &Arc<File>| {
            let file = Arc::clone(file);
            let mut offset = Some(0);
            std::iter::from_fn(move || {
                loop {
                    let here = offset?;
                    let chunk = Chunk::at(&file, here).ok().flatten();
                    let is_followed = |chunk: &Chunk| Chunk::at(&file, chunk.end()).is_ok_and(|next| next.is_some());
                    offset = chunk.filter(is_followed).map(Chunk::end).or_else(|| format::next_header(&file, here));
                    if let Some(chunk) = chunk {
                        return Some(chunk.time);
                    }
                }
            })
        };
        Some((
            self.files.iter().find_map(|file| chunks(file).next())?,
            self.files.iter().rev().find_map(|file| chunks(file).last())?,
        ))
    }

    pub fn last_moment(&self) -> Observation {
        let mut head = Playhead::default();
        while head.advance(self, None) {}
        head.observation()
    }
}

impl Playhead {
    /// Plays the next chunk, unless it ends after `until`. Returns whether it moved.
    pub fn advance(&mut self, recording: &Recording, until: Option<Time>) -> bool {
        let Some(file) = recording.files.get(self.file) else { return false };
        let chunk = Chunk::at(file, self.offset).ok().flatten();
        if self.engine.is_some() && chunk.zip(until).is_some_and(|(chunk, until)| chunk.time > until) {
            return false;
        }
        if let Some((chunk, entries)) = chunk.and_then(|chunk| Some((chunk, chunk.entries(file)?))) {
            // Files that do not follow each other, or a file's torn tail, leave a hole.
            self.is_out_of_step |=
                self.offset == 0 && self.time.is_some_and(|last| chunk.time.since(last) > LONGEST_SEAM);
            for entry in entries {
                self.play(entry);
            }
            (self.offset, self.time) = (chunk.end(), Some(chunk.time));
        } else if let Some(offset) = format::next_header(file, self.offset) {
            (self.offset, self.is_out_of_step, self.damage) = (offset, true, self.damage + 1);
        } else if self.file + 1 < recording.files.len() {
            self.is_out_of_step |= file.metadata().is_ok_and(|facts| self.offset < facts.len());
            (self.file, self.offset) = (self.file + 1, 0);
        } else {
            // A torn tail, or one that is still being written.
            return false;
        }
        true
    }

    fn play(&mut self, entry: Entry) {
        match (entry, self.engine.as_mut().filter(|_| !self.is_out_of_step)) {
            (Entry::Keyframe { seamless: true, .. }, Some(_)) | (Entry::Input(_) | Entry::Step(_), None) => {}
            (Entry::Keyframe { setup, .. }, _) => {
                (self.engine, self.is_out_of_step) = (Some(Engine::from_setup(setup)), false);
            }
            (Entry::Input(input), Some(engine)) => engine.apply(input),
            (Entry::Step(now), Some(engine)) => drop(engine.step(now)),
        }
    }

    pub fn observation(&self) -> Observation {
        let mut observation = self.engine.as_ref().map(Engine::observation).unwrap_or_default();
        observation.is_recorded = true;
        if self.is_out_of_step {
            let reason = format!(
                "the recording is damaged in {}, and cannot be played past {}",
                counted(self.damage, "place"),
                observation.now
            )
            .into();
            let cluster = observation.clusters.first().map(|cluster| cluster.name.clone()).unwrap_or_default();
            observation.not_checked.insert(
                0,
                NotChecked { cluster, site: None, rules: RULES.iter().map(|rule| rule.id).collect(), reason },
            );
            observation.synced = false;
        }
        observation
    }
}
