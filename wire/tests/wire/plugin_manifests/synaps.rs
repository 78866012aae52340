use rehearsal_wire::synaps::manifest::{Manifest, is_leftover};
use serde_json::{Value, json};

use super::{assert_limit, assert_table, numbered};

fn parse(json: &Value) -> Result<Manifest, String> {
    Manifest::parse(json.to_string().as_bytes(), "my-tally").map_err(|error| error.to_string())
}

fn read(extension: Value) -> Result<(), String> {
    parse(&json!({"extension": extension})).map(drop)
}

fn base() -> Value {
    let permissions = ["tools", "providers", "context_providers"].map(|p| format!("{p}.register"));
    json!({"runtime": "process", "command": "./run", "permissions": permissions})
}

fn deferred(key: &str, items: Value) -> Result<(), String> {
    let mut extension = base();
    extension["deferred"][key] = items;
    read(extension)
}

#[test]
fn a_host_gets_all_that_it_needs_to_start_the_extension() {
    let manifest = parse(&json!({"name": "Tally", "later": 1, "extension": {
        "runtime": "process", "command": "python3", "args": ["main.py"],
        "permissions": ["tools.register", "tools.intercept"],
        "hooks": [{"hook": "after_tool_call", "tool": "bash",
            "match": {"input_contains": "rm", "input_equals": {"n": 1}}}],
        "config": [
            {"key": " unit ", "required": true, "default": 2, "secret_env": " TALLY_UNIT "},
            {"key": "home", "host_context": "project_root", "default": null},
            {"key": "token", "secret_env": "lower_case"}],
        "tools": [{"name": "add", "description": "Adds", "input_schema": {}}]}}));
    let manifest = manifest.unwrap();
    assert_eq!(manifest.catalog_name.unwrap(), "Tally");
    let extension = manifest.extension.unwrap();
    assert_eq!(extension.command, "python3");
    assert_eq!(extension.args, ["main.py"]);
    assert_eq!(extension.permissions, ["tools.register", "tools.intercept"]);
    let hook = &extension.hooks[0];
    assert_eq!(hook.kind, "after_tool_call");
    assert_eq!(hook.tool.as_deref(), Some("bash"));
    assert_eq!(hook.input_contains.as_deref(), Some("rm"));
    assert_eq!(hook.input_equals, Some(json!({"n": 1})));
    let [unit, home, token] = &extension.config[..] else {
        panic!("{extension:?}")
    };
    assert_eq!((&*unit.key, unit.required), ("unit", true));
    assert_eq!((&unit.default, &home.default), (&Some(json!(2)), &None));
    assert_eq!(unit.secret_env.as_deref(), Some("TALLY_UNIT"));
    assert_eq!((home.is_project_root, &token.secret_env), (true, &None));
    assert_eq!(extension.deferred.unwrap().tools[0].name, "add");
}

#[test]
fn each_rule_of_the_extension_names_its_field() {
    let table = r#"
        "runtime": "wasm" => extension.runtime must be "process", not "wasm"
        "protocol_version": 1 => ok
        "protocol_version": "1" => extension.protocol_version must be 1, not "1"
        "protocol_version": 1.0 => extension.protocol_version must be 1, not 1.0
        "command": " " => extension.command must be a program, not " "
        "args": null => extension.args must be a list, not null
        "args": ["-n", 2] => extension.args[1] must be a string, not 2
        "setup": null, "deferred": null, "activation": null, "tools": [] => ok
        "theme_tokens": {"a.b": "red"} => ok
        "theme_tokens": {"a": 1} => extension.theme_tokens.a must be a string
        "prebuilt": {"linux": {"url": "u"}} => extension.prebuilt.linux.sha256 is missing
        "permissions": ["tool.register"] => extension.permissions[0] must be one of tools.register,
        "permissions": ["tools.override"] => extension.permissions[0] is "tools.override", which
        "permissions": ["tools.intercept"] => extension must have a hook, or one of
        "hooks": ["before_message"] => extension.hooks[0] must be an object
        "hooks": [{"hook": "PreToolUse"}] => extension.hooks[0].hook must be one of before_tool_call
        "hooks": [{"hook": "on_compaction"}] => extension.hooks[0] needs "privacy.llm_content"
        "config": [{"key": "a.b"}] => extension.config[0].key must be a name with no dot
        "config": [{"key": "a", "type": "int"}] => extension.config[0].type must be one of
        "config": [{"key": "a", "required": "yes"}] => extension.config[0].required must be true or
        "config": [{"key": "a", "secret_env": "XAI_API_KEY"}] => extension.config[0].secret_env names
        "config": [{"key": "a", "secret_env": "HF_TOKEN"}] => extension.config[0].secret_env names
        "config": [{"key": "a", "secret_env": "TALLY_API_KEY"}] => ok
        "config": [{"key": "a", "secret_env": "SYNAPS_X"}] => extension.config[0].secret_env names
        "config": [{"key": "a", "secret_env": "SYNAPS_EXTENSION_MY_TALLY_B"}, {"key": "b"}] => ok
        "config": [{"key": "a", "secret_env": "A", "host_context": "project_root"}] => extension.config[0].secret_env cannot go
        "activation": "eager" => extension.activation must be "deferred"
        "activation": "deferred" => extension.activation needs `tools`
        "activation": "deferred", "deferred": {} => extension.deferred cannot go with
        "deferred": {"lifecycle": "hook"} => extension.deferred.lifecycle is "hook", and
        "deferred": {"lifecycle": "user"} => ok
        "deferred": {"lifecycle": "user", "tools": [{"name": "a", "description": "d", "input_schema": {}}]} => extension.deferred.lifecycle is "user"
        "tools": [{"name": "a:b", "description": "d", "input_schema": {}}] => extension.tools[0].name must be
        "tools": [{"name": "a", "description": " ", "input_schema": {}}] => extension.tools[0].description must be
        "tools": [{"name": "a", "description": "d", "input_schema": {}}, {"name": "a", "description": "d"}] => extension.tools[1].name repeats "a"
        "tools": [{}], "permissions": ["memory.read"] => extension.tools[0] needs "tools.register"
        "deferred": {"providers": [{}]}, "permissions": ["memory.read"] => extension.deferred.providers[0] needs "providers.register"
        "deferred": {"providers": [{"id": "p", "display_name": "P", "description": "d"}]} => extension.deferred.providers[0].models is missing
        "deferred": {"context_providers": [{"id": "c", "capability": "c", "description": "d", "schema_version": 0}]} => extension.deferred.context_providers[0].schema_version must be
    "#;
    assert_table(&base(), table, read);

    let mut hooked = base();
    hooked["permissions"] = json!(["tools.intercept", "session.lifecycle"]);
    let table = r#"
        "hooks": [{"hook": "before_tool_call", "tool": null, "match": null}] => ok
        "hooks": [{"hook": "on_session_end", "tool": "bash"}] => extension.hooks[0].tool cannot filter
        "hooks": [{"hook": "before_tool_call", "match": {"regex": "x"}}] => extension.hooks[0].match.regex is not a known key
    "#;
    assert_table(&hooked, table, read);
}

