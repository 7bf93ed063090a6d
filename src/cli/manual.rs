//! `man`, made from the same declarations as `--help`.

use crate::cli::prelude::*;

/// With a directory, also a page for each subcommand, to which the first refers.
pub fn man(command: clap::Command, directory: Option<PathBuf>) -> Result<()> {
    if let Some(directory) = directory {
        let written = std::fs::create_dir_all(&directory).and_then(|()| clap_mangen::generate_to(command, &directory));
        return written.with_context(|| format!("cannot write to {}", directory.display()));
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(command).render(&mut page)?;
    print(&String::from_utf8(page)?).map(drop)
}
