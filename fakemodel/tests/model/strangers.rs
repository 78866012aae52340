//! Callers that the model does not recognise.

use rehearsal_fakemodel::{FakeModel, Reply, Side, When};
use rehearsal_support::Scratch;
use serde_json::{Value, json};

use crate::assert_has;
use crate::client::Post;

/// A tool whose arguments are all required. One that ends in `[]` is a list.
fn tool(name: &str, arguments: &[&str]) -> Value {
    let property = |it: &&str| match it.strip_suffix("[]") {
        Some(key) => (
            key.to_owned(),
            json!({"type": "array", "items": {"type": "string"}}),
        ),
        None => (it.to_string(), json!({"type": "string"})),
    };
    let properties = Value::from_iter(arguments.iter().map(property));
    let required = Value::from_iter(arguments.iter().map(|it| it.trim_end_matches("[]")));
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    json!({"type": "function", "function": {"name": name, "parameters": parameters}})
}

fn asking(text: &str, tools: &[Value]) -> Post {
    let messages = json!([{"role": "user", "content": text}]);
    Post::to(
        "/v1/chat/completions",
        json!({"model": "m", "messages": messages, "tools": tools}),
    )
}

fn write() -> Reply {
    Reply::write_file("a.txt", "hi")
}

#[test]
fn an_action_goes_by_the_names_and_schemas_of_the_tools() {
    let (shell, mcp) = (
        || Reply::shell("ls"),
        Reply::mcp_tool("my-notes", "add", json!({})),
    );
    let decoys = [
        tool("todo_write", &["path", "content"]),
        tool("fs__write_file", &["path", "content"]),
        tool("add", &[]),
    ];
    for (reply, name, arguments, input) in [
        (
            write(),
            "Write",
            &["filepath", "content"][..],
            json!({"filepath": "a.txt", "content": "hi"}),
        ),
        (
            write(),
            "editor",
            &["path", "new_text"],
            json!({"path": "a.txt", "new_text": "hi"}),
        ),
        (
            shell(),
            "run_commands",
            &["commands[]"],
            json!({"commands": ["ls"]}),
        ),
        (
            shell(),
            "shell",
            &["command[]"],
            json!({"command": ["sh", "-c", "ls"]}),
        ),
        (
            shell(),
            "runInTerminal",
            &["cmd", "explanation"],
            json!({"cmd": "ls", "explanation": "Run a scripted command"}),
        ),
        (
            Reply::skill("greet"),
            "use_skill",
            &["skillName"],
            json!({"skillName": "greet"}),
        ),
        (mcp, "x-my_notes-add", &[], json!({})),
    ] {
        let model = FakeModel::start([reply]);
        asking("go", &[&decoys[..], &[tool(name, arguments)]].concat()).send(&model);
        let call = model.tool_uses().remove(0).call;
        assert_eq!((&*call.name, call.input), (name, input));
    }
}

#[test]
fn a_miss_names_its_cause() {
    let twins = ["save_file", "create_file"].map(|it| tool(it, &["file", "text"]));
    for (tools, cause) in [
        (
            &[tool("Read", &["path"])][..],
            "none is named as a tool that writes a file",
        ),
        (
            &[tool("Write", &["where", "content"])],
            r#"Write has no argument that is named for the path, only ["content","where"]"#,
        ),
        (
            &[tool("Write", &["path", "content", "mode"])],
            "Write requires `mode`, for which the action has no value",
        ),
        (
            &[tool("Write", &["path", "content[]"])],
            "Write takes `content` as array",
        ),
        (&twins, "save_file and create_file fit equally well"),
    ] {
        let model = FakeModel::start([write()]);
        assert_eq!(asking("go", tools).send(&model).status, 400);
        assert_has(
            &model.try_verify().unwrap_err().to_string(),
            &["no tool fits", cause],
        );
    }
}

#[test]
fn a_known_agent_gets_no_look_alike() {
    let model = FakeModel::start([write()]);
    let post = asking("go", &[tool("save_file", &["file", "text"])]);
    assert_eq!(
        post.header("user-agent", "factory-cli/1")
            .send(&model)
            .status,
        400
    );
    assert_has(
        &model.try_verify().unwrap_err().to_string(),
        &["no tool fits: Droid"],
    );
}

#[test]
fn a_script_marks_side_requests() {
    let dir = Scratch::new("script");
    let file = dir.path().join("script.yaml");
    std::fs::write(&file, "[{when: Name this, side: title}, {text: Mine.}]").unwrap();
    let in_rust = FakeModel::builder().side(When::says("Name this"), Side::Title);
    for builder in [
        in_rust.replies([Reply::text("Mine.")]),
        FakeModel::builder().file(&file),
    ] {
        let model = builder.start();
        let reply =
            |text| asking(text, &[]).send(&model).json()["choices"][0]["message"]["content"].take();
        assert_eq!(
            [reply("Name this chat"), reply("go")],
            ["Rehearsal", "Mine."]
        );
        model.add([Reply::text("Tea").when(When::side(Side::Title))]);
        assert_eq!(reply("Name this again"), "Tea");
        let sides = Vec::from_iter(model.all_requests().iter().map(|it| it.side));
        assert_eq!(sides, [Some(Side::Title), None, Some(Side::Title)]);
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_mark_has_to_tell_requests_apart() {
    for (when, why) in [
        (When::any(), "every request"),
        (When::side(Side::Other), "one already"),
    ] {
        let refused = FakeModel::builder().side(when, Side::Title).try_start();
        assert_has(&refused.unwrap_err().to_string(), &[why]);
    }
}
