//! The direction of imports, among the crates and among each crate's top modules.

#![cfg(all(unix, feature = "support"))]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A name may import only from the layers before its own. A space parts the names of one layer.
type Layers = &'static [&'static str];

const CRATES: Layers = &[
    "support wire",
    "vendors",
    "fakesock fakeplugin fakehost fakemodel",
    "staging",
    "agents",
    "scenario",
    "cli",
];

const AGENTS: &str = "claude codex copilot cursor droid gemini goose kimi opencode pi qwen";

/// Modules that are not named here only have to stay out of circles.
const MODULES: &[(&str, Layers)] = &[
    (
        "fakeplugin",
        &[
            "catalogue",
            "engine lip",
            "mcp synaps byob",
            "transport",
            "plugin",
        ],
    ),
    (
        "staging",
        &["files", "plugins", "agents byob lip synaps", "persistent"],
    ),
    (
        "vendors",
        &[
            "base",
            "standard",
            AGENTS,
            "list",
            "plugins",
            "declared requests",
        ],
    ),
    (
        "fakemodel",
        &[
            "record", "api", "journal", "script", "server", "model", "internal",
        ],
    ),
    (
        "fakehost",
        &["base", "mcp synaps lip", "byob plugin", "hooks", "check"],
    ),
    (
        "agents",
        &["terminal", "agent", "driver", "builtin real", "registry"],
    ),
    (
        "scenario",
        &[
            "placeholders record schema",
            "expect",
            "file",
            "matrix",
            "run",
            "coverage init report",
            "suite",
        ],
    ),
];

/// What each name imports.
type Graph = BTreeMap<String, BTreeSet<String>>;

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn crates() -> impl Iterator<Item = &'static str> {
    CRATES.iter().flat_map(|layer| layer.split(' '))
}

fn against_the_layers(graph: &Graph, layers: Layers) -> Vec<String> {
    let layer = |name: &str| {
        layers
            .iter()
            .position(|it| it.split(' ').any(|it| it == name))
    };
    let edges = graph
        .iter()
        .flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    let wrong = edges.filter(|(from, to)| layer(from).zip(layer(to)).is_some_and(|(a, b)| a <= b));
    wrong
        .map(|(from, to)| format!("{from} imports {to}"))
        .collect()
}

/// The imports that can be followed back to where they start.
fn in_circles(graph: &Graph) -> Vec<(&String, &String)> {
    let reaches = |start: &String, goal: &String| {
        let (mut seen, mut left) = (BTreeSet::new(), vec![start]);
        while let Some(name) = left.pop() {
            left.extend(
                graph
                    .get(name)
                    .into_iter()
                    .flatten()
                    .filter(|it| seen.insert(*it)),
            );
        }
        seen.contains(goal)
    };
    let edges = graph
        .iter()
        .flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    edges.filter(|(from, to)| reaches(to, from)).collect()
}

/// Without its comments, and without the tests at its end.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let text = text.split("#[cfg(test)]\nmod tests").next().unwrap();
    String::from_iter(
        text.split_inclusive('\n')
            .filter(|line| !line.trim_start().starts_with("//")),
    )
}

fn first_word(text: &str) -> &str {
    let mut words = text
        .trim_start()
        .split(|c: char| !c.is_alphanumeric() && c != '_');
    words.next().unwrap()
}

/// The first name of the path that `text` starts with, or of each in its braces.
fn first_names(text: &str) -> Vec<&str> {
    let (mut depth, mut names) = (0, Vec::new());
    if !text.starts_with('{') {
        return vec![first_word(text)];
    }
    for (index, c) in text.char_indices() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match (depth, c) {
            (0, _) => break,
            (1, '{' | ',') => names.push(first_word(&text[index + 1..])),
            _ => {}
        }
    }
    names
}

/// The names that the files at `path` take from their crate's root, which is `depth` modules up.
fn names_from_root(path: &Path, depth: usize, names: &mut Vec<String>) {
    let stem = path.file_stem().unwrap();
    if let Ok(entries) = path.read_dir() {
        return entries.for_each(|it| names_from_root(&it.unwrap().path(), depth + 1, names));
    } else if path.extension().is_none_or(|it| it != "rs") || stem == "tests" || stem == "screens" {
        return;
    }
    let (text, climb) = (
        code(path),
        "super::".repeat(depth - usize::from(stem == "mod")),
    );
    for root in ["crate::", &climb] {
        let paths = text
            .match_indices(root)
            .map(|(at, _)| &text[at + root.len()..]);
        names.extend(paths.flat_map(first_names).map(String::from));
    }
}

