//! What a config's text looks like once it names a root.

use std::fs;

use rehearsal_staging::lip::{Config, Root};
use rehearsal_support::{Error, Scratch};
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
        let edited = edit(&source.replace('\n', newline)).unwrap();
        let plugins = parse(&edited).unwrap().get("plugins").unwrap().clone();
        let frontends = &edited[plugins.get("frontends").unwrap().span.clone()];
        assert_eq!(
            frontends.split_whitespace().collect::<String>(),
            r#"["a",b,['c']]"#
        );
        assert!(
            plugins
                .get("backend_discovery")
                .unwrap()
                .get("paths")
                .is_some()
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
