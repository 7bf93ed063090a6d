//! Goes through the files of a folder or of a tar archive.

use std::time::UNIX_EPOCH;

use crate::history::import::limit::LARGEST_INPUT;
use crate::history::prelude::*;

const MOST_FILES: usize = 50_000;

/// Gets each file's path, the time at which it was written, and its content.
pub type Visit<'a> = &'a mut dyn FnMut(&Path, Time, &mut dyn Read) -> io::Result<()>;

fn count(files: &mut usize) -> io::Result<()> {
    *files += 1;
    if *files > MOST_FILES { Err(io::Error::other("it is past the limit of 50,000 files")) } else { Ok(()) }
}

pub fn each_in_tar(name: &Path, archive: impl Read, visit: Visit) -> io::Result<()> {
    let mut files = 0;
    for entry in tar::Archive::new(archive.take(LARGEST_INPUT)).entries()? {
        let mut entry = entry?;
        count(&mut files)?;
        if entry.header().entry_type().is_file() {
            let written = Time::default() + seconds(entry.header().mtime().unwrap_or(0));
            visit(&name.join(entry.path()?), written, &mut entry)?;
        }
    }
    Ok(())
}

/// Links are not followed.
pub fn each_in_folder(top: &Path, visit: Visit) -> io::Result<()> {
    let (mut folders, mut files) = (vec![top.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        let mut entries = std::fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(std::fs::DirEntry::path);
        for entry in entries {
            let (path, facts) = (entry.path(), entry.metadata()?);
            count(&mut files)?;
            if facts.is_dir() {
                folders.push(path);
            } else if facts.is_file() {
                let written = Time::default() + facts.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                visit(&path, written, &mut File::open(&path)?)?;
            }
        }
    }
    Ok(())
}

pub fn unpacked<'a>(content: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut content = BufReader::new(content);
    let is_packed = content.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    Ok(if is_packed { Box::new(flate2::bufread::MultiGzDecoder::new(content)) } else { Box::new(content) })
}
