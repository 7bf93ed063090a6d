//! One crate allows any import, so this holds the folders of `src` to the table in `docs/architecture.md`.

use std::path::{Path, PathBuf};

const PURE: &[&str] = &["tokio", "reqwest", "ratatui", "axum", "Instant", "SystemTime", "std::fs"];

/// A folder, the folders that it may import, and words that it may not hold.
const LAYERS: &[(&str, &[&str], &[&str])] = &[
    ("model", &[], PURE),
    ("state", &["model"], PURE),
    ("rules", &["model", "state"], PURE),
    ("engine", &["model", "state", "rules"], PURE),
    ("config", &["model"], &["reqwest", "ratatui"]),
    ("guard", &["model"], &["reqwest", "ratatui"]),
    ("api", &["model", "config", "guard"], &["ratatui"]),
    ("actions", &["model", "state", "rules", "engine", "guard", "api", "lookup"], &["reqwest", "ratatui"]),
    ("feed", &["model", "api"], &["reqwest", "ratatui"]),
    ("record", &["model", "rules", "engine", "api", "store"], &["reqwest", "ratatui"]),
    ("report", &["model", "record", "state", "rules", "engine", "guard", "actions"], &["reqwest", "ratatui"]),
    ("lookup", &["model", "api"], &["reqwest", "ratatui"]),
    ("store", &["model"], &["reqwest", "ratatui"]),
    (
        "ui",
        &["model", "state", "rules", "engine", "guard", "actions", "lookup", "report", "store", "record"],
        &["reqwest"],
    ),
    ("demo", &[], &["reqwest", "ratatui"]),
    (
        "cli",
        &[
            "model", "state", "rules", "engine", "config", "api", "feed", "guard", "actions", "lookup", "report", "ui",
            "demo", "store", "record",
        ],
        &["reqwest"],
    ),
];

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() { entries(&path).flat_map(sources).collect() } else { vec![path] }
}

#[test]
fn folders_import_only_what_their_layer_allows() {
    for folder in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).filter(|path| path.is_dir()) {
        let layer = LAYERS.iter().find(|(name, ..)| folder.ends_with(name));
        let (own, allowed, banned) = layer.unwrap_or_else(|| panic!("{} has no layer", folder.display()));
        for file in sources(folder)
            .into_iter()
            .filter(|file| file.extension() == Some("rs".as_ref()) && !file.ends_with("tests.rs"))
        {
            let whole = std::fs::read_to_string(&file).unwrap();
            // A rule's tests drive it through the engine.
            let text = whole.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for import in text.split("crate::").skip(1) {
                let name: String = import.chars().take_while(char::is_ascii_alphabetic).collect();
                assert!(
                    [*own, "testing"].iter().chain(*allowed).any(|each| *each == name),
                    "{} imports {name:?}",
                    file.display()
                );
            }
            assert_eq!(banned.iter().find(|word| text.contains(**word)), None, "in {}", file.display());
        }
    }
}
