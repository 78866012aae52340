//! The lexer, the editor and the renderer on generated input.

use fastrand::Rng;
use rehearsal_wire::yaml::{Node, Value, parse};
use serde_json::json;

use super::{
    apply, boolean, limits, list, mapping, parse_leniently, render, scalar, string, unplaced,
};

fn read(text: &str) -> Option<Node> {
    parse(text, limits().unwrap()).ok()
}

fn edit(text: &str, tree: &Node) -> Result<String, String> {
    let discovery = mapping([
        ("enabled", boolean(true)),
        ("development_mode", boolean(true)),
        ("paths", list([string("ROOT")])),
    ]);
    let changes = mapping([("plugins", mapping([("backend_discovery", discovery)]))]);
    apply(text, tree, &changes)
}

/// What a reader makes of a node, with merge keys followed.
fn meaning(node: &Node) -> serde_json::Value {
    match &node.value {
        Value::Scalar { .. } => {
            let typed = node
                .as_bool()
                .map(Into::into)
                .or(node.as_i64().map(Into::into));
            typed.unwrap_or(json!(node.as_str()))
        }
        Value::Sequence(items) => items.iter().map(meaning).collect(),
        Value::Mapping(entries) => {
            let mut all = serde_json::Map::new();
            for (key, value) in entries {
                match (key.as_str().unwrap(), meaning(value)) {
                    ("<<", serde_json::Value::Object(merged)) => {
                        merged
                            .into_iter()
                            .for_each(|(key, value)| _ = all.entry(key).or_insert(value));
                    }
                    (key, value) => drop(all.insert(key.to_owned(), value)),
                }
            }
            all.into()
        }
    }
}

/// Writes a config in a random mix of styles, numbering its comments and anchors.
struct Writer {
    random: Rng,
    comments: usize,
    /// Each with the depth at which it may be used again.
    anchors: Vec<usize>,
}

impl Writer {
    /// A config, and how many comments it has. A comment may land in a block scalar, or a list item
    /// be empty, so not all are YAML.
    fn config(seed: u64) -> (String, usize) {
        let mut writer = Self {
            random: Rng::with_seed(seed),
            comments: 0,
            anchors: Vec::new(),
        };
        (
            writer.collection(0, seed.is_multiple_of(5)),
            writer.comments,
        )
    }

    const KEYS: [&[&str]; 3] = [
        &["early", "plugins", "late"],
        &["backend_discovery", "frontends"],
        &["enabled", "development_mode", "paths", "strict"],
    ];

    fn line_end(&mut self, indent: usize) -> String {
        let mut text = String::new();
        for lead in [" ".to_owned(), format!("\n\n{:indent$}", "")] {
            if self.random.u8(..4) == 0 {
                self.comments += 1;
                text += &format!("{lead}# é \"note {};", self.comments);
            }
        }
        format!("{text}\n{:indent$}", "")
    }

    /// Starts with white space, so that it can follow `key:` or `-`.
    fn value(&mut self, depth: usize, flow: bool) -> String {
        if let Some(index) = self.alias(depth) {
            return format!(" *a{index}");
        }
        let content = match self.random.u8(..8) {
            0 => " ".to_owned(),
            choice if depth < 3 || (depth == 3 && choice < 4) => {
                let flow = flow || self.random.u8(..3) == 0;
                self.collection(depth, flow)
            }
            4 if !flow => format!(" |-\n{0:1$}# é text\n{0:1$}more\n", "", depth * 3 + 1),
            _ => {
                let scalars = [
                    " false",
                    " true",
                    " 7",
                    " '7'",
                    " /ü/x",
                    " \"a \\\" # b\"",
                    " 'it''s # c'",
                    " !!str 1",
                    " a#b",
                ];
                self.random.choice(scalars).unwrap().to_owned()
            }
        };
        if self.random.u8(..3) > 0 {
            return content;
        }
        self.anchors.push(depth);
        format!(" &a{}{content}", self.anchors.len() - 1)
    }

    fn alias(&mut self, depth: usize) -> Option<usize> {
        let fitting: Vec<_> = (0..self.anchors.len())
            .filter(|&at| self.anchors[at] == depth)
            .collect();
        self.random
            .choice(fitting)
            .filter(|_| self.random.u8(..4) == 0)
    }

