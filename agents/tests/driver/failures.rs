//! What does not load fails the test, and a failure tells all.

use std::io::Write;
use std::time::Duration;

use rehearsal_agents::{self as agents, RealAgent};
use rehearsal_fakemodel::FakeModel;
use rehearsal_staging::agents::{Layout, Plugin};
use rehearsal_support::Scratch;
use rehearsal_vendors::rules;
use serde_json::json;

use crate::{assert_says, log, offline, stand_in};

#[test]
fn a_broken_plugin_is_named_with_its_file_and_the_reason() {
    let (program, dir) = (stand_in(agents::pi(), |_| Ok(0)), Scratch::new("work"));
    let load = |agent: RealAgent, path: &str, content: &str| {
        let builder = offline(agent, &program).dir(&dir).headless();
        let session = builder
            .fake_plugin(&Plugin::new("bad").file(path, content))
            .try_start()?;
        session.prompt("go on").fallible().block()
    };
    for agent in [
        agents::claude(),
        agents::codex(),
        agents::copilot(),
        agents::droid(),
        agents::gemini(),
    ] {
        let layout: Layout = agents::Agent::binary(&agent).parse().unwrap();
        let (hooks, servers) = (
            rules(layout).hooks_file.unwrap(),
            rules(layout).mcp_file.unwrap(),
        );
        let event = rules(layout)
            .event_name(rehearsal_staging::agents::Event::BeforeTool)
            .unwrap();
        let with = |event: &str, hook| json!({"hooks": {event: [{"hooks": [hook]}]}}).to_string();
        let typo = event.replace("Tool", "Tol");
        let rows = [
            (rules(layout).manifest, "{\"name\": ".to_owned(), "line 1"),
            (hooks, "{\n\"hooks\": {},}".into(), "line 2"),
            (hooks, with(event, json!({"type": "command"})), "command"),
            (
                hooks,
                with(event, json!({"type": "Command", "command": "true"})),
                "Command",
            ),
            (
                hooks,
                with(&typo, json!({"type": "command", "command": "true"})),
                &typo,
            ),
            (
                servers,
                json!({"name": "bad", "version": "1.0.0", "mcpServers": {"notes": {"args": []}}})
                    .to_string(),
                "notes",
            ),
        ];
        for (path, content, reason) in rows {
            // Droid needs no manifest, and runs a command of any type.
            if layout == Layout::Droid && ["line 1", "Command"].contains(&reason) {
                continue;
            }
            assert_says(
                load(agent, path, &content),
                &["bad did not load", path, reason, "9.9.9, which is untested"],
            );
        }
    }
    let lost = json!({"pi": {"extensions": ["./lost.ts"]}});
    let hook = json!([{"hooks": [{"type": "command", "command": ""}]}]);
    for (agent, path, content, reason) in [
        (agents::pi(), "package.json", lost, "names lost.ts"),
        (
            agents::codex(),
            ".mcp.json",
            json!({"mcpServers": {"a": "b"}}),
            "mcpServers.a",
        ),
        (
            agents::codex(),
            "hooks/hooks.json",
            json!({"Stop": []}),
            "Stop",
        ),
        (
            agents::gemini(),
            "hooks/hooks.json",
            json!({"hooks": {"AfterAgent": hook}}),
            "command",
        ),
        (
            agents::gemini(),
            "hooks/hooks.json",
            json!({"hooks": {"PreToolUse": []}}),
            "calls it BeforeTool",
        ),
        (
            agents::gemini(),
            "gemini-extension.json",
            json!({"name": "bad"}),
            "version",
        ),
    ] {
        assert_says(
            load(agent, path, &content.to_string()),
            &["bad did not load", path, reason],
        );
    }
}

#[test]
fn a_folder_in_another_layout_or_a_broken_config_is_refused_unless_that_is_allowed() {
    let (program, empty) = (stand_in(agents::claude(), |_| Ok(0)), Scratch::new("empty"));
    let claude = offline(agents::claude(), &program).headless();
    assert_says(
        claude.clone().plugin(&empty).try_start(),
        &["no .claude-plugin/plugin.json", "not laid out for claude"],
    );
    let of_gemini = Plugin::new("other")
        .command("go", "Go")
        .stage(Layout::Gemini);
    for agent in [agents::claude(), agents::opencode()] {
        let builder = offline(agent, &program).headless().plugin(&of_gemini);
        assert_says(builder.try_start(), &["would load nothing"]);
    }
    let broken = claude.setup("mkdir .claude; echo '{' > .claude/settings.json");
    assert_says(
        broken.clone().try_start(),
        &["a config did not load", ".claude/settings.json"],
    );
    broken
        .plugin(&empty)
        .allow_load_failures()
        .start()
        .prompt("go on")
        .block();
}

