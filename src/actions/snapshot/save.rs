//! Saves a snapshot under a temporary name, and gives it its own only once it is verified.

use std::io::Write;

use tempfile::NamedTempFile;

use super::sidecar::{Sidecar, VERSION};
use super::{archive, require};
use crate::actions::prelude::*;
use crate::client::guard::Permit;
use crate::config::store::partial_file_beside;

/// Returns a sentence about the file.
pub async fn save(runner: &ActionRunner, permit: Permit, progress: &(impl Fn(String) + Sync)) -> Result<String> {
    let (site, Operation::Save { path, stale }) = permit.redeem() else {
        return Err(Refusal("that is not a save".into()));
    };
    let unwritable = |error: io::Error| Refusal(format!("cannot write {}: {error}", path.display()));
    let mut file = partial_file_beside(&path).map_err(unwritable)?;
    progress("waiting for the server to write it".into());
    let mut download = runner.connections.transport(&site)?.snapshot(&site.name, stale).await?;
    let mut received = 0;
    while let Some(chunk) = download.next().await? {
        file.write_all(&chunk).map_err(unwritable)?;
        received += chunk.len();
        progress(format!("{} KiB received", received >> 10));
    }
    progress("verifying".into());
    let checked =
        tokio::task::spawn_blocking(move || file.as_file().sync_all().map(|()| (archive::read(file.path()), file)));
    let (contents, file) = checked.await.map_err(io::Error::other).flatten().map_err(unwritable)?;
    let contents = contents
        .map_err(|problem| Refusal(format!("the download is not a complete snapshot ({problem}), and was not kept")))?;
    require!(
        download.sha256.is_none_or(|digest| digest == contents.sha256),
        "the download does not match its digest, and was not kept"
    );
    let sidecar = Sidecar {
        version: VERSION,
        cluster: site.cluster,
        provider: site.provider.program().into(),
        region: site.name,
        index: contents.index,
        saved_at: (runner.clock)().to_string().into(),
        stale,
        sha256: contents.sha256,
    };
    keep(file, &sidecar, &path).map_err(unwritable)?;
    Ok(format!(
        "{} is verified: {} KiB, index {}, {}",
        path.display(),
        received.div_ceil(1024),
        sidecar.index,
        sidecar.origin()
    ))
}

/// Both files, or neither.
fn keep(file: NamedTempFile, sidecar: &Sidecar, path: &Path) -> io::Result<()> {
    let mut note = partial_file_beside(path)?;
    writeln!(note, "{}", serde_json::to_string_pretty(sidecar)?)?;
    note.as_file().sync_all()?;
    note.persist_noclobber(Sidecar::path(path))?;
    file.persist_noclobber(path)
        .map(drop)
        .map_err(|error| std::fs::remove_file(Sidecar::path(path)).err().unwrap_or(error.error))
}
