//! The snapshot file: a gzipped tar of `meta.json`, `state.bin` and their `SHA256SUMS`.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;

use flate2::read::GzDecoder;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::actions::prelude::*;

const LARGEST_SMALL_FILE: u64 = 1 << 20;
const MOST_ENTRIES: usize = 16;

#[derive(Debug)]
pub struct Contents {
    pub index: u64,
    pub server_ids: Vec<Text>,
    /// Of the whole file.
    pub sha256: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Meta {
    index: u64,
    configuration: Option<Configuration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Configuration {
    servers: Option<Vec<Server>>,
}

#[derive(Deserialize)]
struct Server {
    #[serde(rename = "ID")]
    id: Text,
}

/// Hashes what passes through it.
struct Hashing<R>(R, Sha256);

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}

impl<R: Read> Hashing<R> {
    fn finish(mut self) -> io::Result<String> {
        io::copy(&mut self, &mut io::sink())?;
        Ok(hex::encode(self.1.finalize()))
    }
}

pub fn read(path: &Path) -> io::Result<Contents> {
    let mut archive = tar::Archive::new(GzDecoder::new(Hashing(File::open(path)?, Sha256::new())));
    let (mut digests, mut texts) = (HashMap::new(), HashMap::new());
    for entry in archive.entries()?.raw(true).take(MOST_ENTRIES) {
        let entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let (mut entry, mut text) = (Hashing(entry, Sha256::new()), Vec::new());
        entry.by_ref().take(if name == "state.bin" { 0 } else { LARGEST_SMALL_FILE }).read_to_end(&mut text)?;
        digests.insert(name.clone(), entry.finish()?);
        texts.insert(name, String::from_utf8_lossy(&text).into_owned());
    }
    // Reading to the end makes gzip check its own checksum and length.
    let mut decoder = archive.into_inner();
    io::copy(&mut decoder, &mut io::sink())?;
    let text = |name| texts.get(name).ok_or_else(|| io::Error::other(format!("it has no {name}")));
    for name in ["meta.json", "state.bin"] {
        let listed = text("SHA256SUMS")?.lines().find_map(|line| line.strip_suffix(name)).map(str::trim);
        if listed.is_none() || listed != digests.get(name).map(String::as_str) {
            return Err(io::Error::other(format!("{name} does not match its checksum")));
        }
    }
    let meta: Meta =
        serde_json::from_str(text("meta.json")?).map_err(|_| io::Error::other("its meta.json cannot be read"))?;
    let servers = meta.configuration.and_then(|configuration| configuration.servers).unwrap_or_default();
    Ok(Contents {
        index: meta.index,
        server_ids: servers.into_iter().map(|server| server.id).collect(),
        sha256: decoder.into_inner().finish()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot(state: &str) -> Vec<u8> {
        let meta = r#"{"Index": 7, "Configuration": {"Servers": [{"ID": "a"}]}}"#;
        let sums = format!(
            "{}  meta.json\n{}  state.bin\n",
            hex::encode(Sha256::digest(meta)),
            hex::encode(Sha256::digest("state"))
        );
        crate::testing::archive(&[("meta.json", meta), ("state.bin", state), ("SHA256SUMS", &sums)])
    }

    fn read_bytes(bytes: &[u8]) -> io::Result<Contents> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path())
    }

    #[test]
    fn only_a_whole_file_with_true_checksums_passes() {
        let whole = snapshot("state");
        let contents = read_bytes(&whole).unwrap();
        assert_eq!(
            (contents.index, contents.server_ids, contents.sha256),
            (7, vec!["a".into()], hex::encode(Sha256::digest(&whole)))
        );
        assert!((0..whole.len()).all(|length| read_bytes(&whole[..length]).is_err()));
        assert_eq!(read_bytes(&snapshot("stale")).unwrap_err().to_string(), "state.bin does not match its checksum");
    }
}
