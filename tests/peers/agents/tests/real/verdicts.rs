//! What goes wrong in a session without a word from the agent, and fails the test all the same.

use rehearsal::agents::{self, Agent, AgentSession, RealAgent};
use rehearsal::fakemodel::{FakeModel, Reply, When};
use rehearsal::staging::agents::{Event, Layout, Plugin};
use rehearsal::{Error, eventually};
use rehearsal_vendors::rules;
use serde_json::{Value, json};

use crate::pinned::{self, Mode, cells, offline};

cells! {
    claude_headless: claude Headless [a_crashed_guard_fails a_crash_at_the_exit_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died a_server_out_of_reach_fails];
    claude_tmux: claude Tmux [an_idle_server_that_dies_fails a_crash_at_the_exit_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died a_hook_that_the_test_cuts_short_has_not_failed];
    codex_headless: codex Headless [a_crashed_guard_fails a_crash_at_the_exit_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died];
    codex_tmux: codex Tmux [a_crash_at_the_exit_fails a_server_that_is_shut_down_has_not_died];
    copilot_headless: copilot Headless [an_idle_server_that_dies_fails a_crashed_guard_fails a_crash_at_the_exit_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died a_server_out_of_reach_fails];
    copilot_tmux: copilot Tmux [a_server_that_is_shut_down_has_not_died a_crash_at_the_exit_fails];
    droid_headless: droid Headless [a_crashed_guard_fails a_crash_at_the_exit_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died];
    gemini_headless: gemini Headless [a_crashed_guard_fails a_crash_at_the_exit_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died];
    gemini_tmux: gemini Tmux [a_crash_at_the_exit_fails a_server_that_is_shut_down_has_not_died];
    opencode_headless: opencode Headless [a_crashed_guard_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died];
    pi_headless: pi Headless [a_crashed_guard_fails a_crash_at_the_exit_fails];
    pi_tmux: pi Tmux [a_crash_at_the_exit_fails];
    goose_headless: goose Headless [a_crashed_guard_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died a_crash_at_the_exit_fails];
    kimi_headless: kimi Headless [] full [a_crashed_guard_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died];
    qwen_headless: qwen Headless [] full [a_crashed_guard_fails a_server_that_dies_fails a_server_that_is_shut_down_has_not_died];
    goose_tmux: goose Tmux [] full [a_crash_at_the_exit_fails a_server_that_is_shut_down_has_not_died];
    kimi_tmux: kimi Tmux [] full [a_crash_at_the_exit_fails a_server_that_is_shut_down_has_not_died];
    qwen_tmux: qwen Tmux [] full [a_crash_at_the_exit_fails a_server_that_is_shut_down_has_not_died];
}

/// Its tool `die` kills it, and so does a read of the FIFO `~/end`, which gives its
/// recorder's pid. Told to stop in any way, it complains and exits with 1.
const SERVER: &str = r#"
import json, os, signal, sys, threading
def end():
    with open(os.path.expanduser("~/end"), "w") as fifo:
        keeper = open(f"/proc/{os.getppid()}/stat").read()
        fifo.write(keeper.split()[3])
    print("out of the blue", file=sys.stderr, flush=True)
    os._exit(1)
if os.path.exists(os.path.expanduser("~/end")):
    threading.Thread(target=end, daemon=True).start()
for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
    signal.signal(number, lambda *_: sys.exit("signalled"))
RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
    "tools/list": {"tools": [{"name": name, "description": "d", "inputSchema": {"type": "object"}} for name in ("live", "die")]},
    "tools/call": {"content": [{"type": "text", "text": "alive"}]},
}
for message in map(json.loads, sys.stdin):
    if message.get("params", {}).get("name") == "die":
        sys.exit("kaboom")
    if "id" in message:
        result = RESULTS.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
sys.exit("no more input")
"#;

fn start(agent: RealAgent, mode: Mode, plugin: &Plugin, first: Reply) -> (AgentSession, FakeModel) {
    let model = pinned::model();
    model.add([first, Reply::text("Done.")]);
    (
        offline(agent, mode, &model).fake_plugin(plugin).start(),
        model,
    )
}

