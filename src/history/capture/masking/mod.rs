//! Masks a whole capture by the rules for quotes and for documents. One secret has one placeholder throughout.

mod documents;
mod known;
#[cfg(test)]
mod tests;
mod text;

use self::documents::{edit_events, edit_json};
use self::known::{Known, Owner, is_identifier};
use self::text::Redactor;
use super::Capture;
use crate::client::api::captured::Answer;
use crate::client::api::known_secrets::may_hold_secrets;
use crate::client::api::nomad::LOG_END;
use crate::client::api::secrets::is_secret;
use crate::history::prelude::*;

const OUTPUT_LEFT_OUT: &str = "(not captured)";

/// `tokens` are the console's own.
pub fn mask(capture: &mut Capture, tokens: &[String], quoting: Quoting) {
    let known = Known::from(capture.apis.iter().map(|api| &api.answers), tokens);
    let redactor = Redactor::new(&known);
    for (question, answers) in capture.apis.iter_mut().flat_map(|api| &mut api.answers.by_question) {
        let masking = AnswerMasking { redactor: &redactor, question, quoting };
        let mut last: Option<(Body, Body)> = None;
        for Answer { outcome, .. } in answers {
            match outcome {
                Ok(reply) => {
                    let repeated = last.take().filter(|(before, _)| *before == reply.body);
                    let masked =
                        repeated.map_or_else(|| masking.body(&reply.body, reply.is_success()), |(_, masked)| masked);
                    last = Some((std::mem::replace(&mut reply.body, masked.clone()), masked));
                }
                Err(failure) => masking.failure(failure),
            }
        }
    }
}

struct AnswerMasking<'a> {
    redactor: &'a Redactor<'a>,
    question: &'a Question,
    quoting: Quoting,
}

impl AnswerMasking<'_> {
    fn failure(&self, failure: &mut Failure) {
        failure.message = self.redactor.quote(&failure.message, Owner::Nobody).into();
    }

    fn body(&self, body: &Body, is_success: bool) -> Body {
        let Self { redactor, question, .. } = self;
        let owner = redactor.known.owner_of_answers(question);
        let mut edit = |value: &mut Value| self.value(value, &mut Vec::new(), owner, Owner::Nobody);
        match body {
            Body::Whole(bytes) => {
                let text = || String::from_utf8_lossy(bytes);
                let masked = match question.endpoint() {
                    Endpoint::TaskLog if is_success => {
                        // The first line is cut, and what is left of a secret in it would not be recognised.
                        let (text, is_cut) = (text(), bytes.len() >= LOG_END && !question.scope.contains_key("origin"));
                        redactor.log(if is_cut { text.split_once('\n').unwrap_or_default().1 } else { &text }, owner)
                    }
                    Endpoint::PastAgentLog if is_success => {
                        text().lines().map(|line| redactor.agent_line(line) + "\n").collect()
                    }
                    Endpoint::File if is_success => redactor.setting(&text(), owner),
                    _ => {
                        edit_json(question, bytes, &mut edit).unwrap_or_else(|| redactor.quote(&text(), Owner::Nobody))
                    }
                };
                Body::Whole(masked.into())
            }
            Body::Stream(stream) => {
                let mut stream = stream.clone();
                for (_, line) in &mut stream.lines {
                    let events = (question.endpoint() == Endpoint::EventStream).then(|| edit_events(line, &mut edit));
                    let logged = || redactor.agent_line(line);
                    *line = events.flatten().map_or_else(logged, |frame| frame.to_string());
                }
                stream.end.iter_mut().for_each(|(_, failure)| self.failure(failure));
                Body::Stream(stream)
            }
        }
    }

    /// `speaker` is the owner, within what a task or a check has said. Elsewhere a short secret is there by chance.
    fn value(&self, value: &mut Value, path: &mut Vec<String>, owner: Owner, speaker: Owner) {
        let owner = self.redactor.known.owner_of(value).unwrap_or(owner);
        let speaker = if task_event(value).is_some_and(|event| may_hold_secrets(&event)) { owner } else { speaker };
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    path.push(key.clone());
                    self.value(value, path, owner, speaker);
                    path.pop();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item, path, owner, speaker)),
            Value::String(text) if !text.is_empty() => *text = self.string(text, path, owner, speaker),
            _ => {}
        }
    }

    fn string(&self, text: &str, path: &[String], owner: Owner, speaker: Owner) -> String {
        let (redactor, key) = (self.redactor, path.last().map_or("", String::as_str));
        let is_stored_value = match path {
            [items, _] => items == "Items",
            [value] => value == "Value" && self.question.path.starts_with("/v1/kv/"),
            _ => false,
        };
        match () {
            () if is_stored_value => redactor.placeholder(text),
            () if is_identifier(path, text) => text.to_owned(),
            () if is_secret(path) && is_secret_name(key) && !is_switch(text) => redactor.placeholder(text),
            () if is_secret(path) => redactor.setting(text, owner),
            () if key == "Output" && self.quoting == Quoting::Off => OUTPUT_LEFT_OUT.into(),
            () if key == "Output" => redactor.log(text, owner),
            () => redactor.quote(text, speaker),
        }
    }
}

fn task_event(object: &Value) -> Option<TaskEvent> {
    let (kind, message) = (object["Type"].as_str()?, object["DisplayMessage"].as_str()?);
    Some(TaskEvent { kind: crate::cluster::Text::new(kind).into(), message: message.into(), ..TaskEvent::default() })
}
