//! What an offline agent is given, and what is read from its log.

use std::io::Write;
use std::path::Path;

use rehearsal_agents::{self as agents, Agent, Permissions};
use rehearsal_support::StandIn;
use serde_json::json;

use crate::{alone, assert_says, log, offline, stand_in, stdin};

#[test]
fn offline_it_gets_nothing_of_the_users() {
    alone(
        &[
            ("ANTHROPIC_API_KEY", "mine"),
            ("CLAUDE_CODE_MESSAGING_SOCKET", "/mine"),
            ("GIT_DIR", "/mine"),
            ("SSH_AUTH_SOCK", "/mine"),
        ],
        || {
            let home = std::env::var("HOME").unwrap();
            for &agent in agents::RealAgent::ALL
                .iter()
                .filter(|&&agent| agent != agents::cursor())
            {
                let program = stand_in(agent, |_| Ok(0));
                let session = offline(agent, &program)
                    .headless()
                    .env("GIVEN", "1")
                    .arg("--last")
                    .start();
                session.prompt("say hi").block();
                let launch = program.launches().remove(0);
                let leaked = launch
                    .env
                    .iter()
                    .find(|(_, value)| value.contains("mine") || value.contains(&home));
                assert_eq!(leaked, None);
                assert_eq!(
                    (Path::new(&launch.env["HOME"]), &*launch.dir),
                    (session.home(), session.dir())
                );
                assert!(launch.env["GIVEN"] == "1" && launch.args().last().unwrap() == "--last");
                assert!(
                    session.config_dir().starts_with(session.home())
                        && session.dir().join(".git/HEAD").exists()
                );
            }
            assert_eq!(Path::new(&home).read_dir().unwrap().count(), 0);
        },
    );
}

#[test]
fn files_executables_and_set_up_come_before_the_agent() {
    let program = stand_in(agents::claude(), |process| {
        process.run(
            "sh",
            [
                "-c",
                "cat made ~/.claude/settings.json; ./run.sh; git log --format=%s --stat",
            ],
        )
    });
    let tool = StandIn::start("tool", |process| {
        writeln!(process.stdout(), "by the tool").map(|()| 0)
    });
    let session = offline(agents::claude(), &program)
        .headless()
        .file("run.sh", "#!/bin/sh\necho by the script")
        .home_file(
            ".claude/settings.json",
            r#"{"theme": "dark", "crossSessionInbound": "hold"}"#,
        )
        .on_path(tool.path())
        .setup("tool > made; test -e ~/.claude.json")
        .start();
    let reply = session.prompt("show them").block().reply;
    for part in [
        "by the tool",
        "by the script",
        "\"dark\"",
        "\"hold\"",
        "skipDangerousModePermissionPrompt",
        "run.sh | ",
    ] {
        assert!(reply.contains(part), "{part} is not in {reply}");
    }
    let (home, dir) = (session.home().to_owned(), session.dir().to_owned());
    drop(session);
    assert!(!home.exists() && !dir.exists());
}

#[test]
fn a_turn_is_read_from_the_log_and_the_next_resumes_it() {
    let program = stand_in(agents::claude(), |process| {
        let said = |role, content| json!({"type": role, "sessionId": "s1", "message": {"role": role, "content": content}});
        let call = |id| json!({"type": "tool_use", "id": id, "name": "Write", "input": {"n": id}});
        let result = |id, is_error| json!([{"type": "tool_result", "tool_use_id": id, "content": id, "is_error": is_error}]);
        let mut denied = said("user", result("c", true));
        denied["toolDenialKind"] = "permission-rule".into();
        let lines = [
            said("user", json!("the prompt")),
            said(
                "assistant",
                json!([{"type": "text", "text": "Wait."}, call("a"), call("b"), call("c"), call("d")]),
            ),
            said("user", result("b", true)),
            said("user", result("a", false)),
            denied,
            said(
                "assistant",
                json!([{"type": "text", "text": format!("Got {:?}", stdin(process)?)}]),
            ),
        ];
        log(process, ".claude/projects/work/s1.jsonl", &lines).map(|()| 0)
    });
    let session = offline(agents::claude(), &program)
        .headless()
        .permissions(Permissions::AcceptEdits)
        .start();
    let turn = session.prompt("say hi").block();
    let tools: Vec<_> = turn
        .tools
        .iter()
        .map(|tool| (tool.result.as_deref(), tool.is_error, tool.denied))
        .collect();
    assert_eq!(
        tools,
        [
            (Some("a"), false, false),
            (Some("b"), true, false),
            (Some("c"), true, true),
            (None, false, false)
        ]
    );
    assert_eq!(
        (&*turn.reply, session.id()),
        ("Got \"\"", Some("s1".into()))
    );

    // What could be taken for a flag, or is too long for an argument, goes to stdin.
    assert_eq!(
        session.prompt("--help me").block().reply,
        "Got \"--help me\""
    );
    let longest = "a ".repeat(50_000);
    assert_eq!(session.prompt(&longest).block().reply, "Got \"\"");
    assert_eq!(session.prompt(longest + "a").block().reply.len(), 100_007);
    let args = program.launches()[1].args().join(" ");
    assert!(
        args.starts_with("-p --permission-mode acceptEdits --resume s1 "),
        "{args}"
    );
}

