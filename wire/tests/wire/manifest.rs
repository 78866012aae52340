use std::fs;

use rehearsal_wire::lip::manifest::{ErrorClass, MAX_BYTES, Manifest};

fn vector(name: &str) -> Vec<u8> {
    let path = format!("{}/../fixtures/lip/{name}", env!("CARGO_MANIFEST_DIR"));
    fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The minimal manifest with more members at its end, where they override earlier ones.
fn minimal_with(members: impl AsRef<[u8]>) -> Vec<u8> {
    let minimal = vector("manifests/ok-minimal.json");
    let open = minimal.trim_ascii_end().strip_suffix(b"}").unwrap();
    [open, b",", members.as_ref(), b"}"].concat()
}

fn reason(bytes: &[u8]) -> String {
    Manifest::parse(bytes).map_or_else(|error| error.class.to_string(), |_| "ok".into())
}

#[test]
fn every_verdict_and_class_is_the_real_parsers() {
    let table = String::from_utf8(vector("expected.tsv")).unwrap();
    let rows: Vec<Vec<_>> = table
        .lines()
        .skip(1)
        .map(|row| row.split('\t').collect())
        .collect();
    assert_eq!(rows.len(), 74);
    for row in rows {
        let bytes = vector(row[0]);
        let parsed = Manifest::parse(&bytes);
        let verdict = if parsed.is_ok() { "accept" } else { "reject" };
        assert_eq!([verdict, &reason(&bytes)], row[1..3], "{row:?}: {parsed:?}");
    }
}

#[test]
fn the_size_limit_is_exact() {
    let mut bytes = vector("manifests/ok-minimal.json");
    bytes.resize(262_144, b' ');
    assert_eq!(reason(&bytes), "ok");
    bytes.push(b' ');
    assert_eq!(
        Manifest::parse(&bytes).unwrap_err().to_string(),
        "the manifest is larger than the limit of 262144 bytes (bounds_exceeded)"
    );
}

#[test]
fn an_error_names_the_field_and_the_cause() {
    for (members, message) in [
        (
            "",
            "the manifest is not valid JSON: key must be a string at line 1",
        ),
        (
            r#""Args": []"#,
            "Args is forbidden: a manifest only describes its executable",
        ),
        (
            r#""platforms": [{"cpu": 1}]"#,
            "platforms[0].cpu is not a known key; those are os, arch",
        ),
        (
            r#""protocol_major": "1""#,
            r#"protocol_major must be an integer from 0 to 4294967295, not "1""#,
        ),
        (
            r#""exports": [{"kind": [1]}]"#,
            "exports[0].kind must be a string, not [1]",
        ),
        (
            r#""version": " ""#,
            "version is missing or blank (invalid_manifest)",
        ),
        (
            r#""executable": "../x""#,
            r#"executable is "../x", but no segment may be empty, `.` or `..`"#,
        ),
        (
            r#""exports": []"#,
            "exports has 0 entries, but it must have 1 to 64",
        ),
        (
            r#""exports": [{"access_scope": "Any"}]"#,
            r#"exports[0].access_scope is "Any", but it must be any or local_only"#,
        ),
        (
            r#""exports": [{}, {"kind": "demo"}]"#,
            r#"exports[1].kind is "demo", but exports[0] already has that kind"#,
        ),
    ] {
        let error = Manifest::parse(&minimal_with(members))
            .unwrap_err()
            .to_string();
        assert!(error.starts_with(message), "{members}: {error}");
    }
}

#[test]
fn the_first_fault_in_the_text_wins_but_a_forbidden_key_beats_it() {
    for (members, class) in [
        (r#""x": 1, "version": 1"#, "unknown_field"),
        (r#""version": 1, "x": 1"#, "invalid_manifest"),
        (r#""version": 1, "x": 1, "env": 1"#, "forbidden_field"),
    ] {
        assert_eq!(reason(&minimal_with(members)), class, "{members}");
    }
}

#[test]
fn text_is_mended_as_go_mends_it() {
    let version = |members: &[u8]| Manifest::parse(&minimal_with(members)).unwrap().version;
    assert_eq!(version(b"\"version\": \"a\xe2\x82\""), "a\u{fffd}\u{fffd}");
    assert_eq!(
        version(br#""version": "\ud800a\ud83d\ude00""#),
        "\u{fffd}a😀"
    );
    assert_eq!(version("\"VER\u{17f}ION\": \"2\"".as_bytes()), "2");
    assert_eq!(version(br#""version": null"#), "1.0.0");
}

#[test]
fn the_deepest_nesting_that_fits_is_refused_without_overflowing_the_stack() {
    let depth = MAX_BYTES / 2 - 500;
    let members = format!("\"version\": {}{}", "[".repeat(depth), "]".repeat(depth));
    let error = Manifest::parse(&minimal_with(members)).unwrap_err();
    assert_eq!(
        (error.class, &*error.field),
        (ErrorClass::InvalidManifest, "version")
    );
    assert!(error.cause.len() < 200, "{error}");
}

#[test]
fn a_mutated_manifest_is_refused_or_survives_being_written_and_read() {
    let full = vector("manifests/ok-full.json");
    let holds = |bytes: &Vec<u8>| {
        let Ok(manifest) = Manifest::parse(bytes) else {
            return false;
        };
        assert_eq!(Manifest::parse(manifest.to_json().as_bytes()), Ok(manifest));
        true
    };
    crate::damage::each(400, |rng| crate::damage::bytes(rng, &full), holds);
}
