//! Endless made-up logs, in Nomad's frames.

use std::convert::Infallible;

use axum::body::Body;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, stream};

use crate::demo::prelude::*;

const PATHS: [&str; 4] = ["/healthz", "/v1/items?page=2", "/v1/cart", "/v1/search?q=kettle"];

/// Sends the lines of the last `backlog` seconds, and then those of each second as it passes.
fn endless(backlog: i64, lines: impl Fn(&str) -> String + Send + 'static) -> Response {
    let frames = stream::iter(now() / SECOND - backlog..).then(|second| async move {
        tokio::time::sleep(Duration::from_nanos((second * SECOND - now()).try_into().unwrap_or(0))).await;
        second
    });
    let frame =
        move |second| json!({"Data": BASE64_STANDARD.encode(lines(&super::json::time(second * SECOND)))}).to_string();
    Body::from_stream(frames.map(frame).map(Ok::<_, Infallible>)).into_response()
}

fn line(service: &str, is_stderr: bool, time: &str) -> String {
    match (is_stderr, fastrand::u32(2..90)) {
        (false, millis) => format!(
            "{time} \x1b[32mINFO\x1b[0m {service} GET {} 200 {millis}ms\n",
            PATHS[fastrand::usize(..PATHS.len())]
        ),
        (true, millis @ ..12) => format!("{time} \x1b[33mWARN\x1b[0m {service} slow request: {}ms\n", millis * 310),
        (true, _) => String::new(),
    }
}

pub fn of_task(allocation: &Allocation, parameters: &Parameters) -> Response {
    let has = |name: &str, value: &str| parameters.get(name).is_some_and(|own| own == value);
    let (service, is_stderr, follows) =
        (allocation.job.service, has("type", "stderr"), parameters.contains_key("follow"));
    let end = match allocation.error {
        Some(error) => is_stderr.then(|| format!("INFO starting {service}\n{error}\nshutting down\n")),
        // A search reads a file from its start.
        None => has("origin", "start").then(|| {
            (-30..0).map(|second| line(service, is_stderr, &super::json::time(now() + second * SECOND))).collect()
        }),
    };
    if !follows || allocation.error.is_some() {
        let first = stream::iter([json!({"Data": BASE64_STANDARD.encode(end.unwrap_or_default())}).to_string()]);
        let heartbeats = stream::repeat(()).take(if follows { usize::MAX } else { 0 }).then(|()| async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            "{}".to_owned()
        });
        return Body::from_stream(first.chain(heartbeats).map(Ok::<_, Infallible>)).into_response();
    }
    endless(if is_stderr { 2 } else { 30 }, move |time| line(service, is_stderr, time))
}

pub fn of_agent() -> Response {
    endless(0, |time| {
        format!(
            "{time} [INFO]  http: request complete: method=GET path=/v1/status/leader duration={}µs\n",
            fastrand::u32(90..900)
        )
    })
}

/// Consul sends its lines as they are.
pub fn of_consul_agent() -> Response {
    let lines = stream::repeat(()).then(|()| async {
        tokio::time::sleep(Duration::from_secs(2)).await;
        Ok::<_, Infallible>(format!("{} [INFO]  agent: Synced node info\n", super::json::time(now())))
    });
    Body::from_stream(lines).into_response()
}
