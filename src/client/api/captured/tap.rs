//! Keeps a copy of every answer that passes. Nothing here is masked yet, so it stays in memory.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::framing::Framing;
use super::{Answer, Answers, Body, Endpoint, HttpReply, Question, Stream};
use crate::client::api::Result;
use crate::client::api::log_frames::Tail;
use crate::client::api::transport::body::Response;
use crate::client::api::transport::request::Request;
use crate::cluster::{Failure, FailureKind, Provider, seconds};

const LARGEST_ANSWER: usize = 256 << 20;
/// A task may write faster than its log is read.
const LONGEST_TASK_LOG: usize = 64 << 10;
/// Of one stream. An agent that repeats an error must not crowd out the rest.
const LONGEST_AGENT_LOG: usize = 1 << 20;
const LONGEST_SILENCE: Duration = seconds(3600);
const HEADERS: [&str; 9] = [
    "content-type",
    "date",
    "x-consul-index",
    "x-consul-knownleader",
    "x-consul-results-filtered-by-acls",
    "x-nomad-index",
    "x-nomad-knownleader",
    "x-nomad-lastcontact",
    "x-nomad-nexttoken",
];

pub struct Tap {
    provider: Provider,
    began: Instant,
    answers: Mutex<Answers>,
    bytes: AtomicUsize,
}

impl Tap {
    pub fn new(provider: Provider, began: Instant) -> Arc<Self> {
        Arc::new(Self { provider, began, answers: Mutex::default(), bytes: AtomicUsize::new(0) })
    }

    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self) -> Answers {
        std::mem::take(&mut self.answers())
    }

    /// Of all that it holds. An answer that repeats the one before it is held once.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// Keeps what `sent` gives, and hands the same on.
    pub async fn pass(
        self: &Arc<Self>,
        question: Question,
        address: String,
        request: &Request,
        sent: impl Future<Output = Result<Response>>,
    ) -> Result<Response> {
        let asked = self.began.elapsed();
        let answer = |outcome| {
            let now = self.began.elapsed();
            let at = if request.blocks_after().is_some() { now } else { asked };
            Answer { at, took: now.saturating_sub(at), outcome }
        };
        let keep_failure = |failure: &Failure| {
            self.answers().add(question.clone(), answer(Err(failure.clone())));
        };
        let response = sent.await.inspect_err(keep_failure)?;
        let certificate = response.certificate().map(Bytes::copy_from_slice);
        self.answers().certificates.extend(certificate.clone().map(|der| (address, der)));
        let headers = HEADERS.iter().filter_map(|name| Some(((*name).to_owned(), response.header(name)?.to_owned())));
        let (status, headers) = (response.status().as_u16(), headers.collect());
        let mut reply = HttpReply { status, headers, body: Body::Stream(Stream::default()) };
        let (copy, chunks) = Response::from_chunks(reply.status, &reply.headers, certificate, request);
        let framing = Framing::of(self.provider, question.endpoint(), &reply);
        if question.endpoint().is_stream() && reply.is_success() {
            let position = self.answers().add(question.clone(), answer(Ok(reply)));
            let relay = Relay { tap: Arc::clone(self), question, position, framing };
            tokio::spawn(relay.run(framing.reader(response.endless(LONGEST_SILENCE)), chunks));
            return Ok(copy);
        }
        let body = read_whole(framing.reader(response), question.endpoint()).await.inspect_err(keep_failure)?;
        let _ = chunks.try_send(Ok(framing.wrap(body.clone())));
        let mut whole = question.clone();
        if !reply.headers.contains_key("x-nomad-nexttoken") && request.parameter("per_page") != Some("1") {
            whole.extent.remove("per_page");
        }
        reply.body = self.shared(&whole, body);
        self.answers().add(whole, answer(Ok(reply)));
        Ok(copy)
    }

    fn shared(&self, question: &Question, bytes: Bytes) -> Body {
        let (size, body, answers) = (bytes.len(), Body::Whole(bytes), self.answers());
        let last = answers.by_question.get(question).and_then(|all| all.last()?.outcome.as_ref().ok());
        if let Some(same) = last.filter(|last| last.body == body) {
            return same.body.clone();
        }
        self.bytes.fetch_add(size, Ordering::Relaxed);
        body
    }
}

async fn read_whole(mut reader: Tail, endpoint: Endpoint) -> Result<Bytes> {
    let mut body = Vec::new();
    while let Some(more) = reader.frame().await? {
        body.extend(more);
        if endpoint == Endpoint::TaskLog && body.len() > LONGEST_TASK_LOG {
            body.truncate(memchr::memrchr(b'\n', &body).unwrap_or(0));
            break;
        }
        if endpoint == Endpoint::PastAgentLog && body.len() > LONGEST_AGENT_LOG {
            let cut = body.len() - LONGEST_AGENT_LOG / 2;
            body.drain(..memchr::memchr(b'\n', &body[cut..]).map_or(body.len(), |end| cut + end + 1));
        }
        if body.len() > LARGEST_ANSWER {
            return Err(Failure::new(FailureKind::NotCaptured, "not captured: it is past the limit of 256 MiB"));
        }
    }
    Ok(body.into())
}

/// Copies a stream into one answer, for as long as someone reads it.
struct Relay {
    tap: Arc<Tap>,
    question: Question,
    position: usize,
    framing: Framing,
}

impl Relay {
    async fn run(self, mut reader: Tail, chunks: mpsc::Sender<Result<Bytes>>) {
        let (mut unfinished, mut size) = (Vec::new(), 0);
        let ending = loop {
            let chunk = tokio::select! {
                chunk = reader.next() => chunk,
                () = chunks.closed() => break Failure::new(FailureKind::Interrupted, "the rest of it was not captured"),
            };
            let chunk = match chunk {
                Ok(chunk) => chunk,
                Err(failure) => break failure,
            };
            size += chunk.len();
            if self.question.endpoint() == Endpoint::AgentLog && size > LONGEST_AGENT_LOG {
                break Failure::new(FailureKind::NotCaptured, "not captured: the log is past the limit of 1 MiB");
            }
            self.tap.bytes.fetch_add(chunk.len(), Ordering::Relaxed);
            unfinished.extend(&chunk);
            if let Some(end) = memchr::memrchr(b'\n', &unfinished) {
                let (rest, now) = (unfinished.split_off(end + 1), self.tap.began.elapsed());
                let text = String::from_utf8_lossy(&unfinished);
                self.edit(|stream| stream.lines.extend(text.lines().map(|line| (now, line.to_owned()))));
                unfinished = rest;
            }
            let _ = chunks.send(Ok(self.framing.wrap(chunk.into()))).await;
        };
        self.edit(|stream| stream.end = Some((self.tap.began.elapsed(), ending.clone())));
        let _ = chunks.send(Err(ending)).await;
    }

    fn edit(&self, edit: impl FnOnce(&mut Stream)) {
        let mut answers = self.tap.answers();
        let answer = answers.by_question.get_mut(&self.question).and_then(|all| all.get_mut(self.position));
        if let Some(Answer { outcome: Ok(HttpReply { body: Body::Stream(stream), .. }), .. }) = answer {
            edit(stream);
        }
    }
}
