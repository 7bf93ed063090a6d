//! Sends requests to one cluster's Nomad or Consul, through whichever of its agents answers.

pub mod body;
pub mod diagnose;
pub mod request;
pub mod route;
pub mod tls;
pub mod token;
mod tunnel;
mod turns;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION};
use secrecy::ExposeSecret;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use self::body::Response;
use self::diagnose::Attempt;
use self::request::Request;
use self::route::{Route, ServerName};
use self::tls::Trust;
use self::token::{Token, sensitive};
use self::turns::Turns;
use super::Result;
use super::captured::{Playback, Question, Tap};
use super::known_secrets::KnownSecrets;
use super::listeners::Listeners;
use crate::cluster::{Failure, FailureKind, Member, Provider, Text, Time, host_of};
use crate::config::{Address, Connection};

/// As last seen: where to turn when the entry point dies.
#[derive(Default)]
pub struct KnownServers {
    /// Raft addresses, by site.
    pub peers: BTreeMap<Text, Vec<Text>>,
    pub members: Vec<Member>,
    /// Until then they are not polled again.
    pub members_due: Option<Instant>,
    /// The `Date` of the last list of sites, and when it came.
    pub date: Option<(Time, Instant)>,
    /// Each export that is given up leaves a file open in the agent, so these are not asked again.
    pub with_long_logs: Vec<crate::cluster::AgentRef>,
}

/// Where answers come from.
#[derive(Clone)]
pub enum Link {
    Network,
    /// The network, with a copy of each answer for a capture.
    Tapped(Arc<Tap>),
    /// A capture or a debug bundle. Nothing is contacted.
    Played(Arc<Playback>),
}

pub struct Transport {
    link: Link,
    pub connection: Connection,
    pub trust: Trust,
    token: Option<Token>,
    /// The addresses that the user gave.
    pub configured: Vec<Arc<Route>>,
    /// Clients for other agents, kept for their open connections.
    others: Mutex<HashMap<String, Arc<Route>>>,
    entry: watch::Sender<Arc<Route>>,
    pub known: Mutex<KnownServers>,
    pub(super) secrets: Mutex<KnownSecrets>,
    pub(super) listeners: Listeners,
    refusals: Notify,
    turns: Turns,
    /// For Consul: the Nomad of the same cluster, which knows the secrets that a check of one of its jobs may print.
    pub nomad: OnceLock<Arc<Transport>>,
}

impl Transport {
    pub fn new(connection: Connection, link: Link) -> Result<Arc<Self>> {
        // The proxy of a plain address may itself speak TLS.
        let uses_tls = |address: &Address| {
            address.is_tls()
                || connection.proxies.proxy_for(address).is_ok_and(|url| url.is_some_and(|url| url.scheme() == "https"))
        };
        let needs_trust = connection.addresses.iter().any(uses_tls) && !matches!(link, Link::Played(_));
        let trust = if needs_trust { Trust::load(&connection.tls)? } else { Trust::empty() };
        let server_name = connection.tls.server_name.as_deref();
        let addresses = connection.addresses.iter();
        let routes = addresses
            .map(|address| Route::new(address.clone(), &trust, ServerName::Given(server_name), &connection.proxies));
        let configured: Vec<_> = routes.map(|route| route.map(Arc::new)).collect::<Result<_>>()?;
        let first =
            configured.first().cloned().ok_or_else(|| Failure::new(FailureKind::Setup, "no address is given"))?;
        Ok(Arc::new(Self {
            link,
            token: connection.token.clone().map(Token::new),
            connection,
            trust,
            configured,
            others: Mutex::default(),
            entry: watch::Sender::new(first),
            known: Mutex::default(),
            secrets: Mutex::default(),
            listeners: Mutex::default(),
            refusals: Notify::new(),
            turns: Turns::default(),
            nomad: OnceLock::new(),
        }))
    }

    pub fn entry(&self) -> Arc<Route> {
        Arc::clone(&self.entry.borrow())
    }

    pub fn enter_through(&self, route: Arc<Route>) {
        tracing::warn!("now reading {} through {}", self.connection.provider, route.address);
        self.entry.send_replace(route);
    }

    /// Ends when another agent becomes the entry point.
    pub async fn rerouted(&self) {
        let _ = self.entry.subscribe().changed().await;
    }

    /// Ends when a request cannot connect to the entry point.
    pub async fn entry_refused(&self) {
        self.refusals.notified().await;
    }

    /// Another agent, on the scheme and port of the address that the user gave.
    pub fn beside(&self, host: &str, certified_as: &str) -> Result<Arc<Route>> {
        let address = self.connection.addresses.iter().find_map(|address| address.beside(host));
        let no_way = || {
            Failure::new(
                FailureKind::Setup,
                format!("{host} cannot be reached, because the console connects through a unix socket"),
            )
        };
        self.route_to(address.ok_or_else(no_way)?, certified_as)
    }

