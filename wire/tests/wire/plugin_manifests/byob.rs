use rehearsal_wire::byob::manifest::{Connector, MAX_BYTES, Manifest, Run};
use serde_json::{Value, json};

use super::{assert_limit, assert_table, numbered};

fn parse(text: &str) -> Result<Manifest, String> {
    Manifest::parse(text.as_bytes()).map_err(|error| error.to_string())
}

fn read(json: Value) -> Result<(), String> {
    parse(&json.to_string()).map(drop)
}

fn base() -> Value {
    json!({"id": "tally", "name": "Tally", "backend": "backend.py"})
}

fn with(key: &str, value: Value) -> Result<(), String> {
    let mut manifest = base();
    manifest[key] = value;
    read(manifest)
}

#[test]
fn text_is_trimmed_and_defaults_are_filled_in() {
    let json = json!({"id": " tally ", "name": "Tally", "version": "", "later": 1,
        "backend": {"command": " ./run ", "args": [" a "], "events": ["step_done"]},
        "tools": [{"name": "add", "description": "Adds", "run": " backend "}, {"native": "clock"}],
        "settings": [{"key": "DIRS", "label": "Dirs", "secret": "false", "required": 0,
            "default": ["/a", 2]}],
        "hooks": [{"event": "before_tool_call", "fail": "closed", "tools": ["add"]}],
        "views": [{"site": "pane"}],
        "mcpServers": {"local": {"command": "node", "args": [" s.js "]}}});
    let manifest = parse(&json.to_string()).unwrap();
    assert_eq!((&*manifest.id, &*manifest.version), ("tally", "0.0.0"));
    let backend = manifest.backend.unwrap();
    assert_eq!(backend.run, Run::Command("./run".into()));
    assert_eq!([backend.args, backend.events], [[" a "], ["step_done"]]);
    let (add, clock) = (&manifest.tools[0], &manifest.tools[1]);
    assert_eq!((&add.run, &*add.access), (&Run::Backend, "execute"));
    assert_eq!(add.params, json!({"type": "object", "properties": {}}));
    assert_eq!(clock.name, "clock");
    let setting = &manifest.settings[0];
    assert_eq!((setting.secret, setting.required), (true, false));
    assert_eq!(setting.default.as_deref(), Some("/a\n2"));
    let hook = &manifest.hooks[0];
    assert_eq!((hook.priority, hook.timeout_ms), (100, 2000));
    assert!(hook.fails_closed);
    let view = &manifest.views[0];
    assert_eq!((&*view.id, &*view.title), ("pane", "Tally"));
    let local = &manifest.connectors["local"];
    assert!(matches!(local, Connector::Stdio { args, .. } if args == &["s.js"]));
}

