//! An edit of a job that has not been sent. It holds the job's secrets, so only its owner can read it.

use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use similar::TextMerge;

use crate::actions::prelude::*;
use crate::config::store::{partial_file_beside, read_text};

#[derive(Clone, Debug)]
pub struct KeptEdit {
    /// Of the text as the user left it.
    pub path: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Origin {
    /// The text that was edited.
    base: String,
    /// The user meant to send it, so the next edit goes on from it unasked.
    has_failed: bool,
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = partial_file_beside(path)?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}

impl KeptEdit {
    pub fn of(directory: &Path, site: &SiteId, job: &Key) -> Self {
        // A job's name may be longer than a file's.
        let digest = Sha256::digest([&*site.cluster, &site.name, &job.namespace, &job.name].join("\n"));
        Self { path: directory.join(format!("{}.edit", hex::encode(&digest[..8]))) }
    }

    fn origin_path(&self) -> PathBuf {
        self.path.with_extension("origin")
    }

    fn origin(&self) -> io::Result<Origin> {
        Ok(serde_json::from_str(&read_text(&self.origin_path())?)?)
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn has_failed(&self) -> bool {
        self.exists() && self.origin().is_ok_and(|origin| origin.has_failed)
    }

    pub fn keep(&self, base: &str, text: &str) -> io::Result<()> {
        replace(&self.origin_path(), &serde_json::to_string(&Origin { base: base.into(), has_failed: false })?)?;
        replace(&self.path, text)
    }

    pub fn mark_failed(&self) -> io::Result<()> {
        replace(&self.origin_path(), &serde_json::to_string(&Origin { has_failed: true, ..self.origin()? })?)
    }

    /// With what others have changed since. Where both changed a line, it has conflict markers.
    pub fn merged_with(&self, present: &str) -> io::Result<String> {
        let (base, edited) = (self.origin()?.base, read_text(&self.path)?);
        let mut merge = TextMerge::from_lines(&base, &edited, present);
        Ok(merge.labels("before", "your edit", "the job as it is now").to_string())
    }

    pub fn remove(&self) {
        for path in [&self.path, &self.origin_path()] {
            let _ = std::fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_opens_again_with_what_others_changed_and_marks_a_clash() {
        let directory = tempfile::tempdir().unwrap();
        let kept = KeptEdit::of(directory.path(), &crate::testing::east(), &Key::new("default", "a/b".repeat(200)));
        kept.keep("cpu 1\n-\nmemory 1\n", "cpu 1\n-\nmemory 2\n").unwrap();
        assert_eq!(kept.merged_with("cpu 9\n-\nmemory 1\n").unwrap(), "cpu 9\n-\nmemory 2\n");
        assert!(kept.merged_with("cpu 1\n-\nmemory 3\n").unwrap().contains("<<<<<<< your edit\nmemory 2\n"));
        kept.remove();
        assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 0);
    }
}
