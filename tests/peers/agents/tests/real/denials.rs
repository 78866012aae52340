//! `denied`, held to the files on disk, for each shape of a hook's answer.

use rehearsal::agents::{Agent, Permissions, RealAgent, Turn};
use rehearsal::eventually;
use rehearsal::fakemodel::Reply;
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::agents::{Event, Layout, Plugin};
use rehearsal_vendors::rules;
use serde_json::json;

use crate::pinned::{self, Mode, cells, offline};

cells! {
    claude_headless: claude Headless [every_answer words_deny_nothing];
    codex_headless: codex Headless [every_answer words_deny_nothing an_unapproved_mcp_call_is_denied];
    copilot_headless: copilot Headless [every_answer words_deny_nothing an_unapproved_mcp_call_is_denied];
    droid_headless: droid Headless [every_answer words_deny_nothing an_unapproved_mcp_call_is_denied];
    gemini_headless: gemini Headless [every_answer words_deny_nothing];
    opencode_headless: opencode Headless [every_answer words_deny_nothing a_rule_denies];
    pi_headless: pi Headless [every_answer];
    claude_tmux: claude Tmux [an_interrupted_command_was_not_denied];
    codex_tmux: codex Tmux [an_interrupted_command_was_not_denied];
    copilot_tmux: copilot Tmux [an_interrupted_command_was_not_denied];
    gemini_tmux: gemini Tmux [an_interrupted_command_was_not_denied];
    goose_headless: goose Headless [every_answer] full [words_deny_nothing];
    kimi_headless: kimi Headless [] full [every_answer words_deny_nothing];
    qwen_headless: qwen Headless [] full [every_answer words_deny_nothing];
    goose_tmux: goose Tmux [] full [an_interrupted_command_was_not_denied];
    kimi_tmux: kimi Tmux [] full [an_interrupted_command_was_not_denied];
    qwen_tmux: qwen Tmux [] full [an_interrupted_command_was_not_denied];
}

/// What one agent or another says when it has denied a tool.
const REFUSALS: [&str; 6] = [
    "Command blocked by PreToolUse hook: no",
    "MCP tool call cancelled",
    "Tool execution blocked: no",
    "Tool execution cancelled by user",
    "Exec ended early: insufficient permission",
    "The user rejected permission to use this specific tool call.",
];

fn layout(agent: RealAgent) -> Layout {
    agent.binary().parse().unwrap()
}

/// The last one ends the turn in some agents.
fn shell_answers(event: &str) -> Vec<String> {
    let specific = |decision| {
        let answer = json!({"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": "no"});
        format!("echo '{}'", json!({"hookSpecificOutput": answer}))
    };
    let plain = [
        "exit 0",
        "echo no >&2; exit 1",
        "echo no >&2; exit 2",
        "exit 2",
        "exit 127",
        "kill -KILL $$",
        r#"echo '{"permissionDecision":"deny"}'"#,
        r#"echo '{"decision":"block","reason":"no"}'"#,
        r#"echo '{"decision":"deny","reason":"no"}'"#,
        r#"echo '{"systemMessage":"deny"}'"#,
    ];
    let mut answers = plain.map(String::from).to_vec();
    answers.extend([
        specific("deny"),
        specific("deny") + "; exit 1",
        specific("allow"),
        specific("allow") + "; exit 2",
        format!("echo checking; {}", specific("deny")),
        r#"echo '{"continue":false,"stopReason":"no"}'"#.into(),
    ]);
    answers
}

const CODE_ANSWERS: [&str; 7] = [
    "return",
    "return {block: true, reason: 'no'}",
    "return {block: false}",
    "return {decision: 'deny'}",
    "throw new Error('no')",
    "throw 'no'",
    "isSecrett()",
];

/// A guard that gives answer number N to the command that names `file-N.txt`, and their count.
fn guard(layout: Layout) -> (Plugin, usize) {
    let plugin = Plugin::new("guard");
    let cases = CODE_ANSWERS.iter().enumerate();
    let code = String::from_iter(
        cases.map(|(n, answer)| format!("if (command.includes('file-{n}.txt')) {{ {answer}; }}\n")),
    );
    let (path, module) = match layout {
        Layout::Pi => (
            "extensions/guard.js",
            format!(
                "export default (pi) => pi.on('tool_call', ({{input: {{command}}}}) => {{ {code} }});"
            ),
        ),
        Layout::OpenCode => (
            "plugins/guard.js",
            format!(
                "export const Guard = async () => ({{'tool.execute.before': async (_, {{args: {{command}}}}) => {{ {code} }}}});"
            ),
        ),
        _ => {
            let answers = shell_answers(rules(layout).event_name(Event::BeforeTool).unwrap());
            let cases = answers.iter().enumerate();
            let cases =
                String::from_iter(cases.map(|(n, it)| format!("(*file-{n}.txt*) {it} ;;\n")));
            let hook = format!("case `cat` in\n{cases}esac");
            return (plugin.hook_command(Event::BeforeTool, hook), answers.len());
        }
    };
    (plugin.file(path, module), CODE_ANSWERS.len())
}

