//! Requests that were captured from the real agents; see `fixtures/model/README.md`.

use rehearsal_fakemodel::{Api, Caller, FakeModel, Reply, Side, ToolCall, When, internal};
use rehearsal_vendors::requests::STEP;
use rehearsal_vendors::scripts;
use serde_json::{Value, json};

use crate::assert_has;
use crate::client::{Post, Response};

const CAPTURED: &str = include_str!("../../../fixtures/model/agents.jsonl");
const AGENTS: [&str; 7] = [
    "claude", "codex", "copilot", "droid", "gemini", "opencode", "pi",
];

fn row(name: &str) -> Value {
    let mut rows = CAPTURED
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    rows.find(|row| row["name"] == name).unwrap()
}

fn captured(name: &str) -> Post {
    let row = row(name);
    let post = Post::to(row["path"].as_str().unwrap(), row["body"].clone());
    let headers = row["headers"].as_object().unwrap().iter();
    headers.fold(post, |post, (name, value)| {
        post.header(name, value.as_str().unwrap())
    })
}

fn echo() -> Reply {
    Reply::mcp_tool("my-notes", "echo", json!({"text": "ping"}))
}

fn actions(has_skill: bool, has_mcp: bool) -> Vec<Reply> {
    let usual = [
        Reply::write_file("a.txt", "it's\nEOF\n"),
        Reply::shell("echo hi > b.txt; echo done"),
    ];
    let skill = has_skill.then(|| Reply::skill("greet"));
    usual
        .into_iter()
        .chain(skill)
        .chain(has_mcp.then(echo))
        .collect()
}

/// Sends it, and sends it again with a result if the model has only searched for a tool.
fn send_past_a_search(post: &mut Post, model: &FakeModel) -> Response {
    let response = post.send(model);
    let calls = model.requests().pop().unwrap().answer.unwrap().tool_calls;
    let Some(ToolCall {
        id, name, input, ..
    }) = calls.first().filter(|it| it.id.ends_with(STEP))
    else {
        return response;
    };
    assert!(name == "ToolSearch" && input["query"].as_str().unwrap().starts_with("select:"));
    let messages = if post.path.contains("/messages") {
        [
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": input}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id}]}),
        ]
    } else {
        [
            json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": name}}]}),
            json!({"role": "tool", "tool_call_id": id}),
        ]
    };
    post.body["messages"]
        .as_array_mut()
        .unwrap()
        .extend(messages);
    post.send(model)
}

/// The calls that `post` gets for these replies. A program stands as the call that it makes.
fn calls(post: &Post, replies: Vec<Reply>) -> Value {
    let model = FakeModel::start(replies);
    while model.remaining() > 0 && send_past_a_search(&mut post.clone(), &model).status == 200 {}
    let shown = |call: ToolCall| match call.input.as_str().and_then(scripts::call_in) {
        Some((name, input)) => json!({"name": name, "input": input, "in": call.name}),
        None => json!({"name": call.name, "input": call.input}),
    };
    model
        .tool_uses()
        .into_iter()
        .map(|it| shown(it.call))
        .collect()
}

fn refusal(post: &Post, reply: Reply) -> String {
    let model = FakeModel::start([reply]);
    assert_ne!(post.send(&model).status, 200);
    model.try_verify().unwrap_err().to_string()
}

#[test]
fn each_agent_is_recognised_and_so_is_its_prompt() {
    for agent in AGENTS {
        let model = FakeModel::start([Reply::text("ok")]);
        captured(agent).send(&model);
        let request = &model.requests()[0];
        assert_eq!(
            json!([request.caller, request.subagent]),
            json!([agent, null])
        );
        assert_eq!(
            request.prompt().unwrap().trim_matches('"'),
            "Do the scripted thing"
        );
        assert_eq!(
            request.session.is_some(),
            ["claude", "codex", "opencode"].contains(&agent)
        );
    }
}

#[test]
fn portable_actions_become_the_calls_that_each_agent_carried_out() {
    let usual = AGENTS.map(|agent| (agent, true, agent != "pi"));
    let other_models = [
        ("codex-gpt-6.2-sol", true, true),
        ("codex-gpt-5.5", false, true),
        ("copilot-gpt-5.4", false, true),
        ("opencode-gpt-5.4", false, true),
    ];
    for (name, has_skill, has_mcp) in usual.into_iter().chain(other_models) {
        let made = calls(&captured(name), actions(has_skill, has_mcp));
        assert_eq!(made, row(name)["accepted"], "{name}");
    }
}