    /// By the names that `consul tls cert create` puts into certificates.
    pub fn consul_agent(&self, address: Address, datacenter: &str) -> Result<Arc<Route>> {
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner).peers.get(datacenter).cloned();
        let is_server = known.iter().flatten().any(|peer| address.url.host_str() == Some(host_of(peer)));
        self.route_to(address, &format!("{}.{datacenter}.consul", if is_server { "server" } else { "client" }))
    }

    pub fn route_to(&self, address: Address, certified_as: &str) -> Result<Arc<Route>> {
        if let Some(route) = self.configured.iter().find(|route| route.address == address) {
            return Ok(Arc::clone(route));
        }
        // An override in Nomad's or Consul's own naming scheme fits one role in one region only.
        let is_of_role = |name: &str| {
            let parts: Vec<&str> = name.split('.').collect();
            matches!(parts[..], ["server", _, ..] | ["client", .., "nomad" | "consul"])
        };
        let own_name = self.connection.tls.server_name.as_deref().filter(|name| !is_of_role(name));
        let name = own_name.unwrap_or(certified_as);
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        let key = format!("{address} {name}");
        if let Some(route) = others.get(&key) {
            return Ok(Arc::clone(route));
        }
        let route =
            Arc::new(Route::new(address, &self.trust, ServerName::OfAgent(Some(name)), &self.connection.proxies)?);
        others.insert(key, Arc::clone(&route));
        Ok(route)
    }

    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.send_accepting(request, &[]).await
    }

    pub async fn send_accepting(&self, request: &Request, accepted: &[u16]) -> Result<Response> {
        let outcome = self.send_to(&self.entry(), request, accepted).await;
        if outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Unreachable) {
            self.refusals.notify_waiters();
        }
        outcome
    }

    fn attempt<'a>(&self, route: &'a Route, request: &'a Request) -> Attempt<'a> {
        let (provider, has_token) = (self.connection.provider, self.token.is_some());
        Attempt { provider, address: &route.address, proxy: route.proxy.as_deref(), request, has_token }
    }

    /// Statuses other than 2xx are failures, unless `accepted` lists them. A 404 with no index is a proxy's, and proves
    /// nothing.
    pub async fn send_to(&self, route: &Route, request: &Request, accepted: &[u16]) -> Result<Response> {
        let attempt = self.attempt(route, request);
        let token = match self.token.as_ref().filter(|_| !request.anonymous) {
            Some(token) => Some(token.header().await?),
            None => None,
        };
        let reply = self.exchange(route, request, token.clone()).await?;
        let status = reply.status();
        let content_type = reply.header(CONTENT_TYPE.as_str()).unwrap_or_default();
        if status.is_redirection() {
            return Err(attempt.redirected(reply.header(LOCATION.as_str()).unwrap_or("another place")));
        }
        if status.is_success() {
            return if content_type.starts_with("text/html") { Err(attempt.web_page()) } else { Ok(reply) };
        }
        if accepted.contains(&status.as_u16()) && (status != StatusCode::NOT_FOUND || reply.index().is_some()) {
            return Ok(reply);
        }
        let mut said = reply.excerpt().await;
        if let Some(token) = token.as_ref().and_then(|header| header.to_str().ok()).filter(|token| token.len() >= 8) {
            said = said.replace(token, "<token>");
        }
        let failure = attempt.refused(status, &said);
        if let Some(token) = self.token.as_ref().filter(|_| failure.kind == FailureKind::Denied) {
            token.was_refused();
        }
        Err(failure)
    }

    /// The token as it is sent, so that a capture can mask it wherever an agent or a proxy repeats it.
    pub async fn token_text(&self) -> Option<String> {
        Some(self.token.as_ref()?.header().await.ok()?.to_str().ok()?.to_owned())
    }

    /// Any status is an answer.
    async fn exchange(&self, route: &Route, request: &Request, token: Option<HeaderValue>) -> Result<Response> {
        let sent = self.over_network(route, request, token);
        // A question without credentials is about that very agent, even if it is the entry point.
        let is_for_any_agent = || route.address == self.entry().address && !request.anonymous;
        match &self.link {
            Link::Network => sent.await,
            Link::Tapped(tap) => {
                let address = route.address.to_string();
                let question = Question::of(request, (!is_for_any_agent()).then(|| address.clone()));
                Box::pin(tap.pass(question, address, request, sent)).await
            }
            Link::Played(playback) => {
                Box::pin(playback.answer(is_for_any_agent(), &route.address.to_string(), request)).await
            }
        }
    }

    async fn over_network(&self, route: &Route, request: &Request, token: Option<HeaderValue>) -> Result<Response> {
        let (attempt, mut builder) = (self.attempt(route, request), route.prepare(request));
        if let Some(token) = token {
            let is_nomad = self.connection.provider == Provider::Nomad;
            builder = builder.header(if is_nomad { "X-Nomad-Token" } else { "X-Consul-Token" }, token);
        }
        if let Some(auth) = self.connection.http_auth.as_ref().filter(|_| !request.anonymous) {
            let pair = auth.expose_secret();
            let encoded = BASE64_STANDARD.encode(if pair.contains(':') { pair.to_owned() } else { format!("{pair}:") });
            let header = sensitive(&format!("Basic {encoded}")).map_err(|why| Failure::new(FailureKind::Setup, why))?;
            builder = builder.header(AUTHORIZATION, header);
        }
        // Any other agent gets only a few requests.
        let is_to_entry = route.address == self.entry().address;
        let (turn, asked) = (if is_to_entry { self.turns.take(request).await } else { None }, Instant::now());
        let sent = timeout(request.time_limit, builder.send()).await.map_err(|_| attempt.timed_out())?;
        let response = sent.map_err(|error| attempt.broke(&error, route.tunnel_failure()))?;
        if is_to_entry {
            self.turns.answered(request, asked.elapsed());
        }
        Ok(Response::new(response, request, turn))
    }
}
