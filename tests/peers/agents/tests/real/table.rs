//! One table of scenarios, on every agent.

use rehearsal::agents::{Agent, RealAgent};
use rehearsal::fakemodel::Reply;
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::agents::{Decision, Event, Layout, Plugin};
use rehearsal_vendors::rules;
use serde_json::json;

use crate::pinned::{self, Mode, cells, offline};

macro_rules! table {
    ($($module:ident: $agent:ident $mode:ident;)*) => {
        cells!($($module: $agent $mode [text_then_second_turn_then_resume write_and_guard error_then_awkward_prompt mcp_call];)*);
    };
}

table! {
    claude_headless: claude Headless;
    claude_tmux: claude Tmux;
    claude_pty: claude Pty;
    codex_headless: codex Headless;
    codex_tmux: codex Tmux;
    codex_pty: codex Pty;
    gemini_headless: gemini Headless;
    gemini_tmux: gemini Tmux;
}

cells! {
    copilot_headless: copilot Headless [text_then_second_turn_then_resume write_and_guard mcp_call] full [error_then_awkward_prompt];
    droid_headless: droid Headless [text_then_second_turn_then_resume write_and_guard mcp_call] full [error_then_awkward_prompt];
    opencode_headless: opencode Headless [text_then_second_turn_then_resume write_and_guard mcp_call] full [error_then_awkward_prompt];
    pi_headless: pi Headless [text_then_second_turn_then_resume write_and_guard mcp_call] full [error_then_awkward_prompt];
    goose_headless: goose Headless [text_then_second_turn_then_resume write_and_guard error_then_awkward_prompt mcp_call];
    kimi_headless: kimi Headless [text_then_second_turn_then_resume write_and_guard mcp_call] full [error_then_awkward_prompt];
    qwen_headless: qwen Headless [write_and_guard mcp_call] full [text_then_second_turn_then_resume error_then_awkward_prompt];
    copilot_tmux: copilot Tmux [write_and_guard] full [text_then_second_turn_then_resume error_then_awkward_prompt mcp_call];
    opencode_tmux: opencode Tmux [write_and_guard] full [text_then_second_turn_then_resume error_then_awkward_prompt mcp_call];
    pi_tmux: pi Tmux [write_and_guard] full [text_then_second_turn_then_resume error_then_awkward_prompt mcp_call];
    goose_tmux: goose Tmux [text_then_second_turn_then_resume write_and_guard] full [error_then_awkward_prompt mcp_call];
    kimi_tmux: kimi Tmux [write_and_guard] full [text_then_second_turn_then_resume error_then_awkward_prompt mcp_call];
    qwen_tmux: qwen Tmux [write_and_guard] full [text_then_second_turn_then_resume error_then_awkward_prompt mcp_call];
}

fn text_then_second_turn_then_resume(agent: RealAgent, mode: Mode) {
    let model = pinned::model();
    model.add([Reply::text("Paris, of course."), Reply::text("Rome.")]);
    let session = offline(agent, mode, &model).start();

    let first = session.prompt("The capital of France?").block();
    assert_eq!((&*first.reply, &first.error), ("Paris, of course.", &None));
    assert_eq!(
        (first.requests.len(), first.tools.len(), first.hooks.len()),
        (1, 0, 0)
    );
    assert!(first.model_saw("The capital of France?"));
    assert!(session.capture().contains("Paris, of course."));

    // Headless, a second turn is a resumed one already.
    let second = session.prompt("And of Italy?").block();
    assert_eq!((&*second.reply, second.requests.len()), ("Rome.", 1));
    assert!(second.model_saw("The capital of France?") && second.model_saw("Paris, of course."));

    if let Some(first_terminal) = session.terminal() {
        let id = session.id().unwrap();
        session.resume().block();
        assert!(first_terminal.wait_exit().block().success());
        model.add([Reply::text("Madrid.")]);
        let third = session.prompt("And of Spain?").block();
        assert_eq!((&*third.reply, third.requests.len()), ("Madrid.", 1));
        assert!(third.model_saw("The capital of France?") && third.model_saw("Rome."));
        assert_eq!(session.id().unwrap(), id);
    }
}

