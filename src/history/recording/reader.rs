//! Reads recordings back into an engine.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel};

use super::conclusions::ConclusionReader;
use super::entry::Entry;
use super::file::RecordingFile;
use super::format::{self, Chunk};
use crate::diagnosis::rules::RULES;
use crate::engine::Engine;
use crate::history::prelude::*;

const LONGEST_SEAM: Duration = seconds(5);
/// Playing this much of a busy recording takes less time than loading a keyframe.
const WORTH_A_JUMP: Duration = seconds(15);
/// In chunks.
const READ_AHEAD: usize = 40;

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
#[derive(Default)]
pub struct Playhead {
    file: usize,
    offset: u64,
    /// The next chunks, each with its offset, as other threads finish them.
    decoded: VecDeque<(u64, Receiver<Option<Vec<Entry>>>)>,
    engine: Option<Engine>,
    /// `None` in a recording from before format 3, where the engine runs the rules again.
    conclusions: Option<ConclusionReader>,
    /// Something was lost since the last keyframe, so what follows does not fit the engine's state.
    is_out_of_step: bool,
    /// How many damaged stretches lie before it.
    damage: usize,
    pub time: Option<Time>,
}

impl Recording {
    pub fn of(file: impl RecordingFile + 'static) -> io::Result<Self> {
        Chunk::at(&file, 0)?;
        let mut chunks =
            std::iter::successors(format::chunk_from(&file, 0), |last| format::chunk_from(&file, last.end()));
        if !chunks.any(|chunk| chunk.is_keyframe || chunk.version == 1) {
            return Err(io::Error::other("this recording has no complete chunk to start playing from"));
        }
        Ok(Self::finished(Arc::new(file)))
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
        while head.advance(self, time) {}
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
            if head.advance(recording, time) && head.engine.is_some() {
                *self = head;
                return;
            }
        }
    }

    /// Plays the next chunk, unless it ends after `until`. Returns whether it moved.
    pub fn advance(&mut self, recording: &Recording, until: Time) -> bool {
        let Some(file) = recording.files.get(self.file).map(|part| &*part.file) else { return false };
        let chunk = Chunk::at(file, self.offset).ok().flatten();
        if self.engine.is_some() && chunk.is_some_and(|chunk| chunk.time > until) {
            return false;
        }
        if let Some(chunk) = chunk.filter(|chunk| {
            chunk.is_repetition && self.time == Some(chunk.time) && self.engine.is_some() && !self.is_out_of_step
        }) {
            self.offset = chunk.end();
        } else if let Some((chunk, entries)) = chunk.and_then(|chunk| Some((chunk, self.decode(chunk, file, until)?))) {
            // Files that do not follow each other, or a file's torn tail, leave a hole.
            self.is_out_of_step |= chunk.is_repetition
                || (self.offset == 0 && self.time.is_some_and(|last| chunk.time.since(last) > LONGEST_SEAM));
            for entry in entries {
                self.play(entry);
            }
            (self.offset, self.time) = (chunk.end(), Some(chunk.time));
        } else if let Some(offset) = format::next_header(file, self.offset) {
            (self.offset, self.is_out_of_step, self.damage) = (offset, true, self.damage + 1);
        } else if let Some(next) = self.next_file(recording) {
            self.is_out_of_step |= self.offset < file.size();
            (self.file, self.offset, self.decoded) = (next, 0, VecDeque::new());
        } else {
            // A torn tail, or one that is still being written.
            return false;
        }
        true
    }

    /// Those that follow it by `until` are decoded while it is played, up to the next keyframe, which may be skipped.
    fn decode(&mut self, chunk: Chunk, file: &dyn RecordingFile, until: Time) -> Option<Vec<Entry>> {
        if let Some((_, entries)) = self.decoded.pop_front().filter(|(offset, _)| *offset == chunk.offset) {
            return entries.recv().ok()?;
        }
        let entries = chunk.body(file).and_then(|body| chunk.decode(&body));
        let next =
            |last: &Chunk| Chunk::at(file, last.end()).ok()?.filter(|next| !next.is_keyframe && next.time <= until);
        let start = |chunk: Chunk| {
            // Read here, since a file in an allocation would hold up threads that the live engine uses too.
            let (body, (sender, entries)) = (chunk.body(file), channel());
            rayon::spawn_fifo(move || drop(sender.send(body.and_then(|body| chunk.decode(&body)))));
            (chunk.offset, entries)
        };
        self.decoded = std::iter::successors(next(&chunk), next).take(READ_AHEAD).map(start).collect();
        entries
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
            (Entry::Keyframe { seamless: true, .. }, Some(_)) => {}
            (Entry::Keyframe { setup, .. }, _) => {
                // The old state goes first, so that two are never held.
                (self.engine, self.conclusions, self.is_out_of_step) = (None, None, false);
                self.engine = Some(Engine::from_setup(setup));
            }
            (_, None) => {}
            (Entry::Input(input), Some(engine)) => engine.apply(input),
            (Entry::Step(now), Some(engine)) if self.conclusions.is_some() => engine.step_without_rules(now),
            (Entry::Step(now), Some(engine)) => drop(engine.step(now)),
            (Entry::Concluded(concluded), Some(engine)) => {
                if self.conclusions.get_or_insert_default().read(concluded, engine).is_none() {
                    (self.is_out_of_step, self.damage) = (true, self.damage + 1);
                }
            }
        }
    }

    pub fn observation(&mut self) -> Observation {
        let mut observation = self.engine.as_ref().map(Engine::observation).unwrap_or_default();
        if let Some(conclusions) = &mut self.conclusions {
            if conclusions.load().is_none() && !self.is_out_of_step {
                (self.is_out_of_step, self.damage) = (true, self.damage + 1);
            }
            observation = conclusions.shown_with(observation);
        }
        observation.is_recorded = true;
        if self.is_out_of_step || self.engine.is_none() {
            let reason = format!(
                "the recording is damaged in {}, and cannot be played past {}",
                counted(self.damage.max(1), "place"),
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
