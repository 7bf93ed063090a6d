//! Reads replies within limits: whole, an element at a time, or a line at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderName};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use super::request::Request;
use super::turns::Turn;
use crate::client::api::Result;
use crate::cluster::{Failure, FailureKind, Listing, seconds};

const MIB: usize = 1 << 20;
/// One object, one element of a list, or one line of the event stream.
const LARGEST_VALUE: usize = 64 * MIB;
const LARGEST_LIST: usize = 8192 * MIB;
/// A `HeaderMap` panics past some thousands.
const MOST_HEADERS: usize = 100;
const MOST_ROWS: usize = 2_000_000;
/// A body may take this many times the request's timeout in all, so a trickle cannot hold a reader for ever.
const TIMEOUTS_PER_BODY: u32 = 10;

pub struct Response {
    status: StatusCode,
    headers: HeaderMap,
    source: BodyOrigin,
    /// The request, for messages.
    name: String,
    time_limit: Duration,
    deadline: Option<Instant>,
    turn: Option<Turn>,
}

enum BodyOrigin {
    Connection(Box<reqwest::Response>),
    Chunks { chunks: mpsc::Receiver<Result<Bytes>>, certificate: Option<Bytes> },
}

impl Response {
    pub fn new(mut response: reqwest::Response, request: &Request, turn: Option<Turn>) -> Self {
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        Self { turn, ..Self::of(status, headers, BodyOrigin::Connection(Box::new(response)), request) }
    }

    /// One whose body is whatever is sent, until the sender is dropped. There is room for one chunk.
    pub fn from_chunks(
        status: u16,
        headers: &BTreeMap<String, String>,
        certificate: Option<Bytes>,
        request: &Request,
    ) -> (Self, mpsc::Sender<Result<Bytes>>) {
        let (sender, chunks) = mpsc::channel(1);
        let valid = |(name, value): (&String, &String)| Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?));
        let headers = headers.iter().take(MOST_HEADERS).filter_map(valid).collect();
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (Self::of(status, headers, BodyOrigin::Chunks { chunks, certificate }, request), sender)
    }

    fn of(status: StatusCode, headers: HeaderMap, source: BodyOrigin, request: &Request) -> Self {
        let deadline = Some(Instant::now() + request.time_limit * TIMEOUTS_PER_BODY);
        Self {
            status,
            headers,
            source,
            name: request.to_string(),
            time_limit: request.time_limit,
            deadline,
            turn: None,
        }
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The agent's own, in DER.
    pub fn certificate(&self) -> Option<&[u8]> {
        match &self.source {
            BodyOrigin::Connection(response) => {
                response.extensions().get::<reqwest::tls::TlsInfo>()?.peer_certificate()
            }
            BodyOrigin::Chunks { certificate, .. } => certificate.as_deref(),
        }
    }

    pub fn index(&self) -> Option<u64> {
        self.header("X-Nomad-Index").or(self.header("X-Consul-Index"))?.parse().ok()
    }

    /// For a body that is meant to last: only `silence` ends it.
    pub fn endless(mut self, silence: Duration) -> Self {
        drop(self.turn.take());
        Self { time_limit: silence, deadline: None, ..self }
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let idle = Instant::now() + self.time_limit;
        let broken = |how: String| Failure::new(FailureKind::Interrupted, format!("the answer to {} {how}", self.name));
        let next = async {
            match &mut self.source {
                BodyOrigin::Connection(response) => response
                    .chunk()
                    .await
                    .map_err(|error| broken(format!("was cut off: {}", super::diagnose::root(&error)))),
                BodyOrigin::Chunks { chunks, .. } => chunks.recv().await.transpose(),
            }
        };
        let limit = self.deadline.map_or(idle, |deadline| deadline.min(idle));
        timeout_at(limit, next).await.unwrap_or_else(|_| Err(broken("stalled".into())))
    }

    pub async fn upgrade(self) -> Result<reqwest::Upgraded> {
        let refused =
            || Failure::new(FailureKind::Setup, "the WebSocket was not opened; a proxy on the way may not pass them");
        let BodyOrigin::Connection(response) = self.source else { return Err(refused()) };
        response.upgrade().await.map_err(|_| refused())
    }

    /// The start of an error's text.
    pub async fn excerpt(mut self) -> String {
        let first = self.chunk().await.ok().flatten().unwrap_or_default();
        String::from_utf8_lossy(&first[..first.len().min(2048)]).into_owned()
    }

    pub async fn bytes(&mut self, most: usize) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > most {
                return Err(garbled(&self.name, &past(most)));
            }
        }
        Ok(body)
    }

    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T> {
        let body = self.bytes(LARGEST_VALUE).await?;
        let text = str::from_utf8(&body).map_err(|_| garbled(&self.name, NOT_THE_API))?;
        serde_json::from_str(text).map_err(|error| garbled(&self.name, &unreadable(&error)))
    }

    /// Converts each element as it arrives, so the text of a long list is never held whole.
    pub async fn list<W: DeserializeOwned, T>(mut self, mut convert: impl FnMut(W) -> T) -> Result<Listing<T>> {
        let mut listing = Listing { index: self.index().unwrap_or(0), rows: Vec::new() };
        let (mut array, mut received) = (Array::default(), 0);
        loop {
            let chunk = self.chunk().await?;
            received += chunk.as_ref().map_or(0, Bytes::len);
            let parsed = array.feed(chunk.as_deref(), |element| listing.rows.push(convert(element)));
            parsed.map_err(|problem| garbled(&self.name, &problem))?;
            if received > LARGEST_LIST || listing.rows.len() > MOST_ROWS {
                return Err(garbled(&self.name, &format!("{} or {MOST_ROWS} rows", past(LARGEST_LIST))));
            }
            if chunk.is_none() {
                return Ok(listing);
            }
        }
    }
}

