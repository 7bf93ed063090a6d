//! Takes the JSON of an answer apart, so that a long list is never parsed whole.

use crate::history::prelude::*;

pub fn each_document(question: &Question, body: &Body, mut visit: impl FnMut(&Value)) {
    let mut read = |value: &mut Value| visit(value);
    match (question.endpoint(), body) {
        (Endpoint::Other, Body::Whole(bytes)) => drop(rewrite_json(question, bytes, &mut read, |_| String::new())),
        (Endpoint::EventStream, Body::Stream(stream)) => {
            for (_, line) in &stream.lines {
                edit_events(line, &mut read);
            }
        }
        _ => {}
    }
}

/// `None` if it is not JSON.
pub fn edit_json(question: &Question, bytes: &Bytes, edit: &mut dyn FnMut(&mut Value)) -> Option<String> {
    rewrite_json(question, bytes, edit, Value::to_string)
}

fn rewrite_json(
    question: &Question,
    bytes: &Bytes,
    edit: &mut dyn FnMut(&mut Value),
    write: impl Fn(&Value) -> String,
) -> Option<String> {
    let mut rewrite = |text: &[u8]| {
        let mut value: Value = serde_json::from_slice(text).ok()?;
        match value.as_object_mut().filter(|_| question.path == "/v1/agent/self") {
            // Consul calls one of these parts `Config`, as Nomad does a driver's settings.
            Some(parts) => parts.values_mut().for_each(&mut *edit),
            None => edit(&mut value),
        }
        Some(write(&value))
    };
    match serde_json::from_slice::<Vec<&RawValue>>(bytes) {
        Ok(rows) => {
            let rows: Option<Vec<String>> = rows.iter().map(|row| rewrite(row.get().as_bytes())).collect();
            Some(format!("[{}]", rows?.join(",")))
        }
        Err(_) => rewrite(bytes),
    }
}

/// Only each event's payload is edited, since the rest is indexes and ids. `None` if the line is not JSON.
pub fn edit_events(line: &str, edit: &mut dyn FnMut(&mut Value)) -> Option<Value> {
    let mut frame = Value::Object(serde_json::from_str(line).ok()?);
    let events = frame.get_mut("Events").and_then(Value::as_array_mut).into_iter().flatten();
    events.filter_map(|event| event.get_mut("Payload")).for_each(edit);
    Some(frame)
}
