//! An allocation's directory, read through the servers.

use crate::client::api::nomad::prelude::*;

pub const LARGEST_FILE: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Stat {
    name: Text,
    is_dir: bool,
    size: usize,
    file_mode: Text,
    mod_time: Stamp,
}

pub struct DirectoryEntry {
    pub name: Text,
    pub is_directory: bool,
    pub size: usize,
    pub mode: Text,
    pub modified: Option<Time>,
}

impl From<Stat> for DirectoryEntry {
    fn from(Stat { name, is_dir, size, file_mode, mod_time }: Stat) -> Self {
        Self { name, is_directory: is_dir, size, mode: file_mode, modified: mod_time.0 }
    }
}

impl Region {
    fn on_file(&self, verb: &str, allocation: &str, path: &str) -> Request {
        self.get("client/fs").join(verb).join(allocation).with("path", path).needs("read-fs")
    }

    pub async fn directory(&self, allocation: &str, path: &str) -> Result<Vec<DirectoryEntry>> {
        Ok(self.list::<Stat, _>(self.on_file("ls", allocation, path)).await?.rows)
    }

    pub async fn file_time(&self, allocation: &str, path: &str) -> Result<Option<Time>> {
        let request = self.on_file("stat", allocation, path).within(super::client::CLIENT_TIMEOUT);
        Ok(self.transport.send(&request).await?.json::<Stat>().await?.mod_time.0)
    }

    /// Of a regular file.
    pub async fn file_size(&self, allocation: &str, path: &str) -> Result<usize> {
        let stat: Stat = self.transport.send(&self.on_file("stat", allocation, path)).await?.json().await?;
        // Opening a pipe would take its bytes from the task, or hang the client's handler.
        if stat.file_mode.starts_with(['p', 'S', 'D']) {
            return Err(Failure::new(FailureKind::Rejected, "this is a pipe, a socket or a device, and is not read"));
        }
        Ok(stat.size)
    }

    /// Nomad reports a failed read with status 200 and the error as the content, so the length is checked too.
    pub async fn file_part(&self, allocation: &str, path: &str, offset: u64, length: usize) -> Result<Vec<u8>> {
        let request = self.on_file("readat", allocation, path).with("offset", offset).with("limit", length);
        let content = self.transport.send(&request).await?.bytes(LARGEST_FILE).await?;
        if content.len() != length {
            return Err(Failure::new(FailureKind::Garbled, "a file changed while it was read, or could not be read"));
        }
        Ok(content)
    }

    /// Up to `LARGEST_FILE` of it, and its whole size.
    pub async fn file_start(&self, allocation: &str, path: &str) -> Result<(Vec<u8>, usize)> {
        match self.file_size(allocation, path).await? {
            0 => Ok((Vec::new(), 0)),
            size => Ok((self.file_part(allocation, path, 0, size.min(LARGEST_FILE)).await?, size)),
        }
    }

    /// A rendered file, whole: one that was replaced between two requests must not pass for a shorter one.
    pub async fn file(&self, allocation: &str, path: &str) -> Result<String> {
        let Stat { size, .. } = self.transport.send(&self.on_file("stat", allocation, path)).await?.json().await?;
        let garbled = |why| Err(Failure::new(FailureKind::Garbled, why));
        if size > LARGEST_FILE {
            return garbled("a rendered file is past the limit of 1 MiB");
        }
        let content = self.transport.send(&self.on_file("cat", allocation, path)).await?.bytes(LARGEST_FILE).await?;
        if content.len() != size {
            return garbled("a rendered file changed while it was read, or could not be read");
        }
        Ok(String::from_utf8_lossy(&content).into_owned())
    }
}
