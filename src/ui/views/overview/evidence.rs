//! The selected finding's details, cut so that what to do always shows.

use crate::diagnosis::why::Answer;
use crate::report::details::{Label, details};
use crate::ui::prelude::*;

const LABEL_WIDTH: usize = 8;
/// About what the other columns of the findings table take.
const BESIDE_SUMMARY: usize = 46;

pub fn tone(label: Label) -> Tone {
    match label {
        _ if label.is_caveat() => Tone::Caution,
        Label::Run => Tone::Accent,
        _ => Tone::Plain,
    }
}

#[derive(Default)]
pub struct Panel {
    building: Derived<Text, (Text, Option<String>)>,
    /// The id of a finding, and its chain if that has more than one step.
    chain: (Text, Option<String>),
}

impl Panel {
    /// Returns how many rows it took.
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, finding: &Arc<Finding>, view: &View) -> usize {
        if let Some(built) = self.building.update(view, finding.id.clone(), |view, id| (id.clone(), chain(view, id))) {
            self.chain = built;
        }
        draw(frame, area, finding, self.chain.1.clone().filter(|_| self.chain.0 == finding.id), view)
    }
}

fn chain(view: &View, id: &Text) -> Option<String> {
    let steps = Answer::through(&view.observation, view.observation.finding(id)?).chain.steps;
    (steps.len() > 1).then(|| steps.iter().map(|(_, step)| &*step.name).collect::<Vec<_>>().join(" → "))
}

fn draw(frame: &mut Frame, area: Rect, finding: &Finding, chain: Option<String>, view: &View) -> usize {
    let note = if finding.is_confirmed() {
        finding.id.to_string()
    } else {
        format!("{} suspected, not yet confirmed", finding.id)
    };
    let body = section(frame, area, "WHY", Tone::Accent, &note);
    let mut details = details(finding, &view.observation);
    if let Some(chain) = chain {
        details.insert(0, (Label::Chain, chain));
    }
    // A narrow table cuts the summary, whose end may be a countdown.
    if area.width == frame.area().width && finding.summary().len() + BESIDE_SUMMARY > area.width.into() {
        details.insert(0, (Label::What, finding.summary()));
    }
    let wrapped = |details: &[(Label, String)]| -> Vec<Line> {
        details
            .iter()
            .flat_map(|(label, text)| labelled(label.word(), LABEL_WIDTH, text, tone(*label), body.width))
            .collect()
    };
    let too_long = |details: &[(Label, String)]| wrapped(details).len() > body.height.into();
    // First each part shrinks to a line, then parts go, in the order in which they can best be spared.
    for spared in [
        Label::Why,
        Label::More,
        Label::Unread,
        Label::Run,
        Label::Seen,
        Label::Cause,
        Label::Impact,
        Label::Next,
        Label::What,
    ] {
        for position in (0..details.len()).rev() {
            if details[position].0 == spared && too_long(&details) {
                details[position].1 =
                    fit(&details[position].1, usize::from(body.width).saturating_sub(LABEL_WIDTH + 2));
            }
        }
    }
    for spared in [Label::More, Label::Why, Label::Unread, Label::Run, Label::Cause, Label::Chain] {
        while let Some(position) =
            details.iter().rposition(|(label, _)| *label == spared).filter(|_| too_long(&details))
        {
            details.remove(position);
        }
    }
    let text = wrapped(&details);
    let used = text.len().min(body.height.into()) + 1;
    lines(frame, body, text);
    used
}
