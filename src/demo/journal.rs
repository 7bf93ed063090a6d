//! The variable through which consoles share their journals, with what the shift before has left in it.

use crate::demo::prelude::*;

pub const SHARED_VARIABLE: &str = "nomadscope/shared";

pub fn left_by_the_day_shift() -> Value {
    let entry = |id: &str, minutes_ago: i64, name: &str, kind: &str, text: &str| {
        let at = jiff::Timestamp::from_nanosecond((now() - minutes_ago * 60 * SECOND).into()).unwrap_or_default();
        json!({
            "version": 1, "id": id, "at": at, "who": "day-shift", "provider": "nomad", "region": "us-east",
            "names": [name], "kind": kind, "text": text,
        })
    };
    let mut restart = entry("a", 7, "redis", "action", "it was slow, INC-41");
    (restart["action"], restart["outcome"]) = ("restart redis.app[1]".into(), "done".into());
    let note = entry("b", 3, "redis", "note", "fast again, but one instance gets no traffic since");
    let items = json!({"nomadscope_version": "1", "a": restart.to_string(), "b": note.to_string()});
    json!({"ModifyIndex": 1, "Items": items})
}

pub fn answer(region: &mut Region, written: Option<(&Parameters, Value)>) -> Response {
    let index = region.shared_variable["ModifyIndex"].as_u64().unwrap_or(0);
    match written {
        None if index == 0 => {
            return ([("X-Nomad-Index", "1")], refusal(StatusCode::NOT_FOUND, "variable not found")).into_response();
        }
        None => {}
        Some((parameters, _)) if parameters.get("cas") != Some(&index.to_string()) => {
            return refusal(StatusCode::CONFLICT, "cas");
        }
        Some((_, body)) => region.shared_variable = json!({"ModifyIndex": index + 1, "Items": body["Items"]}),
    }
    ([("X-Nomad-Index", region.index.to_string())], Json(&region.shared_variable)).into_response()
}