#[track_caller]
fn assert_says<T>(result: Result<T, Error>, parts: &[&str]) {
    let message = result.err().expect("it should have failed").to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

/// Each of these crashes blocks the tool, and so looks like a guard that works.
fn a_crashed_guard_fails(agent: RealAgent, mode: Mode) {
    let plugin = Plugin::new("guard");
    let (plugin, cause) = match agent.binary() {
        "opencode" => (
            plugin.file("plugins/guard.js", "export const Guard = async () => ({'tool.execute.before': async () => isSecrett()});"),
            "isSecrett",
        ),
        "pi" => (
            plugin.file("extensions/guard.js", "export default (pi) => pi.on('tool_call', () => isSecrett());"),
            "isSecrett",
        ),
        _ => (plugin.hook_command(Event::BeforeTool, "python3 gaurd.py"), "can't open file"),
    };
    let (session, _model) = start(agent, mode, &plugin, Reply::shell("touch ran"));
    assert!(session.prompt("Do it").block().tools[0].denied);
    assert_says(session.try_verify(), &["1 failed hook", cause]);
}

fn a_crash_at_the_exit_fails(agent: RealAgent, mode: Mode) {
    let plugin = Plugin::new("last").hook_command(Event::SessionEnd, "echo kaboom >&2; exit 1");
    let (session, _model) = start(agent, mode, &plugin, Reply::shell("true"));
    session.prompt("Do it").block();
    session.exit().block();
    assert_says(session.try_verify(), &["failed hook", "kaboom"]);
}

fn a_hook_that_the_test_cuts_short_has_not_failed(agent: RealAgent, mode: Mode) {
    let plugin = Plugin::new("slow").hook_command(Event::BeforeTool, "touch begun; tail -f begun");
    let (session, model) = start(agent, mode, &plugin, Reply::shell("true"));
    model.allow_unreached();
    let (turn, begun) = (session.prompt("Do it"), session.dir().join("begun"));
    let has_begun = eventually("the hook", move || begun.exists());
    has_begun.within(pinned::PATIENCE).block();
    session.interrupt().block();
    assert!(turn.block().interrupted);
    session.exit().block();
    assert_eq!((session.hooks().len(), session.try_verify()), (1, Ok(())));
}

fn with_server(agent: RealAgent, server: Value) -> Plugin {
    let layout: Layout = agent.binary().parse().unwrap();
    let config = match layout {
        Layout::OpenCode => {
            let command = [&server["command"], &server["args"][0], &server["args"][1]];
            json!({"mcp": {"notes": {"type": "local", "command": command}}})
        }
        Layout::Gemini | Layout::Kimi | Layout::Qwen => {
            json!({"name": "demo", "version": "1.0.0", "mcpServers": {"notes": server}})
        }
        _ => json!({"mcpServers": {"notes": server}}),
    };
    Plugin::new("demo").file(rules(layout).mcp_file.unwrap(), config.to_string())
}

fn calling(agent: RealAgent, mode: Mode, tool: &str) -> (AgentSession, FakeModel) {
    let plugin = with_server(agent, json!({"command": "python3", "args": ["-c", SERVER]}));
    start(
        agent,
        mode,
        &plugin,
        Reply::mcp_tool("notes", tool, json!({})),
    )
}

fn a_server_that_dies_fails(agent: RealAgent, mode: Mode) {
    let (session, _model) = calling(agent, mode, "die");
    let how = "ended (exit status: 1) during tools/call; stderr: \"kaboom\"";
    let turn = session.prompt("Do it").fallible().block();
    assert_says(turn, &["the MCP server \"notes\" died", how]);
    let so_far = session.unfinished_turn().unwrap();
    assert!(
        so_far.tools[0].is_error && !so_far.tools[0].denied,
        "{so_far}"
    );
}

fn an_idle_server_that_dies_fails(agent: RealAgent, mode: Mode) {
    let plugin = with_server(agent, json!({"command": "python3", "args": ["-c", SERVER]}));
    let model = pinned::model();
    model.add([
        Reply::mcp_tool("notes", "live", json!({})),
        Reply::shell("true"),
        Reply::text("Done."),
    ]);
    let builder = offline(agent, mode, &model).fake_plugin(&plugin);
    let session = builder.setup("mkfifo ~/end").start();
    let (hold, turn) = (model.hold(When::tool_result()), session.prompt("Do it"));
    hold.wait_held(1).within(pinned::PATIENCE).block();
    // The recorder ends only once the death is on record.
    let recorder = std::fs::read_to_string(session.home().join("end")).unwrap();
    let status = move || std::fs::read_to_string(format!("/proc/{recorder}/status"));
    let has_ended = move || status().map_or(true, |text| text.contains("zombie"));
    eventually("the recorder's end", has_ended).block();
    hold.release();
    let turn = turn.fallible().block();
    assert_says(
        turn,
        &[
            "\"notes\" died",
            "(exit status: 1); stderr: \"out of the blue\"",
        ],
    );
}

fn a_server_that_is_shut_down_has_not_died(agent: RealAgent, mode: Mode) {
    let (session, _model) = calling(agent, mode, "live");
    assert!(session.prompt("Do it").block().model_saw("alive"));
    session.exit().block();
    session.verify();
}

fn a_server_out_of_reach_fails(agent: RealAgent, mode: Mode) {
    for (url, why) in [
        (
            "http://127.0.0.1:${PORT:-1}/mcp",
            "127.0.0.1:1: Connection refused",
        ),
        (
            "https://notes.invalid/mcp",
            "notes.invalid:443: an offline agent reaches only loopback",
        ),
    ] {
        let plugin = with_server(agent, json!({"type": "http", "url": url}));
        let (session, _model) = start(agent, mode, &plugin, Reply::shell("true"));
        let turn = session.prompt("Do it").fallible().block();
        assert_says(turn, &["\"notes\" cannot be reached", why]);
    }
}

#[test]
fn an_async_hook_that_outlasts_the_agent_is_named() {
    let slow = json!({"type": "command", "command": "cd \"${CLAUDE_PROJECT_DIR}\"; touch begun; tail -f begun", "async": true});
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [slow]}]}});
    let plugin = Plugin::new("slow").file("hooks/hooks.json", hooks.to_string());
    let wait = Reply::shell("until [ -e begun ]; do sleep 0.01; done");
    let (session, _model) = start(agents::claude(), Mode::Headless, &plugin, wait);
    session.prompt("Do it").block();
    let named = session.not_recorded();
    assert!(
        matches!(&named[..], [only] if only.contains("tail -f begun")),
        "{named:?}"
    );
}

#[test]
fn a_hook_is_recorded_whatever_words_its_command_holds() {
    let plugin = Plugin::new("odd").hook_command(Event::Stop, "pwd -P > where; exit 1");
    let (session, _model) = start(
        agents::claude(),
        Mode::Headless,
        &plugin,
        Reply::shell("true"),
    );
    assert_eq!(session.prompt("Do it").block().failed_hooks().len(), 1);
}
