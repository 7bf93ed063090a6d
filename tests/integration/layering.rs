//! One crate allows any import, so these tests hold `src` to the table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

const IMPURE: &[&str] = &["tokio", "ratatui", "axum", "Instant", "SystemTime", "std::fs"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

/// Each module's path and its code, without comments and without tests, which may drive it through any layer.
fn modules() -> BTreeMap<String, String> {
    let module = |file: PathBuf| {
        let name = file.strip_prefix(root().join("src")).unwrap().to_str()?.strip_suffix(".rs")?;
        let name = name.trim_end_matches("/mod").replace('/', "::");
        let whole = std::fs::read_to_string(&file).unwrap();
        let lines =
            whole.split("#[cfg(test)]\nmod tests {").next()?.lines().filter(|line| !line.trim().starts_with("//"));
        let is_code = !name.ends_with("tests") && !["lib", "main", "testing"].contains(&top(&name));
        is_code.then(|| (name, lines.collect::<Vec<_>>().join("\n")))
    };
    files(root().join("src")).into_iter().filter_map(module).collect()
}

fn top(path: &str) -> &str {
    path.split("::").next().unwrap()
}

/// The rows of the table: a directory, and those that it may import.
fn documented_layers() -> Vec<(String, Vec<String>)> {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.contains("| May import |")).skip(2);
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        (
            cells[1].trim_matches('`').to_owned(),
            cells[3].split(", ").filter(|name| *name != "nothing").map(String::from).collect(),
        )
    };
    table.take_while(|line| line.starts_with('|')).map(row).collect()
}

/// The full path of everything that a module names through `crate`, `super`, `self` or one of its children.
/// `pub use` counts only if `reexports` is set, and then nothing else does.
fn named(module: &str, code: &str, all: &BTreeMap<String, String>, reexports: bool) -> Vec<String> {
    static REEXPORT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"pub(\(\w+\))? use [^;]*;").unwrap());
    static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b((?:[a-z_\d]+::)+)(\{[^}]*\}|\w+|\*)").unwrap());
    let code = if reexports {
        REEXPORT.find_iter(code).map(|each| each.as_str()).collect()
    } else {
        REEXPORT.replace_all(code, "").into_owned()
    };
    let mut paths = Vec::new();
    for found in PATH.captures_iter(&code) {
        let mut path: Vec<&str> = module.split("::").collect();
        let first = top(&found[1]);
        if !["crate", "super", "self"].contains(&first) && !all.contains_key(&format!("{module}::{first}")) {
            continue;
        }
        for part in found[1].split_terminator("::") {
            match part {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                child => path.push(child),
            }
        }
        let names = found[2].trim_matches(['{', '}']).split(',').filter_map(|name| name.split_whitespace().next());
        paths.extend(names.map(|name| [&path[..], &[name]].concat().join("::")));
    }
    paths
}

/// The module that defines what `path` names, following re-exports.
fn definer(path: &str, all: &BTreeMap<String, String>, reexports: &BTreeMap<&str, Vec<String>>) -> Option<String> {
    let mut prefixes = path.rmatch_indices("::").map(|(end, _)| &path[..end]);
    let module = if all.contains_key(path) { path } else { prefixes.find(|prefix| all.contains_key(*prefix))? };
    let item = top(path[module.len()..].trim_start_matches("::"));
    let defines = |module: &str| {
        ["struct", "enum", "trait", "fn", "const", "static", "type"].iter().any(|kind| {
            let start = format!("\npub {kind} {item}");
            all[module].split(&start).skip(1).any(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        })
    };
    let source = reexports[module].iter().find_map(|export| match export.rsplit_once("::")? {
        (_, name) if name == item && export != path => definer(export, all, reexports),
        (child, "*") => defines(child).then(|| child.to_owned()),
        _ => None,
    });
    source.or(Some(module.to_owned()))
}

#[test]
fn directories_import_exactly_what_the_documented_table_says_and_only_from_above() {
    let (all, layers) = (modules(), documented_layers());
    let mut actual: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for (module, code) in &all {
        let paths = [false, true].into_iter().flat_map(|reexports| named(module, code, &all, reexports));
        let others = paths.map(|path| top(&path).to_owned()).filter(|other| other != top(module) && other != "model");
        actual.entry(top(module)).or_default().extend(others);
    }
    let documented = layers.iter().map(|(name, allowed)| (&**name, allowed.iter().cloned().collect())).collect();
    assert_eq!(actual, documented);
    for (position, (name, allowed)) in layers.iter().enumerate() {
        assert!(allowed.iter().all(|other| layers[..position].iter().any(|(above, _)| above == other)), "{name}");
    }
}

#[test]
fn the_core_is_pure_and_each_library_stays_in_its_directory() {
    for (module, code) in modules() {
        let is_core = ["model", "state", "resources", "analysis", "rules", "investigation", "engine", "why"]
            .contains(&top(&module));
        assert_eq!(IMPURE.iter().find(|word| is_core && code.contains(**word)), None, "in {module}");
        assert!(!code.contains("reqwest") || top(&module) == "api", "{module} names reqwest");
        assert!(!code.contains("ratatui") || top(&module) == "ui", "{module} names ratatui");
    }
}

#[test]
fn no_two_files_import_each_other() {
    let all = modules();
    let reexports = all.iter().map(|(module, code)| (&**module, named(module, code, &all, true))).collect();
    let mut imports = BTreeSet::new();
    for (module, code) in &all {
        let others = named(module, code, &all, false).into_iter().filter_map(|path| definer(&path, &all, &reexports));
        imports.extend(others.map(|other| (module.clone(), other)));
    }
    assert!(imports.contains(&("rules::node_down".into(), "model::node".into())), "re-exports are not followed");
    let mutual: Vec<_> = imports.iter().filter(|(a, b)| a < b && imports.contains(&(b.clone(), a.clone()))).collect();
    assert!(mutual.is_empty(), "{mutual:#?}");
}