fn garbled(name: &str, problem: &str) -> Failure {
    Failure::new(FailureKind::Garbled, format!("the answer to {name} {problem}"))
}

fn past(limit: usize) -> String {
    if limit < MIB {
        format!("is past the limit of {} KiB", limit >> 10)
    } else {
        format!("is past the limit of {} MiB", limit / MIB)
    }
}

const NOT_THE_API: &str = "is not what the API sends; check that the address is the agent's HTTP port";

/// Leaves out serde's own message, which quotes the value.
fn unreadable(error: &serde_json::Error) -> String {
    if error.is_eof() { "ends too soon".into() } else { NOT_THE_API.into() }
}

/// A JSON array that arrives in pieces. `null` is an empty one.
#[derive(Default)]
struct Array {
    pending: Vec<u8>,
    place: Place,
    /// An unfinished element is tried again only once it has doubled, which keeps the work linear.
    retry_at: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    FirstElement,
    Element,
    Separator,
    End,
}

impl Array {
    /// `None` is the end of the input.
    fn feed<W: DeserializeOwned>(
        &mut self,
        piece: Option<&[u8]>,
        mut found: impl FnMut(W),
    ) -> std::result::Result<(), String> {
        self.pending.extend_from_slice(piece.unwrap_or_default());
        if piece.is_some() && self.pending.len() < self.retry_at {
            return Ok(());
        }
        // Checked here once, and not for each string. A character may be cut in two at the end.
        let whole = match str::from_utf8(&self.pending) {
            Err(error) if error.error_len().is_none() && piece.is_some() => {
                str::from_utf8(&self.pending[..error.valid_up_to()])
            }
            checked => checked,
        };
        let text = whole.map_err(|_| NOT_THE_API)?;
        let mut rest = text.trim_ascii_start();
        while let Some(next) = rest.as_bytes().first() {
            let (place, length) = match (self.place, next) {
                (Place::Start, b'[') => (Place::FirstElement, 1),
                (Place::Start, _) if rest.starts_with("null") => (Place::End, 4),
                (Place::Start, _) if "null".starts_with(rest) => break,
                (Place::FirstElement | Place::Separator, b']') => (Place::End, 1),
                (Place::Separator, b',') => (Place::Element, 1),
                (Place::FirstElement | Place::Element, _) => {
                    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<W>();
                    match values.next() {
                        Some(Ok(element)) => found(element),
                        // A number that is cut after its sign or point is a syntax error at the very end.
                        Some(Err(error)) if !error.is_eof() && !ends_in_number(rest, piece) => {
                            return Err(unreadable(&error));
                        }
                        _ => break,
                    }
                    (Place::Separator, values.byte_offset())
                }
                _ => return Err(NOT_THE_API.into()),
            };
            self.place = place;
            rest = rest.get(length..).unwrap_or_default().trim_ascii_start();
        }
        let unfinished = rest.len() + self.pending.len() - text.len();
        self.pending.drain(..self.pending.len() - unfinished);
        self.retry_at = (unfinished * 2).min(LARGEST_VALUE + 1);
        match piece {
            Some(_) if unfinished > LARGEST_VALUE => Err(format!("has an element that {}", past(LARGEST_VALUE))),
            None if self.place != Place::End => Err("ends too soon".into()),
            _ => Ok(()),
        }
    }
}

