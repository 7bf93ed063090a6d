//! `:audit`, the recent end of the audit log.

use super::Actions;
use super::pager::Pager;
use crate::actions::{Outcome, inverse_command};
use crate::client::guard::Record;
use crate::ui::prelude::*;

pub static ROUTE: Route = Route {
    name: "audit",
    aliases: &[],
    about: "Every action, and its outcome",
    open: |handles| Box::new(AuditView { pager: Pager::of(page(handles)), handles: handles.clone() }),
};

const MOST_RECORDS: usize = 200;

struct AuditView {
    pager: Pager,
    handles: Handles,
}

fn site_of(record: &Record) -> SiteId {
    let provider = if record.provider == Provider::Consul.program() { Provider::Consul } else { Provider::Nomad };
    SiteId { cluster: record.cluster.clone(), provider, name: record.region.clone() }
}

fn took_effect(record: &Record) -> bool {
    record.outcome.as_deref() != Some(Outcome::Failed.word())
}

impl Screen for AuditView {
    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        self.pager.draw(frame, area, view);
    }

    fn name(&self) -> String {
        "audit".into()
    }

    fn commands(&self) -> &'static [Command] {
        &[Command::Undo, Command::Move(Motion::Down), Command::Move(Motion::Up), Command::GoTo]
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        if command != Command::Undo {
            return self.pager.perform(command);
        }
        let records = self.handles.runner.audit.as_ref()?.recent().unwrap_or_default().0;
        let (runner, latest) = (&self.handles.runner, records.iter().find(|record| took_effect(record)));
        let is_latest = |own: &Report| latest.is_some_and(|record| record.action == Text::new(&own.title).redacted());
        let intents = match (self.handles.latest_report.borrow().as_ref(), latest) {
            (Some(own), _) if is_latest(own) && own.can_be_undone() => runner.undoing(own),
            (_, Some(record)) if !record.inverse.is_empty() => {
                runner.inverse_intents(&site_of(record), &record.inverse)
            }
            _ => return Some(Effect::Notify("the latest action has no plain inverse".into())),
        };
        Some(Effect::Push(Box::new(Actions::undoing(intents, self.handles.clone()))))
    }

    fn text(&self, view: &View) -> Vec<String> {
        self.pager.text(view)
    }
}

pub fn page(handles: &Handles) -> Page {
    let mut page = Page::titled("AUDIT");
    let Some(audit) = &handles.runner.audit else {
        page.toned("File", "there is none; set XDG_STATE_HOME", Tone::Caution);
        return page;
    };
    page.toned("File", audit.path().display(), Tone::Faint);
    match audit.recent() {
        Err(error) => page.toned("Not read", error, Tone::Caution),
        Ok((records, unreadable)) => {
            page.toned(
                "Not read",
                if unreadable > 0 { format!("{unreadable} lines") } else { String::new() },
                Tone::Caution,
            );
            page.fact("", if records.is_empty() { "Nothing has been done yet." } else { "" });
            records.iter().take(MOST_RECORDS).for_each(|record| add(&mut page, record));
        }
    }
    page
}

fn add(page: &mut Page, record: &Record) {
    let Record { at, who, cluster, region, action, request, why, outcome, detail, .. } = record;
    page.verbatim("".into(), Tone::Plain);
    page.toned("Action", action, Tone::Strong);
    page.fact("By", format!("{who} at {at}, in {region} of {cluster}: {why}"));
    page.toned("Request", request, Tone::Faint);
    let undo = inverse_command(&site_of(record), &record.inverse).filter(|_| took_effect(record));
    page.toned("To undo", undo.unwrap_or_default(), Tone::Accent);
    match outcome.as_deref() {
        Some(word) => page.toned(
            "Outcome",
            format!("{word}: {}", detail.as_deref().unwrap_or_default()),
            if matches!(word, "fixed" | "done") { Tone::Good } else { Tone::Caution },
        ),
        None => {
            page.toned("Outcome", "none is recorded: it is still running, or the console ended first", Tone::Caution);
        }
    }
}
