//! A one-to-many map.

use std::hash::Hash;
use std::sync::Arc;

use super::Map;

#[derive(Clone, Debug)]
pub struct Index<K: Hash + Eq + Clone, V>(Map<K, Arc<Vec<V>>>);

impl<K: Hash + Eq + Clone, V> Default for Index<K, V> {
    fn default() -> Self {
        Self(Map::default())
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Index<K, V> {
    pub fn get(&self, key: &K) -> &[V] {
        self.0.get(key).map_or(&[], |values| values)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    pub fn add(&mut self, key: &K, value: V) {
        let values = Arc::make_mut(self.0.or_default(key));
        // Most keys keep a single value, and a `Vec` would begin with room for four.
        values.reserve_exact(usize::from(values.is_empty()));
        values.push(value);
    }

    /// Puts `value` in the place of the one that it is a newer form of.
    pub fn update(&mut self, key: &K, value: V, is_older: impl Fn(&V) -> bool) {
        let values = self.0.get_mut(key).map(Arc::make_mut);
        if let Some(older) = values.and_then(|values| values.iter_mut().find(|each| is_older(each))) {
            *older = value;
        }
    }

    pub fn remove(&mut self, key: &K, unwanted: impl Fn(&V) -> bool) {
        let Some(values) = self.0.get_mut(key) else { return };
        Arc::make_mut(values).retain(|value| !unwanted(value));
        if values.is_empty() {
            self.0.remove(key);
        }
    }
}
