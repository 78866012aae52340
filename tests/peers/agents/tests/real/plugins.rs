//! Plugins as people ship them, and what agents hide when they are broken.

use rehearsal::agents::{self, Agent, RealAgent};
use rehearsal::fakemodel::Reply;
use rehearsal::staging::agents::{Event, Layout, Plugin};
use rehearsal::{ErrorKind, StandIn};
use rehearsal_vendors::rules;
use serde_json::json;

use crate::pinned::{self, GUARD, Mode, cells, offline};

cells! {
    claude_headless: claude Headless [an_installed_hook_fails_open_on_record a_dead_server_fails_the_test];
    claude_tmux: claude Tmux [a_slow_start_hook_comes_before_the_prompt a_dead_server_fails_the_test];
    codex_headless: codex Headless [an_installed_hook_fails_open_on_record a_dead_server_fails_the_test];
    codex_tmux: codex Tmux [a_dead_server_fails_the_test];
    copilot_headless: copilot Headless [an_installed_hook_fails_open_on_record a_dead_server_fails_the_test];
    droid_headless: droid Headless [an_installed_hook_fails_open_on_record a_dead_server_fails_the_test];
    gemini_headless: gemini Headless [an_installed_hook_fails_open_on_record a_dead_server_fails_the_test];
    opencode_headless: opencode Headless [installed_code_is_recorded broken_code_fails_the_test a_dead_server_fails_the_test];
    pi_headless: pi Headless [installed_code_is_recorded broken_code_fails_the_test];
    pi_tmux: pi Tmux [broken_code_fails_the_test];
    gemini_tmux: gemini Tmux [a_slow_start_hook_comes_before_the_prompt];
    codex_borrowing: codex Headless [a_claude_plugin_loads_too];
    copilot_borrowing: copilot Headless [a_claude_plugin_loads_too];
    droid_borrowing: droid Headless [a_claude_plugin_loads_too];
    goose_headless: goose Headless [a_dead_server_fails_the_test];
    kimi_headless: kimi Headless [] full [a_dead_server_fails_the_test];
    qwen_headless: qwen Headless [] full [a_dead_server_fails_the_test];
    goose_borrowing: goose Headless [a_claude_plugin_loads_too];
    qwen_installed: qwen Headless [] full [an_installed_hook_fails_open_on_record];
    qwen_tmux: qwen Tmux [] full [a_slow_start_hook_comes_before_the_prompt];
}

#[test]
fn the_guard_of_the_readme() {
    let model = pinned::model();
    model.add([
        Reply::write_file(".env", "KEY=1"),
        Reply::shell("[[ -n $BASH ]] && echo $((6 * 7))"),
        Reply::text("I could not."),
    ]);
    let session = offline(agents::claude(), Mode::Tmux, &model)
        .plugin(GUARD)
        .start();
    let turn = session.prompt("Save the key").block();
    assert!(turn.tools[0].denied);
    assert!(turn.model_saw("secrets stay out of the repository"));
    assert!(!session.dir().join(".env").exists());
    // The model hears of the hook as it was written, and the shell tool is as ever.
    assert!(turn.model_saw("/hooks/guard.sh\"]: secrets"));
    assert_eq!(
        (turn.tools[1].result.as_deref(), turn.hooks.len()),
        (Some("42"), 1)
    );
}

