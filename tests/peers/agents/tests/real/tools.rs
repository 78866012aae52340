//! What `check` foretells of odd MCP tools, held to what each agent sends.

use std::collections::BTreeSet;

use rehearsal::agents::{Agent, AgentBuilder, PartKind, PartState, RealAgent, Turn};
use rehearsal::fakemodel::{FakeModel, Reply, Request};
use rehearsal::fakeplugin::{FakePlugin, On};
use rehearsal::staging::agents::{Layout, Plugin};
use rehearsal_vendors::tools::{Offer, offer};
use serde_json::{Value, json};

use crate::pinned::{self, Mode, cells, offline};

cells! {
    claude_headless: claude Headless [odd_tools_fare_as_foretold an_image_reaches_the_model a_refusal_names_the_plugin a_bad_tool_that_is_held_back_fails];
    codex_headless: codex Headless [odd_tools_fare_as_foretold an_image_reaches_the_model a_bad_tool_that_is_held_back_fails];
    copilot_headless: copilot Headless [odd_tools_fare_as_foretold];
    droid_headless: droid Headless [odd_tools_fare_as_foretold an_image_reaches_the_model a_bad_tool_that_is_held_back_fails];
    pi_headless: pi Headless [an_image_reaches_the_model];
    gemini_headless: gemini Headless [odd_tools_fare_as_foretold an_image_reaches_the_model];
    opencode_headless: opencode Headless [odd_tools_fare_as_foretold an_image_reaches_the_model a_refusal_names_the_plugin];
    goose_headless: goose Headless [odd_tools_fare_as_foretold an_image_reaches_the_model];
    kimi_headless: kimi Headless [] full [odd_tools_fare_as_foretold an_image_reaches_the_model];
    qwen_headless: qwen Headless [] full [odd_tools_fare_as_foretold tools_without_a_repeat_fare_as_foretold];
}

fn one(schema: Value) -> Value {
    json!({"type": "object", "properties": {"a": schema}})
}

fn with(mut schema: Value, keyword: &str, value: Value) -> Value {
    schema[keyword] = value;
    schema
}

fn draft_7(schema: Value) -> Value {
    with(
        schema,
        "$schema",
        "http://json-schema.org/draft-07/schema#".into(),
    )
}

/// Each description starts with a mark by which the tool is found under any name. Tools whose names
/// may clash share one, since agents differ in which they keep.
#[rustfmt::skip]
fn odd_tools() -> Vec<Value> {
    let (text, array) = (json!({"type": "string"}), json!({"type": "array"}));
    let plain = || one(text.clone());
    let tuple = one(json!({"type": "array", "items": [text, text]}));
    let root = |keyword, value| with(plain(), keyword, value);
    let property = |name: &str| json!({"type": "object", "properties": {name: text}});
    let schemas = [
        plain(), json!({"type": "object"}),
        root("oneOf", json!([{"required": ["a"]}])), root("anyOf", json!([plain()])), root("allOf", json!([plain()])),
        root("not", json!({"required": ["b"]})), root("enum", json!([{}])), root("const", json!({})),
        one(array.clone()), one(json!({"anyOf": [array, text]})), one(json!({"type": ["array", "null"]})),
        one(json!({"type": "object", "additionalProperties": array})), one(json!({"type": "array", "prefixItems": [text]})),
        property("a[b]"), property(&"p".repeat(65)), one(property("a[b]")),
        one(json!({"type": "any"})), draft_7(one(json!({"type": "any"}))), tuple.clone(), draft_7(tuple),
        one(json!({"type": "number", "minimum": 0, "exclusiveMinimum": true})), one(json!({"type": "number", "minimum": "1"})),
        one(json!({"type": "string", "required": true})), one(json!({"type": "string", "description": null})),
    ];
    let tool = |name: &str, mark: &str, schema| json!({"name": name, "description": format!("<{mark}>"), "inputSchema": schema});
    let mut tools = Vec::from_iter(schemas.into_iter().zip(0..).map(|(it, n)| tool(&format!("t{n}"), &format!("t{n}"), it)));
    // One at and one past each agent's limit.
    let long = [57, 58, 60, 61, 62, 63, 111, 112, 120, 121].map(|len| format!("{len:x<len$}"));
    let names = ["sp ace", "sl/ash", "c:olon", "é"].into_iter().chain(long.iter().map(|it| &**it));
    tools.extend(names.map(|name| tool(name, name, plain())));
    let middles = ["a", "b"].map(|it| format!("{0}{it}{0}", "z".repeat(40)));
    for pair in [["a.b", "a_b"], ["c.d", "c-d"], ["e-f", "e_f"], ["twice", "twice"], [&middles[0], &middles[1]]] {
        tools.extend(pair.map(|name| tool(name, pair[0], plain())));
    }
    tools
}

