//! What the model makes of each agent's requests and answers.

use rehearsal::Scratch;
use rehearsal::agents::{Agent, RealAgent};
use rehearsal::fakemodel::{FakeModel, Reply, Side, When};
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::agents::Plugin;
use serde_json::json;

use crate::pinned::{self, Mode, cells, offline};

cells! {
    claude_headless: claude Headless [a_missing_skill_fails a_missing_server_fails a_missing_tool_fails model_hooks_are_side_requests a_compaction_is_a_side_request];
    claude_tmux: claude Tmux [model_hooks_are_side_requests];
    codex_headless: codex Headless [a_missing_skill_fails a_missing_server_fails a_missing_tool_fails];
    copilot_headless: copilot Headless [a_missing_skill_fails a_missing_server_fails a_missing_tool_fails];
    droid_headless: droid Headless [a_missing_skill_fails a_missing_server_fails a_missing_tool_fails];
    gemini_headless: gemini Headless [a_missing_skill_fails a_missing_server_fails a_missing_tool_fails];
    opencode_headless: opencode Headless [a_missing_skill_fails a_missing_server_fails a_missing_tool_fails];
    opencode_tmux: opencode Tmux [a_compaction_is_a_side_request];
    pi_headless: pi Headless [a_missing_skill_fails a_missing_server_fails];
    goose_headless: goose Headless [a_missing_skill_fails a_missing_server_fails a_missing_tool_fails];
    kimi_headless: kimi Headless [] full [a_missing_skill_fails a_missing_server_fails a_missing_tool_fails];
    qwen_headless: qwen Headless [] full [a_missing_skill_fails a_missing_server_fails a_missing_tool_fails];
    goose_tmux: goose Tmux [] full [a_compaction_is_a_side_request];
    kimi_tmux: kimi Tmux [] full [a_compaction_is_a_side_request];
    qwen_tmux: qwen Tmux [] full [a_compaction_is_a_side_request];
}

/// The agent loads a skill that it has, and then `missing` fails the test by its `name`.
fn assert_missing(agent: RealAgent, mode: Mode, plugin: Plugin, missing: Reply, name: &str) {
    let model = pinned::model();
    model.add([Reply::skill("greet"), missing, Reply::text("Done.")]);
    let plugin = plugin.skill("greet", "Greets", "Say salve.");
    let session = offline(agent, mode, &model).fake_plugin(&plugin).start();
    session.prompt("Go").fallible().block().unwrap_err();
    assert!(model.saw("Say salve."));

    model.allow_unreached();
    let verdict = model.try_verify().unwrap_err().to_string();
    let headline = verdict.lines().next().unwrap();
    let causes = ["the agent does not have the", "no tool fits"];
    assert!(
        headline.contains(name) && causes.iter().any(|it| headline.contains(it)),
        "{verdict}"
    );
}

fn a_missing_skill_fails(agent: RealAgent, mode: Mode) {
    let skill = Reply::skill("gret");
    assert_missing(agent, mode, Plugin::new("demo"), skill, "skill \"gret\"");
}

fn a_missing_server_fails(agent: RealAgent, mode: Mode) {
    let call = Reply::mcp_tool("nobody", "echo", json!({}));
    assert_missing(agent, mode, Plugin::new("demo"), call, "of \"nobody\"");
}

fn a_missing_tool_fails(agent: RealAgent, mode: Mode) {
    let server = FakePlugin::mcp().start();
    let plugin = Plugin::new("demo").mcp("notes", &server);
    let call = Reply::mcp_tool("notes", "ecko", json!({}));
    assert_missing(agent, mode, plugin, call, "mcp_tool \"ecko\"");
}

fn count(model: &FakeModel, side: Side) -> usize {
    let requests = model.all_requests();
    requests.iter().filter(|it| it.side == Some(side)).count()
}

/// Each kind of hook objects to one command by the script, and lets all else pass by default.
fn model_hooks_are_side_requests(agent: RealAgent, mode: Mode) {
    for kind in ["prompt", "agent"] {
        let plugin = Scratch::new("plugin");
        let group = json!([{"hooks": [{"type": kind, "prompt": "Is this fine? $ARGUMENTS"}]}]);
        let hooks = json!({"hooks": {"PreToolUse": group, "Stop": group}});
        for (name, content) in [
            (".claude-plugin/plugin.json", json!({"name": "judge"})),
            ("hooks/hooks.json", hooks),
        ] {
            let path = plugin.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content.to_string()).unwrap();
        }
        let model = pinned::model();
        let objection = json!({"ok": false, "reason": "not that one"}).to_string();
        model.add([
            Reply::text(objection).when(When::side(Side::Hook).and(When::saw("touch second"))),
            Reply::shell("touch first"),
            Reply::text("One."),
            Reply::shell("touch second"),
            // An objection may end the turn.
            Reply::text("Two."),
        ]);
        let session = offline(agent, mode, &model).plugin(plugin.path()).start();

        let first = session.prompt("Make one").block();
        assert_eq!((&*first.reply, first.requests.len()), ("One.", 2), "{kind}");
        assert_eq!(count(&model, Side::Hook), 2, "{kind}");
        assert!(session.dir().join("first").exists(), "{kind}");

        let second = session.prompt("Make another").block();
        assert!(!session.dir().join("second").exists(), "{kind}");
        let result = second.tools[0].result.as_ref().unwrap();
        assert!(result.contains("not that one"), "{kind}: {second}");
        model.allow_unreached();
    }
}

fn a_compaction_is_a_side_request(agent: RealAgent, mode: Mode) {
    let model = pinned::model();
    model.add([Reply::text("Noted.")]);
    let session = offline(agent, mode, &model).start();
    let turn = session.prompt("Put a <summary> block in it").block();
    assert_eq!(
        (&*turn.reply, count(&model, Side::Compaction)),
        ("Noted.", 0)
    );
    let command = if agent.binary() == "qwen" {
        "/compress"
    } else {
        "/compact"
    };
    session.command(command).block();
    model.wait_request(When::side(Side::Compaction)).block();
}
