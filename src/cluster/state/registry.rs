//! A site's service registrations, by service and by allocation.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::{Effects, Map, Scope};
use crate::cluster::{Key, Listing, Mode, Registration, Text, Time, matches, seconds};

const CHANGES_KEPT: usize = 256;
/// Longer than a template may wait before it renders.
const CHANGES_KEPT_FOR: Duration = seconds(900);

/// The instances of one service. Nomad lists them a service at a time, so each pool has indexes of its own.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    /// By node and id.
    pub instances: Vec<Arc<Registration>>,
    /// Listed in Nomad's index of names, but its instances have yet to be read.
    pub unread: bool,
    /// Read once, but the registry has changed since and there are no events to say where.
    pub outdated: bool,
    /// Entries that recently came, went or changed, oldest first. Templates lag behind these.
    pub changes: VecDeque<(Time, Arc<Registration>)>,
    /// We have had the whole pool. Until then an event may be an old one that the stream replays, and is no change.
    known: bool,
    listed_at: u64,
    /// Ids, deleted ones too, with an event that is newer than that list.
    newer: BTreeMap<Text, u64>,
}

impl Pool {
    fn is_forgettable(&self, now: Time) -> bool {
        self.instances.is_empty()
            && self.newer.is_empty()
            && self.changes.iter().all(|(at, _)| now.since(*at) > CHANGES_KEPT_FOR)
    }
    /// Events come in order, so a whole pool is as good as a list at the index of any event that it has had.
    /// Without this, the id of every instance that ever left would be kept.
    fn forget_events_until(&mut self, index: u64) {
        self.listed_at = self.newer.values().copied().filter(|own| *own <= index).fold(self.listed_at, u64::max);
        self.newer.retain(|_, own| *own > index);
    }

    fn index_of(&self, id: &Text) -> u64 {
        self.newer.get(id).map_or(self.listed_at, |index| self.listed_at.max(*index))
    }
}

#[derive(Clone, Default)]
pub struct Registry {
    pools: imbl::OrdMap<Key, Arc<Pool>>,
    /// Nearly every allocation has one or two, for which an `Index` would take twice the memory.
    by_allocation: Map<Text, Arc<[Arc<Registration>]>>,
    /// The index of the last list of names. It is that of the whole registry.
    names_listed_at: Option<u64>,
    unread: imbl::OrdSet<Key>,
    len: usize,
}

impl Registry {
    pub fn pool(&self, service: &Key) -> Option<&Pool> {
        self.pools.get(service).map(Arc::as_ref)
    }

    pub fn instances(&self, service: &Key) -> &[Arc<Registration>] {
        self.pool(service).map_or(&[], |pool| &pool.instances)
    }

    pub fn services(&self) -> impl Iterator<Item = &Key> {
        self.pools.keys()
    }

