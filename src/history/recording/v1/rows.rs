//! Allocations and registrations, which are nearly all of a large region. Since format 3 a chunk holds them apart from its
//! JSON, in postcard's encoding and with each string once.
//!
//! Fields have no names here, so any change to these types needs a new version of the format.

use serde::{Deserialize, Serialize};

use crate::client::input::{Event, Input};
use crate::client::resources::Reply;
use crate::history::prelude::*;
use crate::history::recording::entry::Entry;

/// A position in the chunk's list of strings.
type Word = usize;

#[derive(Serialize, Deserialize)]
struct PackedAllocation {
    id: Word,
    name: Word,
    job: (Word, Word),
    group: Word,
    job_version: Option<u64>,
    node: (Word, Word),
    desired: (Word, Word),
    status: Word,
    replacement: Option<Word>,
    canary: bool,
    has_timed_out: bool,
    deployment_healthy: Option<bool>,
    times: (Time, Time),
    indexes: (u64, u64),
    ports: Option<Vec<(Word, Word, u16, u16)>>,
    reserved: Option<(u64, u64, u64)>,
    tasks: Option<Vec<PackedTask>>,
}

#[derive(Serialize, Deserialize)]
struct PackedTask {
    name: Word,
    state: Word,
    failed: bool,
    restarts: u64,
    started: Option<Time>,
    events: Vec<(Time, Word, Word, bool, bool, Duration)>,
}

#[derive(Serialize, Deserialize)]
struct PackedRegistration {
    id: PackedId,
    service: (Word, Word),
    node: Word,
    allocation: Option<Word>,
    address: Word,
    inherits_address: bool,
    port: u16,
    tags: Vec<Word>,
    health: super::objects::Health,
    failing: Vec<Word>,
    upstreams: Vec<Word>,
    indexes: (u64, u64),
}

#[derive(Serialize, Deserialize)]
enum PackedId {
    Whole(Word),
    /// What comes before and after the allocation's id.
    Around(Word, Word),
}