fn serving(tools: &[Value]) -> FakePlugin {
    let list =
        json!({"tools": tools, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"});
    FakePlugin::mcp()
        .answer(On::method("tools/list"), list)
        .start()
}

/// Two agents send a schema only once the model has searched for its tool.
fn search_once(request: &Request) -> Reply {
    let context = request.new_text() + "\n" + &request.system;
    match Vec::from_iter(
        context
            .lines()
            .filter(|it| it.starts_with("s___") || it.starts_with("mcp__plugin_p_s__")),
    ) {
        names if names.is_empty() || !request.tool_results().is_empty() => Reply::text("Done."),
        names => Reply::tool(
            "ToolSearch",
            json!({"query": format!("select:{}", names.join(","))}),
        ),
    }
}

fn odd_tools_fare_as_foretold(agent: RealAgent, mode: Mode) {
    fare_as_foretold(agent, mode, odd_tools());
}

/// For an agent that loses every tool to one name that is listed twice.
fn tools_without_a_repeat_fare_as_foretold(agent: RealAgent, mode: Mode) {
    let mut tools = odd_tools();
    tools.dedup();
    fare_as_foretold(agent, mode, tools);
}

fn fare_as_foretold(agent: RealAgent, mode: Mode, tools: Vec<Value>) {
    let model = pinned::model();
    let (server, layout) = (serving(&tools), agent.binary().parse::<Layout>().unwrap());
    model.add([Reply::from_fn(search_once).always()]);
    model.allow_unreached();
    model.allow_violations();
    let builder = offline(agent, mode, &model).fake_plugin(&Plugin::new("p").mcp("s", &server));
    // In its code mode, Codex sends no schema.
    let plain_model = (layout == Layout::Codex).then_some("unknown-model");
    let builder = plain_model.into_iter().fold(builder, AgentBuilder::model);
    let session = builder.allow_load_failures().start();
    let turn = session.prompt("Go").within(pinned::PATIENCE).block();
    let foretold = offer(layout, Some("p"), "s", &Vec::from_iter(&tools)).unwrap();
    // Qwen Code sends only their names.
    if layout == Layout::Qwen {
        assert_eq!(model.violations(), [""; 0]);
        assert!(foretold.fates.iter().all(|it| it.breaches.is_empty()));
    } else {
        assert_sent(&model, &turn, &tools, &foretold);
    }

    // The session misses a tool only if it is dropped, and is unsure only of a new name.
    let parts = Vec::from_iter(
        session
            .parts()
            .into_iter()
            .filter(|it| it.kind == PartKind::McpTool),
    );
    assert_eq!(parts.len(), tools.len());
    let is_foretold = [Layout::Goose, Layout::Kimi, Layout::Qwen].contains(&layout);
    for (part, fate) in parts.iter().zip(&foretold.fates) {
        assert_eq!(
            part.state == PartState::Missing,
            fate.dropped.is_some(),
            "{part}"
        );
        assert!(
            part.state != PartState::Unchecked || (fate.has_new_name && !is_foretold),
            "{part}"
        );
    }
}

fn assert_sent(model: &FakeModel, turn: &Turn, tools: &[Value], foretold: &Offer) {
    let mut requests = model.requests().into_iter();
    let request = requests.find(|it| it.tools.iter().any(|it| it.description.contains("<t0>")));
    let request = request.unwrap_or_else(|| panic!("no request has the tools: {turn}"));

    let mark = |tool: &Value| {
        tool["description"]
            .as_str()
            .unwrap()
            .split_inclusive('>')
            .next()
            .unwrap()
            .to_owned()
    };
    let mut wrong = Vec::new();
    for marked in BTreeSet::from_iter(tools.iter().map(mark)) {
        let fates = tools
            .iter()
            .zip(&foretold.fates)
            .filter(|it| mark(it.0) == marked);
        let kept = Vec::from_iter(fates.map(|it| it.1).filter(|it| it.dropped.is_none()));
        let sent = Vec::from_iter(
            request
                .tools
                .iter()
                .filter(|it| it.description.contains(&marked)),
        );
        let about_sent = |it: &&String| {
            sent.iter()
                .any(|tool| it.starts_with(&format!("the tool {:?}", tool.name)))
        };
        let told = request
            .violations
            .iter()
            .chain(&request.warnings)
            .filter(about_sent);
        let broken = BTreeSet::from_iter(told.map(|it| it.rsplit(['(', ')']).nth(1).unwrap()));
        let foretold = kept.iter().flat_map(|it| &it.breaches).map(|it| it.rule.id);
        let (real, ours) = (
            (sent.len(), broken),
            (kept.len(), BTreeSet::from_iter(foretold)),
        );
        if real != ours {
            wrong.push(format!(
                "{marked}: real {real:?}, foretold {ours:?}; sent {sent:?}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Claude Code goes on with a blank schema, and OpenCode gives up.
fn a_refusal_names_the_plugin(agent: RealAgent, mode: Mode) {
    let schema = with(draft_7(one(json!({"type": "array"}))), "items", json!([{}]));
    let server = serving(&[json!({"name": "find", "inputSchema": schema})]);
    let model = pinned::model();
    model.add([
        Reply::mcp_tool("books", "find", json!({})),
        Reply::text("Done."),
    ]);
    model.allow_unreached();
    let plugin = Plugin::new("shelf").mcp("books", &server);
    let session = offline(agent, mode, &model).fake_plugin(&plugin).start();
    let turn = session.prompt("Go").within(pinned::PATIENCE).block();
    assert_eq!(turn.reply == "Done.", agent.binary() == "claude", "{turn}");
    let verdict = model.try_verify().unwrap_err().to_string();
    let words = "find\", from the server \"books\" of the plugin shelf, has ";
    assert!(verdict.contains(words), "{verdict}");
}

/// Claude Code and Droid would have it refused, and Codex leaves it out.
fn a_bad_tool_that_is_held_back_fails(agent: RealAgent, mode: Mode) {
    let tuple = one(json!({"type": "array", "items": [{}]}));
    let schema = draft_7(with(tuple, "const", json!({})));
    let tool = |name, schema| json!({"name": name, "inputSchema": schema});
    let server = serving(&[tool("good", one(json!({}))), tool("bad", schema)]);
    let model = pinned::model();
    model.add([Reply::text("Done.")]);
    let builder = offline(agent, mode, &model).fake_plugin(&Plugin::new("p").mcp("s", &server));
    let session = builder.allow_load_failures().start();
    assert_eq!(session.prompt("Go").block().tools, []);
    let tools = session
        .parts()
        .into_iter()
        .filter(|it| it.kind == PartKind::McpTool);
    let states = Vec::from_iter(tools.map(|it| it.state));
    assert_eq!(
        states,
        [PartState::Loaded, PartState::Missing],
        "{:?}",
        session.parts()
    );
}

fn an_image_reaches_the_model(agent: RealAgent, mode: Mode) {
    const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";
    let result = json!({"content": [{"type": "image", "mimeType": "image/png", "data": PIXEL}]});
    let server = FakePlugin::mcp()
        .tool("draw", move |_| Ok(result.clone()))
        .start();
    let model = pinned::model();
    model.add([Reply::mcp_tool("s", "draw", json!({})), Reply::text("Red.")]);
    let session = offline(agent, mode, &model).fake_plugin(&Plugin::new("p").mcp("s", &server));
    let turn = session.start().prompt("Draw").block();
    // An agent may encode it anew.
    let last = &turn.requests.last().unwrap().raw;
    assert!(
        last.contains("image/") && ["iVBORw0KGgo", "/9j/"].iter().any(|it| last.contains(it)),
        "{turn}"
    );
}
