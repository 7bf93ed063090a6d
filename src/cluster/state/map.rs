//! A hash map whose copies share what neither has changed.
//!
//! It is cut into shards that are copied on write. A hash trie does the same with ten times the memory for each entry.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// On average. The first change to a shard after a copy takes time in proportion to it.
const FULLEST_SHARD: usize = 448;
/// Shards multiply by this, so that growing moves each entry little more than once.
const GROWTH: usize = 16;

type Shard<K, V> = Arc<HashTable<(K, V)>>;

#[derive(Clone)]
pub struct Map<K, V> {
    /// A power of two of them.
    shards: Arc<[Shard<K, V>]>,
    hasher: foldhash::fast::RandomState,
    len: usize,
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self { shards: Arc::new([Shard::default()]), hasher: foldhash::fast::RandomState::default(), len: 0 }
    }
}

impl<K, V> Map<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// In no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> + Clone {
        self.shards.iter().flat_map(|shard| shard.iter()).map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.iter().map(|(_, value)| value)
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// A shard's own table goes by the lowest and the highest bits.
    fn shard_of(&self, hash: u64) -> usize {
        usize::try_from(hash >> 32).unwrap_or_default() & (self.shards.len() - 1)
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Map<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        if self.is_empty() {
            return None;
        }
        let hash = self.hasher.hash_one(key);
        self.shards[self.shard_of(hash)].find(hash, |(own, _)| own.borrow() == key).map(|(_, value)| value)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let hash = self.hasher.hash_one(key);
        self.shard_mut(hash).find_mut(hash, |(own, _)| own == key).map(|(_, value)| value)
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.entry(&key) {
            Entry::Occupied(held) => Some(std::mem::replace(&mut held.into_mut().1, value)),
            Entry::Vacant(free) => {
                free.insert((key, value));
                None
            }
        }
    }

    pub fn or_default(&mut self, key: &K) -> &mut V
    where
        V: Default,
    {
        &mut self.entry(key).or_insert_with(|| (key.clone(), V::default())).into_mut().1
    }

    /// A vacant one is counted already, and must be filled.
    fn entry(&mut self, key: &K) -> Entry<'_, (K, V)> {
        self.reserve(1);
        let (hash, hasher) = (self.hasher.hash_one(key), &self.hasher);
        let position = self.shard_of(hash);
        let shard = Arc::make_mut(&mut Arc::make_mut(&mut self.shards)[position]);
        let entry = shard.entry(hash, |(own, _)| own == key, |(own, _)| hasher.hash_one(own));
        self.len += usize::from(matches!(entry, Entry::Vacant(_)));
        entry
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.get(key)?;
        let hash = self.hasher.hash_one(key);
        let ((_, value), _) = self.shard_mut(hash).find_entry(hash, |(own, _)| own == key).ok()?.remove();
        self.len -= 1;
        Some(value)
    }

    pub fn retain(&mut self, is_kept: impl Fn(&K, &V) -> bool) {
        let unwanted: Vec<K> =
            self.iter().filter(|(key, value)| !is_kept(key, value)).map(|(key, _)| key.clone()).collect();
        for key in &unwanted {
            self.remove(key);
        }
    }

    /// The keys that only one of the two has, or that have other values. One may come twice.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a K>
    where
        V: PartialEq,
    {
        let is_copy = Arc::ptr_eq(&self.shards, &other.shards);
        let sides = [(self, other), (other, self)].into_iter().filter(move |_| !is_copy);
        sides.flat_map(|(own, theirs)| {
            own.iter().filter(|(key, value)| theirs.get(*key) != Some(*value)).map(|(key, _)| key)
        })
    }

    fn shard_mut(&mut self, hash: u64) -> &mut HashTable<(K, V)> {
        let position = self.shard_of(hash);
        Arc::make_mut(&mut Arc::make_mut(&mut self.shards)[position])
    }

    /// Makes room for so many more entries.
    pub fn reserve(&mut self, more: usize) {
        let (mut count, wanted) = (self.shards.len(), self.len + more);
        if wanted <= count * FULLEST_SHARD {
            return;
        }
        while wanted > count * FULLEST_SHARD {
            count *= GROWTH;
        }
        let shards = (0..count).map(|_| Arc::new(HashTable::with_capacity(wanted / count))).collect();
        let before = std::mem::replace(self, Self { shards, ..Self::default() });
        self.extend(before.iter().map(|(key, value)| (key.clone(), value.clone())));
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Extend<(K, V)> for Map<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(key, value)| drop(self.insert(key, value)));
    }
}

impl<K: Hash + Eq + Clone, V: Clone> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::default();
        map.extend(entries);
        map
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for Map<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_holds_what_a_plain_map_would_as_it_grows_and_each_copy_stays_as_it_was() {
        let (mut map, mut plain, mut copies) = (Map::default(), BTreeMap::new(), Vec::new());
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..30_000_u32 {
            let key = random.u32(..20_000);
            match round % 5 {
                0 => assert_eq!(map.remove(&key), plain.remove(&key)),
                1 => {
                    *map.or_default(&key) += 1;
                    *plain.entry(key).or_default() += 1;
                }
                _ => assert_eq!(map.insert(key, round), plain.insert(key, round)),
            }
            if round % 5000 == 0 {
                map.retain(|key, _| key % 100 > 0);
                plain.retain(|key, _| key % 100 > 0);
                copies.push((map.clone(), plain.clone()));
            }
        }
        assert!(map.shards.len() > GROWTH);
        for (map, plain) in copies.into_iter().chain([(map, plain)]) {
            assert_eq!(map.len(), plain.len());
            assert!(plain.iter().all(|(key, value)| map.get(key) == Some(value)));
            assert_eq!(map.iter().map(|(key, value)| (*key, *value)).collect::<BTreeMap<_, _>>(), plain);
        }
    }
}
