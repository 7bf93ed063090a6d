//! Which server a log is of, where only its path can tell.

use crate::history::prelude::*;

/// What rotation and compression add to a name, with its extension.
static ENDING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?i)(?:[._-](?:\d{8,}|\d{4}-\d\d-\d\d[\dTZ._:-]*?)|\.\d{1,2})?\.(?:log|txt|json|out)(?:[._-].*)?$|\.gz$",
    )
    .ok()
});

/// The same path for all the files that one agent has written.
pub fn without_rotation(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // A debug bundle names the agent in the folder.
    if let ("monitor.log" | "monitor_export.log", Some(folder)) =
        (&*name, path.parent().filter(|folder| folder.file_name().is_some()))
    {
        return folder.to_owned();
    }
    let stem = ENDING.as_ref().map(|ending| ending.replace(&name, "")).filter(|stem| !stem.is_empty());
    // The end of an address is no number of a rotated file.
    let address =
        name.rsplit_once('.').map(|(address, _)| address).filter(|address| address.parse::<std::net::IpAddr>().is_ok());
    path.with_file_name(address.or(stem.as_deref()).unwrap_or(&name))
}

/// Its last part or, where another of `all` ends the same, the folders that tell it from those.
pub fn server_name(path: &Path, all: &BTreeSet<PathBuf>) -> Text {
    let namesakes: Vec<&PathBuf> =
        all.iter().filter(|other| other.file_name() == path.file_name() && *other != path).collect();
    let is_shared = |part: &&std::ffi::OsStr| namesakes.iter().all(|other| other.iter().any(|own| own == *part));
    let own: PathBuf = path.iter().filter(|part| !is_shared(part)).collect();
    let name = match path.file_name() {
        Some(name) if namesakes.is_empty() => Path::new(name),
        _ if own.as_os_str().is_empty() => path,
        _ => &own,
    };
    Text::new(&name.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(paths: &[&str]) -> Vec<String> {
        let all: BTreeSet<PathBuf> = paths.iter().map(|path| without_rotation(Path::new(path))).collect();
        all.iter().map(|path| server_name(path, &all).to_string()).collect()
    }

    #[test]
    fn rotated_files_are_one_server_and_namesakes_in_other_folders_are_not() {
        let rotated = [
            "s1.log",
            "s1.LOG",
            "s1.log.1",
            "s1.log.2.gz",
            "s1-1767632400123456789.log",
            "s1.log-20260105",
            "s1-2026-01-05.log",
        ];
        assert_eq!(names(&rotated), ["s1"]);
        assert_eq!(names(&["nomad-1.log", "nomad-2.log", "10.0.0.1.log"]), ["10.0.0.1", "nomad-1", "nomad-2"]);
        assert_eq!(names(&["all/a/var/nomad.log", "all/a/var/nomad.log.1", "all/b/var/nomad.log"]), ["a", "b"]);
        assert_eq!(names(&["server/e1.east/monitor.log", "server/e1.east/monitor_export.log"]), ["e1.east"]);
    }
}