#[test]
fn each_rule_names_its_field() {
    let table = r#"
        "id": "My Plugin" => id must be 1 to 48 of a-z, 0-9 and -, not starting with -, not "My Plugin"
        "id": "-a" => id must be
        "name": null => name must be text that is not blank, not null
        "version": 1.0 => version must be text, not 1.0
        "author": {"name": "n"} => author must be text
        "backend": null, "permissions": 1, "platforms": "linux" => ok
        "backend": "a/../b.py" => ok
        "backend": "a/../../b.py" => backend must be a relative path that stays inside
        "backend": {"run": "C:\\b.py"} => backend.run must be a relative path
        "backend": {"run": "a", "command": "b"} => backend must be a script, or an object with one of
        "backend": {"command": "b", "events": ["client"]} => backend.events[0] must be one of chat_opened
        "tools": {} => tools must be a list, not {}
        "tools": [{"name": "add-one"}] => tools[0].name must be 1 to 64 of letters
        "tools": [{"name": "a", "description": "d"}] => tools[0].run is missing
        "tools": [{"name": "a", "run": "a.py"}] => tools[0].description is missing
        "tools": [{"name": "a", "run": "backend"}], "backend": null => tools[0].run needs a backend
        "tools": [{"native": "a", "params": []}] => tools[0].params must be an object
        "tools": [{"native": "a", "access": "all"}] => tools[0].access must be one of read
        "tools": [{"native": "a", "confirm": true}] => tools[0].confirm cannot be asked
        "settings": [{"key": "unit"}] => settings[0].key must be 1 to 64 of A-Z
        "settings": [{"key": "UNIT"}] => settings[0].label is missing
        "settings": [{"key": "A", "label": "a", "type": "bool"}] => settings[0].type must be one of
        "hooks": [{"event": "on_turn_end"}], "backend": null => hooks[0] needs a backend
        "hooks": [{"event": "on_turn_end", "native": "x", "priority": null}], "backend": null => ok
        "hooks": [{"event": "on_turn_end", "tools": ["a"]}] => hooks[0].tools cannot filter
        "hooks": [{"event": "on_turn_end", "timeout_ms": 0}] => hooks[0].timeout_ms must be a whole number from 1
        "hooks": [{"event": "on_turn_end", "fail": true}] => hooks[0].fail must be one of open, closed
        "views": [{"site": "pane"}, {"site": "pane"}] => views[1].id repeats "pane"
        "views": [{"site": "pane"}], "backend": null => views[0] needs a backend
        "views": [{"site": "pane", "html": "a.html"}], "backend": null => ok
        "views": [{"site": "status", "html": "a.html"}] => views[0].html is only for
        "renderers": [{"type": "image/*", "renderer": "view:v"}] => renderers[0].renderer must be
        "renderers": [{"type": "image/*", "renderer": "view:v"}], "views": [{"site": "artifact", "id": "v"}] => ok
        "content_types": [{"type": "image/*"}] => content_types[0].type must be a content type
        "artifact_types": [{"type": "Text/CSV"}] => artifact_types[0] needs `native` or `suffixes`
        "artifact_types": [{"type": "a/b", "suffixes": ["csv"]}] => artifact_types[0].suffixes[0] must be
        "environments": [{"native": "nix"}, {"id": "e", "detect": ["f"], "command": "c"}] => ok
        "environments": [{"id": "e", "command": "c"}] => environments[0] needs `native`, or both
        "mcpServers": {"s": {"type": "sse"}} => mcpServers.s.url is missing
        "mcpServers": {"s": {"url": "HTTP://h"}} => ok
        "mcpServers": {"s": {"url": "https:///p"}} => mcpServers.s.url must be an http
        "mcpServers": {"s": {"url": "http://h", "oauth": {}}} => mcpServers.s.oauth.clientId is missing
        "mcpServers": {"s": {"command": "c", "env": {"PORT": 80}}} => mcpServers.s.env.PORT must be a string, not 80
        "python": {"requirements": ["-r all.txt"]} => python.requirements[0] must be one package
        "system_prompt": "/p.md" => system_prompt must be a relative path
        "starters": [{"title": "t"}] => starters[0].prompt is missing
    "#;
    assert_table(&base(), table, read);
    assert_eq!(
        read(json!([])).unwrap_err(),
        "byob-plugin.json: the file must be an object, not []"
    );
}

#[test]
fn each_limit_can_be_reached_and_not_passed() {
    let text = base().to_string();
    assert_limit(MAX_BYTES, "the file", |n| {
        parse(&(" ".repeat(n - text.len()) + &text)).map(drop)
    });
    assert_limit(48, "id", |n| with("id", "x".repeat(n).into()));
    assert_limit(64, "native", |n| {
        with("tools", json!([{"native": "x".repeat(n)}]))
    });
    for (key, limit) in [("timeout_ms", 60_000), ("priority", 1_000_000)] {
        assert_limit(limit, key, |n| {
            with("hooks", json!([{"event": "on_turn_end", key: n}]))
        });
    }
    type Item = fn(String) -> Value;
    let lists: [(_, _, Item); 5] = [
        ("hooks", 16, |_| json!({"event": "on_turn_end"})),
        ("views", 16, |id| json!({"site": "card", "id": id})),
        (
            "renderers",
            16,
            |_| json!({"type": "a/b", "renderer": "web"}),
        ),
        (
            "artifact_types",
            16,
            |id| json!({"type": format!("a/{id}"), "native": id}),
        ),
        ("environments", 8, |id| json!({"native": id})),
    ];
    for (key, limit, item) in lists {
        assert_limit(limit, key, |n| with(key, numbered(n, item)));
    }
    let require = |specs: Value| with("python", json!({"requirements": specs}));
    assert_limit(64, "requirements", |n| require(numbered(n, Value::from)));
    assert_limit(512, "requirements[0]", |n| require(json!(["x".repeat(n)])));
}
