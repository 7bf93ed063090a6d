//! Reads recordings back into an engine.

use super::entry::Entry;
use super::file::RecordingFile;
use super::format::{self, Chunk};
use crate::diagnosis::rules::RULES;
use crate::engine::Engine;
use crate::history::prelude::*;

const LONGEST_SEAM: Duration = seconds(5);
/// Loading a keyframe takes about as long as playing this much of a busy recording.
const WORTH_A_JUMP: Duration = seconds(15);
/// One or more files, in the order in which they were written.
#[derive(Clone)]
pub struct Recording {
    files: Vec<Part>,
}

#[derive(Clone)]
struct Part {
    file: Arc<dyn RecordingFile>,
    /// Kept for a file that is not followed as it grows, so that no screen waits for a read of it.
    span: Option<(Time, Time)>,
}

impl Part {
    fn span(&self) -> Option<(Time, Time)> {
        self.span.or_else(|| {
            let file = &*self.file;
            Some((format::chunk_from(file, 0)?.time, format::chunks_before(file, file.size()).next()?.time))
        })
    }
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
    pub fn of(file: impl RecordingFile + 'static) -> io::Result<Self> {
        Chunk::at(&file, 0)?;
        let recording = Self::finished(Arc::new(file));
        let mut head = Playhead::default();
        while head.engine.is_none() {
            if !head.advance(&recording, None) {
                return Err(io::Error::other("this recording has no complete chunk to start playing from"));
            }
        }
        Ok(recording)
    }

    /// As far as it goes now.
    pub fn finished(file: Arc<dyn RecordingFile>) -> Self {
        let part = Part { file, span: None };
        Self { files: vec![Part { span: part.span(), ..part }] }
    }

    /// The last may still be written to.
    pub fn over(files: Vec<Arc<impl RecordingFile + 'static>>) -> Self {
        Self { files: files.into_iter().map(|file| Part { file, span: None }).collect() }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let address = |part: &Part| Arc::as_ptr(&part.file).cast::<()>();
        self.files.iter().map(address).eq(other.files.iter().map(address))
    }

    /// Goes on with another.
    pub fn then(mut self, next: Self) -> Self {
        self.files.extend(next.files);
        self.files.sort_by_cached_key(Part::span);
        self
    }

    /// The first and the last moment.
    pub fn span(&self) -> Option<(Time, Time)> {
        self.files.iter().filter_map(Part::span).reduce(|(first, last), (from, to)| (first.min(from), last.max(to)))
    }

    /// Where a reader can begin in order to get to `time`, the nearest first. Format 1 marks no such places.
    fn keyframes_until(&self, time: Time) -> impl Iterator<Item = (usize, Chunk)> {
        let spans = self.files.iter().enumerate().filter_map(|(position, part)| Some((position, part, part.span()?)));
        let nearest = spans.filter(|(.., (first, _))| *first <= time).max_by_key(|(.., (_, last))| time.min(*last));
        nearest.into_iter().flat_map(move |(position, part, _)| {
            format::keyframes_until(&*part.file, time).map(move |chunk| (position, chunk))
        })
    }

    /// The last that was recorded by `time`.
    pub fn moment(&self, time: Time) -> Observation {
        let mut head = Playhead::default();
        head.skip_towards(self, time);
        while head.advance(self, Some(time)) {}
        head.observation()
    }

    pub fn last_moment(&self) -> Observation {
        self.moment(Time::from_millis(i64::MAX))
    }
}

impl Playhead {
    /// Jumps to the last sound keyframe before `time`, unless playing on from here is as quick.
    pub fn skip_towards(&mut self, recording: &Recording, time: Time) {
        let reached = self.time;
        if reached.is_some_and(|reached| time.since(reached) < WORTH_A_JUMP) {
            return;
        }
        let is_ahead =
            |(_, chunk): &(usize, Chunk)| reached.is_none_or(|reached| chunk.time.since(reached) > WORTH_A_JUMP);
        for (file, chunk) in recording.keyframes_until(time).take_while(is_ahead) {
            let mut head = Self { file, offset: chunk.offset, ..Self::default() };
            if head.advance(recording, None) && head.engine.is_some() {
                *self = head;
                return;
            }
        }
    }

    /// Plays the next chunk, unless it ends after `until`. Returns whether it moved.
    pub fn advance(&mut self, recording: &Recording, until: Option<Time>) -> bool {
        let Some(file) = recording.files.get(self.file).map(|part| &*part.file) else { return false };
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
        } else if let Some(next) = self.next_file(recording) {
            self.is_out_of_step |= self.offset < file.size();
            (self.file, self.offset) = (next, 0);
        } else {
            // A torn tail, or one that is still being written.
            return false;
        }
        true
    }

    /// Consoles that ran side by side leave files that overlap, and one that ended earlier has nothing to add.
    fn next_file(&self, recording: &Recording) -> Option<usize> {
        let mut later = recording.files.iter().enumerate().skip(self.file + 1);
        later
            .find(|(_, part)| part.span().is_some_and(|(_, last)| Some(last) > self.time))
            .map(|(position, _)| position)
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
                NotChecked {
                    cluster,
                    site: None,
                    rules: RULES.iter().map(|rule| rule.id).collect(),
                    reason,
                    blind_spot: None,
                },
            );
            observation.synced = false;
        }
        observation
    }
}
