//! What a plugin declares, and what reaches each agent. Many cases share a session, since a launch
//! takes seconds.

use std::os::unix::fs::PermissionsExt;

use rehearsal::Scratch;
use rehearsal::agents::{self, Agent, AgentSession, PartKind, PartState, RealAgent, Turn};
use rehearsal::fakemodel::{FakeModel, Reply};
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::agents::{Event, Layout, Plugin};
use rehearsal_vendors::rules;
use serde_json::{Value, json};

use crate::pinned::{self, Mode, cells, offline};

cells! {
    claude_headless: claude Headless [each_part_is_judged_and_used];
    codex_headless: codex Headless [each_part_is_judged_and_used];
    copilot_headless: copilot Headless [each_part_is_judged_and_used];
    droid_headless: droid Headless [each_part_is_judged_and_used];
    gemini_headless: gemini Headless [each_part_is_judged_and_used];
    opencode_headless: opencode Headless [each_part_is_judged_and_used];
    pi_headless: pi Headless [each_part_is_judged_and_used];
    goose_headless: goose Headless [each_part_is_judged_and_used];
    kimi_headless: kimi Headless [] full [each_part_is_judged_and_used];
    qwen_headless: qwen Headless [] full [each_part_is_judged_and_used];
}

/// No config could hold it without quotes.
const OPTION: &str = "it's # a \\n $value";

fn folder(files: &[(&str, String)]) -> Scratch {
    let folder = Scratch::new("plugin");
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    folder
}

fn markdown(fields: &str, body: &str) -> String {
    format!("---\n{fields}\n---\n{body}\n")
}

fn group(hook: Value) -> Value {
    json!([{"hooks": [hook]}])
}

fn command(line: &str) -> Value {
    json!({"type": "command", "command": line})
}

fn subagent_file(layout: Layout) -> Option<&'static str> {
    match layout {
        Layout::Claude | Layout::Gemini | Layout::Kimi | Layout::Qwen => Some("agents/helper.md"),
        Layout::Copilot => Some("agents/helper.agent.md"),
        Layout::Droid => Some("droids/helper.md"),
        Layout::OpenCode => Some("agent/helper.md"),
        _ => None,
    }
}

/// Goose would send the dot, and have its request refused.
fn tool_name(layout: Layout) -> &'static str {
    if layout == Layout::Goose {
        "look-up"
    } else {
        "look.up"
    }
}

/// Every kind of part that the agent can have, and all of them work.
fn kit(layout: Layout, server: &FakePlugin) -> Plugin {
    let quiet = "name: quiet\ndescription: Only for users\ndisable-model-invocation: true";
    let mut kit = Plugin::new("kit")
        .skill("greet", "Greets", "Say salve.")
        .file("skills/quiet/SKILL.md", markdown(quiet, "Hush."))
        .hook_command(Event::AfterTool, "true");
    if let Some(path) = subagent_file(layout) {
        let mode = if layout == Layout::OpenCode {
            "\nmode: subagent"
        } else {
            ""
        };
        kit = kit.file(
            path,
            markdown(
                &format!("name: helper\ndescription: Helps{mode}"),
                "You lend a hand.",
            ),
        );
    }
    match layout {
        Layout::Pi => return kit.command("tidy", "Put $ARGUMENTS in order."),
        Layout::Codex | Layout::Goose => kit.skill("tidy", "Tidies", "Put it in order."),
        Layout::OpenCode => kit.file(
            "command/tidy.md",
            markdown("description: Tidies", "Put $ARGUMENTS in order."),
        ),
        _ => kit.command("tidy", "Put $ARGUMENTS in order."),
    }
    .mcp("my-notes", server)
}