#[test]
fn a_hook_that_cannot_load_fails_a_session_without_a_turn_and_a_run_without_a_record() {
    let program = stand_in(agents::claude(), |_| Ok(0));
    let hooks = json!({"hooks": {"stop": []}}).to_string();
    let claude = offline(agents::claude(), &program).headless();
    let claude = claude.fake_plugin(&Plugin::new("bad").file("hooks/hooks.json", hooks));
    let session = claude.clone().start();
    session.exit().block();
    assert_says(session.try_verify(), &["load failure", "hooks.stop"]);
    let run = agents::Agent::run_prompt(&claude, session.dir(), "go on", &agents::Options::new());
    assert_says(run.fallible().block(), &["did not load", "hooks.stop"]);
}

#[test]
fn an_option_needs_a_plugin_that_has_it_and_a_value_of_its_type() {
    let program = stand_in(agents::claude(), |_| Ok(0));
    let option = json!({"type": "number", "title": "Limit", "description": "How many"});
    let manifest = json!({"name": "kit", "userConfig": {"limit": option}}).to_string();
    let plugin = Plugin::new("kit").file(rules(Layout::Claude).manifest, manifest);
    let claude = offline(agents::claude(), &program)
        .headless()
        .fake_plugin(&plugin);
    let with = |name, value| claude.clone().plugin_option(name, value).try_start();
    assert_says(
        with("limt", "3"),
        &["no plugin has the option \"limt\"", "[\"limit\"]"],
    );
    assert_says(with("limit", "many"), &["\"limit\"", "has to be a number"]);
    let session = with("limit", "3").unwrap();
    let settings = std::fs::read(session.config_dir().join("settings.json")).unwrap();
    let settings: serde_json::Value = serde_json::from_slice(&settings).unwrap();
    assert_eq!(
        settings["pluginConfigs"]["kit@inline"]["options"],
        json!({"limit": 3})
    );
}

#[test]
fn a_command_that_two_plugins_have_needs_its_plugins_name() {
    let program = stand_in(agents::claude(), |process| {
        writeln!(process.stdout(), "{}", process.launch().args()[1]).map(|()| 0)
    });
    let [one, other] = ["one", "other"].map(|name| Plugin::new(name).command("go", "Go"));
    let claude = offline(agents::claude(), &program).headless();
    let session = claude.fake_plugin(&one).fake_plugin(&other).start();
    assert_says(
        session.command("go on").fallible().block(),
        &["could be \"one:go\" or \"other:go\""],
    );
    for (given, typed) in [
        ("other:go on", "/other:go on"),
        ("cost now", "/cost now"),
        ("/go on", "/go on"),
    ] {
        assert_eq!(session.command(given).block().reply, typed);
    }
}

#[test]
fn a_hook_that_was_killed_before_it_could_be_recorded_has_failed_once() {
    let program = stand_in(agents::gemini(), |process| {
        let warnings = "[1] [WARN] Hook execution for AfterTool: 0 succeeded, 1 failed (other), total duration: 1ms\n\
            [2] [WARN] Hook execution for BeforeTool: 0 succeeded, 1 failed (guard), total duration: 9ms\n\
            [3] [WARN] Hook execution error: Hook timed out after 5ms\n";
        std::fs::write(&process.launch().env["GEMINI_DEBUG_LOG_FILE"], warnings).map(|()| 0)
    });
    let plugin =
        Plugin::new("slow").hook_command(rehearsal_staging::agents::Event::BeforeTool, "guard.sh");
    let session = offline(agents::gemini(), &program)
        .headless()
        .fake_plugin(&plugin)
        .start();
    session.prompt("go on").block();
    assert_eq!(session.prompt("once more").block().hooks, []);
    assert_says(
        session.try_verify(),
        &["1 failed hook", "BeforeTool `guard.sh`", "at its timeout"],
    );
}

#[test]
fn settings_that_claude_passes_over_fail_the_test() {
    let program = stand_in(agents::claude(), |process| {
        let words = "These settings did not load, so nothing in them is in effect:\n  settings.json: a bad key\nFix it";
        writeln!(process.stderr(), "{words}").map(|()| 0)
    });
    let claude = offline(agents::claude(), &program).headless();
    let commented = claude.clone().file(".claude/settings.json", "// mine\n{}");
    assert_says(
        commented.try_start(),
        &["did not load", ".claude/settings.json", "line 1"],
    );
    let session = claude.start();
    assert_says(
        session.prompt("go on").fallible().block(),
        &[
            "something did not load",
            "in effect: settings.json: a bad key\n",
        ],
    );
}

