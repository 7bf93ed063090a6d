//! How each stage of an action looks.

use crate::actions::{Input, Offer, inverse_command};
use crate::client::guard::Plan;
use crate::ui::prelude::*;
use crate::ui::views::Actions;
use crate::ui::views::actions::state::{Choice, Phase};
use crate::ui::views::details::name_of;
use crate::ui::widgets::split_top;
use crate::ui::widgets::theme::SELECTED;

pub fn plan(plan: &Plan, notice: &str) -> Page {
    let several = if plan.steps.len() > 1 {
        format!(" of {} steps, taken one at a time", plan.steps.len())
    } else {
        String::new()
    };
    let mut page = Page::titled(format!("PLAN{several}"));
    page.toned("Note", notice, Tone::Caution);
    for (_, prediction) in plan.predictions() {
        add_prediction(&mut page, prediction);
    }
    for step in &plan.steps {
        for (label, text) in step.details() {
            let tones = [("Action", Tone::Strong), ("Request", Tone::Accent), ("WARNING", Tone::Bad)];
            page.toned(label, text, tones.into_iter().find(|(own, _)| *own == label).unwrap_or_default().1);
        }
        page.verbatim(Text::default(), Tone::Plain);
    }
    page
}

/// The notes go below the table, since a narrow screen would drop their column.
fn add_prediction(page: &mut Page, prediction: &Prediction) {
    let (groups, rest) = prediction.rows();
    let tone = |group: &GroupPrediction| match () {
        () if group.worst == 0 && group.now > 0 || group.most_after < group.now.min(group.wanted_after) => Tone::Bad,
        () if group.is_unharmed() => Tone::Plain,
        () => Tone::Caution,
    };
    let row = |group: &&GroupPrediction| {
        (group.cells().into_iter().take(5).map(|text| Cell::text(text).toned(tone(group))).collect(), None)
    };
    page.table("HEALTHY OF WANTED", &Prediction::HEADINGS[..5], groups.iter().map(row));
    if let Some(rest) = rest {
        page.indented(0, rest, Tone::Faint);
    }
    for group in groups.iter().filter(|group| !group.notes.is_empty()) {
        let [name, .., notes] = group.cells();
        page.indented(0, format!("{name}: {notes}"), tone(group));
    }
    if let Some(room) = prediction.placement.summary() {
        page.indented(0, room, Tone::plain_if(prediction.placement.stranded.is_empty()));
    }
    if !groups.is_empty() {
        page.blank();
    }
}

fn add_diff(page: &mut Page, lines: &[Text]) {
    for line in lines {
        let sign = line.trim_start().chars().next();
        let tones = [('-', Tone::Caution), ('+', Tone::Good), ('@', Tone::Faint)];
        page.indented(2, line.to_string(), tones.into_iter().find(|(own, _)| Some(*own) == sign).unwrap_or_default().1);
    }
}

pub fn outcome(reports: &[Report], retries: &[Offer]) -> Page {
    let mut page = Page::titled("OUTCOME");
    for report in reports {
        page.toned("Action", &report.title, Tone::Strong);
        page.toned(
            "Outcome",
            report.outcome.word().to_uppercase(),
            if report.outcome.succeeded() { Tone::Good } else { Tone::Bad },
        );
        page.fact("Found", &report.detail);
        page.toned("To undo", inverse_command(&report.intent.site, &report.inverse).unwrap_or_default(), Tone::Accent);
        let problem = report.entry.as_ref().and_then(|(_, problem)| problem.as_ref());
        page.toned("Summary", problem.cloned().unwrap_or_default(), Tone::Caution);
        report.aftermath.output.iter().for_each(|line| page.indented(2, line.to_string(), Tone::Plain));
        if !report.aftermath.carry_back.is_empty() {
            page.fact("Carry back", "to the job in your repository:");
            add_diff(&mut page, &report.aftermath.carry_back);
        }
        page.blank();
    }
    if !retries.is_empty() {
        let jobs = listed(retries.iter().map(|offer| &offer.object), 5);
        page.toned(
            "Next",
            format!("Allocations of {jobs} wait for their next try. Enter plans to replace them now."),
            Tone::Caution,
        );
        return page;
    }
    if reports.last().is_some_and(|report| !report.outcome.succeeded()) {
        page.toned(
            "Next",
            format!(
                "Any later steps were not tried. {} lists the actions again; each needs its own confirmation.",
                Command::Actions.key()
            ),
            Tone::Caution,
        );
    }
    page
}

