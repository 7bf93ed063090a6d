//! One crate allows any import, so these tests hold `src` to its order of folders.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// Each may import only those before it.
const FOLDERS: [&str; 11] =
    ["cluster", "config", "client", "diagnosis", "engine", "history", "actions", "report", "ui", "demo", "cli"];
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
        (child, "*") if defines(child) => Some(child.to_owned()),
        (child, "*") => definer(&format!("{child}::{item}"), all, reexports).filter(|found| found != child),
        _ => None,
    });
    source.or(Some(module.to_owned()))
}

/// The modules that each module imports.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let all = modules();
    let reexports = all.iter().map(|(module, code)| (&**module, named(module, code, &all, true))).collect();
    let of = |(module, code): (&String, &String)| {
        // Everything that imports a prelude depends on all that it gathers.
        let paths = named(module, code, &all, module.ends_with("prelude"));
        let others = paths.into_iter().filter_map(|path| definer(&path, &all, &reexports));
        (module.clone(), others.filter(|other| other != module).collect())
    };
    let imports: BTreeMap<String, BTreeSet<String>> = all.iter().map(of).collect();
    assert!(imports["cluster::state::workload"].contains("cluster::objects::node"), "re-exports are not followed");
    imports
}

#[test]
fn a_folder_imports_only_those_before_it() {
    let position = |module: &str| FOLDERS.iter().position(|folder| *folder == top(module)).expect(module);
    for (module, others) in imports() {
        assert_eq!(others.iter().find(|other| position(other) > position(&module)), None, "in {module}");
    }
}

#[test]
fn the_core_is_pure_and_each_library_stays_in_its_folder() {
    for (module, code) in modules() {
        let is_core =
            ["cluster", "diagnosis", "engine"].contains(&top(&module)) || module.starts_with("client::resources");
        assert_eq!(IMPURE.iter().find(|word| is_core && code.contains(**word)), None, "in {module}");
        assert!(!code.contains("reqwest") || module.starts_with("client::api"), "{module} names reqwest");
        assert!(!code.contains("ratatui") || top(&module) == "ui", "{module} names ratatui");
    }
}

#[test]
fn no_rule_names_another() {
    let rule = |module: &str| {
        Some(top(module.strip_prefix("diagnosis::rules::")?).to_owned()).filter(|name| name != "prelude")
    };
    for (module, others) in imports().iter().filter(|(module, _)| rule(module).is_some()) {
        assert_eq!(
            others.iter().find(|other| rule(other).is_some_and(|other| Some(other) != rule(module))),
            None,
            "in {module}"
        );
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let imports = imports();
    let shortest_circle = |start: &String| {
        let (mut paths, mut seen) = (VecDeque::from([vec![start.clone()]]), BTreeSet::new());
        while let Some(path) = paths.pop_front() {
            // Each circle is found from its first module alone.
            for next in imports[path.last()?].range::<String, _>(start..) {
                if next == start {
                    return Some(path.join(" → "));
                }
                paths.extend(seen.insert(next).then(|| [&path[..], std::slice::from_ref(next)].concat()));
            }
        }
        None
    };
    let circles: Vec<String> = imports.keys().filter_map(shortest_circle).collect();
    assert!(circles.is_empty(), "{circles:#?}");
}