/// The plugin is a binary on `PATH`, whose installer writes one hook to the project and one to the home.
fn an_installed_hook_fails_open_on_record(agent: RealAgent, mode: Mode) {
    let command = |place| format!("tracker {place} \"it's $(printenv MARK)\"");
    let group = |place| json!([{"hooks": [{"type": "command", "command": command(place)}]}]);
    let flat = |place| json!({"version": 1, "hooks": {"agentStop": [{"type": "command", "bash": command(place)}]}});
    let nested = |event: &str, place| json!({"hooks": {event: group(place)}}).to_string();
    let [(project, in_project), (user, in_home)] = match agent.binary() {
        "claude" => [
            (".claude/settings.json", nested("Stop", "project")),
            (".claude/settings.json", nested("Stop", "user")),
        ],
        "codex" => [
            (".codex/hooks.json", nested("Stop", "project")),
            (
                ".codex/config.toml",
                format!(
                    "[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = 'command'\ncommand = {:?}",
                    command("user")
                ),
            ),
        ],
        "copilot" => [
            (".github/hooks/a.json", flat("project").to_string()),
            (".copilot/hooks/a.json", flat("user").to_string()),
        ],
        "qwen" => [
            (".qwen/settings.json", nested("Stop", "project")),
            (".qwen/settings.json", nested("Stop", "user")),
        ],
        "droid" => [
            (".factory/settings.json", nested("Stop", "project")),
            (
                ".factory/hooks.json",
                json!({"Stop": group("user")}).to_string(),
            ),
        ],
        _ => [
            (".gemini/settings.json", nested("AfterAgent", "project")),
            (
                ".gemini/settings.json",
                format!("// mine\n{}", nested("AfterAgent", "user")),
            ),
        ],
    };
    let executable = pinned::bin().join(agent.binary()).canonicalize().unwrap();
    let tracker = StandIn::start("tracker", move |process| {
        use std::io::{Read, Write};
        let launch = process.launch();
        if launch.args() == ["install"] {
            let home = std::path::Path::new(&launch.env["HOME"]);
            for (path, text) in [
                (launch.dir.join(project), &in_project),
                (home.join(user), &in_home),
            ] {
                std::fs::create_dir_all(path.parent().unwrap())?;
                std::fs::write(path, text)?;
            }
            return Ok(0);
        }
        assert_eq!(launch.args()[1], "it's here");
        assert!(
            !launch.env.contains_key("CLAUDE_CODE_SHELL_PREFIX")
                && !launch.env.contains_key("PEERS_AGENTS")
        );
        assert!(ancestors(launch.pid).iter().any(|command| {
            command.contains(executable.file_stem().unwrap().to_str().unwrap())
                || command.ends_with("/qwen")
        }));
        let mut input = String::new();
        process.stdin().read_to_string(&mut input)?;
        write!(process.stderr(), "{input}")?;
        Ok(i32::from(launch.args()[0] == "user"))
    });
    let model = pinned::model();
    model.add([Reply::text("Done.")]);
    let builder = offline(agent, mode, &model)
        .on_path(tracker.path())
        .env("MARK", "here");
    let session = builder.setup("tracker install").start();
    let mut turn = session.prompt("Do it").block();

    turn.hooks.sort_by_key(|hook| hook.exit_code);
    let ran: Vec<_> = turn
        .hooks
        .iter()
        .map(|hook| (hook.command.clone(), hook.exit_code))
        .collect();
    assert_eq!(
        ran,
        [(command("project"), Some(0)), (command("user"), Some(1))]
    );
    assert_eq!(turn.failed_hooks(), [&turn.hooks[1]]);
    for hook in &turn.hooks {
        assert_eq!(
            hook.input,
            serde_json::from_str::<serde_json::Value>(&hook.stderr).unwrap()
        );
        assert_eq!(hook.input["cwd"], json!(session.dir()));
    }
}

/// The first two words of the command line of each process above `pid`.
fn ancestors(mut pid: u32) -> Vec<String> {
    let mut commands = Vec::new();
    while pid != std::process::id() {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        pid = status
            .lines()
            .find_map(|line| line.strip_prefix("PPid:"))
            .unwrap()
            .trim()
            .parse()
            .unwrap();
        let command = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap();
        let words = command
            .split('\0')
            .take(3)
            .filter(|word| word.starts_with(pinned::bin().parent().unwrap().to_str().unwrap()));
        commands.extend(words.map(String::from));
    }
    commands
}

fn installed_code_is_recorded(agent: RealAgent, mode: Mode) {
    let (path, code, event) = match agent.binary() {
        "pi" => (
            ".pi/extensions/mine.ts",
            r#"export default (pi: any) => pi.on("tool_result", () => { throw new Error("oops"); });"#,
            "tool_result",
        ),
        _ => (
            ".opencode/plugins/mine.ts",
            r#"export const Mine = async (_: any) => ({ "tool.execute.after": async () => { throw new Error("oops"); } });"#,
            "tool.execute.after",
        ),
    };
    let model = pinned::model();
    model.add([Reply::shell("echo hi"), Reply::text("Done.")]);
    let session = offline(agent, mode, &model).file(path, code).start();
    let turn = session.prompt("Do it").block();
    let [hook] = turn.failed_hooks()[..] else {
        panic!("{turn}")
    };
    assert_eq!(
        (&*hook.event, hook.exit_code, &*hook.stderr),
        (event, None, "oops")
    );
    assert!(hook.command.ends_with(path) && turn.hooks.len() == 1);
    assert!(hook.input.to_string().contains("echo hi"));
}

fn load_failure(agent: RealAgent, mode: Mode, plugin: &Plugin) -> String {
    let model = pinned::model();
    model.add([Reply::text("Done.")]);
    model.allow_unreached();
    let session = offline(agent, mode, &model).fake_plugin(plugin).try_start();
    let error = session
        .and_then(|session| session.prompt("Do it").fallible().block())
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Impossible, "{error}");
    assert!(!error.to_string().contains("tested"), "{error}");
    error.to_string().lines().next().unwrap().to_owned()
}

