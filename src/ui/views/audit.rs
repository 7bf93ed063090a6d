//! `:audit`, the recent end of the audit log.

use super::pager::Pager;
use super::route::Route;
use crate::guard::Record;
use crate::ui::handles::Handles;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::theme::Tone;

pub static ROUTE: Route = Route {
    name: "audit",
    aliases: &[],
    about: "Every action, and its outcome",
    open: |handles| Box::new(Pager::of(page(handles))),
};

const MOST_RECORDS: usize = 200;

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
