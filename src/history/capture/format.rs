//! The file: gzipped JSON lines, first a header and then one answer each. Users' files depend on the types here.

use std::io::BufWriter;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::{Capture, CapturedApi, Contents, Origin};
use crate::client::api::captured::{Answer, HttpReply, Stream};
use crate::config::{Address, TokenSource};
use crate::history::prelude::*;

const VERSION: u64 = 1;
/// Of the unpacked file.
pub const MAGIC: &[u8] = br#"{"nomadscope_capture":"#;
const LARGEST_UNPACKED: u64 = 2 << 30;
pub const LONGEST: Duration = Duration::from_hours(1);

#[derive(Deserialize)]
struct Version {
    nomadscope_capture: u64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    nomadscope_capture: u64,
    written_by: String,
    holds: Vec<String>,
    began: jiff::Timestamp,
    length: Millis,
    answers: usize,
    apis: Vec<Api>,
}

#[derive(Serialize, Deserialize)]
struct Api {
    cluster: Text,
    provider: Product,
    addresses: Vec<String>,
    had_credentials: bool,
    region: Option<Text>,
    namespace: Option<Text>,
    partition: Option<Text>,
    ask_clients: bool,
    no_consul: bool,
    /// Base64 of DER, by address.
    certificates: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Product {
    Nomad,
    Consul,
}

#[derive(Serialize, Deserialize)]
struct Line {
    api: usize,
    path: String,
    query: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    at: Millis,
    took: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    body: Content,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Json(Box<RawValue>),
    Text(String),
    /// The body of the line before.
    Same,
    Stream {
        lines: Vec<(Millis, String)>,
        end: Option<(Millis, NoAnswer)>,
    },
    NoAnswer(NoAnswer),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum NoAnswer {
    Unreachable(Text),
    Interrupted(Text),
    Setup(Text),
    NotCaptured(Text),
}

/// From the start of the capture.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Millis(u32);

impl From<Duration> for Millis {
    fn from(span: Duration) -> Self {
        Self(span.as_millis().try_into().unwrap_or(u32::MAX))
    }
}

impl From<Millis> for Duration {
    fn from(Millis(millis): Millis) -> Self {
        Self::from_millis(millis.into())
    }
}

impl From<&Failure> for NoAnswer {
    fn from(Failure { kind, message }: &Failure) -> Self {
        match kind {
            FailureKind::Unreachable => Self::Unreachable(message.clone()),
            FailureKind::Setup => Self::Setup(message.clone()),
            FailureKind::NotCaptured => Self::NotCaptured(message.clone()),
            // Every other kind is read from an answer, which is stored as it came.
            _ => Self::Interrupted(message.clone()),
        }
    }
}

impl From<NoAnswer> for Failure {
    fn from(stored: NoAnswer) -> Self {
        match stored {
            NoAnswer::Unreachable(message) => Self::new(FailureKind::Unreachable, message),
            NoAnswer::Interrupted(message) => Self::new(FailureKind::Interrupted, message),
            NoAnswer::Setup(message) => Self::new(FailureKind::Setup, message),
            NoAnswer::NotCaptured(message) => Self::new(FailureKind::NotCaptured, message),
        }
    }
}

impl From<&CapturedApi> for Api {
    fn from(CapturedApi { cluster, connection, answers }: &CapturedApi) -> Self {
        let encoded = |(address, der): (&String, &Bytes)| (address.clone(), BASE64_STANDARD.encode(der));
        Self {
            cluster: cluster.clone(),
            provider: if connection.provider == Provider::Nomad { Product::Nomad } else { Product::Consul },
            addresses: connection.addresses.iter().map(ToString::to_string).collect(),
            had_credentials: connection.token.is_some() || connection.http_auth.is_some(),
            region: connection.site.clone(),
            namespace: connection.namespace.clone(),
            partition: connection.partition.clone(),
            ask_clients: connection.ask_clients,
            no_consul: connection.no_consul,
            certificates: answers.certificates.iter().map(encoded).collect(),
        }
    }
}

impl TryFrom<Api> for CapturedApi {
    type Error = io::Error;

