//! `:variables` and `:keys`: what templates are rendered from. No value is read for these lists.

use super::list::{Origin, list_route};
use crate::client::resources::Resource;
use crate::client::resources::key_names::{KeyNames, MOST_KEYS};
use crate::client::resources::variables::{MOST_VARIABLES, Variables};
use crate::diagnosis::changes::Surroundings;
use crate::diagnosis::jobs::readers::{Reader, all_readers};
use crate::ui::prelude::*;

pub static VARIABLES: Route =
    list_route::<ValueRow<false>>("variables", &["vars"], "Nomad variables: when each changed, and who reads it");
pub static KEYS: Route =
    list_route::<ValueRow<true>>("keys", &["kv"], "Consul keys: when each changed, and who reads it");

/// The time of a key takes two requests.
const MOST_READS: usize = 80;

pub struct ValueRow<const IS_KEY: bool> {
    origin: Arc<Origin>,
    object: ObjectRef,
    changed: Option<Time>,
    /// A template names it, and the list lacks it.
    is_unlisted: bool,
    readers: String,
}

/// With when each was written. `None` until it is read.
fn listed_in(site: &Site) -> Option<Vec<(ObjectRef, Option<Time>)>> {
    Some(match site.id.provider {
        Provider::Nomad => {
            let all = Variables::latest(site, Text::default())?.1.iter();
            all.map(|each| (ObjectRef::Variable(Key::new(&each.namespace, &each.path)), Some(each.written()))).collect()
        }
        Provider::Consul => {
            KeyNames::latest(site, ())?.1.iter().map(|key| (ObjectRef::ConsulKey(key.clone()), None)).collect()
        }
    })
}

fn regions(view: &View) -> impl Iterator<Item = Surroundings<'_>> {
    let regions = view.observation.sites().filter(|(_, site)| site.id.provider == Provider::Nomad);
    regions.map(|(cluster, site)| {
        Surroundings::of(Context { now: view.observation.now, cluster, site }, &ObjectRef::Site, Time::default())
    })
}

/// Consul keeps no time for a key, so these are the writes that were seen, or that a rendered file tells of.
fn key_times(view: &View, datacenter: &Site) -> BTreeMap<ObjectRef, Time> {
    let rendered = regions(view).flat_map(|region| region.key_writes()).filter(|(site, _)| **site == datacenter.id);
    let seen = datacenter.changes.since(Time::default()).filter(|change| change.kind == ChangeKind::Key).cloned();
    let mut all: Vec<ChangeRecord> = rendered.map(|(_, change)| change).chain(seen).collect();
    all.sort_by_key(|change| change.at);
    all.into_iter().map(|change| (ObjectRef::ConsulKey(change.subject.name), change.at)).collect()
}

impl<const IS_KEY: bool> ValueRow<IS_KEY> {
    const PROVIDER: Provider = if IS_KEY { Provider::Consul } else { Provider::Nomad };
    const MOST: usize = if IS_KEY { MOST_KEYS } else { MOST_VARIABLES };

    fn query() -> Query {
        if IS_KEY { Query::KeyNames } else { Query::Variables(Text::default()) }
    }

    fn sites(view: &View) -> impl Iterator<Item = (&Cluster, &Site)> {
        view.sites().filter(|(_, site)| site.id.provider == Self::PROVIDER)
    }

    fn of_site(view: &View, cluster: &Cluster, site: &Site) -> Vec<Self> {
        let (readers, origin, all) = (all_readers(cluster, site), Origin::of(site, view), listed_in(site));
        let is_complete = all.as_ref().is_some_and(|all| all.len() < Self::MOST);
        let all = all.unwrap_or_default();
        let finds_nothing = |reader: &&Reader| !all.iter().any(|(object, _)| reader.reads(object));
        let unlisted: BTreeSet<ObjectRef> =
            readers.iter().filter(finds_nothing).map(|reader| reader.named.clone()).collect();
        let times = if IS_KEY { key_times(view, site) } else { BTreeMap::new() };
        let row = |object: ObjectRef, written: Option<Time>, is_unlisted: bool| {
            let jobs: BTreeSet<&Key> = readers.iter().filter(|each| each.reads(&object)).map(|each| each.job).collect();
            let changed = written.or(times.get(&object).copied());
            Self { origin: Arc::clone(&origin), object, changed, is_unlisted, readers: listed(jobs, 3) }
        };
        let named = unlisted.into_iter().map(|object| row(object, None, is_complete));
        named.chain(all.into_iter().map(|(object, written)| row(object, written, false))).collect()
    }
}

impl<const IS_KEY: bool> Row for ValueRow<IS_KEY> {
    const TITLE: &str = if IS_KEY { "KEYS" } else { "VARIABLES" };
    const PREVIEW_FROM: u16 = 150;
    const COLUMNS: &[Column<Self>] = &[
        column("NAME", 0, |row, _| match &row.object {
            ObjectRef::Variable(variable) => Cell::text(variable.to_string()),
            _ => Cell::text(targets::identifier(&row.target())),
        }),
        column("CHANGED", 0, |row, _| match row.changed {
            _ if row.is_unlisted => Cell::text("not listed").toned(Tone::Caution),
            Some(at) => Cell::age(at),
            None => Cell::text("not known").toned(Tone::Faint),
        }),
        column("READ BY", 0, |row, _| Cell::text(&*row.readers)),
        column("REGION", 1, |row, _| Cell::text(&row.origin.label)),
    ];

    fn reads(view: &View) -> Vec<(SiteId, Query)> {
        let times = regions(view).filter(|_| IS_KEY).flat_map(|region| region.key_reads()).take(MOST_READS);
        Self::sites(view).map(|(_, site)| (site.id.clone(), Self::query())).chain(times).collect()
    }

    fn caveat(view: &View) -> Option<String> {
        Self::sites(view).find_map(|(_, site)| match listed_in(site) {
            None => Some(format!("the list of {}: {}", site.id, site.why_unread(&Self::query()))),
            Some(all) => (all.len() >= Self::MOST)
                .then(|| format!("{}: only the first {}, and those that templates name", site.id, Self::MOST)),
        })
    }

    fn collect(view: &View) -> Vec<Self> {
        let mut rows: Vec<Self> =
            Self::sites(view).flat_map(|(cluster, site)| Self::of_site(view, cluster, site)).collect();
        rows.sort_by_key(|row| (!row.is_unlisted, Reverse(row.changed), row.readers.is_empty()));
        rows
    }

    fn target(&self) -> Target {
        Target::new(&self.origin.id, self.object.clone())
    }

    fn namespace(&self) -> Option<&Text> {
        if let ObjectRef::Variable(variable) = &self.object { Some(&variable.namespace) } else { None }
    }
}
