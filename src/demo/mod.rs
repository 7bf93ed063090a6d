//! A small cluster behind a loopback HTTP server, in which incidents unfold.
//!
//! It shares no type with the client: it writes its own JSON, and a test holds that to the shape of real agents'.
//! Every address that the client might dial is a loopback address.

mod changes;
mod client;
mod consul;
pub mod http;
mod journal;
mod json;
mod logs;
mod nomad;
mod prelude;
mod script;
mod snapshot;
mod world;
mod writes;

use std::io;
use std::sync::{Arc, Mutex};

use axum::Router;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

pub use self::journal::SHARED_VARIABLE;
#[cfg(test)]
pub use self::snapshot::archive;
use crate::demo::http::Shared;

/// It stops when it is dropped.
pub struct Demo {
    pub nomad_url: String,
    pub consul_url: String,
    _tasks: JoinSet<()>,
}

impl Demo {
    pub async fn start() -> io::Result<Self> {
        let world = Shared(Arc::new(Mutex::new(script::initial_world())));
        let mut tasks = JoinSet::new();
        let servers =
            world.lock().regions.iter().flat_map(|region| &region.servers).map(|each| each.host.clone()).collect();
        let nomad = Router::new().fallback(nomad::answer).with_state(world.clone());
        let consul = Router::new().fallback(consul::answer).with_state(world.clone());
        let nomad_url = serve_cluster(&nomad, servers, &mut tasks).await?;
        let agents = consul::servers().map(|(_, host)| host).chain(consul::agents(&world.lock())).collect();
        let consul_url = serve_cluster(&consul, agents, &mut tasks).await?;
        let nodes: Vec<_> =
            world.lock().regions.iter().flat_map(|region| &region.nodes).map(|node| node.id.clone()).collect();
        for id in nodes {
            let agent = Router::new().fallback(client::own_agent).with_state((world.clone(), id.clone()));
            let port = serve(&agent, "127.0.0.1", 0, &mut tasks).await?;
            for node in
                world.lock().regions.iter_mut().flat_map(|region| &mut region.nodes).filter(|node| node.id == id)
            {
                node.port = port;
            }
        }
        tasks.spawn(script::play(world));
        Ok(Self { nomad_url, consul_url, _tasks: tasks })
    }
}

async fn serve_cluster(router: &Router, servers: Vec<String>, tasks: &mut JoinSet<()>) -> io::Result<String> {
    let port = serve(router, "127.0.0.1", 0, tasks).await?;
    for host in servers {
        // macOS has only one loopback address. The console then says that it cannot ask the servers directly.
        let _ = serve(router, &host, port, tasks).await;
    }
    Ok(format!("http://127.0.0.1:{port}"))
}

async fn serve(router: &Router, host: &str, port: u16, tasks: &mut JoinSet<()>) -> io::Result<u16> {
    let (listener, router) = (TcpListener::bind((host, port)).await?, router.clone());
    let port = listener.local_addr()?.port();
    tasks.spawn(async move { drop(axum::serve(listener, router).await) });
    Ok(port)
}
