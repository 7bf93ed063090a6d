//! `X`: choose an action, read its plan, type its target, and watch it be verified.

mod consent;
mod draw;
pub mod state;

use std::time::Instant;

use crossterm::event::Event as TerminalEvent;
use tokio::sync::oneshot;

use self::consent::{Confirmation, ConfirmationPrompt};
use super::pager::Pager;
use crate::actions::{Input, Intent, Offer, Outcome, Refusal};
use crate::client::guard::Confirmed;
use crate::report::follow::follow;
use crate::ui::prelude::*;
use crate::ui::views::Actions;
use crate::ui::views::actions::state::{Choice, Phase};
use crate::ui::views::screen::Capture;
use crate::ui::widgets::prompt::Typed;

impl Actions {
    pub fn new(targets: Vec<Target>, handles: Handles) -> Self {
        let mut actions = Self::empty(targets, handles);
        actions.offer();
        actions
    }

    fn empty(targets: Vec<Target>, handles: Handles) -> Self {
        let (choices, parent, cursor, pager, notice, reports, retries) = Default::default();
        Self {
            handles,
            targets,
            choices,
            parent,
            cursor,
            phase: Phase::Menu,
            pager,
            notice,
            reports,
            retries,
            is_shortcut: false,
        }
    }

    /// Goes straight to the plan if there is only one offer.
    pub fn shortcut(offers: Vec<Offer>, handles: Handles) -> Self {
        let mut actions = Self { is_shortcut: true, ..Self::empty(Vec::new(), handles) };
        actions.choose_among(offers);
        actions
    }

    /// Goes straight to the plan of what undoes an earlier action.
    pub fn undoing(intents: Result<Vec<Intent>, Refusal>, handles: Handles) -> Self {
        let mut actions = Self::empty(Vec::new(), handles);
        actions.undo(intents);
        actions
    }

    fn undo(&mut self, intents: Result<Vec<Intent>, Refusal>) {
        match intents {
            Ok(intents) => self.phase = self.plan(intents),
            Err(refusal) => self.refuse(&refusal),
        }
    }

    fn refuse(&mut self, refusal: &Refusal) {
        (self.phase, self.notice) = (Phase::Menu, format!("Refused: {refusal}"));
    }

    fn follow(&self, mut reports: Vec<Report>) -> Phase {
        let ((progress, shown), handles) = (watch::channel(String::new()), self.handles.clone());
        Phase::Following(
            shown,
            Task::start(&self.handles.redraw, async move {
                let show = |text| {
                    progress.send_replace(text);
                    handles.redraw.notify_one();
                };
                for report in &mut reports {
                    follow(&handles.runner, report, &show).await;
                }
                reports
            }),
        )
    }

    fn show_outcome(&mut self, reports: Vec<Report>) {
        let latest = self.handles.runner.latest();
        let retries = reports.iter().flat_map(|report| report.retries(&latest));
        self.retries = retries.map(|repair| Offer::of_repair(&latest, &repair)).collect();
        self.pager = Pager::of(draw::outcome(&reports, &self.retries));
        (self.phase, self.reports) = (Phase::Ended, reports);
    }

    fn undoable(&self) -> Option<&Report> {
        self.reports.first().filter(|only| self.reports.len() == 1 && only.can_be_undone())
    }

    fn offer(&mut self) {
        let targets: Vec<_> = self.targets.iter().map(|target| (target.site.clone(), target.object.clone())).collect();
        let choice = |offer: Offer| {
            let (runner, checked) = (self.handles.runner.clone(), offer.clone());
            Choice {
                offer,
                checking: Some(Task::start(&self.handles.redraw, async move { runner.check_possible(&checked).await })),
                verdict: None,
            }
        };
        self.choices = self.handles.runner.offers(&targets).into_iter().map(choice).collect();
        (self.phase, self.parent, self.cursor) = (Phase::Menu, None, None);
    }

    fn choose_among(&mut self, offers: Vec<Offer>) {
        match <[Offer; 1]>::try_from(offers) {
            Ok([only]) => {
                self.parent = None;
                self.take_up(only);
            }
            Err(offers) => {
                let choice = |offer| Choice { offer, checking: None, verdict: Some(Ok(())) };
                (self.choices, self.phase, self.cursor) = (offers.into_iter().map(choice).collect(), Phase::Menu, None);
            }
        }
    }

    fn position(&self) -> usize {
        self.cursor
            .or_else(|| self.choices.iter().position(|choice| !matches!(choice.verdict, Some(Err(_)))))
            .unwrap_or(0)
    }

