//! Answers requests from a capture, as the cluster did at the same point in it.

use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::framing::Framing;
use super::{Answer, Answers, Body, Endpoint, HttpReply, Question, Stream};
use crate::client::api::Result;
use crate::client::api::transport::body::Response;
use crate::client::api::transport::request::Request;
use crate::cluster::{AgentLine, Failure, FailureKind, Level, Provider, Time, parse_span};

/// A played request comes a little before or after the live one did.
const JITTER: Duration = Duration::from_millis(500);
const KEEP_ALIVE: Duration = Duration::from_secs(5);

pub struct Playback {
    pub provider: Provider,
    pub answers: Answers,
    pub began: Instant,
    pub length: Duration,
    /// What the user calls the file, such as `the capture`.
    pub source: &'static str,
}

#[derive(Deserialize)]
struct Frame {
    #[serde(rename = "Index")]
    index: u64,
}

impl Playback {
    /// What the entry point answered comes first if `is_for_any_agent`, and then what the agent at `address` did.
    pub async fn answer(&self, is_for_any_agent: bool, address: &str, request: &Request) -> Result<Response> {
        let whose = if is_for_any_agent { String::new() } else { format!(" of {address}") };
        let lacking = || Failure::new(FailureKind::NotCaptured, format!("{request}{whose} is not in {}", self.source));
        let agents = is_for_any_agent.then_some(None).into_iter().chain([Some(address.to_owned())]);
        let questions = agents.map(|agent| Question::of(request, agent));
        let found = questions.map(|each| (self.covering(&each), each)).find(|(answers, _)| !answers.is_empty());
        let (answers, question) = found.filter(|_| request.method == reqwest::Method::GET).ok_or_else(lacking)?;
        let answer = match request.blocks_after() {
            Some(index) if !question.endpoint().is_stream() => self.after_change(&answers, index, request).await,
            _ => self.nearest(&answers),
        };
        let answer = answer.ok_or_else(lacking)?;
        sleep(answer.took).await;
        let reply = answer.outcome.as_ref().map_err(Failure::clone)?;
        let mut headers = reply.headers.clone();
        if let Some(date) = headers.get_mut("date") {
            let now = Time::parse_http_date(date).unwrap_or_default() + self.began.elapsed() - answer.at - answer.took;
            *date = now.format("%a, %d %b %Y %H:%M:%S GMT");
        }
        let certificate = self.answers.certificates.get(address).cloned();
        let (response, chunks) = Response::from_chunks(reply.status, &headers, certificate, request);
        let framing = Framing::of(self.provider, question.endpoint(), reply);
        match &reply.body {
            Body::Stream(stream) => {
                let stream = self.rest_of(stream, question.endpoint(), request).ok_or_else(lacking)?;
                tokio::spawn(send_stream(stream, self.began, framing, chunks));
            }
            Body::Whole(body) => drop(chunks.try_send(Ok(framing.wrap(self.fitted(body, &question))))),
        }
        Ok(response)
    }

    /// In the order of time.
    fn covering(&self, wanted: &Question) -> Vec<&Answer> {
        let first = Question { extent: std::collections::BTreeMap::new(), ..wanted.clone() };
        let alike = self.answers.by_question.range(first..).take_while(|(each, _)| each.is_about_the_same_as(wanted));
        let mut answers: Vec<&Answer> =
            alike.filter(|(each, _)| each.covers(wanted)).flat_map(|(_, all)| all).collect();
        answers.sort_by_key(|answer| answer.at);
        answers
    }