pub fn screen(actions: &mut Actions, frame: &mut Frame, area: Rect, view: &View) {
    let (upper, lower) = split_top(area, usize::from(area.height).saturating_sub(3));
    match &actions.phase {
        Phase::Menu => menu(actions, frame, area, view),
        Phase::Asking(offer, prompt) => {
            menu(actions, frame, upper, view);
            if let Some(Input::Line(question)) = offer.input() {
                ask(frame, lower, &question, prompt, "enter plans it, esc cancels");
            }
        }
        Phase::Planning(_) | Phase::Choosing(_) => {
            let body = section(frame, area, "PLAN", Tone::Accent, "");
            lines(frame, body, [Line::styled(" Reading the present state from the leader…", Tone::Faint)]);
        }
        Phase::Refused(proposal) => {
            let revert = proposal.plan.safe_way().map(|_| format!("{} plans that revert; ", Command::Actions.key()));
            let keys = &format!("{}{} goes ahead all the same", revert.unwrap_or_default(), Command::Override.key());
            let why =
                labelled("", 0, &proposal.plan.refusal().unwrap_or_default(), Tone::Bad, area.width.saturating_sub(2));
            let (upper, lower) = split_top(area, usize::from(area.height).saturating_sub(why.len().min(5) + 1));
            actions.pager.draw(frame, upper, view);
            let body = section(frame, lower, "REFUSED", Tone::Bad, keys);
            lines(frame, body, why);
        }
        Phase::Review(review) => {
            let (proposal, consent) = &**review;
            actions.pager.draw(frame, upper, view);
            let cluster = proposal.plan.steps.first().filter(|_| view.observation.clusters.len() > 1);
            let cluster = cluster.map(|step| format!(" in the cluster {}", step.site.cluster)).unwrap_or_default();
            let question = format!("To go ahead{cluster}, type {}", proposal.plan.target());
            if consent.is_at_reason {
                ask(
                    frame,
                    lower,
                    "Why? It goes into the audit log and the journal",
                    &consent.reason,
                    "enter or tab returns to the confirmation",
                );
            } else {
                let hint = match (consent.notice, consent.reason.text()) {
                    ("", "") => "tab adds a reason; enter on an empty line, or esc, cancels".into(),
                    ("", reason) => format!("Reason: {reason}"),
                    (notice, _) => notice.into(),
                };
                ask(frame, lower, &question, &consent.prompt, &hint);
            }
        }
        Phase::Running(progress, _) => {
            actions.pager.draw(frame, upper, view);
            let body = section(
                frame,
                lower,
                "RUNNING",
                Tone::Caution,
                "it continues if you leave, and its outcome is in :audit",
            );
            lines(frame, body, labelled("", 0, &Text::new(&progress.borrow()), Tone::Plain, body.width));
        }
        Phase::Following(progress, _) => {
            actions.pager.draw(frame, upper, view);
            let body = section(frame, lower, "FOLLOWING", Tone::Accent, "it was sent; esc stops only the watching");
            lines(frame, body, labelled("", 0, &Text::new(&progress.borrow()), Tone::Plain, body.width));
        }
        Phase::Ended => actions.pager.draw(frame, area, view),
    }
}

fn ask(frame: &mut Frame, area: Rect, question: &str, prompt: &Prompt, hint: &str) {
    let (line, rest) = split_top(section(frame, area, question, Tone::Caution, ""), 1);
    prompt.draw(frame, line, "> ", "");
    lines(frame, rest, [Line::styled(format!(" {hint}"), Tone::Faint)]);
}

fn menu(actions: &Actions, frame: &mut Frame, area: Rect, view: &View) {
    let about = match &actions.targets[..] {
        _ if actions.parent.is_some() => actions.parent.clone().unwrap_or_default(),
        [] => String::new(),
        [only] => name_of(only, &view.observation),
        several => counted(several.len(), "marked row"),
    };
    let body = panel(frame, area, "ACTIONS", Tone::Accent, &about);
    let mut text = if actions.notice.is_empty() {
        Vec::new()
    } else {
        labelled("", 0, &actions.notice, Tone::Caution, body.width)
    };
    if actions.choices.is_empty() && actions.notice.is_empty() {
        text.push(Line::styled(" No action fits this. Snapshots are on the Servers tab.", Tone::Faint));
    }
    let recommended = actions.choices.iter().position(|choice| !matches!(choice.verdict, Some(Err(_))));
    let mut selected_end = 0;
    for (position, Choice { offer, verdict, .. }) in actions.choices.iter().enumerate() {
        let (note, tone) = match verdict {
            None => ("  checking…", Tone::Plain),
            Some(Err(_)) => ("  (not possible)", Tone::Faint),
            Some(Ok(())) if offer.is_recommended && recommended == Some(position) => ("  (recommended)", Tone::Good),
            Some(Ok(())) => ("", Tone::Plain),
        };
        let is_selected = position == actions.position();
        let label = fit(&format!("{}{}{note}", if is_selected { "›" } else { " " }, offer), body.width.into());
        text.push(Line::styled(label, if is_selected { SELECTED } else { tone.style() }));
        if let Some(Err(refusal)) = verdict {
            text.extend(labelled("", 2, &Text::new(&refusal.0), Tone::Faint, body.width));
        }
        selected_end = if is_selected { text.len() } else { selected_end };
    }
    lines(frame, body, text.into_iter().skip(selected_end.saturating_sub(body.height.into())));
}