    fn try_from(api: Api) -> io::Result<Self> {
        let provider = match api.provider {
            Product::Nomad => Provider::Nomad,
            Product::Consul => Provider::Consul,
        };
        let address = |typed: &String| Ok(Address::parse(typed, provider, false).map_err(io::Error::other)?.0);
        let connection = Connection {
            // The client asks other questions when it has one.
            token: api.had_credentials.then(|| TokenSource::Literal("not-captured".into())),
            site: api.region,
            namespace: api.namespace,
            partition: api.partition,
            ask_clients: api.ask_clients,
            no_consul: api.no_consul,
            ..Connection::to(provider, api.addresses.iter().map(address).collect::<io::Result<_>>()?)
        };
        let decoded = |(address, der): (String, String)| Some((address, BASE64_STANDARD.decode(der).ok()?.into()));
        let certificates = api.certificates.into_iter().filter_map(decoded).collect();
        Ok(Self { cluster: api.cluster, connection, answers: Answers { certificates, ..Answers::default() } })
    }
}

fn content(body: &Body, question: &Question) -> Content {
    match body {
        Body::Whole(bytes) => {
            let text = String::from_utf8_lossy(bytes).into_owned();
            let may_be_json = question.endpoint() == Endpoint::Other && !text.contains('\n');
            let json = may_be_json.then(|| serde_json::from_str(&text).ok()).flatten();
            json.map_or(Content::Text(text), Content::Json)
        }
        Body::Stream(Stream { lines, end }) => Content::Stream {
            lines: lines.iter().map(|(at, line)| ((*at).into(), line.clone())).collect(),
            end: end.as_ref().map(|(at, failure)| ((*at).into(), failure.into())),
        },
    }
}

/// Answers to one question follow each other, which is what keeps the file small.
pub fn write(capture: &Capture, file: impl Write) -> io::Result<()> {
    let all = || {
        let questions = capture
            .apis
            .iter()
            .enumerate()
            .flat_map(|(api, each)| each.answers.by_question.iter().map(move |each| (api, each)));
        questions.flat_map(|(api, (question, answers))| answers.iter().map(move |answer| (api, question, answer)))
    };
    let header = Header {
        nomadscope_capture: VERSION,
        written_by: concat!("nomadscope ", env!("CARGO_PKG_VERSION")).into(),
        holds: Contents::of(capture).lines(),
        began: jiff::Timestamp::from_millisecond(capture.began.millis()).map_err(io::Error::other)?,
        length: capture.length.into(),
        answers: all().count(),
        apis: capture.apis.iter().map(Api::from).collect(),
    };
    let mut packed = BufWriter::new(GzEncoder::new(file, Compression::default()));
    serde_json::to_writer(&mut packed, &header)?;
    let mut previous = None;
    for (api, question, Answer { at, took, outcome }) in all() {
        let reply = outcome.as_ref().ok();
        let line = Line {
            api,
            path: question.path.clone(),
            query: question.scope.clone().into_iter().chain(question.extent.clone()).collect(),
            agent: question.agent.clone(),
            at: (*at).into(),
            took: (*took).into(),
            status: reply.map(|reply| reply.status),
            headers: reply.map(|reply| reply.headers.clone()).unwrap_or_default(),
            body: match outcome {
                Ok(reply) if previous == Some((question, &reply.body)) => Content::Same,
                Ok(reply) => content(&reply.body, question),
                Err(failure) => Content::NoAnswer(failure.into()),
            },
        };
        previous = reply.map(|reply| (question, &reply.body));
        packed.write_all(b"\n")?;
        serde_json::to_writer(&mut packed, &line)?;
    }
    packed.write_all(b"\n")?;
    packed.into_inner()?.finish().map(drop)
}

pub fn read(unpacked: impl Read) -> io::Result<Capture> {
    let damaged = |why: &dyn std::fmt::Display| io::Error::other(format!("the capture is damaged or cut short: {why}"));
    let mut lines =
        BufReader::new(unpacked.take(LARGEST_UNPACKED)).lines().map(|line| line.map_err(|error| damaged(&error)));
    let first = lines.next().transpose()?.unwrap_or_default();
    // Serde's own message would quote the file.
    let unreadable = |number: usize| move |_| damaged(&format!("line {number} cannot be read"));
    let version = serde_json::from_str::<Version>(&first).map_err(unreadable(1))?.nomadscope_capture;
    if version != VERSION {
        return Err(io::Error::other(format!(
            "this is a capture of version {version}, which needs a newer nomadscope"
        )));
    }
    let header: Header = serde_json::from_str(&first).map_err(unreadable(1))?;
    let mut apis = header.apis.into_iter().map(CapturedApi::try_from).collect::<io::Result<Vec<_>>>()?;
    let (mut previous, mut count) = (None, 0);
    for text in lines {
        let text = text?;
        if text.trim().is_empty() {
            continue;
        }
        count += 1;
        let Line { api, path, query, agent, at, took, status, headers, body } =
            serde_json::from_str(&text).map_err(unreadable(count + 1))?;
        let body = match body {
            Content::Json(json) => Ok(Body::Whole(String::from(Box::<str>::from(json)).into())),
            Content::Text(text) => Ok(Body::Whole(text.into())),
            Content::Same => Ok(previous.ok_or_else(|| damaged(&"an answer repeats one that is not there"))?),
            Content::Stream { lines, end } => Ok(Body::Stream(Stream {
                lines: lines.into_iter().map(|(at, line)| (at.into(), line)).collect(),
                end: end.map(|(at, failure)| (at.into(), failure.into())),
            })),
            Content::NoAnswer(failure) => Err(failure.into()),
        };
        previous = body.clone().ok();
        let outcome = body.map(|body| HttpReply { status: status.unwrap_or_default(), headers, body });
        let api = apis.get_mut(api).ok_or_else(|| damaged(&"an answer is of no cluster"))?;
        api.answers.add(Question::new(path, agent, query), Answer { at: at.into(), took: took.into(), outcome });
    }
    if count != header.answers || apis.is_empty() {
        return Err(damaged(&format!(
            "{count} of its {} answers were read, within the limit of 2 GiB",
            header.answers
        )));
    }
    Ok(Capture {
        origin: Origin::Capture,
        began: Time::from_millis(header.began.as_millisecond()),
        length: Duration::from(header.length).min(LONGEST * 2),
        apis,
    })
}