    fn choose(&mut self) {
        let chosen = self.choices.get(self.position()).filter(|choice| !matches!(choice.verdict, Some(Err(_))));
        let Some(offer) = chosen.map(|choice| choice.offer.clone()) else { return };
        self.take_up(offer);
    }

    fn take_up(&mut self, offer: Offer) {
        self.notice.clear();
        self.phase = match offer.input() {
            Some(Input::Line(_)) => Phase::Asking(offer, Prompt::default()),
            Some(Input::Choice) => {
                self.parent = Some(offer.to_string());
                let runner = self.handles.runner.clone();
                Phase::Choosing(Task::start(&self.handles.redraw, async move { runner.choices(&offer).await }))
            }
            Some(Input::Editor) | None => self.plan(offer.intents),
        };
    }

    fn plan(&self, mut intents: Vec<Intent>) -> Phase {
        for intent in &mut intents {
            intent.is_followed = true;
        }
        let runner = self.handles.runner.clone();
        Phase::Planning(Task::start(&self.handles.redraw, async move { runner.propose(intents).await }))
    }

    /// It goes on if the screen is closed: a request that was sent must get its outcome.
    fn run(&self, confirmed: Confirmed, intents: Vec<Intent>) -> Phase {
        let ((progress, shown), (done, reports), handles) =
            (watch::channel(String::new()), oneshot::channel(), self.handles.clone());
        tokio::spawn(async move {
            let show = |text| {
                progress.send_replace(text);
                handles.redraw.notify_one();
            };
            let reports = handles.runner.apply(confirmed, intents, &show).await;
            let who = handles.runner.audit.as_ref().map_or("", |audit| &audit.who);
            for report in &reports {
                handles.notify_engine(report.event(who)).await;
            }
            handles.latest_report.send_replace(reports.last().cloned());
            let _ = done.send(reports);
            handles.redraw.notify_one();
        });
        Phase::Running(shown, reports)
    }

    fn review(&mut self, event: &TerminalEvent, command: Option<Command>) {
        let Phase::Review(review) = &mut self.phase else { return };
        let (proposal, consent) = &mut **review;
        if let (Some(scroll @ Command::Move(_)), TerminalEvent::Key(key)) = (command, event)
            && key.code.as_char().is_none()
        {
            return drop(self.pager.perform(scroll));
        }
        match consent.handle(event, Instant::now()) {
            Confirmation::Pending => {}
            Confirmation::Cancelled => {
                (self.phase, self.notice) = (Phase::Menu, "Cancelled. Nothing was changed.".into());
            }
            Confirmation::Given(_) if !self.pager.was_read_to_the_end() => {
                consent.notice = "Scroll through the whole plan first, with ↓.";
            }
            Confirmation::Given(typed) => {
                let finding = proposal.intents.first().and_then(|intent| intent.repairs.as_ref());
                let parts = [
                    finding.map(|each| format!("{} {}", each.rule, each.id)),
                    Some(consent.reason.text().trim().into()),
                ];
                let why =
                    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<String>>().join(": ");
                let why = Text::from(why).non_empty().unwrap_or("asked for on the dashboard".into());
                if let Ok(confirmed) = proposal.plan.clone().confirm(&typed, why) {
                    let intents = proposal.intents.clone();
                    self.phase = self.run(confirmed, intents);
                } else {
                    consent.notice = "That does not match. Nothing was changed.";
                }
            }
        }
    }
}

impl Screen for Actions {
    fn refresh(&mut self, _view: &View) {
        for choice in &mut self.choices {
            choice.verdict = choice.verdict.take().or_else(|| choice.checking.as_mut()?.take());
        }
        match &mut self.phase {
            Phase::Planning(task) => match task.take() {
                Some(Ok(proposal)) => {
                    self.pager = Pager::of(draw::plan(&proposal.plan, &std::mem::take(&mut self.notice)));
                    self.phase = match proposal.plan.refusal() {
                        Some(_) => Phase::Refused(proposal),
                        None => Phase::Review(Box::new((proposal, ConfirmationPrompt::default()))),
                    };
                }
                Some(Err(refusal)) => self.refuse(&refusal),
                None => {}
            },
            Phase::Choosing(task) => match task.take() {
                Some(Ok(offers)) => self.choose_among(offers),
                Some(Err(refusal)) => {
                    self.parent = None;
                    self.refuse(&refusal);
                }
                None => {}
            },
            Phase::Running(_, reports) => match reports.try_recv().as_deref() {
                Ok([only]) if only.outcome == Outcome::Moved && self.targets.len() <= 1 => {
                    self.notice = format!("Nothing was sent: {}. This is the new plan.", only.detail);
                    self.phase = self.plan(vec![only.intent.clone()]);
                }
                Ok(reports)
                    if reports.iter().any(|each| each.outcome.succeeded() && each.intent.followed().is_some()) =>
                {
                    (self.reports, self.phase) = (reports.to_vec(), self.follow(reports.to_vec()));
                }
                Ok(reports) => self.show_outcome(reports.to_vec()),
                Err(_) => {}
            },
            Phase::Following(_, task) => {
                if let Some(reports) = task.take() {
                    self.show_outcome(reports);
                }
            }
            _ => {}
        }
    }