fn ends_in_number(rest: &str, piece: Option<&[u8]>) -> bool {
    piece.is_some() && rest.ends_with(['-', '+', '.', 'e', 'E'])
}

/// A body of newline-separated values.
pub struct Lines {
    reply: Response,
    pending: Vec<u8>,
    start: usize,
    searched: usize,
}

impl Lines {
    /// Longer than the 30 s between the event stream's heartbeats.
    const SILENCE: Duration = seconds(35);
    /// A server writes each line at once, so the rest of one that stops halfway is in a proxy's buffer.
    pub const MID_LINE: Duration = seconds(3);

    pub fn new(reply: Response) -> Self {
        Self { reply: reply.endless(Self::SILENCE), pending: Vec::new(), start: 0, searched: 0 }
    }

    /// Safe to cancel. The end of the body is an error: a killed server looks like a clean end.
    pub async fn next(&mut self) -> Result<&[u8]> {
        loop {
            if let Some(offset) = memchr::memchr(b'\n', &self.pending[self.searched..]) {
                let line = self.start..self.searched + offset;
                (self.start, self.searched) = (line.end + 1, line.end + 1);
                return Ok(&self.pending[line]);
            }
            self.pending.drain(..self.start);
            self.pending.shrink_to(MIB.max(self.pending.len() * 2));
            (self.start, self.searched) = (0, self.pending.len());
            if self.pending.len() > LARGEST_VALUE {
                return Err(garbled(&self.reply.name, &format!("has a line that {}", past(LARGEST_VALUE))));
            }
            let ended = || Failure::new(FailureKind::Interrupted, "the event stream was closed");
            let held = |_| Failure::stream_held_back("the event stream stopped in the middle of an event");
            let chunk = if self.pending.is_empty() {
                self.reply.chunk().await
            } else {
                timeout(Self::MID_LINE, self.reply.chunk()).await.map_err(held)?
            };
            self.pending.extend_from_slice(&chunk?.ok_or_else(ended)?);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Kept {
        kept: Value,
    }

    fn in_pieces(text: &[u8], size: usize) -> std::result::Result<Vec<Kept>, String> {
        let (mut array, mut elements) = (Array::default(), Vec::new());
        for piece in text.chunks(size).map(Some).chain([None]) {
            array.feed(piece, |element| elements.push(element))?;
        }
        Ok(elements)
    }

    #[test]
    fn null_is_an_empty_list_and_a_cut_list_is_an_error() {
        assert_eq!(in_pieces(b" null\n", 1), Ok(vec![]));
        assert_eq!(in_pieces(b"[ ]", 1), Ok(vec![]));
        for cut in ["", "[", "[{\"kept\":1}", "[{\"kept\":1},"] {
            assert_eq!(in_pieces(cut.as_bytes(), 3), Err("ends too soon".into()), "{cut:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn pieces_of_any_size_give_the_same_list(rows in prop::collection::vec((".{0,9}", any::<f32>()), 0..5), size in 1..40usize) {
            let elements = rows.iter().map(|(text, number)| json!({"kept": [text, -1], "ignored": [number, text, true]}));
            let text = serde_json::to_vec_pretty(&elements.collect::<Vec<_>>()).unwrap();
            prop_assert_eq!(in_pieces(&text, size), Ok(serde_json::from_slice(&text).unwrap()));
        }

        #[test]
        fn junk_is_accepted_only_where_serde_accepts_it(
            parts in prop::collection::vec(prop::sample::select(&["[", "]", ",", " ", "null", "{\"kept\":1}", "{", "\"", "-"]), 0..8),
            size in 1..9usize,
        ) {
            let text = parts.concat();
            let whole = serde_json::from_str::<Option<Vec<Kept>>>(&text).map(Option::unwrap_or_default);
            prop_assert_eq!(in_pieces(text.as_bytes(), size).ok(), whole.ok());
        }
    }
}
