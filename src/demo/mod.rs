//! A small cluster behind a loopback HTTP server, in which incidents unfold.
//!
//! It shares no type with the client: it writes its own JSON, and a test holds that to the shape of real agents'.
//! Every address that the client might dial is a loopback address.

mod consul;
mod json;
mod nomad;
mod script;
mod world;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use self::world::World;

type Parameters = HashMap<String, String>;

#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// It stops when it is dropped.
pub struct Demo {
    pub nomad_url: String,
    pub consul_url: String,
    _tasks: JoinSet<()>,
}

impl Demo {
    pub async fn start() -> io::Result<Self> {
        let world = Shared(Arc::new(Mutex::new(script::opening())));
        let mut tasks = JoinSet::new();
        let nomad_url = serve(Router::new().fallback(nomad::answer).with_state(world.clone()), &mut tasks).await?;
        let consul_url = serve(Router::new().fallback(consul::answer).with_state(world.clone()), &mut tasks).await?;
        tasks.spawn(script::play(world));
        Ok(Self { nomad_url, consul_url, _tasks: tasks })
    }
}

async fn serve(router: Router, tasks: &mut JoinSet<()>) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tasks.spawn(async move { drop(axum::serve(listener, router).await) });
    Ok(url)
}

/// The parts of a path after `/v1/`, decoded.
fn segments(path: &str) -> Vec<String> {
    let parts = path.trim_start_matches("/v1").split('/').skip(1);
    parts.map(|part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned()).collect()
}

fn refusal(status: StatusCode, text: &str) -> Response {
    (status, text.to_owned()).into_response()
}