/// A place in an entry that holds rows.
enum Slot<'a> {
    Allocations(&'a mut Vec<Allocation>),
    Allocation(&'a mut Allocation),
    Registrations(&'a mut Vec<Registration>),
}

/// In the same order before an entry is stored and after it is loaded.
fn slots(entries: &mut [Entry]) -> Vec<Slot<'_>> {
    let inputs = entries.iter_mut().flat_map(|entry| match entry {
        Entry::Keyframe { setup, .. } => &mut setup.inputs[..],
        Entry::Input(input) => std::slice::from_mut(input),
        Entry::Step(_) | Entry::Concluded(_) => &mut [],
    });
    let mut slots = Vec::new();
    for Input { event, .. } in inputs {
        match event {
            Event::Site(_, Update::Allocations(listing)) => slots.push(Slot::Allocations(&mut listing.rows)),
            Event::Site(_, Update::Catalog(catalog)) => slots.push(Slot::Registrations(&mut catalog.registrations)),
            Event::Site(_, Update::Events(_, changes)) => {
                slots.extend(changes.iter_mut().filter_map(Change::allocation_mut).map(Slot::Allocation));
            }
            Event::Reply(_, reply) => match &mut **reply {
                Reply::JobAllocations(_, Ok(listing)) => slots.push(Slot::Allocations(&mut listing.rows)),
                Reply::Service(_, Ok(listing)) => slots.push(Slot::Registrations(&mut listing.rows)),
                _ => {}
            },
            _ => {}
        }
    }
    slots
}

/// Leaves the entries without their rows. `None` if they have no place for any.
pub fn take(entries: &mut [Entry]) -> postcard::Result<Option<Vec<u8>>> {
    let (mut words, mut counts, mut rows) = (Packer::default(), Vec::new(), Vec::new());
    for slot in slots(entries) {
        let (allocations, registrations) = match slot {
            Slot::Allocations(own) => (std::mem::take(own), Vec::new()),
            Slot::Allocation(own) => (vec![std::mem::take(own)], Vec::new()),
            Slot::Registrations(own) => (Vec::new(), std::mem::take(own)),
        };
        counts.push((allocations.len(), registrations.len()));
        for allocation in allocations {
            rows = postcard::to_extend(&words.allocation(allocation), rows)?;
        }
        for registration in registrations {
            rows = postcard::to_extend(&words.registration(registration), rows)?;
        }
    }
    if counts.is_empty() {
        return Ok(None);
    }
    Ok(Some([postcard::to_stdvec(&(words.in_order, counts))?, rows].concat()))
}

/// Those of each slot.
#[derive(Default)]
pub struct Rows(Vec<(Vec<Allocation>, Vec<Registration>)>);

pub fn unpack(bytes: &[u8], is_keyframe: bool) -> Option<Rows> {
    let ((words, counts), mut rest) = postcard::take_from_bytes::<(Vec<&str>, Vec<(usize, usize)>)>(bytes).ok()?;
    // Nothing comes before a keyframe with which its strings could be shared.
    let text = if is_keyframe { Text::unshared } else { Text::new };
    let mut words = Unpacker { texts: words.into_iter().map(text).collect(), last_tags: Default::default() };
    let of_slot = |(allocations, registrations)| {
        Some((
            next_rows(&mut rest, allocations, |packed| words.allocation(packed))?,
            next_rows(&mut rest, registrations, |packed| words.registration(packed))?,
        ))
    };
    counts.into_iter().map(of_slot).collect::<Option<_>>().map(Rows)
}

fn next_rows<P: serde::de::DeserializeOwned, R>(
    rest: &mut &[u8],
    count: usize,
    mut load: impl FnMut(P) -> Option<R>,
) -> Option<Vec<R>> {
    // No row is shorter, so a wrong count cannot ask for much more memory than the bytes would take as rows.
    const SHORTEST_ROW: usize = 14;
    let mut rows = Vec::with_capacity(count.min(rest.len() / SHORTEST_ROW));
    for _ in 0..count {
        let (packed, after) = postcard::take_from_bytes(rest).ok()?;
        rows.push(load(packed)?);
        *rest = after;
    }
    Some(rows)
}

impl Rows {
    /// `None` if they do not fit the entries.
    pub fn put_back(self, entries: &mut [Entry]) -> Option<()> {
        let slots = Some(slots(entries)).filter(|slots| slots.len() == self.0.len())?;
        for (slot, (mut allocations, registrations)) in slots.into_iter().zip(self.0) {
            match slot {
                Slot::Allocations(own) => *own = allocations,
                Slot::Allocation(own) => *own = allocations.pop()?,
                Slot::Registrations(own) => *own = registrations,
            }
        }
        Some(())
    }
}

#[derive(Default)]
struct Packer {
    positions: foldhash::HashMap<Text, Word>,
    in_order: Vec<Text>,
}

impl Packer {
    fn word(&mut self, text: &str) -> Word {
        if let Some(position) = self.positions.get(text) {
            return *position;
        }
        let (text, position) = (Text::new(text), self.in_order.len());
        self.in_order.push(text.clone());
        self.positions.insert(text, position);
        position
    }

    fn words(&mut self, texts: &[Text]) -> Vec<Word> {
        texts.iter().map(|text| self.word(text)).collect()
    }

    fn allocation(&mut self, allocation: Allocation) -> PackedAllocation {
        let Allocation {
            id,
            name,
            job,
            group,
            job_version,
            node,
            node_name,
            desired,
            desired_description,
            status,
            replacement,
            canary,
            has_timed_out,
            deployment_healthy,
            created,
            modified,
            modify_index,
            plan_index,
            ports,
            reserved,
            tasks,
        } = allocation;
        PackedAllocation {
            id: self.word(&id),
            name: self.word(&name),
            job: (self.word(&job.namespace), self.word(&job.name)),
            group: self.word(&group),
            node: (self.word(&node), self.word(&node_name)),
            desired: (self.word(desired.as_ref()), self.word(&desired_description)),
            status: self.word(status.as_ref()),
            replacement: replacement.map(|id| self.word(&id)),
            times: (created, modified),
            indexes: (modify_index, plan_index),
            ports: ports.map(|ports| {
                ports
                    .iter()
                    .map(|Port { label, host, value, to }| (self.word(label), self.word(host), *value, *to))
                    .collect()
            }),
            reserved: reserved.map(|Capacity { cpu, memory, disk }| (cpu, memory, disk)),
            tasks: tasks.map(|tasks| tasks.iter().map(|task| self.task(task)).collect()),
            job_version,
            canary,
            has_timed_out,
            deployment_healthy,
        }
    }

    fn task(&mut self, TaskState { name, state, failed, restarts, started, events }: &TaskState) -> PackedTask {
        let (name, state) = (self.word(name), self.word(state.as_ref()));
        let events = events.iter().map(|TaskEvent { at, kind, message, out_of_memory, fails_task, start_delay }| {
            (*at, self.word(kind.as_ref()), self.word(message), *out_of_memory, *fails_task, *start_delay)
        });
        PackedTask { name, state, failed: *failed, restarts: *restarts, started: *started, events: events.collect() }
    }

    fn registration(&mut self, registration: Registration) -> PackedRegistration {
        let Registration {
            id,
            service,
            node,
            allocation,
            address,
            inherits_address,
            port,
            tags,
            health,
            failing,
            upstreams,
            create_index,
            modify_index,
        } = registration;
        PackedRegistration {
            id: match allocation.as_ref().and_then(|own| id.split_once(&**own)) {
                Some((before, after)) => PackedId::Around(self.word(before), self.word(after)),
                None => PackedId::Whole(self.word(&id)),
            },
            service: (self.word(&service.namespace), self.word(&service.name)),
            node: self.word(&node),
            allocation: allocation.map(|id| self.word(&id)),
            address: self.word(&address),
            tags: self.words(&tags),
            health: super::convert::Stores::store(health),
            failing: self.words(&failing),
            upstreams: self.words(&upstreams),
            indexes: (create_index, modify_index),
            inherits_address,
            port,
        }
    }
}

struct Unpacker {
    texts: Vec<Text>,
    /// Nearly all instances of a service have the same, and share them.
    last_tags: (Vec<Word>, Arc<[Text]>),
}

impl Unpacker {
    fn str(&self, word: Word) -> Option<&str> {
        self.texts.get(word).map(AsRef::as_ref)
    }

    fn text(&self, word: Word) -> Option<Text> {
        self.texts.get(word).cloned()
    }

    fn texts(&self, words: Vec<Word>) -> Option<Box<[Text]>> {
        all(words, |word| self.text(word)).map(Into::into)
    }

    fn key(&self, (namespace, name): (Word, Word)) -> Option<Key> {
        Some(Key { namespace: self.text(namespace)?, name: self.text(name)? })
    }

    fn allocation(&self, packed: PackedAllocation) -> Option<Allocation> {
        let port =
            |(label, host, value, to)| Some(Port { label: self.text(label)?, host: self.text(host)?, value, to });
        Some(Allocation {
            id: self.text(packed.id)?,
            name: self.text(packed.name)?,
            job: self.key(packed.job)?,
            group: self.text(packed.group)?,
            job_version: packed.job_version,
            node: self.text(packed.node.0)?,
            node_name: self.text(packed.node.1)?,
            desired: self.str(packed.desired.0)?.into(),
            desired_description: self.text(packed.desired.1)?,
            status: self.str(packed.status)?.into(),
            replacement: packed.replacement.and_then(|id| self.text(id)),
            canary: packed.canary,
            has_timed_out: packed.has_timed_out,
            deployment_healthy: packed.deployment_healthy,
            created: packed.times.0,
            modified: packed.times.1,
            modify_index: packed.indexes.0,
            plan_index: packed.indexes.1,
            ports: if let Some(ports) = packed.ports { Some(all(ports, port)?.into()) } else { None },
            reserved: packed.reserved.map(|(cpu, memory, disk)| Capacity { cpu, memory, disk }),
            tasks: if let Some(tasks) = packed.tasks { Some(all(tasks, |task| self.task(task))?.into()) } else { None },
        })
    }

    fn task(&self, PackedTask { name, state, failed, restarts, started, events }: PackedTask) -> Option<TaskState> {
        let event = |(at, kind, message, out_of_memory, fails_task, start_delay)| {
            let (kind, message) = (self.str(kind)?.into(), self.text(message)?);
            Some(TaskEvent { at, kind, message, out_of_memory, fails_task, start_delay })
        };
        let (name, state, events) = (self.text(name)?, self.str(state)?.into(), all(events, event)?.into());
        Some(TaskState { name, state, failed, restarts, started, events })
    }

    fn registration(&mut self, packed: PackedRegistration) -> Option<Registration> {
        if packed.tags != self.last_tags.0 {
            self.last_tags = (packed.tags.clone(), self.texts(packed.tags)?.into());
        }
        Some(Registration {
            id: match packed.id {
                PackedId::Whole(id) => self.text(id)?,
                PackedId::Around(before, after) => {
                    [self.str(before)?, self.str(packed.allocation?)?, self.str(after)?].concat().into()
                }
            },
            service: self.key(packed.service)?,
            node: self.text(packed.node)?,
            allocation: packed.allocation.and_then(|id| self.text(id)),
            address: self.text(packed.address)?,
            inherits_address: packed.inherits_address,
            port: packed.port,
            tags: Arc::clone(&self.last_tags.1),
            health: super::convert::Stores::load(packed.health),
            failing: self.texts(packed.failing)?,
            upstreams: self.texts(packed.upstreams)?,
            create_index: packed.indexes.0,
            modify_index: packed.indexes.1,
        })
    }
}

/// Unlike `collect`, it allocates once.
fn all<P, R>(packed: Vec<P>, load: impl Fn(P) -> Option<R>) -> Option<Vec<R>> {
    let mut loaded = Vec::with_capacity(packed.len());
    for each in packed {
        loaded.push(load(each)?);
    }
    Some(loaded)
}
