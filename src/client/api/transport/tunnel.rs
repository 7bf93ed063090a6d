//! A private socket that leads through a proxy to one address.
//!
//! reqwest gives a proxy the same host as it sends for SNI. Over this socket the two can differ.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::ensure;
use reqwest::{Client, Method};
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

pub struct Tunnel {
    folder: TempDir,
    failure: Arc<Mutex<Option<String>>>,
    _serving: JoinSet<()>,
}

const SOCKET: &str = "tunnel";

impl Tunnel {
    /// `proxied` must send plain HTTP requests to the proxy. `target` is a host and a port.
    pub fn open(proxied: Client, target: String) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Handle::try_current()?;
        let folder =
            tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir()?;
        let listener = UnixListener::bind(folder.path().join(SOCKET))?;
        let (failure, mut serving) = (Arc::<Mutex<Option<String>>>::default(), JoinSet::new());
        let latest = Arc::clone(&failure);
        let serve = async move {
            while let Ok((mut own, _)) = listener.accept().await {
                let (proxied, target, latest) = (proxied.clone(), target.clone(), Arc::clone(&latest));
                tokio::spawn(async move {
                    let outcome = pass(&mut own, &proxied, &target).await;
                    *latest.lock().unwrap_or_else(PoisonError::into_inner) =
                        outcome.err().map(|error| error.root_cause().to_string());
                });
            }
        };
        serving.spawn_on(serve, &runtime);
        Ok(Self { folder, failure, _serving: serving })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }

    /// Why the last connection did not get past the proxy.
    pub fn failure(&self) -> Option<String> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn pass(own: &mut UnixStream, proxied: &Client, target: &str) -> anyhow::Result<()> {
    let reply = proxied.request(Method::CONNECT, format!("http://{target}")).send().await?;
    ensure!(reply.status().is_success(), "it answered {}", reply.status());
    // Whoever uses the connection reports how it ended.
    let _ = tokio::io::copy_bidirectional(own, &mut reply.upgrade().await?).await;
    Ok(())
}