#[test]
fn the_agents_own_complaint_and_a_server_that_it_never_started_fail_the_turn() {
    let program = stand_in(agents::gemini(), |process| {
        if process.launch().args().contains(&"complain now".into()) {
            writeln!(
                process.stderr(),
                "Warning: Skipping extension in /somewhere: no good"
            )?;
        }
        let lines = [
            json!({"type": "user", "content": "hi"}),
            json!({"type": "gemini", "content": "Hello."}),
        ];
        log(process, ".gemini/tmp/work/chats/session-1.jsonl", &lines).map(|()| 0)
    });
    let server = rehearsal_fakeplugin::FakePlugin::mcp().start();
    let session = offline(agents::gemini(), &program)
        .headless()
        .fake_plugin(&Plugin::new("demo").mcp("notes", &server))
        .start();
    assert_says(
        session.prompt("complain now").fallible().block(),
        &["did not load: Skipping extension in /somewhere: no good"],
    );
    assert_says(
        session.prompt("go on").fallible().block(),
        &["\"notes\" did not load: the agent never started it"],
    );
}

#[test]
fn one_report_shows_the_hooks_the_model_and_the_screen_without_secrets() {
    let program = stand_in(agents::claude(), |process| {
        let hook = r#"echo '{"hook_event_name":"SessionStart"}' | "$CLAUDE_CODE_SHELL_PREFIX" 'echo "hello $MY_TOKEN"'"#;
        process.run("sh", ["-c", hook])?;
        let address = process.launch().env["ANTHROPIC_BASE_URL"].trim_start_matches("http://");
        let body = json!({"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": "unscripted"}]}).to_string();
        let mut model = std::net::TcpStream::connect(address)?;
        writeln!(process.stdout(), "Still starting")?;
        write!(
            model,
            "POST /v1/messages HTTP/1.1\r\nhost: x\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )?;
        process.hang();
        Ok(0)
    });
    let model = FakeModel::start([]);
    let builder = agents::claude()
        .offline(&model)
        .executable(program.path())
        .env("MY_TOKEN", "open-sesame");
    let error = builder.try_start().unwrap_err();
    assert!(!error.to_string().contains("open-sesame"), "{error}");
    let parts = [
        "claude-code: wanted its prompt, but the model failed",
        "hook SessionStart",
        "The model:",
        "unscripted",
        "┌─ screen",
        "9.9.9, which is untested",
    ];
    assert_says::<()>(Err(error), &parts);
    assert_says(model.try_verify(), &["has no reply"]);
}

#[test]
fn a_sessions_files_are_kept_for_a_model_that_fails_the_test_after_it() {
    crate::alone(&[("REHEARSAL_KEEP", "failed")], || {
        let program = stand_in(agents::pi(), |_| Ok(0));
        for replies in [0, 1] {
            let model =
                FakeModel::start(vec![rehearsal_fakemodel::Reply::text("Unused."); replies]);
            let session = agents::pi()
                .offline(&model)
                .executable(program.path())
                .headless()
                .start();
            let root = session.home().parent().unwrap().to_owned();
            drop(session);
            let judged = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(model)));
            let was_kept = root.join("work/.git").exists();
            let _ = std::fs::remove_dir_all(root);
            assert_eq!([judged.is_err(), was_kept], [replies == 1; 2]);
        }
    });
}

#[test]
fn an_agent_that_fails_or_hangs_is_shown() {
    let program = stand_in(agents::pi(), |process| {
        writeln!(process.stderr(), "no such flag")?;
        if process.launch().args().contains(&"hang now".into()) {
            process.hang();
        }
        Ok(64)
    });
    assert_says(
        offline(agents::pi(), &program).try_start(),
        &["the agent has ended (exit status: 64)", "│ no such flag"],
    );
    let session = offline(agents::pi(), &program).headless().start();
    assert_says(
        session.prompt("go on").fallible().block(),
        &["failed before it took the prompt", "stderr: no such flag"],
    );
    let launches = program.launches().len();
    let late = session.prompt("hang now").within(Duration::ZERO);
    program.wait_launches(launches + 1).block();
    assert_says(
        late.fallible().block(),
        &["wanted the end of the turn within", "prompt \"hang now\""],
    );
}
