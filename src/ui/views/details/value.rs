//! A Nomad variable or a Consul key: the templates that read it, and its values behind a mask.

use super::context::PageContext;
use crate::diagnosis::jobs::readers::readers_of;
use crate::ui::prelude::*;

/// Each with its name. A key has one, with no name. `None` if there is no such variable or key.
type Items = Option<Vec<(Text, Vec<u8>)>>;

pub fn page(context: PageContext, object: &ObjectRef) -> Page {
    let mut page = match object {
        ObjectRef::Variable(variable) => context.page("VARIABLE", variable),
        _ => context.page("KEY", targets::identifier(&context.target(object.clone()))),
    };
    let readers = readers_of(context.cluster, context.site, object);
    page.fact("Read by", if readers.is_empty() { "no template that names it" } else { "" });
    let rows = readers.iter().map(|reader| {
        let cells =
            vec![Cell::text(reader.name()), Cell::number(reader.allocations.len()), Cell::text(&reader.file.path)];
        (cells, Some(Target::new(&reader.region.id, ObjectRef::job(reader.job))))
    });
    page.table("Read by", &["TASK", "ALLOCATIONS", "FILE"], rows);
    page
}

/// Reads the values for as long as their page is on top.
#[derive(Default)]
pub struct Values {
    task: Option<Task<Result<Items, Failure>>>,
    shown: ShownValues,
}

#[derive(Clone, Default, PartialEq)]
pub struct ShownValues {
    read: Option<Result<Items, Text>>,
    is_revealed: bool,
}

impl Values {
    pub fn follow(&mut self, Target { site, object }: &Target, handles: &Handles, view: &View) -> ShownValues {
        if view.is_past || !matches!(object, ObjectRef::Variable(_) | ObjectRef::ConsulKey(_)) {
            *self = Self::default();
            return ShownValues::default();
        }
        let task = self.task.get_or_insert_with(|| {
            let (connections, site, object) = (handles.runner.connections.clone(), site.clone(), object.clone());
            Task::start(&handles.redraw, async move { connections.values(&site, &object).await })
        });
        if let Some(outcome) = task.take() {
            self.shown.read = Some(outcome.map_err(|failure| failure.to_string().into()));
        }
        self.shown.clone()
    }

    /// What is revealed is read again first.
    pub fn toggle_mask(&mut self) {
        *self = Self { task: None, shown: ShownValues { read: None, is_revealed: !self.shown.is_revealed } };
    }
}

impl ShownValues {
    pub fn add_to(&self, page: &mut Page) {
        let items = match &self.read {
            None => return,
            Some(Err(why)) => return page.toned("Not read", why, Tone::Caution),
            Some(Ok(None)) => {
                return page.toned(
                    "Missing",
                    format!("It does not exist. {} creates it.", Command::Actions.key()),
                    Tone::Caution,
                );
            }
            Some(Ok(Some(items))) => items,
        };
        page.blank();
        if self.is_revealed {
            page.indented(0, "SECRETS SHOWN", Tone::Bad);
        }
        for (name, value) in items {
            let name = name.clone().non_empty().unwrap_or("value".into());
            if self.is_revealed {
                page.indented(0, name.to_string(), Tone::Strong);
                String::from_utf8_lossy(value)
                    .lines()
                    .for_each(|line| page.indented(2, Text::new(line).to_string(), Tone::Plain));
            } else {
                page.indented(0, format!("{name} = {MASK}"), Tone::Plain);
            }
        }
    }
}
