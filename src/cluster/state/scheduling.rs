//! Evaluations and deployments, each found by its id or by its job.

use std::sync::Arc;

use super::index::Index;
use super::table::{Edit, Row, Table};
use crate::cluster::{Effects, Key, Listing, Scope, Text};

pub trait OfJob: Row<Id = Text> {
    fn job(&self) -> &Key;
}

#[derive(Clone, Default)]
pub struct JobTable<R: OfJob> {
    table: Table<R>,
    by_job: Index<Key, Arc<R>>,
}

impl<R: OfJob> JobTable<R> {
    pub fn get(&self, id: &Text) -> Option<&Arc<R>> {
        self.table.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<R>> {
        self.table.iter()
    }

    pub fn of_job(&self, job: &Key) -> &[Arc<R>] {
        self.by_job.get(job)
    }

    pub(super) fn forget_indexes(&mut self) {
        self.table.forget_indexes();
    }

    pub(super) fn replace(&mut self, listing: Listing<R>, effects: &mut Effects) {
        for edit in self.table.replace(listing) {
            self.reindex(&edit, effects);
        }
    }

    pub(super) fn set(&mut self, index: u64, id: &Text, row: Option<R>, effects: &mut Effects) -> Option<Edit<R>> {
        self.table.set(index, id, row).inspect(|edit| self.reindex(edit, effects))
    }

    fn reindex(&mut self, Edit { before, after }: &Edit<R>, effects: &mut Effects) {
        if let Some(old) = before {
            self.by_job.remove(old.job(), |each| each.id() == old.id());
        }
        if let Some(new) = after {
            self.by_job.add(new.job(), Arc::clone(new));
        }
        effects.scopes.extend(before.iter().chain(after).map(|row| Scope::Job(row.job().clone())));
    }
}
