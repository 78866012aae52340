//! Which configs get a root, and which are refused.

use std::fs;

use rehearsal_fakeplugin::lip::Connector;
use rehearsal_staging::lip::{Config, Root, dogfood_config, try_materialize_example_config};
use rehearsal_support::{Error, Scratch};
use rehearsal_wire::yaml::{Node, Value};

use super::{FIRST_MANIFEST, manifest, parse};
use crate::{assert_says, mode, with_variable};

const STUB: &str = "plugins:\n  backends: [{id: local-stub}]\n";

fn materialize(content: impl AsRef<[u8]>) -> Result<Config, Error> {
    let dir = Scratch::new("source");
    let source = dir.path().join("host.yaml");
    fs::write(&source, &content).unwrap();
    let config = try_materialize_example_config(&source);
    assert!(fs::read(&source).unwrap() == content.as_ref());
    config.inspect(|config| assert_eq!(config.root().is_none(), config.path() == source))
}

fn setting(config: &Config, path: &str) -> Node {
    let tree = parse(&fs::read_to_string(config.path()).unwrap()).unwrap();
    path.split('.')
        .fold(&tree, |node, key| node.get(key).expect(key))
        .clone()
}

fn items(list: Node) -> Vec<Node> {
    match list.value {
        Value::Sequence(items) => items,
        other => panic!("{other:?} is not a list"),
    }
}

#[track_caller]
fn assert_discovers(config: &Config, plugin_id: &str) {
    let root = config.root().unwrap().path();
    let paths = items(setting(config, "plugins.backend_discovery.paths"));
    assert_eq!(
        paths.iter().map(Node::as_str).collect::<Vec<_>>(),
        [root.to_str()]
    );
    assert_eq!(
        setting(config, "plugins.backend_discovery.enabled").as_bool(),
        Some(true)
    );
    assert_eq!(manifest(root, FIRST_MANIFEST).plugin_id, plugin_id);
}

#[test]
fn a_copy_has_the_sources_name_and_goes_with_its_root() {
    let config = materialize(STUB).unwrap();
    assert_discovers(&config, "io.golip.backend.localstub");
    assert!(config.path().ends_with("host.yaml"));
    assert_eq!(mode(config.path()), 0o600);
    let paths = [config.path(), config.root().unwrap().path()].map(ToOwned::to_owned);
    drop(config);
    assert_eq!(paths.map(|path| path.exists()), [false; 2]);
}

#[test]
fn the_dogfood_config_routes_to_its_only_enabled_backend() {
    let config = dogfood_config();
    assert_discovers(&config, "io.golip.backend.localstub");
    assert!(config.path().ends_with("dogfood-local-stub.yaml"));
    let mut rows = items(setting(&config, "plugins.backends"));
    rows.retain(|row| row.get("enabled").unwrap().as_bool().unwrap());
    let [row] = &rows[..] else { panic!("{rows:?}") };
    let [kind, id] = ["kind", "id"].map(|key| row.get(key).unwrap().as_str().unwrap());
    assert_eq!(kind, "local-stub");
    let route = setting(&config, "routing.default_route");
    assert_eq!(route.as_str().unwrap(), format!("{id}:stub-default"));
}

#[test]
fn a_root_of_the_users_takes_the_place_of_localstub() {
    let config = Config::builder()
        .root(Root::builder().preset(Connector::Codex).build())
        .build();
    assert_discovers(&config, "io.golip.backend.codex");
}

#[test]
fn only_a_backend_of_the_kind_local_stub_gets_a_root() {
    for (source, gets_root) in [
        (
            "plugins: {backends: [{id: a, 'kind': \"local-stub\"}]}",
            true,
        ),
        (
            "plugins: {backends: [null, {kind: ' ', id: ' local-stub ', enabled: false}]}",
            true,
        ),
        (
            "row: &row {kind: local-stub}\nplugins: {backends: [{<<: *row, id: a}]}",
            true,
        ),
        ("plugins: {backends: [{kind: local-stub-two}]}", false),
        (
            "plugins: {backends: [{kind: other, id: local-stub}]}",
            false,
        ),
        (
            "plugins:\n  features:\n  - kind: local-stub\n  backends:\n# - kind: local-stub",
            false,
        ),
        ("note: |\n  - kind: local-stub\n", false),
    ] {
        assert_eq!(
            materialize(source).unwrap().root().is_some(),
            gets_root,
            "{source}"
        );
    }
}

#[test]
fn development_mode_is_off_only_for_multi_user_access() {
    for (more, development) in [
        ("access: {mode: single_user}", true),
        ("other:\n  mode: multi_user", true),
        ("access:\n  mode: multi_user", false),
        ("access: {mode: ' Multi_User '}", false),
    ] {
        let config = materialize(format!("{STUB}{more}")).unwrap();
        let found = setting(&config, "plugins.backend_discovery.development_mode");
        assert_eq!(found.as_bool(), Some(development), "{more}");
    }
}

#[test]
fn utf16_is_read_in_either_byte_order() {
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let text = format!("\u{feff}{STUB}note: é😀");
        let config = materialize(text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()).unwrap();
        assert_discovers(&config, "io.golip.backend.localstub");
        assert_eq!(setting(&config, "note").as_str(), Some("é😀"));
    }
}

#[test]
fn a_bad_config_is_refused_with_its_name_and_the_cause() {
    for (source, cause) in [
        (&b""[..], "it must be a mapping"),
        (b"plugins: [a]", "`plugins` must be a mapping"),
        (
            b"plugins: {backend_discovery: true}",
            "`backend_discovery` must be a mapping",
        ),
        (
            b"plugins: {backends: {kind: local-stub}}",
            "`plugins.backends` must be a list of mappings",
        ),
        (
            b"plugins: {backends: [local-stub]}",
            "`plugins.backends` must be a list of mappings",
        ),
        (b"a: 1\nb: c: d", "line 2, column"),
        (
            b"a: 1\n# caf\xe9",
            "line 2, column 6: byte 0xe9 is not UTF-8",
        ),
        (
            b"a: 1\n\0plugins: {}",
            "line 2, column 1: YAML cannot hold a NUL byte",
        ),
        (
            b"\xff\xfea",
            "it starts as UTF-16, but a character is cut in half",
        ),
    ] {
        assert_says(materialize(source), &format!("host.yaml: {cause}"));
    }
}

#[test]
fn size_is_limited_exactly() {
    const LIMIT: usize = 1 << 20;
    with_variable("REHEARSAL_FILE_MIB", "1", || {
        let padded = |length: usize| format!("{STUB}#{}", "x".repeat(length - STUB.len() - 1));
        let too_long = "longer than the limit of 1048576 bytes";
        assert_says(
            materialize(padded(LIMIT + 1)),
            "it is over the limit of 1048576 bytes",
        );
        // It was read whole, to have got as far as being edited.
        assert_says(
            materialize(padded(LIMIT)),
            &format!("it would grow {too_long}"),
        );
    });
}

#[test]
fn an_endless_source_is_refused_at_the_limit() {
    assert_says(
        try_materialize_example_config("/dev/zero"),
        "it is over the limit of 16777216 bytes; REHEARSAL_FILE_MIB raises it",
    );
}

#[test]
fn nesting_is_limited_exactly() {
    let nested = |depth: usize| {
        format!(
            "{STUB}a: {}{}",
            "[".repeat(depth - 1),
            "]".repeat(depth - 1)
        )
    };
    assert_discovers(
        &materialize(nested(128)).unwrap(),
        "io.golip.backend.localstub",
    );
    assert_says(
        materialize(nested(129)),
        "nested deeper than the limit of 128",
    );
}