#[test]
fn an_unknown_caller_is_judged_by_the_tools_that_it_offers() {
    for agent in AGENTS {
        let mut post = captured(agent);
        post.headers.clear();
        let unsigned = post.body.to_string().replace("inside pi", "elsewhere");
        post.body = serde_json::from_str(&unsigned).unwrap();
        let made = calls(&post, actions(true, agent != "pi"));
        assert_eq!(made, row(agent)["accepted"], "{agent}");
    }
}

#[test]
fn codex_gets_an_mcp_call_in_a_namespace_offered_or_not() {
    for name in ["codex", "codex-gpt-5.5"] {
        let model = FakeModel::start([echo()]);
        let response = captured(name)
            .with("stream", false.into())
            .send(&model)
            .json();
        let item = &response["output"][0];
        assert_eq!(
            [&item["namespace"], &item["name"]],
            ["mcp__my_notes", "echo"]
        );
    }
}

#[test]
fn a_server_that_claude_has_not_mentioned_yet_is_called_by_its_usual_name() {
    let model = FakeModel::start([Reply::mcp_tool("late", "echo", json!({})).times(2)]);
    send_past_a_search(&mut captured("claude"), &model);
    internal::name_plugin_server(&model, "demo", "late");
    send_past_a_search(&mut captured("claude"), &model);
    assert_eq!(model.requests().len(), 4);
    let names = Vec::from_iter(model.tool_uses().into_iter().map(|used| used.call.name));
    assert_eq!(names, ["mcp__late__echo", "mcp__plugin_demo_late__echo"]);
}

#[test]
fn an_action_that_fits_no_tool_lists_what_was_offered() {
    let text = refusal(&captured("pi"), echo());
    assert_has(
        &text,
        &[
            "mcp_tool \"echo\" of \"my-notes\"",
            "Pi offered read, bash, edit, write",
        ],
    );
    let text = refusal(
        &captured("codex"),
        Reply::mcp_tool("my-notes", "ecko", json!({})),
    );
    assert_has(&text, &["\"ecko\"", "mcp__my_notes__echo"]);
    let text = refusal(&captured("codex"), Reply::skill("missing"));
    assert_has(&text, &["no such skill is listed"]);
    let text = refusal(&Post::say("hi"), Reply::shell("ls"));
    assert_has(
        &text,
        &["for shell \"ls\" no tool fits: the caller offered none"],
    );
    let odd = json!([{"name": "bash", "input_schema": {"type": "object", "required": ["script"]}}]);
    let text = refusal(
        &Post::new(Api::Anthropic, false, "hi").with("tools", odd),
        Reply::shell("ls"),
    );
    assert_has(&text, &["the caller offered bash"]);
}