/// A skill that cannot load, a hook that cannot be in time, and one that never lets the agent stop.
fn flawed(layout: Layout) -> Plugin {
    let flawed = Plugin::new("flawed").file("skills/bad/SKILL.md", "---\n- [\n---\nNever.\n");
    let endless =
        r#"cat >/dev/null; [ -e calm ] || echo '{"decision": "block", "reason": "Go on."}'"#;
    // The shortest that each takes, so that it strikes before the recorder has started.
    let (key, timeout) = match layout {
        Layout::Claude | Layout::Droid | Layout::Qwen => ("timeout", json!(0.001)),
        Layout::Copilot => ("timeoutSec", json!(0.001)),
        Layout::Codex | Layout::Gemini | Layout::Goose | Layout::Kimi => ("timeout", json!(1)),
        _ => return flawed,
    };
    let name = |event| rules(layout).event_name(event).unwrap();
    let mut events = json!({name(Event::BeforeTool): group(json!({"type": "command", "command": "sleep 5", key: timeout}))});
    if overrides(layout) {
        events[name(Event::Stop)] = group(command(endless));
    }
    let file = match layout {
        Layout::Droid => events,
        Layout::Kimi => {
            json!({"name": "flawed", "skills": "./skills", "hooks": pinned::listed(&events)})
        }
        Layout::Copilot => {
            let lists = events.as_object().unwrap().iter();
            let flat =
                Value::from_iter(lists.map(|(event, groups)| (event, groups[0]["hooks"].clone())));
            json!({"version": 1, "hooks": flat})
        }
        _ => json!({"hooks": events}),
    };
    flawed.file(rules(layout).hooks_file.unwrap(), file.to_string())
}

/// The others heed a Stop hook for as long as it blocks.
fn overrides(layout: Layout) -> bool {
    [Layout::Claude, Layout::Copilot, Layout::Qwen].contains(&layout)
}