    fn finished(&self) -> Option<Effect> {
        match (&self.phase, &self.reports[..]) {
            _ if !self.is_shortcut => None,
            (Phase::Ended, [only]) if only.outcome.succeeded() => Some(Effect::CloseWith(only.sentence().to_string())),
            (Phase::Menu, _) if self.choices.is_empty() => Some(Effect::CloseWith(self.notice.clone())),
            _ => None,
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        draw::screen(self, frame, area, view);
    }

    fn name(&self) -> String {
        "actions".into()
    }

    fn commands(&self) -> &'static [Command] {
        match self.phase {
            Phase::Menu => &[Command::Open, Command::Move(Motion::Down), Command::Move(Motion::Up)],
            Phase::Refused(_) => &[Command::Override],
            Phase::Ended if !self.retries.is_empty() && self.undoable().is_some() => &[Command::Retry, Command::Undo],
            Phase::Ended if !self.retries.is_empty() => &[Command::Retry],
            Phase::Ended | Phase::Following(..) if self.undoable().is_some() => &[Command::Undo],
            _ => &[],
        }
    }

    fn capture(&mut self, event: &TerminalEvent) -> Capture {
        let command = event.as_key_event().and_then(Command::of);
        match (&mut self.phase, command) {
            (Phase::Review(_), _) => self.review(event, command),
            (Phase::Refused(proposal), Some(Command::Override)) => {
                let mut proposal = proposal.clone();
                proposal.plan.is_forced = true;
                self.phase = Phase::Review(Box::new((proposal, ConfirmationPrompt::default())));
            }
            (Phase::Refused(proposal), Some(Command::Actions)) => match proposal.plan.safe_way() {
                Some(repair) => {
                    self.phase = self.plan(Offer::of_repair(&self.handles.runner.latest(), &repair).intents);
                }
                None => self.phase = Phase::Menu,
            },
            (Phase::Refused(_), Some(Command::Back)) => self.phase = Phase::Menu,
            (Phase::Asking(offer, prompt), _) => match prompt.handle(event) {
                Typed::Editing => {}
                Typed::Cancelled => self.phase = Phase::Menu,
                Typed::Entered => match offer.clone().answered(prompt.text()) {
                    Ok(intents) => (self.phase, self.notice) = (self.plan(intents), String::new()),
                    Err(refusal) => self.notice = refusal.0,
                },
            },
            (Phase::Following(progress, _), Some(Command::Back | Command::Leave)) => {
                return Capture::Taken(Some(Effect::CloseWith(format!(
                    "no longer watching; it goes on in the cluster. Last seen: {}",
                    *progress.borrow()
                ))));
            }
            (Phase::Ended | Phase::Following(..), Some(Command::Undo)) => {
                if let Some(intents) = self.undoable().map(|report| self.handles.runner.undoing(report)) {
                    self.undo(intents);
                }
            }
            (Phase::Ended, Some(Command::Open)) if !self.retries.is_empty() => {
                self.phase = self.plan(self.retries.iter().flat_map(|offer| offer.intents.clone()).collect());
            }
            (Phase::Menu | Phase::Choosing(_), Some(Command::Back)) if self.parent.is_some() => {
                self.notice.clear();
                self.offer();
            }
            (Phase::Running(..) | Phase::Ended, Some(Command::Back | Command::Leave)) => {
                return Capture::Taken(Some(Effect::CloseAndUnmark));
            }
            (_, Some(Command::Back | Command::Leave)) => return Capture::Taken(Some(Effect::Close)),
            (Phase::Menu, Some(Command::Open)) => self.choose(),
            (Phase::Ended, Some(Command::Actions)) => self.offer(),
            (_, Some(command)) => return Capture::Taken(self.perform(command)),
            (_, None) => {}
        }
        Capture::Taken(None)
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        match (&self.phase, command) {
            (Phase::Menu, Command::Move(motion)) => {
                self.cursor = Some(motion.apply(self.position(), 5, self.choices.len().saturating_sub(1)));
            }
            _ => return self.pager.perform(command),
        }
        None
    }
}