/// Gemini refuses to write `.env` before any hook is asked, so the secret has another name.
fn write_and_guard(agent: RealAgent, mode: Mode) {
    let reason = "secrets stay out of the repository";
    let guard = Plugin::new("guard").hook(Event::BeforeTool, move |call| {
        if call.tool_input.to_string().contains("secret.txt") {
            Decision::Block(reason.into())
        } else {
            Decision::Proceed
        }
    });
    let model = pinned::model();
    model.add([
        Reply::write_file("notes.txt", "hello\n"),
        Reply::write_file("secret.txt", "KEY=1\n"),
        Reply::text("I could not."),
    ]);
    let session = offline(agent, mode, &model).fake_plugin(&guard).start();
    let turn = session.prompt("Save the notes and the key").block();

    assert_eq!(
        std::fs::read_to_string(session.dir().join("notes.txt")).unwrap(),
        "hello\n"
    );
    assert!(!session.dir().join("secret.txt").exists());
    let outcomes: Vec<_> = turn
        .tools
        .iter()
        .map(|tool| (tool.denied, tool.is_error))
        .collect();
    assert_eq!(outcomes, [(false, false), (true, true)]);
    assert!(turn.tools[1].result.as_ref().unwrap().contains(reason));
    assert!(turn.model_saw(reason));
    assert_eq!(turn.reply, "I could not.");

    let layout: Layout = agent.binary().parse().unwrap();
    let event = rules(layout).event_name(Event::BeforeTool).unwrap();
    let statuses: &[_] = match layout {
        Layout::OpenCode | Layout::Pi => &[None, None],
        Layout::Copilot => &[Some(0), Some(0)],
        _ => &[Some(0), Some(2)],
    };
    let ran: Vec<_> = turn
        .hooks
        .iter()
        .map(|hook| (&*hook.event, hook.exit_code))
        .collect();
    assert_eq!(
        ran,
        Vec::from_iter(statuses.iter().map(|&status| (event, status)))
    );
    let denial = turn.hooks.last().unwrap();
    assert!(denial.input.to_string().contains("secret.txt"));
    assert!(denial.stdout.contains(reason) || denial.stderr.contains(reason));
    assert!(turn.failed_hooks().is_empty());
}

fn mcp_call(agent: RealAgent, mode: Mode) {
    let server = FakePlugin::mcp()
        .tool("echo", |args| Ok(json!(format!("heard {}", args["text"]))))
        .describe_tool("echo", "Repeats a text", pinned::takes_text())
        .start();
    let plugin =
        Plugin::new("demo")
            .mcp("notes", &server)
            .skill("greet-in-latin", "Greets", "Say salve.");
    let model = pinned::model();
    model.add([
        Reply::mcp_tool("notes", "echo", json!({"text": "ping"})),
        Reply::text("Done."),
    ]);
    let session = offline(agent, mode, &model).fake_plugin(&plugin).start();
    let turn = session.prompt("Call the tool").block();

    assert_eq!(server.calls("echo").len(), 1);
    let [tool] = &turn.tools[..] else {
        panic!("{turn}")
    };
    assert!(tool.name.contains("echo") && !tool.is_error);
    assert_eq!(tool.input, json!({"text": "ping"}));
    assert!(tool.result.as_ref().unwrap().contains("heard"));
    assert!(turn.model_saw("heard"));
    assert!(turn.model_saw("greet-in-latin"));
    assert_eq!(turn.reply, "Done.");
}

fn error_then_awkward_prompt(agent: RealAgent, mode: Mode) {
    let model = pinned::model();
    model.add([Reply::error(400, "the script says no").for_turn()]);
    let session = offline(agent, mode, &model).start();
    let failed = session.prompt("Try this").block();
    assert!(
        failed
            .error
            .as_ref()
            .unwrap()
            .contains("the script says no"),
        "{failed}"
    );
    assert_eq!(failed.reply, "");

    let long = "words ".repeat(200);
    let text = format!(
        "-x Enter; C-c $(touch ran) `touch ran` \"it's\" 100% ü€日本\n\n! touch ran\n/exit\n  indented \\n #{{pid}}\n{long}end;\n{}see a@b.c and C:\\",
        "line\n".repeat(12)
    );
    model.add([Reply::text("Read.")]);
    let turn = session.prompt(&text).block();
    assert_eq!(
        (&*turn.reply, &turn.error, turn.requests.len()),
        ("Read.", &None, 1)
    );
    let mut seen = turn.requests[0].new_text();
    // It looks for a file's name after each `@`, and sets that apart.
    if (agent.binary(), mode) == ("qwen", Mode::Headless) {
        seen = seen.replace("a @b.c", "a@b.c");
    }
    assert!(
        seen.contains(&text) && !seen.contains("<pasted"),
        "{seen:?}"
    );
    assert!(!session.dir().join("ran").exists());
}