    pub fn of_allocation(&self, allocation: &Text) -> &[Arc<Registration>] {
        self.by_allocation.get(allocation).map_or(&[], |entries| entries)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn unread(&self) -> impl Iterator<Item = &Key> {
        self.unread.iter()
    }

    /// The unread services that a declared name may stand for.
    pub fn unread_like(&self, namespace: &Text, pattern: &str) -> Option<&Key> {
        let literal = pattern.split("${").next().unwrap_or_default();
        let from_there = self.unread.range(Key::new(namespace, literal)..);
        let mut candidates = from_there.take_while(|key| key.namespace == *namespace && key.name.starts_with(literal));
        candidates.find(|key| matches(pattern, &key.name))
    }

    pub(super) fn restore_changes(&mut self, changes: Vec<(Time, Registration)>) {
        for (at, entry) in changes {
            self.pool_mut(&entry.service.clone()).changes.push_back((at, Arc::new(entry)));
        }
    }

    pub(super) fn forget_indexes(&mut self) {
        self.names_listed_at = None;
        for service in self.services().cloned().collect::<Vec<_>>() {
            let pool = self.pool_mut(&service);
            pool.listed_at = 0;
            pool.newer.clear();
        }
    }

    /// Drops services that are gone, and marks as unread those whose instances events have not kept current.
    pub(super) fn list_names(&mut self, names: Listing<Key>, mode: Mode, at: Time, effects: &mut Effects) {
        if mode == Mode::Polling && self.names_listed_at > Some(names.index) {
            self.forget_indexes();
        }
        let previous = self.names_listed_at.replace(names.index);
        let listed: HashSet<Key> = names.rows.into_iter().collect();
        for service in self.services().filter(|service| !listed.contains(service)).cloned().collect::<Vec<_>>() {
            self.list(&service, Listing { index: names.index, rows: Vec::new() }, at, effects);
            if self.pool(&service).is_some_and(|pool| pool.is_forgettable(at)) {
                self.pools.remove(&service);
            }
        }
        for service in listed {
            if previous.is_none() || !self.pools.contains_key(&service) {
                self.set_unread(&service, true, effects);
            } else if mode == Mode::Polling && previous != Some(names.index) {
                self.pool_mut(&service).outdated = true;
                effects.scopes.insert(Scope::Service(service));
            } else if self.pool(&service).is_some_and(|pool| pool.known && !pool.unread && !pool.newer.is_empty()) {
                self.pool_mut(&service).forget_events_until(previous.unwrap_or(0));
            }
        }
    }

    /// A read of one service.
    pub fn list(&mut self, service: &Key, listing: Listing<Registration>, at: Time, effects: &mut Effects) {
        self.set_unread(service, false, effects);
        let pool = self.pool_mut(service);
        let changed_at = std::mem::replace(&mut pool.known, true).then_some(at);
        pool.outdated = false;
        let overtaken = |entry: &Registration| listing.index < pool.index_of(&entry.id);
        let kept = pool.instances.iter().filter(|entry| overtaken(entry)).cloned();
        let instances = kept.chain(listing.rows.into_iter().filter(|row| !overtaken(row)).map(Arc::new)).collect();
        pool.listed_at = pool.listed_at.max(listing.index);
        pool.newer.retain(|_, index| *index > listing.index);
        self.fill(service, instances, changed_at, effects);
    }

    pub(super) fn apply(&mut self, index: u64, entry: Registration, exists: bool, at: Time, effects: &mut Effects) {
        let service = entry.service.clone();
        if !self.pools.contains_key(&service) && self.names_listed_at.is_some_and(|listed| index <= listed) {
            return;
        }
        let is_new_service = self.names_listed_at.is_some() && !self.pools.contains_key(&service);
        let pool = self.pool_mut(&service);
        pool.known |= is_new_service;
        let changed_at = pool.known.then_some(at);
        if index < pool.index_of(&entry.id) {
            return;
        }
        pool.newer.insert(entry.id.clone(), index);
        let mut instances: Vec<_> = pool.instances.iter().filter(|other| other.id != entry.id).cloned().collect();
        instances.extend(exists.then(|| Arc::new(entry)));
        self.fill(&service, instances, changed_at, effects);
    }

    /// A read of Consul's whole catalog.
    pub(super) fn replace(&mut self, entries: Vec<Registration>, at: Time, effects: &mut Effects) {
        let mut pools: HashMap<Key, Vec<_>> = self.services().map(|service| (service.clone(), Vec::new())).collect();
        for entry in entries {
            pools.entry(entry.service.clone()).or_default().push(Arc::new(entry));
        }
        let is_first = self.pools.is_empty();
        for (service, instances) in pools {
            self.fill(&service, instances, (!is_first).then_some(at), effects);
            if self.pool(&service).is_some_and(|pool| pool.is_forgettable(at)) {
                self.pools.remove(&service);
            }
        }
    }

    fn pool_mut(&mut self, service: &Key) -> &mut Pool {
        Arc::make_mut(self.pools.entry(service.clone()).or_default())
    }

    fn set_unread(&mut self, service: &Key, unread: bool, effects: &mut Effects) {
        if std::mem::replace(&mut self.pool_mut(service).unread, unread) != unread {
            if unread {
                self.unread.insert(service.clone())
            } else {
                self.unread.remove(service)
            };
            effects.scopes.insert(Scope::Service(service.clone()));
        }
    }

    /// `at` is `None` for a first read, which shows no change.
    fn fill(&mut self, service: &Key, mut instances: Vec<Arc<Registration>>, at: Option<Time>, effects: &mut Effects) {
        fn order(entry: &Registration) -> (&Text, &Text) {
            (&entry.node, &entry.id)
        }
        fn holds(sorted: &[Arc<Registration>], entry: &Arc<Registration>) -> bool {
            sorted.binary_search_by(|other| order(other).cmp(&order(entry))).is_ok_and(|found| sorted[found] == *entry)
        }
        instances.sort_by(|a, b| order(a).cmp(&order(b)));
        instances.dedup_by(|a, b| a.is_same_entry(b));
        if instances == self.instances(service) {
            return;
        }
        let pool = self.pool_mut(service);
        let before = std::mem::replace(&mut pool.instances, instances.clone());
        let gone: Vec<_> = before.iter().filter(|entry| !holds(&instances, entry)).collect();
        let new: Vec<_> = instances.iter().filter(|entry| !holds(&before, entry)).collect();
        if let Some(at) = at {
            pool.changes.retain(|(then, _)| at.since(*then) < CHANGES_KEPT_FOR);
            pool.changes.extend(gone.iter().chain(&new).map(|entry| (at, Arc::clone(entry))));
            pool.changes.drain(..pool.changes.len().saturating_sub(CHANGES_KEPT.max(instances.len() * 2)));
        }
        self.len = self.len - before.len() + instances.len();
        for gone in gone {
            if let Some(allocation) = &gone.allocation {
                let rest: Arc<[_]> =
                    self.of_allocation(allocation).iter().filter(|other| *other != gone).cloned().collect();
                if rest.is_empty() {
                    self.by_allocation.remove(allocation);
                } else {
                    self.by_allocation.insert(allocation.clone(), rest);
                }
                effects.registrants.push(allocation.clone());
            }
        }
        for new in new {
            if let Some(allocation) = &new.allocation {
                if let Some(earlier) = self.by_allocation.insert(allocation.clone(), Arc::new([Arc::clone(new)])) {
                    self.by_allocation.insert(allocation.clone(), earlier.iter().chain([new]).cloned().collect());
                }
                effects.registrants.push(allocation.clone());
            }
        }
        effects.scopes.insert(Scope::Service(service.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_of_an_instance_that_left_is_forgotten_and_a_late_read_does_not_bring_it_back() {
        let (service, at, effects) = (Key::new("default", "web"), Time::default(), &mut Effects::default());
        let entry = Registration { id: "gone".into(), service: service.clone(), ..Registration::default() };
        let names = |index| Listing { index, rows: vec![service.clone()] };
        let mut registry = Registry::default();
        registry.list_names(names(1), Mode::Streaming, at, effects);
        registry.list(&service, Listing { index: 1, rows: vec![entry.clone()] }, at, effects);
        registry.apply(5, entry.clone(), false, at, effects);
        for index in [6, 7] {
            registry.list_names(names(index), Mode::Streaming, at, effects);
        }
        assert!(registry.pool(&service).unwrap().newer.is_empty());
        registry.list(&service, Listing { index: 4, rows: vec![entry] }, at, effects);
        assert!(registry.instances(&service).is_empty());
    }
}