#[test]
fn prompts_that_are_not_waited_for_take_their_turns_in_order() {
    let program = stand_in(agents::pi(), |process| {
        write!(process.stdout(), "{}", stdin(process)?).map(|()| 0)
    });
    let session = offline(agents::pi(), &program).headless().start();
    let words = ["one", "two", "three", "four"];
    let (turns, exit) = (words.map(|word| session.prompt(word)), session.exit());
    assert!(exit.block().success());
    assert_eq!(turns.map(|turn| turn.block().reply), words);
}

#[test]
fn a_prompt_of_one_word_is_never_taken_for_a_subcommand() {
    let program = stand_in(agents::claude(), |process| {
        write!(process.stdout(), "{}", stdin(process)?).map(|()| 0)
    });
    let dir = rehearsal_support::Scratch::new("work");
    let run = offline(agents::claude(), &program).run_prompt(
        dir.path(),
        "update",
        &agents::Options::new(),
    );
    assert_eq!(run.block().stdout, "update");
    assert!(!program.launches()[0].args().contains(&"update".into()));
}

#[test]
fn what_cannot_be_honoured_is_refused_before_anything_runs() {
    let program = stand_in(agents::pi(), |_| panic!("it ran"));
    let start = |agent, change: fn(agents::AgentBuilder) -> agents::AgentBuilder| {
        change(offline(agent, &program)).try_start()
    };
    assert_says(
        start(agents::pi(), |pi| pi.permissions(Permissions::Ask)),
        &["pi: it cannot honour Permissions::Ask"],
    );
    assert_says(
        start(agents::pi(), |pi| pi.model(" ")),
        &["the model's name is empty"],
    );
    assert_says(
        start(agents::cursor(), |cursor| cursor),
        &["needs a Cursor login", "offline"],
    );
    assert_says(
        start(agents::cursor(), |cursor| cursor.model("big")),
        &["cannot honour the model \"big\""],
    );
    assert_says(
        start(agents::cursor(), |cursor| cursor.headless()),
        &["cannot be headless"],
    );
    assert_says(
        start(agents::droid(), |droid| droid),
        &["needs a Factory login", "headless()"],
    );
    assert_says(
        start(agents::pi(), |pi| pi.env("HOME", "/tmp")),
        &["\"HOME\" cannot be set", "home_file"],
    );
    assert_says(
        start(agents::pi(), |pi| pi.file("../out", "")),
        &["\"../out\" has to be relative"],
    );
    assert_says(
        start(agents::pi(), |pi| pi.dir("/no/such/dir")),
        &["cannot work in /no/such/dir"],
    );
    assert_says(
        start(agents::pi(), |pi| pi.on_path("/no/such/tool")),
        &["cannot put /no/such/tool on PATH"],
    );
    assert_says(
        start(agents::pi(), |pi| pi.plugin("/no/such/plugin")),
        &["cannot read the plugin /no/such/plugin"],
    );
    assert_says(
        start(agents::pi(), |pi| pi.executable("/no/pi")),
        &["no file /no/pi", "npm install -g"],
    );
    assert_says(
        start(agents::pi(), |pi| pi.setup("echo why >&2; exit 4")),
        &["set-up command failed", "exited with 4", "stderr: why"],
    );

    let session = offline(agents::pi(), &program).headless().start();
    assert_says(
        session.prompt(" /quit").fallible().block(),
        &["slash command", "`command`"],
    );
    assert_says(session.prompt("\n").fallible().block(), &["it is empty"]);
    assert_says(session.command(" ").fallible().block(), &["it is empty"]);
    assert_says(session.allow().fallible().block(), &["has no terminal"]);
    assert_says(session.resume().fallible().block(), &["no conversation"]);
    assert_says(session.inbox_env().fallible().block(), &["it has no inbox"]);
    session.close();
    assert_says(
        session.prompt("hi").fallible().block(),
        &["the session is closed"],
    );
}