fn module_graph(src: &Path) -> Graph {
    let root = ["lib.rs", "main.rs"].map(|name| src.join(name));
    let root = code(root.iter().find(|file| file.exists()).unwrap());
    let is_module = |name: &str| src.join(name).is_dir() || src.join(format!("{name}.rs")).exists();
    // What the root re-exports counts as its module's.
    let mut homes = BTreeMap::new();
    for export in root
        .split("use ")
        .skip(1)
        .filter_map(|it| it.split(';').next())
    {
        let words = export.split(|c: char| !c.is_alphanumeric() && c != '_');
        homes.extend(words.skip(1).map(|word| (word, first_word(export))));
    }
    let mut graph = Graph::new();
    for path in src.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let (from, mut names) = (path.file_stem().unwrap().to_str().unwrap(), Vec::new());
        names_from_root(&path, 1, &mut names);
        let home = |name: &String| {
            let own = Some(name.as_str()).filter(|name| is_module(name));
            own.or(homes.get(&**name).copied()).map(String::from)
        };
        let others = names
            .iter()
            .filter(|name| !name.is_empty())
            .filter_map(home);
        let others = others.filter(|to| to != from && is_module(to));
        graph.entry(from.into()).or_default().extend(others);
    }
    graph
}

#[test]
fn a_crate_imports_only_those_below_it() {
    let imports = |name| {
        let manifest = fs::read_to_string(folder(name).join("Cargo.toml")).unwrap();
        let tables = manifest
            .split("\n[")
            .filter(|it| !it.lines().next().unwrap().contains("dev-"));
        let names = tables
            .flat_map(str::lines)
            .filter_map(|it| it.strip_prefix("rehearsal-"));
        (
            name.to_owned(),
            names.map(|it| first_word(it).to_owned()).collect(),
        )
    };
    let graph: Graph = crates().map(imports).collect();
    assert!(graph["staging"].contains("vendors"));
    assert_eq!(against_the_layers(&graph, CRATES), [""; 0]);
}

#[test]
fn a_module_imports_only_those_below_it() {
    for &(name, layers) in MODULES {
        let graph = module_graph(&folder(name).join("src"));
        for module in layers.iter().flat_map(|layer| layer.split(' ')) {
            assert!(graph.contains_key(module), "{name} has no module {module}");
        }
        assert_eq!(against_the_layers(&graph, layers), [""; 0], "in {name}");
    }
}

#[test]
fn no_circle_spans_more_than_one_folder() {
    let mut wrong = Vec::new();
    for name in crates() {
        let src = folder(name).join("src");
        let (graph, is_folder) = (module_graph(&src), |it: &str| src.join(it).is_dir());
        let circles = in_circles(&graph).into_iter();
        let spanning = circles.filter(|(from, to)| is_folder(from) || is_folder(to));
        wrong.extend(spanning.map(|(from, to)| format!("{name}: {from} imports {to}")));
    }
    assert!(
        wrong.is_empty(),
        "these are in circles:\n{}",
        wrong.join("\n")
    );
}

#[test]
fn a_circle_is_found_through_groups_exports_and_super() {
    let src = rehearsal::Scratch::new("src");
    fs::create_dir(src.path().join("a")).unwrap();
    for (name, text) in [
        ("lib.rs", "pub use c::{Other, Thing};"),
        ("a/mod.rs", "use crate::{b::{One, d}, Nothing};"),
        ("b.rs", "fn f(_: super::Thing) {}"),
        ("c.rs", "use crate::a;\n// use crate::d;"),
        ("d.rs", "use crate::a;"),
    ] {
        fs::write(src.path().join(name), text).unwrap();
    }
    let graph = module_graph(src.path());
    let found = in_circles(&graph)
        .into_iter()
        .map(|(from, to)| format!("{from}{to}"));
    assert_eq!(Vec::from_iter(found), ["ab", "bc", "ca"]);
    assert_eq!(
        against_the_layers(&graph, &["c", "b", "a"]),
        ["c imports a"]
    );
}

/// Its facts are all in its own modules, so that a new agent changes no other.
#[test]
fn only_its_own_modules_name_an_agent() {
    let mut left = Vec::from_iter(
        crates()
            .filter(|it| *it != "vendors")
            .map(|it| folder(it).join("src")),
    );
    let mut wrong = Vec::new();
    while let Some(path) = left.pop() {
        if let Ok(entries) = path.read_dir() {
            left.extend(
                entries
                    .map(|it| it.unwrap().path())
                    .filter(|it| !it.ends_with("real")),
            );
        } else if !path.ends_with("tests.rs") {
            let text = code(&path).to_lowercase();
            let names = |agent: &&str| {
                ["vendors::", "layout::", "caller::"]
                    .iter()
                    .any(|it| text.contains(&format!("{it}{agent}")))
            };
            wrong.extend(
                AGENTS
                    .split(' ')
                    .filter(names)
                    .map(|it| format!("{} names {it}", path.display())),
            );
        }
    }
    assert_eq!(wrong, [""; 0]);
}
