//! Snapshots in the real format. They hold only an index, under which the demo itself keeps the state.

use std::io;
use std::io::Read;

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tokio::sync::broadcast;

use crate::demo::prelude::*;

pub fn archive(files: &[(&str, &str)]) -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::default()));
    for (name, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, content.as_bytes())?;
    }
    builder.into_inner()?.finish()
}

pub fn of(index: u64, server_ids: impl Iterator<Item = String>) -> Response {
    let servers: Value = server_ids.map(|id| json!({"ID": id})).collect();
    let (meta, state) =
        (json!({"Index": index, "Configuration": {"Servers": servers}}).to_string(), format!("<{index}>"));
    let sum = |text: &str| Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat();
    let sums = format!("{}  meta.json\n{}  state.bin\n", sum(&meta), sum(&state));
    archive(&[("meta.json", &meta), ("state.bin", &state), ("SHA256SUMS", &sums)]).unwrap_or_default().into_response()
}

pub fn save(region: &mut Region) -> Response {
    region.index += 1;
    region.saved.push((region.index, region.key.clone(), region.jobs.clone(), region.allocations.clone()));
    of(region.index, region.servers.iter().map(|server| server.id.clone()))
}

pub fn restore(region: &mut Region, file: &[u8]) -> Response {
    let mut unpacked = Vec::new();
    let _ = GzDecoder::new(file).take(1 << 20).read_to_end(&mut unpacked);
    let unpacked = String::from_utf8_lossy(&unpacked);
    let Some(saved) = region.saved.iter().find(|(index, ..)| unpacked.contains(&format!("<{index}>"))).cloned() else {
        return refusal(StatusCode::INTERNAL_SERVER_ERROR, "this run of the demo did not save that snapshot");
    };
    (region.index, region.key, region.jobs, region.allocations) = saved;
    region.stream = broadcast::Sender::new(1024);
    region.catalog.send_modify(|index| *index += 1);
    StatusCode::OK.into_response()
}
