//! A value of a recording that is decoded only if it is shown. In a storm most findings are replaced before that.

use crate::history::prelude::*;

pub enum Deferred<M> {
    Loaded(Arc<M>),
    /// With the function that decodes it.
    Stored(Box<RawValue>, fn(&str) -> Option<M>),
}

impl<M> Deferred<M> {
    /// `None` if it cannot be decoded.
    pub fn load(&mut self) -> Option<&mut Arc<M>> {
        if let Self::Stored(json, decode) = self {
            *self = Self::Loaded(Arc::new(decode(json.get())?));
        }
        if let Self::Loaded(value) = self { Some(value) } else { None }
    }

    pub fn loaded(&self) -> Option<&Arc<M>> {
        if let Self::Loaded(value) = self { Some(value) } else { None }
    }
}