#[test]
fn what_only_the_loader_of_skills_rejects_leaves_the_extension_sound() {
    let table = r#"
        "description": null, "commands": [{"name": "c", "interactive": true}] => ok
        "name": null => name must be a string, not null
        "version": 1.0 => version must be a string, not 1.0
        "commands": [{"name": "c", "skill": "s"}] => commands[0] must have `command`
        "keybinds": [{"action": "a"}] => keybinds[0].key is missing
        "help": [{"id": "i", "command": "c", "title": "t"}] => help[0].summary is missing
        "provides": {"sidecar": {}} => provides.sidecar.command is missing
        "settings": {"category": [{"id": "i", "label": "l", "fields": [{"key": "k", "label": "l", "editor": "dial"}]}]} => settings.category[0].fields[0].editor must be one of
    "#;
    assert_table(&json!({"name": "n", "extension": base()}), table, |json| {
        let name = parse(&json).unwrap().catalog_name;
        name.map(drop).map_err(|error| error.to_string())
    });
    assert_eq!(parse(&json!({"name": "n"})).unwrap().extension, None);
    assert_eq!(
        read(Value::Null).unwrap_err(),
        ".synaps-plugin/plugin.json: extension must be an object, not null"
    );
}

#[test]
fn deferred_declarations_reach_each_limit_and_no_further() {
    let tool = |name| json!({"name": name, "description": "d", "input_schema": {}});
    let tool_with = |key: &str, value: Value| {
        let mut tool = tool("t".to_owned());
        tool[key] = value;
        deferred("tools", json!([tool]))
    };
    assert_limit(256, "tools", |n| deferred("tools", numbered(n, tool)));
    assert_limit(64, "name", |n| tool_with("name", "x".repeat(n).into()));
    assert_limit(1024, "description", |n| {
        tool_with("description", "x".repeat(n).into())
    });
    assert_limit(65536, "input_schema", |n| {
        tool_with("input_schema", json!({"a": "x".repeat(n - 8)}))
    });

    let provider = |id: String, models| {
        let models = numbered(models, |id| json!({"id": id}));
        json!({"id": id, "display_name": "P", "description": "d", "models": models})
    };
    assert_limit(16, "providers", |n| {
        deferred("providers", numbered(n, |id| provider(id, 1)))
    });
    assert_limit(64, "models", |n| {
        deferred("providers", json!([provider("p".into(), n)]))
    });
    let context =
        |id| json!({"id": id, "capability": "c", "description": "d", "schema_version": 1});
    assert_limit(8, "context_providers", |n| {
        deferred("context_providers", numbered(n, context))
    });
}

#[test]
fn a_leftover_is_known_by_its_ending_in_any_case() {
    let names = ["a.BAK", "a.backup.1", "a.update-backup", "old", "a.older"];
    assert_eq!(names.map(is_leftover), [true, true, true, false, false]);
}