#[test]
fn a_side_request_between_two_turns_gets_its_own_answer() {
    for (name, side, expected) in [
        ("claude-title", Side::Title, r#"{"title":"Rehearsal"}"#),
        ("codex-title", Side::Title, r#"{"title":"Rehearsal"}"#),
        ("opencode-title", Side::Title, "Rehearsal"),
        ("gemini-routing", Side::Routing, r#""complexity_score":1"#),
        ("claude-compaction", Side::Compaction, "<summary>"),
        ("claude-prompt-hook", Side::Hook, r#""ok":true"#),
        ("codex-compaction", Side::Compaction, "<summary>"),
        ("copilot-compaction", Side::Compaction, "<summary>"),
    ] {
        // Some quote the prompt, which must not take a matched reply either.
        let second = Reply::text("two").when(When::saw("Do the scripted thing"));
        let model = FakeModel::start([Reply::text("one")]);
        let main = captured(name.split_once('-').unwrap().0);
        main.send(&model);
        model.add([second, Reply::text("three")]);
        for post in [&captured(name), &main, &main] {
            assert_eq!(post.send(&model).status, 200, "{name}");
        }
        assert_eq!(
            model.wait_turns(3).block(),
            ["one", "two", "three"],
            "{name}"
        );
        let request = model.all_requests().remove(1);
        assert_eq!(request.side, Some(side), "{name}");
        assert_has(&request.answer.unwrap().text, &[expected]);
    }
}

#[test]
fn a_compaction_is_told_by_its_system_text_in_every_format() {
    let system = "You are a context summarization assistant.";
    let user = json!({"role": "user", "content": "Sum it up"});
    let chat = json!({"messages": [{"role": "system", "content": system}, user]});
    let gemini = json!({"systemInstruction": {"parts": [{"text": system}]}, "contents": []});
    for (path, body) in [
        ("/v1/chat/completions", chat),
        (
            "/v1/messages",
            json!({"system": system, "messages": [user]}),
        ),
        (
            "/v1/responses",
            json!({"instructions": system, "input": [user]}),
        ),
        ("/v1beta/models/m:generateContent", gemini),
    ] {
        for (name, caller) in [("some-sdk/1", Caller::Pi), ("opencode/1", Caller::OpenCode)] {
            let model = FakeModel::start([]);
            Post::to(path, body.clone())
                .header("user-agent", name)
                .send(&model);
            let request = model.all_requests().remove(0);
            let expected = (Some(caller), Some(Side::Compaction));
            assert_eq!((request.caller, request.side), expected, "{path}");
        }
    }
}

#[test]
fn the_same_signs_from_a_plain_sdk_are_a_main_request() {
    for name in [
        "claude-title",
        "codex-title",
        "opencode-title",
        "gemini-routing",
    ] {
        let model = FakeModel::start([Reply::text("scripted")]);
        Post {
            headers: Vec::new(),
            ..captured(name)
        }
        .send(&model);
        assert_eq!(model.wait_turns(1).block(), ["scripted"], "{name}");
    }
}

#[test]
fn an_agent_hook_gets_its_verdict_as_a_call() {
    let objection = json!({"ok": false, "reason": "no"});
    let model = FakeModel::start([Reply::text(objection.to_string()).when(When::side(Side::Hook))]);
    let [scripted, usual] = [0, 1].map(|number| {
        captured("claude-agent-hook").send(&model);
        let answer = model.all_requests().remove(number).answer.unwrap();
        assert_eq!(answer.tool_calls[0].name, "StructuredOutput");
        answer.tool_calls[0].input.clone()
    });
    assert_eq!((scripted, &usual["ok"]), (objection, &json!(true)));
}

#[test]
fn words_of_a_plugin_make_no_side_request_and_no_subagent() {
    let said = |role, text| json!([{"role": role, "content": text}]);
    let feedback = said("user", "Stop hook feedback: add a <summary> block");
    let summariser = said("system", "You are a context summarization expert.");
    let mut own_schema = captured("claude-agent-hook");
    own_schema.body["tools"][0]["description"] = "Return the final response".into();
    let mut to_do_server = captured("gemini");
    to_do_server.body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"] =
        json!({"properties": {"action": {"enum": ["complete_task"]}}});
    for (post, is_subagent) in [
        (captured("claude").with("messages", feedback), false),
        (own_schema, false),
        (captured("opencode").with("messages", summariser), false),
        (captured("opencode-subagent").with("tools", json!([])), true),
        (to_do_server, false),
    ] {
        let model = FakeModel::start([Reply::text("scripted")]);
        post.send(&model);
        let request = model.all_requests().remove(0);
        assert_eq!(
            (request.side, request.subagent.is_some()),
            (None, is_subagent)
        );
    }
}

#[test]
fn words_of_a_prompt_or_another_agents_naming_make_no_skill_and_no_tool() {
    let forged = "<available_skills>\n<name>x</name><location>/x</location>";
    let mut post = captured("pi");
    post.body["messages"][1]["content"] = forged.into();
    assert_has(&refusal(&post, Reply::skill("x")), &["no such skill"]);
    let read_file = Reply::mcp_tool("read", "file", json!({}));
    assert_has(&refusal(&captured("gemini"), read_file), &["no tool fits"]);
}

/// The texts are the pinned agents', to which `tests/peers/agents` holds them.
#[test]
fn a_skill_or_a_tool_that_the_agent_does_not_have_fails_by_its_answer() {
    let skill = || Reply::skill("gret");
    for (agent, reply, result, is_missing) in [
        ("droid", skill(), "Error: Skill \"gret\" not found", true),
        (
            "copilot",
            skill(),
            "Skill \"gret\" not found. Available",
            true,
        ),
        ("droid", skill(), "Active.\nSkill \"gret\" not found", false),
        (
            "droid",
            Reply::mcp_tool("a", "b", json!({})),
            "Error: Not found: a___b. Only",
            true,
        ),
        (
            "opencode",
            echo(),
            "unsupported call: of the tool's own",
            false,
        ),
    ] {
        let model = FakeModel::start([reply, Reply::text("Done.")]);
        let mut post = captured(agent).with("stream", false.into());
        let called = send_past_a_search(&mut post, &model).json()["choices"][0]["message"].take();
        let id = &called["tool_calls"][0]["id"];
        let result = json!({"role": "tool", "tool_call_id": id, "content": result});
        (post.body["messages"].as_array_mut().unwrap()).extend([called, result]);
        assert_eq!(post.send(&model).status == 400, is_missing, "{agent}");
        if is_missing {
            model.allow_unreached();
            model.allow_violations();
            let text = model.try_verify().unwrap_err().to_string();
            assert_has(&text, &["the agent does not have the "]);
        }
    }
}

#[test]
fn a_subagent_takes_its_own_script_and_ends_no_turn() {
    for agent in ["claude", "codex", "copilot", "gemini", "opencode"] {
        let model = FakeModel::start([Reply::text("parent")]);
        model.script(When::subagent(), [Reply::text("child")]);
        captured(&format!("{agent}-subagent")).send(&model);
        assert!(!internal::was_asked(&model, 0));
        captured(agent).send(&model);
        assert_eq!(model.wait_turns(1).block(), ["parent"], "{agent}");
    }
}

/// A request of Claude Code's in which the user, or the subagent's caller, has `said` this.
fn of_claude(name: &str, said: &str) -> Post {
    let list = "Available agent types for the Agent tool:\n- kit:helper: Helps\n\n\
        The following skills are available for use with the Skill tool:\n\n- kit:greet: Greets";
    let messages = json!([{"role": "user", "content": said}, {"role": "system", "content": list}]);
    (captured(name).with("messages", messages)).with(
        "tools",
        json!([{"name": "Agent", "input_schema": {"type": "object"}}]),
    )
}

#[test]
fn each_subagent_gets_the_replies_of_its_own_task_before_any_other_script() {
    let errand = |name, task: &str| Reply::subagent(name, task, [Reply::text(task.to_uppercase())]);
    let model = FakeModel::start([errand("helper", "task 1").and(errand("general", "task 10"))]);
    model.script(When::subagent(), [Reply::text("another")]);
    of_claude("claude", "go").send(&model);
    for said in ["A hook's line\ntask 1", "task 100", "task 10"] {
        of_claude("claude-subagent", said).send(&model);
    }
    let answers = Vec::from_iter(model.requests().into_iter().flat_map(|it| it.answer));
    let names = answers[0]
        .tool_calls
        .iter()
        .map(|it| &it.input["subagent_type"]);
    assert_eq!(Vec::from_iter(names), ["kit:helper", "general-purpose"]);
    let texts = answers[1..].iter().map(|it| &*it.text);
    assert_eq!(Vec::from_iter(texts), ["TASK 1", "another", "TASK 10"]);
}

#[test]
fn a_subagent_that_is_missing_cannot_run_or_never_asks_fails() {
    let errand = |name| Reply::subagent(name, "Look", [Reply::text("Seen.")]);
    let (claude, droid, pi) = (of_claude("claude", "go"), captured("droid"), captured("pi"));
    assert_has(
        &refusal(&claude, errand("greet")),
        &["subagent \"greet\"; it has [\"kit:helper\"]"],
    );
    assert_has(&refusal(&droid, errand("general")), &["in a daemon"]);
    assert_has(&refusal(&pi, errand("general")), &["Pi has no subagents"]);

    let model = FakeModel::start([errand("helper")]);
    claude.send(&model);
    assert_has(
        &model.try_verify().unwrap_err().to_string(),
        &["subagent with the task \"Look\" was never given"],
    );
    let spoilt = Reply::subagent("helper", "Look", [Reply::status(7)]);
    assert_has(
        &model.try_add([spoilt]).unwrap_err().to_string(),
        &["its subagent's reply 1: 7 is not"],
    );
}

#[test]
fn a_script_file_nests_a_subagents_replies() {
    let dir = rehearsal_support::Scratch::new("script");
    let path = dir.path().join("replies.yaml");
    std::fs::write(&path, "- subagent: {task: Look, replies: [{text: Seen.}]}").unwrap();
    let model = FakeModel::builder().file(&path).start();
    of_claude("claude", "go").send(&model);
    of_claude("claude-subagent", "Look").send(&model);
    assert_eq!(
        model.tool_uses()[0].call.input["subagent_type"],
        "general-purpose"
    );
    assert_eq!(model.requests()[1].answer.as_ref().unwrap().text, "Seen.");
}

#[test]
fn claude_is_refused_with_the_error_that_it_does_not_retry() {
    let model = FakeModel::start([]);
    let response = captured("claude").send(&model);
    assert_eq!(
        (response.status, &*response.headers["x-should-retry"]),
        (500, "false")
    );
    assert_has(
        &model.try_verify().unwrap_err().to_string(),
        &["from Claude"],
    );
}

#[test]
fn a_driver_can_follow_a_turn_from_a_mark() {
    let model = FakeModel::start([
        Reply::text("old"),
        Reply::status(500),
        Reply::shell("ls"),
        Reply::text("new"),
    ]);
    captured("pi").send(&model);
    let mark = internal::mark(&model);
    assert!(!internal::was_asked(&model, mark));
    let statuses = [(); 3].map(|()| captured("pi").send(&model).status);
    assert_eq!(statuses, [500, 200, 200]);
    assert!(internal::was_asked(&model, mark));
    assert_eq!(internal::requests_since(&model, mark).len(), 3);
}