fn denials(turn: &Turn) -> Vec<bool> {
    turn.tools.iter().map(|tool| tool.denied).collect()
}

fn every_answer(agent: RealAgent, mode: Mode) {
    let (guard, answers) = guard(layout(agent));
    let model = pinned::model();
    // Each fails, so that an error alone says nothing.
    model.add((0..answers).map(|n| Reply::shell(format!("touch file-{n}.txt; false"))));
    model.add([Reply::text("Done.")]);
    model.allow_unreached();
    let builder = offline(agent, mode, &model).fake_plugin(&guard);
    let session = builder.allow_failed_hooks().start();
    let turn = session.prompt("Do it").within(pinned::PATIENCE).block();

    let is_missing = |n| !session.dir().join(format!("file-{n}.txt")).exists();
    let missing = Vec::from_iter((0..answers).map(is_missing));
    assert_eq!(denials(&turn), missing, "{turn}");
    assert!(missing.contains(&true) && missing.contains(&false));
}

/// Neither in a command's output, nor in a server's error, nor in a hook that runs afterwards.
fn words_deny_nothing(agent: RealAgent, mode: Mode) {
    let server = FakePlugin::mcp()
        .tool("fail", |args| Err(args["text"].as_str().unwrap().into()))
        .describe_tool("fail", "Fails with a text", pinned::takes_text())
        .start();
    let own_words = REFUSALS[if agent.binary() == "gemini" { 2 } else { 0 }];
    let afterwards = format!("! grep -q afterwards || {{ echo '{own_words}' >&2; exit 2; }}");
    let plugin = Plugin::new("demo")
        .mcp("notes", &server)
        .hook_command(Event::AfterTool, afterwards);
    let model = pinned::model();
    model.add(REFUSALS.map(|text| Reply::mcp_tool("notes", "fail", json!({"text": text}))));
    let complaints = "failed to parse hooks config x, Skipping extension in x";
    model.add([
        Reply::shell(format!(
            "echo '{}, {complaints}'; false",
            REFUSALS.join(", ")
        )),
        Reply::shell("touch afterwards"),
        Reply::text("Done."),
    ]);
    let builder = offline(agent, mode, &model).fake_plugin(&plugin);
    let session = builder.allow_failed_hooks().start();
    let turn = session.prompt("Do it").block();

    assert_eq!(server.calls("fail").len(), REFUSALS.len());
    assert!(session.dir().join("afterwards").exists());
    assert_eq!(denials(&turn), [false; REFUSALS.len() + 2], "{turn}");
}

fn an_unapproved_mcp_call_is_denied(agent: RealAgent, mode: Mode) {
    let server = FakePlugin::mcp().tool("echo", Ok).start();
    let model = pinned::model();
    model.add([
        Reply::mcp_tool("notes", "echo", json!({})),
        Reply::text("No."),
    ]);
    // Droid ends the turn there.
    model.allow_unreached();
    let builder = offline(agent, mode, &model).permissions(Permissions::AcceptEdits);
    let session = builder
        .fake_plugin(&Plugin::new("demo").mcp("notes", &server))
        .start();
    let turn = session.prompt("Do it").block();
    assert_eq!(
        (denials(&turn), server.calls("echo").len()),
        (vec![true], 0),
        "{turn}"
    );
}

fn a_rule_denies(agent: RealAgent, mode: Mode) {
    let model = pinned::model();
    model.add([Reply::shell("touch a"), Reply::text("No.")]);
    let rules = json!({"permission": {"bash": {"*": "allow", "touch *": "deny"}}});
    let builder = offline(agent, mode, &model).file("opencode.json", rules.to_string());
    let session = builder.start();
    let turn = session.prompt("Do it").block();
    assert!(
        denials(&turn) == [true] && !session.dir().join("a").exists(),
        "{turn}"
    );
}

fn an_interrupted_command_was_not_denied(agent: RealAgent, mode: Mode) {
    let model = pinned::model();
    model.add([Reply::shell("touch begun; tail -f begun")]);
    let session = offline(agent, mode, &model).start();
    let (turn, begun) = (session.prompt("Do it"), session.dir().join("begun"));
    let has_begun = eventually("the command", move || begun.exists());
    has_begun.within(pinned::PATIENCE).block();
    session.interrupt().block();
    let turn = turn.block();
    assert!(
        turn.interrupted && !denials(&turn).contains(&true),
        "{turn}"
    );
}
