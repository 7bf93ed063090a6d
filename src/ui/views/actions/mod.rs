//! `X`: choose an action, read its plan, type its target, and watch it be verified.

mod consent;
mod draw;
pub mod state;

use std::time::Instant;

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::layout::Rect;
use tokio::sync::{oneshot, watch};

use self::consent::{Answer, Consent};
use super::pager::Pager;
use crate::actions::{Intent, Offer, Outcome};
use crate::guard::Confirmed;
use crate::ui::commands::{Command, Motion};
use crate::ui::handles::Links;
use crate::ui::view::{Target, View};
use crate::ui::views::Actions;
use crate::ui::views::actions::state::{Choice, Stage};
use crate::ui::views::screen::{Capture, Screen};
use crate::ui::widgets::prompt::{Prompt, Typed};
use crate::ui::widgets::task::Task;

impl Actions {
    pub fn new(targets: Vec<Target>, links: Links) -> Self {
        let (choices, pager, notice) = Default::default();
        let mut actions = Self { links, targets, choices, cursor: None, stage: Stage::Menu, pager, notice };
        actions.offer();
        actions
    }

    fn offer(&mut self) {
        let targets: Vec<_> = self.targets.iter().map(|target| (target.site.clone(), target.object.clone())).collect();
        let choice = |offer: Offer| {
            let (operator, vetted) = (self.links.operator.clone(), offer.clone());
            Choice {
                offer,
                vetting: Task::start(&self.links.redraw, async move { operator.vet(&vetted).await }),
                verdict: None,
            }
        };
        self.choices = self.links.operator.offers(&targets).into_iter().map(choice).collect();
        (self.stage, self.cursor) = (Stage::Menu, None);
    }

    fn position(&self) -> usize {
        self.cursor
            .or_else(|| self.choices.iter().position(|choice| !matches!(choice.verdict, Some(Err(_)))))
            .unwrap_or(0)
    }

    fn choose(&mut self) {
        let chosen = self.choices.get(self.position()).filter(|choice| !matches!(choice.verdict, Some(Err(_))));
        let Some(offer) = chosen.map(|choice| choice.offer.clone()) else { return };
        self.notice.clear();
        self.stage =
            if offer.question().is_some() { Stage::Asking(offer, Prompt::default()) } else { self.plan(offer.intents) };
    }

    fn plan(&self, intents: Vec<Intent>) -> Stage {
        let operator = self.links.operator.clone();
        Stage::Planning(Task::start(&self.links.redraw, async move { operator.propose(intents).await }))
    }

    /// It goes on if the screen is closed: a request that was sent must get its outcome.
    fn run(&self, confirmed: Confirmed, intents: Vec<Intent>) -> Stage {
        let ((progress, shown), (done, reports), links) =
            (watch::channel(String::new()), oneshot::channel(), self.links.clone());
        tokio::spawn(async move {
            let show = |text| {
                progress.send_replace(text);
                links.redraw.notify_one();
            };
            let reports = links.operator.apply(confirmed, intents, &show).await;
            let who = links.operator.audit.as_ref().map_or("", |audit| &audit.who);
            for report in &reports {
                links.tell(report.news(who)).await;
            }
            let _ = done.send(reports);
            links.redraw.notify_one();
        });
        Stage::Running(shown, reports)
    }

    fn review(&mut self, event: &Event, command: Option<Command>) {
        let Stage::Review(review) = &mut self.stage else { return };
        let (proposal, consent) = &mut **review;
        if let (Some(scroll @ Command::Move(_)), Event::Key(key)) = (command, event)
            && key.code.as_char().is_none()
        {
            return self.pager.perform(scroll);
        }
        match consent.handle(event, Instant::now()) {
            Answer::Pending => {}
            Answer::Cancelled => (self.stage, self.notice) = (Stage::Menu, "Cancelled. Nothing was changed.".into()),
            Answer::Given(_) if !self.pager.was_read_to_the_end() => {
                consent.notice = "Scroll through the whole plan first, with ↓.";
            }
            Answer::Given(typed) => {
                let finding = proposal.intents.first().and_then(|intent| intent.repairs.as_ref());
                let why = finding.map_or("asked for on the dashboard".into(), |finding| {
                    format!("{} {}", finding.rule, finding.id).into()
                });
                if let Ok(confirmed) = proposal.plan.clone().confirm(&typed, why) {
                    let intents = proposal.intents.clone();
                    self.stage = self.run(confirmed, intents);
                } else {
                    consent.notice = "That is not it. Nothing was changed.";
                }
            }
        }
    }
}

impl Screen for Actions {
    fn refresh(&mut self, _view: &View) {
        for choice in &mut self.choices {
            choice.verdict = choice.verdict.take().or_else(|| choice.vetting.take());
        }
        match &mut self.stage {
            Stage::Planning(task) => match task.take() {
                Some(Ok(proposal)) => {
                    self.pager = Pager::of(draw::plan(&proposal.plan, &std::mem::take(&mut self.notice)));
                    self.stage = Stage::Review(Box::new((proposal, Consent::default())));
                }
                Some(Err(refusal)) => (self.stage, self.notice) = (Stage::Menu, format!("Refused: {refusal}")),
                None => {}
            },
            Stage::Running(_, reports) => match reports.try_recv().as_deref() {
                Ok([only]) if only.outcome == Outcome::Moved && self.targets.len() <= 1 => {
                    self.notice = format!("Nothing was sent: {}. This is the new plan.", only.detail);
                    self.stage = self.plan(vec![only.intent.clone()]);
                }
                Ok(reports) => (self.pager, self.stage) = (Pager::of(draw::outcome(reports)), Stage::Ended),
                Err(_) => {}
            },
            _ => {}
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        draw::screen(self, frame, area, view);
    }

    fn commands(&self) -> &'static [Command] {
        if matches!(self.stage, Stage::Menu) {
            &[Command::Open, Command::Move(Motion::Down), Command::Move(Motion::Up)]
        } else {
            &[]
        }
    }

    fn capture(&mut self, event: &Event) -> Capture {
        let command = event.as_key_event().and_then(Command::of);
        match (&mut self.stage, command) {
            (Stage::Review(_), _) => self.review(event, command),
            (Stage::Asking(offer, prompt), _) => match prompt.handle(event) {
                Typed::Editing => {}
                Typed::Cancelled => self.stage = Stage::Menu,
                Typed::Entered => match offer.clone().answered(prompt.text()) {
                    Ok(intents) => (self.stage, self.notice) = (self.plan(intents), String::new()),
                    Err(refusal) => self.notice = refusal.0,
                },
            },
            (_, Some(Command::Back | Command::Leave)) => return Capture::Close,
            (Stage::Menu, Some(Command::Open)) => self.choose(),
            (Stage::Ended, Some(Command::Actions)) => self.offer(),
            (_, Some(command)) => self.perform(command),
            (_, None) => {}
        }
        Capture::Taken
    }

    fn perform(&mut self, command: Command) {
        match (&self.stage, command) {
            (Stage::Menu, Command::Move(motion)) => {
                self.cursor = Some(motion.apply(self.position(), 5, self.choices.len().saturating_sub(1)));
            }
            _ => self.pager.perform(command),
        }
    }
}
