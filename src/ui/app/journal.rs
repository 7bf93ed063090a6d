//! `m` and `i`: mutes and notes, and their entries in the journal.

use tokio::sync::oneshot;

use super::{App, Overlay, Question, Request};
use crate::ui::prelude::*;

impl App {
    /// The whole incident of a finding, or all of a job or a node. On a finding that is muted, the mute that covers it ends.
    pub(super) fn ask_to_mute(&mut self) -> Option<Request> {
        let target = self.top().subject()?;
        let ids = match self.selected_finding() {
            Some(finding) => {
                let incident = self.shown.incident_of(&finding.id)?;
                let ids: Vec<Text> = incident.ids().cloned().collect();
                if let Some(mute) = &finding.mute {
                    return self.mute(&target, &[ids, vec![mute.finding.clone()]].concat(), "0");
                }
                ids
            }
            None => vec![mute_id(&target.site, &target.object)?],
        };
        self.ask(Question::Mute(target.into(), ids));
        None
    }

    pub(super) fn mute(&mut self, target: &Target, ids: &[Text], typed: &str) -> Option<Request> {
        let (length, reason) = typed.trim().split_once(' ').unwrap_or((typed, ""));
        let span = parse_span(length).filter(|span| span.is_zero() || !reason.is_empty());
        let outcome = match (span, &self.handles.mutes) {
            (None, _) => Err("give a time and then a reason, such as: 2h waiting for INC-7".into()),
            (_, None) => Err("there is no state directory; set XDG_STATE_HOME".into()),
            (Some(span), Some(file)) => file
                .set(ids, span, reason.trim(), Time::from_millis(jiff::Timestamp::now().as_millisecond()))
                .map_err(|error| error.to_string()),
        };
        let notice = match &outcome {
            Ok(mutes) if mutes.iter().any(|mute| ids.contains(&mute.finding)) => "muted; :muted lists it".into(),
            Ok(_) => "no longer muted".into(),
            Err(why) => format!("not muted: {why}"),
        };
        self.notify(&notice);
        let span = span.filter(|_| outcome.is_ok())?;
        if let Some(entry) = self.handles.runner.entry_of_mute(&target.site, &target.object, span, reason) {
            self.enter(entry, format!("{notice}. That is"));
        }
        outcome.ok().map(Request::Mutes)
    }

    pub(super) fn ask_for_note(&mut self) {
        let takes_notes =
            |own: &Target| matches!(own.object, ObjectRef::Finding(_) | ObjectRef::Job(_) | ObjectRef::Node(_));
        match self.top().subject().filter(takes_notes) {
            Some(target) => self.ask(Question::Note(target.into())),
            None => self.notify("a note goes on an incident, a job or a node"),
        }
    }

    pub(super) fn note(&mut self, Target { site, object }: &Target, text: &str) {
        match self.handles.runner.entry_about(site, object, EntryKind::Note, text) {
            _ if text.trim().is_empty() => {}
            _ if text.len() > LONGEST_NOTE => {
                self.notify(format!("not noted, since it has over {LONGEST_NOTE} bytes: {text}"));
            }
            Some(entry) => self.enter(entry, "the note is".into()),
            None => self.notify(format!("not noted, since that has just gone: {text}")),
        }
    }

    fn enter(&mut self, entry: JournalEntry, start_of_notice: String) {
        let ((done, told), handles) = (oneshot::channel(), self.handles.clone());
        tokio::spawn(async move {
            let _ = done.send(format!("{start_of_notice} {}", handles.runner.enter_and_tell(&entry).await));
            handles.redraw.notify_one();
        });
        self.entering = Some(told);
    }

    /// It waits while the user types.
    pub(super) fn tell_of_entry(&mut self) {
        if !matches!(self.overlay, Some(Overlay::Asking(..)))
            && let Some(notice) = self.entering.as_mut().and_then(|told| told.try_recv().ok())
        {
            self.notify(notice);
        }
    }
}