/// A working plugin that is not laid out in the agent's plainest way.
fn unusual(layout: Layout, server: &FakePlugin) -> Option<Scratch> {
    let manifest = json!({"name": "unusual", "version": "1.0.0"});
    let of_claude = (".claude-plugin/plugin.json", manifest.to_string());
    let with = |key: &str, value: Value| {
        let mut manifest = manifest.clone();
        manifest[key] = value;
        manifest.to_string()
    };
    let ran = group(command(
        "printf 'unusual %s' \"$TONE$CLAUDE_PLUGIN_OPTION_TONE\" >&2",
    ));
    Some(folder(&match layout {
        Layout::Claude => vec![
            (of_claude.0, with("userConfig", json!({"TONE": {"type": "string", "title": "Tone", "description": "How", "sensitive": true}}))),
            ("hooks/hooks.json", json!({"modules": ["./mod.js"], "hooks": {"PostToolUse": ran}}).to_string()),
            ("hooks/mod.js", "export function register(on) {}".into()),
        ],
        Layout::Codex => {
            let schema = |name| json!(format!("https://agent-plugins.org/schemas/1.0.0/{name}.schema.json"));
            let slow = json!({"type": "stdio", "command": "./slow", "cwd": "${PLUGIN_DATA}"});
            vec![
                ("plugin.json", with("$schema", schema("plugin"))),
                ("mcp.json", json!({"$schema": schema("mcp"), "mcpServers": {"slow": slow}}).to_string()),
                ("slow", format!("#!/bin/sh\nsleep 2; exec '{}'", server.path().display())),
            ]
        }
        Layout::Droid => vec![
            of_claude,
            (".github/plugin/plugin.json", with("hooks", json!("hooks/copilot.json"))),
            ("hooks/copilot.json", json!({"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "true"}]}}).to_string()),
        ],
        Layout::Copilot => vec![of_claude, ("hooks/hooks.json", json!({"hooks": {"PostToolUse": ran}}).to_string())],
        Layout::Gemini => vec![
            of_claude,
            ("gemini-extension.json", with("settings", json!([{"name": "Tone", "description": "How", "envVar": "TONE", "sensitive": true}]))),
            ("hooks/hooks.json", json!({"hooks": {"PostToolUse": ran, "AfterTool": ran}}).to_string()),
        ],
        _ => return None,
    }))
}

fn each_part_is_judged_and_used(agent: RealAgent, mode: Mode) {
    let layout: Layout = agent.binary().parse().unwrap();
    let server = FakePlugin::mcp().tool(tool_name(layout), Ok).start();
    let (model, unusual) = (pinned::model(), unusual(layout, &server));
    let builder = offline(agent, mode, &model);
    let mut builder = builder
        .fake_plugin(&kit(layout, &server))
        .fake_plugin(&flawed(layout));
    builder = unusual
        .iter()
        .fold(builder, |builder, it| builder.plugin(it));
    let has_options = [Layout::Claude, Layout::Gemini].contains(&layout);
    if has_options {
        builder = builder.plugin_option("TONE", OPTION);
    }
    let session = builder.start();

    let turn = delegate(&session, &model, layout);
    assert_parts(&session, layout);
    assert_failed_hooks(&turn, layout);
    let has_its_option = turn
        .hooks
        .iter()
        .any(|it| it.stderr == format!("unusual {OPTION}"));
    assert_eq!(has_its_option, has_options, "{turn}");

    std::fs::write(session.dir().join("calm"), "").unwrap();
    assert_commands(&session, &model, layout);
}

fn delegate(session: &AgentSession, model: &FakeModel, layout: Layout) -> Turn {
    let work = Reply::shell("echo hi > made.txt");
    let name = subagent_file(layout).map_or("general", |_| "helper");
    let can_delegate = ![Layout::Droid, Layout::Pi].contains(&layout);
    let own = [work.clone(), Reply::text("The errand is run.").always()];
    let first = if can_delegate {
        Reply::subagent(name, "Make it", own)
    } else {
        work
    };
    model.add([first, Reply::text("Done.").always()]);
    let turn = session.prompt("Have it made").within(pinned::PATIENCE * 2);
    // Nothing else is amiss, and a missing part fails only one turn.
    let error = turn.fallible().block().unwrap_err().to_string();
    let lines = Vec::from_iter(error.lines().take(2));
    assert!(
        lines[0].contains("the skill \"bad\" of the plugin flawed did not load")
            && lines[1].ends_with("would waive that"),
        "{error}"
    );
    assert_eq!(
        lines[0].contains("the agent said: "),
        layout == Layout::Codex,
        "{error}"
    );
    let turn = session.unfinished_turn().unwrap();
    assert!(
        session.dir().join("made.txt").exists() && turn.reply == "Done.",
        "{turn}"
    );
    let mut own = turn.requests.iter().filter(|it| it.subagent.is_none());
    assert_eq!(
        own.any(|it| it.saw("The errand is run.")),
        can_delegate,
        "{turn}"
    );
    assert_eq!(
        turn.model_saw("You lend a hand."),
        can_delegate && name == "helper"
    );
    turn
}

fn assert_parts(session: &AgentSession, layout: Layout) {
    let parts = session.parts();
    let named = |state| {
        let of_state = parts.iter().filter(|it| it.state == state);
        Vec::from_iter(of_state.map(|it| (it.kind, &*it.name)))
    };
    assert_eq!(
        named(PartState::Missing),
        [(PartKind::Skill, "bad")],
        "{parts:#?}"
    );
    let tool = format!("my-notes/{}", tool_name(layout));
    let mut wanted = vec![(PartKind::Skill, "greet")];
    wanted.extend(subagent_file(layout).map(|_| (PartKind::Subagent, "helper")));
    wanted.extend(rules(layout).hooks_file.map(|it| (PartKind::HookFile, it)));
    wanted.extend((layout != Layout::Pi).then_some((PartKind::McpTool, &*tool)));
    match layout {
        Layout::Codex => wanted.push((PartKind::McpTool, "slow/look.up")),
        // Neither tells of its commands, and that must not pass for their loading.
        Layout::Goose => {}
        Layout::Droid | Layout::Gemini | Layout::Kimi => assert!(
            session
                .not_recorded()
                .concat()
                .contains("the command \"tidy\"")
        ),
        _ => wanted.push((PartKind::Command, "tidy")),
    }
    wanted.retain(|it| !named(PartState::Loaded).contains(it));
    assert_eq!(wanted, [], "{parts:#?}");
}

fn assert_failed_hooks(turn: &Turn, layout: Layout) {
    let (killed, others): (Vec<_>, Vec<_>) = turn
        .failed_hooks()
        .into_iter()
        .partition(|it| it.command == "sleep 5");
    assert_eq!(
        killed.is_empty(),
        rules(layout).hooks_file.is_none(),
        "{turn}"
    );
    let was_overridden =
        |it: &&agents::HookRun| it.failure.as_ref().unwrap().contains("overrode it");
    assert!(others.iter().all(was_overridden), "{turn}");
    assert_eq!(others.len(), usize::from(overrides(layout)), "{turn}");
}

fn assert_commands(session: &AgentSession, model: &FakeModel, layout: Layout) {
    let failure = |text| {
        session
            .command(text)
            .fallible()
            .block()
            .unwrap_err()
            .to_string()
    };
    if [Layout::Copilot, Layout::Kimi].contains(&layout) {
        let refusal = failure("tidy src");
        return assert!(
            refusal.contains("cannot run /kit:tidy: it runs"),
            "{refusal}"
        );
    }
    let turn = session.command("tidy src").block();
    let expanded = if [Layout::Codex, Layout::Goose].contains(&layout) {
        "Put it in order."
    } else {
        "Put src in order."
    };
    assert!(turn.reply == "Done." && model.saw(expanded), "{turn}");
    let wanted = "wanted the command /tdiy to run, but";
    let refusal = failure("/tdiy");
    assert!(refusal.contains(wanted), "{refusal}");
}

/// No reader could know the first two from the plugin's files.
#[test]
fn what_claude_leaves_out_fails_the_turn_with_its_own_words() {
    let script = r#"while read -r line; do
        id=$(echo "$line" | sed -n 's/.*"id": *\([0-9]*\|"[^"]*"\)[,}].*/\1/p')
        case $line in
        *'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
        *'"tools/list"'*) answer='"result":{"tools":[{"name":"find","inputSchema":{"type":"object","properties":{"a[b]":{}}}},
            {"name":"page","inputSchema":{"type":"object"},"_meta":{"ui":{"visibility":["app"]}}}]}' ;;
        *) answer='"error":{"code":-32601,"message":"no"}' ;;
        esac
        [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$answer}" | tr -d '\n' | sed 's/$/\n/'
    done"#;
    let server = json!({"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/server.sh"]});
    let plugin = Plugin::new("kit")
        .hook_command(Event::Stop, "true")
        .file("server.sh", script)
        .file(
            ".mcp.json",
            json!({"mcpServers": {"notes": server}}).to_string(),
        );
    let model = pinned::model();
    model.add([Reply::text("Done.")]);
    let builder = offline(agents::claude(), Mode::Headless, &model).fake_plugin(&plugin);
    let session = builder
        .file(".claude/settings.json", r#"{"disableAllHooks": true}"#)
        .start();
    let error = session
        .prompt("Do it")
        .fallible()
        .block()
        .unwrap_err()
        .to_string();
    let lines = Vec::from_iter(error.lines().take(3));
    assert!(
        lines[0].ends_with(
            "\"hooks/hooks.json\" of the plugin kit did not load: the agent runs no hook from it"
        ),
        "{error}"
    );
    assert!(
        lines[1].contains("\"notes/find\"") && lines[1].contains("property key a[b]"),
        "{error}"
    );
    assert!(lines[2].ends_with("would waive that"), "{error}");
}

#[test]
fn opencode_drops_a_whole_module_for_one_export() {
    let code = r#"export const Gate = async () => ({"tool.execute.before": () => { throw new Error("no"); }});
        export const LIMIT = 3;"#;
    let model = pinned::model();
    model.add([Reply::shell("touch ran"), Reply::text("Done.")]);
    let builder = offline(agents::opencode(), Mode::Headless, &model);
    let session = builder
        .fake_plugin(&Plugin::new("gate").file("plugins/gate.js", code))
        .start();
    let error = session
        .prompt("Do it")
        .fallible()
        .block()
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("exports what is not a function") && session.dir().join("ran").exists(),
        "{error}"
    );
}

#[test]
fn claude_waits_for_a_subagent_in_a_terminal_too() {
    let model = pinned::model();
    let errand = Reply::subagent("general", "Look around", [Reply::text("All is quiet.")]);
    model.add([errand, Reply::text("Done.")]);
    let session = offline(agents::claude(), Mode::Tmux, &model).start();
    let turn = session.prompt("Have a look").block();
    assert!(
        turn.tools[0]
            .result
            .as_ref()
            .unwrap()
            .contains("All is quiet."),
        "{turn}"
    );
}