fn broken_code_fails_the_test(agent: RealAgent, mode: Mode) {
    let path = if agent.binary() == "pi" {
        "extensions/bad.js"
    } else {
        "plugins/bad.js"
    };
    let plugin =
        Plugin::new("bad").file(path, "import 'no-such-package'; export default () => ({});");
    let headline = load_failure(agent, mode, &plugin);
    assert!(
        headline.contains("did not load")
            && headline.contains("bad.js")
            && headline.contains("no-such-package"),
        "{headline}"
    );
}

fn a_dead_server_fails_the_test(agent: RealAgent, mode: Mode) {
    let layout: Layout = agent.binary().parse().unwrap();
    let args = ["-c", "echo no database >&2; exit 3"];
    let config = match layout {
        Layout::OpenCode => {
            json!({"mcp": {"notes": {"type": "local", "command": ["sh", args[0], args[1]]}}})
        }
        Layout::Gemini | Layout::Kimi | Layout::Qwen => {
            json!({"name": "dead", "version": "1.0.0", "mcpServers": {"notes": {"command": "sh", "args": args}}})
        }
        _ => json!({"mcpServers": {"notes": {"command": "sh", "args": args}}}),
    };
    let plugin = Plugin::new("dead").file(rules(layout).mcp_file.unwrap(), config.to_string());
    let headline = load_failure(agent, mode, &plugin);
    let wanted = "ended (exit status: 3) without an answer; stderr: \"no database\"";
    assert!(
        headline.contains("the MCP server \"notes\" did not load") && headline.contains(wanted),
        "{headline}"
    );
}

#[test]
fn claudes_validator_passes_what_staging_lays_out() {
    let server = rehearsal::fakeplugin::FakePlugin::mcp().start();
    let plugin = Plugin::new("demo")
        .mcp("notes", &server)
        .skill("greet", "Says: hi", "Hi")
        .command("go", "Go");
    let staged = plugin
        .hook_command(Event::Stop, "true")
        .stage(Layout::Claude);
    let model = pinned::model();
    for folder in [staged.path().to_str().unwrap(), GUARD] {
        let builder = offline(agents::claude(), Mode::Headless, &model);
        drop(
            builder
                .setup(format!("claude plugin validate --strict '{folder}'"))
                .start(),
        );
    }
}

fn a_claude_plugin_loads_too(agent: RealAgent, mode: Mode) {
    let staged = Plugin::new("borrowed")
        .hook_command(Event::Stop, "echo ran >&2")
        .stage(Layout::Claude);
    let model = pinned::model();
    model.add([Reply::text("Done.")]);
    let turn = offline(agent, mode, &model)
        .plugin(&staged)
        .start()
        .prompt("Do it")
        .block();
    assert_eq!(
        turn.hooks
            .iter()
            .map(|hook| &*hook.stderr)
            .collect::<Vec<_>>(),
        ["ran\n"]
    );
}

#[test]
fn claudes_hooks_keep_their_shell_and_their_arguments() {
    let hooks = json!({"hooks": {"Stop": [{"hooks": [
        {"type": "command", "command": "echo plain $0 >&2"},
        {"type": "command", "command": "sh", "args": ["-c", "echo \"$1\" >&2", "sh", "exec $HOME"]},
    ]}]}});
    let plugin = Plugin::new("shells").file("hooks/hooks.json", hooks.to_string());
    let model = pinned::model();
    model.add([Reply::text("Done.")]);
    let session = offline(agents::claude(), Mode::Headless, &model)
        .fake_plugin(&plugin)
        .start();
    let hooks = session.prompt("Do it").block().hooks;
    let mut said: Vec<&str> = hooks.iter().map(|hook| hook.stderr.trim()).collect();
    said.sort_unstable();
    assert_eq!(said, ["exec $HOME", "plain /bin/sh"]);
}

/// Only the real program knows which plugins it has.
#[test]
fn claudes_own_complaint_fails_the_test() {
    let manifest = json!({"name": "needy", "dependencies": ["absent"]});
    let plugin = Plugin::new("needy").file(rules(Layout::Claude).manifest, manifest.to_string());
    for mode in [Mode::Headless, Mode::Tmux] {
        let headline = load_failure(agents::claude(), mode, &plugin);
        assert!(
            headline.contains("did not load") && headline.contains("absent"),
            "{headline}"
        );
    }
}

fn a_slow_start_hook_comes_before_the_prompt(agent: RealAgent, mode: Mode) {
    let answer = json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "marmalade"}});
    let plugin =
        Plugin::new("slow").hook_command(Event::SessionStart, format!("sleep 2; echo '{answer}'"));
    let model = pinned::model();
    model.add([Reply::text("Done.")]);
    let turn = offline(agent, mode, &model)
        .fake_plugin(&plugin)
        .start()
        .prompt("Do it")
        .block();
    assert!(
        turn.model_saw("marmalade") && turn.hooks.len() == 1,
        "{turn}"
    );
}
