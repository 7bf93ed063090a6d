//! Converts between a stored type and the type that the program works with.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::cluster::{Skew, Text, Time, Word};
use crate::history::recording::deferred::Deferred;

/// Implemented by the stored form of `M`.
pub trait Stores<M> {
    fn store(model: M) -> Self;
    fn load(self) -> M;
}

macro_rules! stored_unchanged {
    ($($type:ty),*) => {$(
        impl Stores<$type> for $type {
            fn store(model: $type) -> Self {
                model
            }
            fn load(self) -> $type {
                self
            }
        }
    )*};
}

stored_unchanged!((), bool, u16, u64, usize, Duration, Text, Time, Skew, BTreeSet<Text>, BTreeMap<Text, Text>, VecDeque<Duration>);

/// Anyone may have written a recording, so its sentences lose their control characters as a cluster's do.
impl Stores<String> for Text {
    fn store(sentence: String) -> Self {
        sentence.into()
    }
    fn load(self) -> String {
        self.to_string()
    }
}

impl<W: Word> Stores<W> for Text {
    fn store(word: W) -> Self {
        Self::new(word.as_ref())
    }
    fn load(self) -> W {
        self.into()
    }
}

/// Declares a stored struct. The model's fields are matched in full, so that a new one cannot be forgotten here.
/// `stored_name as model_name` keeps the stored name of a field that the model has renamed.
macro_rules! stored_struct {
    ($(
        $(#[$attribute:meta])*
        $name:ident for $($model:ident)::+ { $($(#[$field_attribute:meta])* $field:ident $(as $renamed:ident)?: $type:ty),* $(,)? }
    )*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub struct $name { $($(#[$field_attribute])* $field: $type),* }

        impl Stores<$($model)::+> for $name {
            fn store($($model)::+ { $($($renamed:)? $field),* }: $($model)::+) -> Self {
                Self { $($field: Stores::store($field)),* }
            }

            fn load(self) -> $($model)::+ {
                $(let $field = self.$field.load();)*
                $($model)::+ { $($($renamed:)? $field),* }
            }
        }
    )*};
}

/// Declares a stored enum whose variants have the model's names.
macro_rules! stored_enum {
    ($(
        $(#[$attribute:meta])*
        $name:ident for $model:ty { $($(#[$variant_attribute:meta])* $variant:ident $(($($value:ident: $type:ty),*))?),* $(,)? }
    )*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub enum $name { $($(#[$variant_attribute])* $variant $(($($type),*))?),* }

        const _: () = {
            type Model = $model;

            impl Stores<Model> for $name {
                fn store(model: Model) -> Self {
                    match model {
                        $(Model::$variant $(($($value),*))? => Self::$variant $(($(Stores::store($value)),*))?),*
                    }
                }

                fn load(self) -> Model {
                    match self {
                        $(Self::$variant $(($($value),*))? => Model::$variant $(($($value.load()),*))?),*
                    }
                }
            }
        };
    )*};
}

pub(super) use stored_enum;
pub(super) use stored_struct;

macro_rules! stored_as_vec {
    ($($container:ty),*) => {$(
        impl<M: Clone, S: Stores<M>> Stores<$container> for Vec<S> {
            fn store(model: $container) -> Self {
                model.iter().cloned().map(S::store).collect()
            }
            fn load(self) -> $container {
                self.into_iter().map(S::load).collect()
            }
        }
    )*};
}

stored_as_vec!(Box<[M]>, Arc<[M]>);

impl<M, S: Stores<M>> Stores<Vec<M>> for Vec<S> {
    fn store(model: Vec<M>) -> Self {
        model.into_iter().map(S::store).collect()
    }
    fn load(self) -> Vec<M> {
        let mut loaded: Vec<M> = self.into_iter().map(S::load).collect();
        // Serde makes room for four at least, and most jobs have one group of one task.
        loaded.shrink_to_fit();
        loaded
    }
}

impl<M, S: Stores<M>> Stores<Option<M>> for Option<S> {
    fn store(model: Option<M>) -> Self {
        model.map(S::store)
    }
    fn load(self) -> Option<M> {
        self.map(S::load)
    }
}

impl<M, S: Stores<M>> Stores<Box<M>> for Box<S> {
    fn store(model: Box<M>) -> Self {
        Self::new(S::store(*model))
    }
    fn load(self) -> Box<M> {
        Box::new((*self).load())
    }
}

/// For what the program shares.
#[derive(Serialize, Deserialize)]
pub struct Shared<S>(S);

impl<M: Clone, S: Stores<M>> Stores<Arc<M>> for Shared<S> {
    fn store(model: Arc<M>) -> Self {
        Self(S::store(Arc::unwrap_or_clone(model)))
    }
    fn load(self) -> Arc<M> {
        Arc::new(self.0.load())
    }
}

impl<M, S: Stores<M>> Stores<BTreeMap<String, M>> for BTreeMap<String, S> {
    fn store(model: BTreeMap<String, M>) -> Self {
        model.into_iter().map(|(key, value)| (key, S::store(value))).collect()
    }
    fn load(self) -> BTreeMap<String, M> {
        self.into_iter().map(|(key, value)| (key, value.load())).collect()
    }
}

impl<M, N, S: Stores<M>, F: Stores<N>> Stores<Result<M, N>> for Result<S, F> {
    fn store(model: Result<M, N>) -> Self {
        model.map(S::store).map_err(F::store)
    }
    fn load(self) -> Result<M, N> {
        self.map(S::load).map_err(F::load)
    }
}

impl<M, N, S: Stores<M>, T: Stores<N>> Stores<(M, N)> for (S, T) {
    fn store(model: (M, N)) -> Self {
        (S::store(model.0), T::store(model.1))
    }
    fn load(self) -> (M, N) {
        (self.0.load(), self.1.load())
    }
}

impl<M, N, O, S: Stores<M>, T: Stores<N>, U: Stores<O>> Stores<(M, N, O)> for (S, T, U) {
    fn store(model: (M, N, O)) -> Self {
        (S::store(model.0), T::store(model.1), U::store(model.2))
    }
    fn load(self) -> (M, N, O) {
        (self.0.load(), self.1.load(), self.2.load())
    }
}

/// A row that takes its stored form `S` only while it is written or read, so that a long list is never held twice.
pub struct Lazy<S, M>(M, PhantomData<S>);

impl<S, M> Stores<M> for Lazy<S, M> {
    fn store(model: M) -> Self {
        Self(model, PhantomData)
    }
    fn load(self) -> M {
        self.0
    }
}

impl<S: Stores<M> + Serialize, M: Clone> Serialize for Lazy<S, M> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        S::store(self.0.clone()).serialize(serializer)
    }
}

impl<'de, S: Stores<M> + Deserialize<'de>, M> Deserialize<'de> for Lazy<S, M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        S::deserialize(deserializer).map(|stored| Self::store(stored.load()))
    }
}

/// It is written as an `S`, and read as the JSON of one.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Undecoded<S> {
    Typed(Box<S>),
    Json(Box<RawValue>),
}

impl<'de, S> Deserialize<'de> for Undecoded<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(Self::Json)
    }
}

impl<M: Clone, S: Stores<M> + DeserializeOwned> Stores<Deferred<M>> for Undecoded<S> {
    fn store(model: Deferred<M>) -> Self {
        match model {
            Deferred::Loaded(value) => Self::Typed(Box::new(S::store(Arc::unwrap_or_clone(value)))),
            Deferred::Stored(json, _) => Self::Json(json),
        }
    }
    fn load(self) -> Deferred<M> {
        match self {
            Self::Typed(stored) => Deferred::Loaded(Arc::new(S::load(*stored))),
            Self::Json(json) => Deferred::Stored(json, |json| serde_json::from_str(json).ok().map(S::load)),
        }
    }
}
