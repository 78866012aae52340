//! Manifests and patches of any shape.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use rehearsal_staging::{byob, synaps};
use rehearsal_support::Scratch;
use serde_json::{Value, json};

use super::{BYOB_MANIFEST, SYNAPS_MANIFEST, json_in, write};
use crate::{assert_says, with_variable};

/// Puts a value of any type in the place of some part of `value`.
fn mangle(value: &mut Value, random: &mut Rng) {
    let inner = match value {
        Value::Object(members) => random.choice(members.values_mut()),
        Value::Array(items) => random.choice(items),
        _ => None,
    };
    match inner {
        Some(inner) if random.u8(..5) > 0 => mangle(inner, random),
        _ => {
            let others = json!([null, true, 1, "", "sh", "..", "a/\0", [], [null], ["a"], [[]], {}, {"a": 1}]);
            *value = random.choice(others.as_array().unwrap()).unwrap().clone();
        }
    }
}

/// Has `stage` use each mangled form of `sound` as a folder's manifest, and then as a patch.
fn assert_never_panics(file: &str, sound: Value, stage: impl Fn(&Scratch, Value) -> bool) {
    let (dir, mut staged) = (Scratch::new("plugin"), 0);
    for seed in 0..50 {
        let mut mangled = sound.clone();
        mangle(&mut mangled, &mut Rng::with_seed(seed));
        for (manifest, patch) in [(&mangled, json!({})), (&sound, mangled.clone())] {
            write(dir.path(), file, &manifest.to_string());
            let outcome = catch_unwind(AssertUnwindSafe(|| stage(&dir, patch.clone())));
            staged += u64::from(outcome.unwrap_or_else(|_| panic!("on {manifest} with {patch}")));
        }
    }
    assert!((5..95).contains(&staged), "{staged} of 100 were staged");
}

#[test]
fn a_synaps_manifest_of_any_shape_is_staged_or_refused() {
    let tool = json!({"name": "t", "description": "d", "input_schema": {"type": "object"}});
    let sound = json!({"name": "tally", "extension": {"runtime": "process", "command": "sh",
        "args": ["a"], "permissions": ["tools.register"], "hooks": [], "config": [{"key": "unit"}],
        "deferred": {"tools": [tool]}}});
    assert_never_panics(SYNAPS_MANIFEST, sound, |dir, patch| {
        let plugin = synaps::Plugin::from_folder(dir)
            .setting("unit", "kg")
            .deferred_tool("u", "d", json!({"type": "object"}));
        synaps::Root::builder()
            .plugin(plugin.manifest(patch))
            .try_build()
            .is_ok()
    });
}

#[test]
fn a_byob_manifest_of_any_shape_is_staged_or_refused() {
    let sound = json!({"id": "tally", "name": "Tally", "backend": {"command": "sh", "events": []},
        "tools": [{"name": "t", "description": "d", "run": "backend"}], "hooks": [],
        "settings": [{"key": "UNIT", "label": "Unit"}], "mcpServers": {"a": {"command": "sh"}}});
    assert_never_panics(BYOB_MANIFEST, sound, |dir, patch| {
        let plugin = byob::Plugin::from_folder(dir)
            .tool("t", "d", json!({}))
            .hook("before_prompt")
            .event("step_done")
            .setting("UNIT", "kg")
            .connector("b", json!({"command": "sh"}));
        byob::Root::builder()
            .plugin(plugin.manifest(patch))
            .try_build()
            .is_ok()
    });
}

#[test]
fn patches_merge_as_rfc_7386_says() {
    for [before, patch, after] in [
        [json!({"a": 1}), json!({"a": null, "b": 2}), json!({"b": 2})],
        [
            json!({"a": [1]}),
            json!({"a": [null]}),
            json!({"a": [null]}),
        ],
        [json!([1]), json!({"a": {"b": null}}), json!({"a": {}})],
        [
            json!({"a": {"b": 1}}),
            json!({"a": {"c": 2}}),
            json!({"a": {"b": 1, "c": 2}}),
        ],
    ] {
        let plugin = synaps::Plugin::new("p")
            .manifest(json!({"x": before}))
            .manifest(json!({"x": patch}));
        let root = synaps::Root::builder().plugin(plugin).build();
        assert_eq!(json_in(root.plugin_dir(), SYNAPS_MANIFEST)["x"], after);
    }
}

#[test]
fn a_manifest_may_fill_the_limit_on_files() {
    with_variable("REHEARSAL_FILE_MIB", "1", || {
        let dir = Scratch::new("plugin");
        write(dir.path(), SYNAPS_MANIFEST, "");
        let stage = |length: usize| {
            fs::write(dir.path().join(SYNAPS_MANIFEST), "x".repeat(length)).unwrap();
            synaps::Root::builder().folder(&dir).try_build()
        };
        assert_says(stage(1 << 20), "is not valid JSON");
        assert_says(
            stage((1 << 20) + 1),
            "plugin.json: it is over the limit of 1048576 bytes",
        );
    });
}
