//! `w`: the chain from the selection to the cause of its trouble.

use super::pager::Pager;
use crate::diagnosis::why::{Answer, TargetHealth};
use crate::report::details::Label;
use crate::report::why::cause;
use crate::report::why::{heading, headline};
use crate::ui::prelude::*;

pub struct Why {
    target: Target,
    pager: Pager,
    answering: Derived<Target, Option<Answer>>,
    interest: Interest,
    /// The finding at the end of the chain, which is what to act on.
    cause: Option<Target>,
}

impl Why {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            pager: Pager::of(Page::titled("WHY")),
            answering: Derived::default(),
            interest: Interest::default(),
            cause: None,
        }
    }
}

/// Adds an answer's steps to a page, each with a link to its object, and then what follows them.
fn add_chain(page: &mut Page, answer: &Answer, observation: &Observation) {
    let steps = &answer.chain.steps;
    for (position, (_, step)) in steps.iter().enumerate() {
        let is_cause = position + 1 == steps.len() && answer.chain.has_cause;
        page.blank();
        page.verbatim(
            format!("{}. {}", position + 1, heading(position, step)).into(),
            if is_cause { Tone::Bad } else { Tone::Strong },
        );
        page.fact("  What", &step.summary);
        for (line, label) in step.evidence.iter().zip(std::iter::once("  Seen").chain(std::iter::repeat(""))) {
            page.toned(label, line, if is_cause { Tone::Plain } else { Tone::Faint });
        }
    }
    page.blank();
    for (label, text) in conclusion(answer, observation) {
        page.toned(label.word(), text, if label == Label::Run { Tone::Accent } else { Tone::Plain });
    }
    let links = steps.iter().rev().filter_map(|(site, step)| {
        Some((
            vec![Cell::text(step.kind.to_string()).toned(Tone::Faint), Cell::text(&*step.name)],
            Some(Target::new(site, step.object.clone()?)),
        ))
    });
    page.table("Open", &["", ""], links);
}

fn page(answer: Option<&Answer>, view: &View) -> Page {
    let Some(answer) = answer else {
        let mut page = Page::titled("WHY");
        page.fact("Gone", "This has cleared, or Nomad no longer lists it.");
        return page;
    };
    let mut page = Page::titled(format!("WHY {}", answer.target.name));
    let tone = match answer.health {
        TargetHealth::Healthy => Tone::Good,
        TargetHealth::Unknown | TargetHealth::Degraded => Tone::Caution,
        TargetHealth::Down => Tone::Bad,
    };
    page.toned("Health", headline(answer, &view.observation), tone);
    if let Some((label, text)) = cause(answer) {
        page.toned(label.word(), text, Tone::Strong);
    }
    add_chain(&mut page, answer, &view.observation);
    page
}

impl Screen for Why {
    fn refresh(&mut self, view: &View) {
        let ask = |view: &View, Target { site, object }: &Target| Answer::about(&view.observation, site, object);
        if let Some(answer) = self.answering.update(view, self.target.clone(), ask) {
            let root = answer.as_ref().and_then(|answer| answer.chain.findings.last());
            self.cause = root.map(|finding| Target::new(&finding.site, ObjectRef::Finding(finding.id.clone())));
            self.interest = answer.as_ref().map(Answer::interest).unwrap_or_default();
            self.pager.replace(page(answer.as_ref(), view));
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        self.pager.draw(frame, area, view);
    }

    fn name(&self) -> String {
        "why".into()
    }

    fn commands(&self) -> &'static [Command] {
        &[
            Command::Open,
            Command::Actions,
            Command::Logs,
            Command::Versions,
            Command::Copy,
            Command::GoTo,
            Command::Help,
        ]
    }

    fn click(&mut self, at: Position) -> bool {
        self.pager.click(at)
    }

    fn text(&self, view: &View) -> Vec<String> {
        self.pager.text(view)
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        self.pager.perform(command)
    }

    fn selection(&self) -> Option<Target> {
        self.pager.selection()
    }

    fn subject(&self) -> Option<Target> {
        Some(self.cause.as_ref().unwrap_or(&self.target).clone())
    }

    fn interest(&self, _view: &View) -> Interest {
        self.interest.clone()
    }
}
