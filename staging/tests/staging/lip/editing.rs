//! What a config's text looks like once it names a root.

use std::fs;

use rehearsal_staging::lip::{Config, Root};
use rehearsal_support::{Error, Scratch};
use rehearsal_wire::yaml::{Node, Value};
use serde_json::json;

use super::parse;
use crate::assert_says;

fn edit(source: &str) -> Result<String, Error> {
    let dir = Scratch::new("source");
    let path = dir.path().join("host.yaml");
    fs::write(&path, source).unwrap();
    let config = Config::builder()
        .source(path)
        .root(Root::builder().build())
        .try_build()?;
    let root = config.root().unwrap().path().to_str().unwrap();
    Ok(fs::read_to_string(config.path())
        .unwrap()
        .replace(root, "ROOT"))
}

#[track_caller]
fn assert_edit(source: &str, expected: &str) {
    for (start, newline) in [("", "\n"), ("\u{feff}", "\r\n"), ("", "\r")] {
        let saved = |text: &str| format!("{start}{}", text.replace('\n', newline));
        assert_eq!(edit(&saved(source)).unwrap(), saved(expected));
    }
}

#[test]
fn discovery_is_added_above_the_first_key_and_its_comment() {
    assert_edit(
        "plugins: # é\n    # mine\n    backends: []",
        r#"plugins: # é
    backend_discovery:
      enabled: true
      development_mode: true
      paths: ["ROOT"]
    # mine
    backends: []"#,
    );
}

#[test]
fn other_keys_and_every_comment_stay() {
    assert_edit(
        r#"plugins:
  "backend_discovery" :
    paths: # first
      - "/a # no comment" # second
      # third
      - |- # fourth
        # no comment

    # fifth
    strict: true
    enabled: 'no'  # sixth
    development_mode: true
"#,
        r#"plugins:
  "backend_discovery" :
    paths: ["ROOT"] # first
      # second
      # third
      # fourth

    # fifth
    strict: true
    enabled: true # sixth
    development_mode: true
"#,
    );
}

#[test]
fn lines_between_brackets_may_start_as_far_left_as_the_host_allows() {
    let source = "plugins:\n  frontends: [\n    \"a\",\nb, [\n'c']\n  ]\n  features: [\n  ]\n";
    for newline in ["\n", "\r\n", "\r"] {
        let edited = meaning(&parse(&edit(&source.replace('\n', newline)).unwrap()).unwrap());
        assert_eq!(edited["plugins"]["frontends"], json!(["a", "b", ["c"]]));
        assert_eq!(
            edited["plugins"]["backend_discovery"]["paths"],
            json!(["ROOT"])
        );
    }
    assert_says(
        edit("a:\n  b: [\n    c,\nd: 1\ne: 2\n"),
        "host.yaml: line 5",
    );
}

#[test]
fn json_stays_json() {
    let discovery = json!({"enabled": true, "development_mode": true, "paths": ["ROOT"]});
    for before in [
        json!({}),
        json!({"plugins": null}),
        json!({"plugins": {"backend_discovery": {}}}),
        json!({"plugins": {"backend_discovery": {"enabled": false, "paths": ["a", "b"]}}}),
    ] {
        for source in [
            before.to_string(),
            format!("{before:#}").replace("  ", "\t"),
        ] {
            let after: serde_json::Value = serde_json::from_str(&edit(&source).unwrap()).unwrap();
            assert_eq!(
                after,
                json!({"plugins": {"backend_discovery": discovery}}),
                "{source}"
            );
        }
    }
}

#[test]
fn an_alias_of_a_changed_value_keeps_the_old_one() {
    assert_edit(
        r#"plugins:
  backend_discovery: &d
    enabled: &off false
    development_mode: &on true
    paths: [a]
x: [*off, *on] # mine
y: *d
"#,
        r#"plugins:
  backend_discovery: &d
    enabled: true
    development_mode: &on true
    paths: ["ROOT"]
x: [false, *on] # mine
y: {enabled: false, development_mode: true, paths: [a]}
"#,
    );
}

#[test]
fn a_value_that_is_only_borrowed_is_copied_before_it_is_changed() {
    assert_edit(
        "x: &x\n  backend_discovery: {strict: true}\nplugins:\n  <<: *x\n",
        r#"x: &x
  backend_discovery: {strict: true}
plugins:
  backend_discovery:
    enabled: true
    development_mode: true
    paths: ["ROOT"]
    strict: true
  <<: *x
"#,
    );
}

#[test]
fn an_edit_that_cannot_be_proved_right_is_refused() {
    assert_says(
        edit("? plugins\n? other\n"),
        "would change more than that; write those keys as `key: value`",
    );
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
    random: fastrand::Rng,
    comments: usize,
    /// Each with the depth at which it may be used again.
    anchors: Vec<usize>,
}

impl Writer {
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
    for seed in 0..600 {
        let random = fastrand::Rng::with_seed(seed);
        let mut writer = Writer {
            random,
            comments: 0,
            anchors: Vec::new(),
        };
        let source = writer.collection(0, seed % 5 == 0);
        // The writer is careless: a comment may land in a block scalar, or a list item be empty.
        let Ok(before) = parse(&source) else { continue };
        let edited = edit(&source).unwrap_or_else(|error| panic!("{error}\n{source}"));
        let mut expected = meaning(&before);
        let discovery = &mut expected["plugins"]["backend_discovery"];
        discovery["enabled"] = true.into();
        discovery["development_mode"] = true.into();
        discovery["paths"] = json!(["ROOT"]);
        assert_eq!(
            meaning(&parse(&edited).unwrap()),
            expected,
            "{source}\n---\n{edited}"
        );
        for comment in (1..=writer.comments).map(|number| format!("note {number};")) {
            assert!(
                edited.contains(&comment),
                "{comment}\n{source}\n---\n{edited}"
            );
        }
        edited_count += 1;
    }
    assert!(edited_count > 400, "only {edited_count} were YAML");
}