    fn collection(&mut self, depth: usize, flow: bool) -> String {
        let indent = depth * 3;
        let mut keys = Self::KEYS
            .get(depth)
            .map_or(vec![""; 2], |keys| keys.to_vec());
        self.random.shuffle(&mut keys);
        keys.truncate(self.random.usize(1..=keys.len() + 2));
        let mut text = String::new();
        for (index, key) in keys.into_iter().enumerate() {
            if flow && index > 0 {
                text.push(',');
            }
            if !flow || self.random.bool() {
                text += &self.line_end(indent);
            }
            let quote = self.random.choice(["", "", "\"", "'"]).unwrap();
            text += &match key {
                "" if flow => String::new(),
                "" => "-".to_owned(),
                _ => format!("{quote}{key}{quote}:"),
            };
            text += &self.value(depth + 1, flow);
        }
        match (flow, depth < 3) {
            (false, _) => text,
            (true, true) => format!(" {{{text}}}"),
            (true, false) => format!(" [{text}]"),
        }
    }
}

#[test]
fn whatever_the_style_only_discovery_changes_and_no_comment_is_lost() {
    let mut edited_count = 0;
    for seed in 0..150 {
        let (source, comments) = Writer::config(seed);
        let Some(before) = read(&source) else {
            continue;
        };
        let edited = edit(&source, &before).unwrap_or_else(|error| panic!("{error}\n{source}"));
        let mut expected = meaning(&before);
        let discovery = &mut expected["plugins"]["backend_discovery"];
        discovery["enabled"] = true.into();
        discovery["development_mode"] = true.into();
        discovery["paths"] = json!(["ROOT"]);
        assert_eq!(
            meaning(&read(&edited).unwrap()),
            expected,
            "{source}\n---\n{edited}"
        );
        for comment in (1..=comments).map(|number| format!("note {number};")) {
            assert!(
                edited.contains(&comment),
                "{comment}\n{source}\n---\n{edited}"
            );
        }
        edited_count += 1;
    }
    assert!(edited_count > 100, "only {edited_count} were YAML");
}

#[test]
fn a_mangled_config_is_edited_or_refused_but_never_panics() {
    let pieces = "\n|\r|\t| |#|:|: |? |- |,|[|]|{|}|&a0 |*a0|!|!!map |'|\"|\\|>|é|😀|\u{feff}|\u{85}|---\n|<<: ";
    let pieces = Vec::from_iter(pieces.split('|').chain(["|"]));
    let mut edited_count = 0;
    for seed in 0..300 {
        let (mut text, mut random) = (Writer::config(seed).0, Rng::with_seed(!seed));
        for _ in 0..random.u8(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..3));
            text.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        let edited = std::panic::catch_unwind(|| {
            let mut text = text.clone();
            let tree = parse_leniently(&mut text).ok().filter(super::is_mapping)?;
            edit(&text, &tree).ok()
        });
        let Some(edited) = edited.unwrap_or_else(|_| panic!("on {text:?}")) else {
            continue;
        };
        let keys = ["plugins", "backend_discovery", "enabled"];
        let tree = read(&edited).unwrap();
        let enabled = keys.into_iter().try_fold(&tree, Node::get);
        assert_eq!(enabled.and_then(Node::as_bool), Some(true), "{text:?}");
        edited_count += 1;
    }
    assert!(edited_count > 40, "only {edited_count} were edited");
}

fn any_text(random: &mut Rng) -> String {
    let pieces = [
        "a", "no", "null", "7", " ", "-", ":", "#", ",", "]", "\"", "'", "\\", "\n", "\0",
        "\u{85}", "\u{2028}", "\u{feff}", "😀",
    ];
    (0..random.u8(..4))
        .map(|_| random.choice(pieces).unwrap())
        .collect()
}

fn any_node(random: &mut Rng, depth: u8) -> Node {
    match random.u8(..if depth < 3 { 5 } else { 2 }) {
        0 => string(&any_text(random)),
        1 => scalar(
            random
                .choice(["", "~", "-7", "0x1f", "yes", "a b", "/a,b", "-"])
                .unwrap()
                .into(),
            true,
        ),
        2 => list(Vec::from_iter(
            (0..random.u8(..3)).map(|_| any_node(random, depth + 1)),
        )),
        _ => any_mapping(random, depth),
    }
}

fn any_mapping(random: &mut Rng, depth: u8) -> Node {
    let mut keys = Vec::from_iter((0..random.u8(..4)).map(|_| any_text(random)));
    keys.sort();
    keys.dedup();
    let entries = keys
        .iter()
        .map(|key| (string(key), any_node(random, depth + 1)));
    unplaced(Value::Mapping(entries.collect()))
}

#[test]
fn what_is_rendered_reads_back_as_it_was() {
    for seed in 0..200 {
        let node = mapping([("top", any_mapping(&mut Rng::with_seed(seed), 0))]);
        for text in [
            render::flow(&node),
            render::block(super::entries(&node), "", "\r\n"),
        ] {
            assert_eq!(
                read(&text).as_ref().map(meaning),
                Some(meaning(&node)),
                "{text}"
            );
        }
    }
}