    /// A stream answers for as long as it was open, and of two the one that stayed open for longer is taken.
    fn nearest<'a>(&self, answers: &[&'a Answer]) -> Option<&'a Answer> {
        let now = self.began.elapsed();
        answers.iter().copied().min_by_key(|answer| {
            let until = match &answer.outcome {
                Ok(HttpReply { body: Body::Stream(stream), .. }) => {
                    stream.end.as_ref().map_or(Duration::MAX, |(end, _)| *end)
                }
                _ => answer.at,
            };
            let distance = answer.at.saturating_sub(now).max(now.saturating_sub(until));
            (distance.max(JITTER), std::cmp::Reverse(until.saturating_sub(answer.at)), distance)
        })
    }

    async fn after_change<'a>(&self, answers: &[&'a Answer], index: u64, request: &Request) -> Option<&'a Answer> {
        let now = self.began.elapsed();
        let limit = now.saturating_add(request.parameter("wait").and_then(parse_span).unwrap_or_default());
        let current = answers.iter().rposition(|answer| answer.at <= now).unwrap_or(0);
        let differs = |answer: &&Answer| answer.outcome.as_ref().map_or(true, |reply| reply.index() != Some(index));
        let changed = answers.iter().copied().skip(current).take_while(|answer| answer.at <= limit).find(differs);
        sleep(changed.map_or(limit, |answer| answer.at).saturating_sub(now)).await;
        changed.or(answers.get(current).copied())
    }

    /// What a subscriber gets who comes now: events from the index that it names, or the lines yet to be logged.
    fn rest_of(&self, stream: &Stream, endpoint: Endpoint, request: &Request) -> Option<Stream> {
        let (now, mut end) = (self.began.elapsed(), stream.end.clone());
        let lines = stream.lines.iter();
        let lines = if endpoint == Endpoint::EventStream {
            let first = request.blocks_after().unwrap_or(0);
            let is_wanted = |line: &str| serde_json::from_str::<Frame>(line).map_or(true, |frame| frame.index >= first);
            let greeting = stream.lines.first().map(|(at, _)| (*at, "{}".to_owned()));
            greeting.into_iter().chain(lines.filter(|(_, line)| first == 0 || is_wanted(line)).cloned()).collect()
        } else {
            // Past its end, a log that stayed open would pass for a quiet one.
            let over = Failure::new(FailureKind::NotCaptured, format!("the rest of the log is not in {}", self.source));
            if end.get_or_insert((self.length + JITTER, over)).0 <= now {
                return None;
            }
            let has_info = request.parameter("log_level").or(request.parameter("loglevel")) != Some("warn");
            let is_wanted =
                |line: &str| has_info || AgentLine::find(line).is_none_or(|(_, own)| own.level > Level::Info);
            lines.filter(|(at, line)| at.saturating_add(JITTER) >= now && is_wanted(line)).cloned().collect()
        };
        Some(Stream { lines, end })
    }

    fn fitted(&self, body: &Bytes, question: &Question) -> Bytes {
        let fitted = if question.extent.get("per_page").is_some_and(|rows| rows == "1") {
            first_row(body)
        } else {
            self.with_size_as_masked(body, question)
        };
        fitted.map_or_else(|| body.clone(), Bytes::from)
    }

    /// A client checks a file against its size, which masking has changed.
    fn with_size_as_masked(&self, stat: &[u8], question: &Question) -> Option<String> {
        let path = format!("/v1/client/fs/cat/{}", question.path.strip_prefix("/v1/client/fs/stat/")?);
        let file = self.nearest(&self.covering(&Question { path, ..question.clone() }))?.outcome.as_ref().ok()?;
        let (Body::Whole(content), mut stat) = (&file.body, serde_json::from_slice::<Value>(stat).ok()?) else {
            return None;
        };
        *stat.get_mut("Size")? = content.len().into();
        Some(stat.to_string())
    }
}

/// Polls ask for one row to learn a table's index, and would otherwise parse all of it each time.
fn first_row(list: &[u8]) -> Option<String> {
    let mut rows = serde_json::Deserializer::from_slice(list.strip_prefix(b"[")?).into_iter::<&RawValue>();
    Some(format!("[{}]", rows.next()?.ok()?))
}

async fn send_stream(stream: Stream, began: Instant, framing: Framing, chunks: mpsc::Sender<Result<Bytes>>) {
    let send = async {
        for (at, line) in stream.lines {
            sleep_until(began + at).await;
            let _ = chunks.send(Ok(framing.wrap((line + "\n").into()))).await;
        }
        let Some((at, failure)) = stream.end else { return std::future::pending().await };
        sleep_until(began + at).await;
        let _ = chunks.send(Err(failure)).await;
    };
    // Nomad sends an empty frame each second, and its client takes silence for a stall.
    let keep_alive = async {
        loop {
            sleep(KEEP_ALIVE).await;
            if framing == Framing::LogFrames {
                let _ = chunks.send(Ok(framing.wrap(Bytes::new()))).await;
            }
        }
    };
    tokio::select! {
        () = send => {}
        () = keep_alive => {}
        () = chunks.closed() => {}
    }
}
