//! A recorded hook or server is, to both sides, what it would be without us.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};

use rehearsal_agents::{self as agents, HookRun};
use rehearsal_support::{Process, Scratch, eventually};
use serde_json::{Value, json};

use crate::{offline, stand_in};

const SETTINGS: &str = ".gemini/settings.json";

fn settings(command: &str) -> String {
    json!({"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": command}]}]}})
        .to_string()
}

/// The hook of the project's settings, as an agent would start it.
fn hook(process: &Process) -> Command {
    let text = std::fs::read(process.launch().dir.join(SETTINGS)).unwrap();
    let settings: Value = serde_json::from_slice(&text).unwrap();
    shell(
        settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"]
            .as_str()
            .unwrap(),
        &process.launch().dir,
    )
}

fn shell(script: &str, dir: &Path) -> Command {
    let mut shell = Command::new("bash");
    shell
        .args(["-c", script])
        .current_dir(dir)
        .env_clear()
        .envs([("PATH", "/usr/bin:/bin"), ("MARK", "a b")]);
    shell
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    shell
}

fn feed(mut command: Command, input: &str) -> Output {
    let mut child = command.spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
    let writer = std::thread::spawn(move || drop(stdin.write_all(input.as_bytes())));
    let output = child.wait_with_output().unwrap();
    writer.join().unwrap();
    output
}

/// The one hook of a turn in which the agent does `play`.
fn recorded(script: &str, play: impl Fn(&Process) + Send + Sync + 'static) -> HookRun {
    let program = stand_in(agents::gemini(), move |process| {
        play(process);
        Ok(0)
    });
    let session = offline(agents::gemini(), &program)
        .headless()
        .allow_failed_hooks()
        .file(SETTINGS, settings(script))
        .start();
    let mut turn = session.prompt("go on").block();
    assert_eq!(turn.hooks.len(), 1, "{turn}");
    turn.hooks.remove(0)
}

#[test]
fn the_agent_sees_the_same_output_and_status() {
    let rows = [
        ("cat; echo \"it's $MARK in $0\" >&2; [[ -n $BASH ]]", None),
        ("env | grep -v '^PWD=\\|^_=' | sort", None),
        (
            "echo one > /dev/stderr; echo two > /dev/stderr; exit 2",
            None,
        ),
        (
            "head -c 300000 /dev/zero | tr '\\0' x; printf '\\377'",
            None,
        ),
        ("exit 1", Some("it exited with 1")),
        ("no-such-command 2>/dev/null", Some("it exited with 127")),
        ("kill -TERM $$", Some("it died by signal 15")),
        (
            r#"echo hello; echo '{"decision":"deny"}'"#,
            Some("its stdout has other text beside the JSON"),
        ),
    ];
    // Like the longest output, it is more than a pipe holds.
    let input = json!({"text": "é".repeat(50_000)});
    for (script, failure) in rows {
        let seen = Arc::new(Mutex::new(None));
        let (kept, given) = (seen.clone(), input.to_string());
        let run = recorded(script, move |process| {
            *kept.lock().unwrap() = Some(feed(hook(process), &given))
        });
        let (seen, plain) = (
            seen.lock().unwrap().take().unwrap(),
            feed(shell(script, Path::new("/")), &input.to_string()),
        );
        assert!(
            seen == plain,
            "{script}: {:?}, {:?}",
            seen.status,
            String::from_utf8_lossy(&seen.stdout[..seen.stdout.len().min(300)])
        );
        assert_eq!(
            (&*run.event, &*run.command, run.exit_code),
            ("BeforeTool", script, plain.status.code())
        );
        assert!(
            run.input == input && run.stdout == String::from_utf8_lossy(&plain.stdout),
            "{script}"
        );
        assert_eq!(
            run.failure
                .as_deref()
                .map(|why| why.split([':', ',']).next().unwrap()),
            failure
        );
    }
}

#[test]
fn a_hook_that_the_agent_kills_dies_and_is_reported() {
    let run = recorded("echo $$; exec sleep 600", |process| {
        let mut child = hook(process).spawn().unwrap();
        let mut pid = [0; 16];
        let len = child.stdout.as_mut().unwrap().read(&mut pid).unwrap();
        let pid = nix::unistd::Pid::from_raw(
            String::from_utf8_lossy(&pid[..len]).trim().parse().unwrap(),
        );
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(9));
        eventually("the hook's end", move || {
            nix::sys::signal::kill(pid, None).is_err()
        })
        .block();
    });
    assert!(run.exit_code.is_none() && run.failure.unwrap().contains("the agent killed it"));
}

#[test]
fn what_a_hook_leaves_running_still_holds_its_output() {
    let run = recorded(
        "(until [ -e go ]; do sleep 0.01; done; touch went) & echo early",
        |process| {
            let (mut child, dir) = (
                hook(process).stdin(Stdio::null()).spawn().unwrap(),
                &process.launch().dir,
            );
            assert!(child.wait().unwrap().success());
            let mut stdout = child.stdout.take().unwrap();
            let reader = std::thread::spawn({
                let went = dir.join("went");
                move || (stdout.read_to_end(&mut Vec::new()).unwrap(), went.exists())
            });
            std::fs::write(dir.join("go"), "").unwrap();
            assert_eq!(reader.join().unwrap(), (6, true));
        },
    );
    assert_eq!((&*run.stdout, run.exit_code), ("early\n", Some(0)));
}

#[test]
fn a_users_own_files_are_never_changed() {
    let (dir, plugin, text) = (
        Scratch::new("mine"),
        Scratch::new("plugin"),
        settings("true"),
    );
    std::fs::create_dir(dir.path().join(".gemini")).unwrap();
    std::fs::write(dir.path().join(SETTINGS), &text).unwrap();
    std::fs::write(
        plugin.path().join("gemini-extension.json"),
        r#"{"name": "linked", "version": "1.0.0"}"#,
    )
    .unwrap();
    std::fs::write(dir.path().join("hooks.json"), &text).unwrap();
    std::os::unix::fs::symlink(dir.path(), plugin.path().join("hooks")).unwrap();

    let program = stand_in(agents::gemini(), |_| Ok(0));
    drop(
        offline(agents::gemini(), &program)
            .headless()
            .dir(&dir)
            .plugin(&plugin)
            .start(),
    );
    for file in [SETTINGS, "hooks.json"] {
        assert_eq!(
            std::fs::read_to_string(dir.path().join(file)).unwrap(),
            text
        );
    }
    assert_eq!(dir.path().read_dir().unwrap().count(), 2);
}

#[test]
fn claudes_hooks_are_recorded_without_a_change_to_any_file() {
    let program = stand_in(agents::claude(), |process| {
        let script = r#"echo '{"hook_event_name":"PreToolUse"}' | "$CLAUDE_CODE_SHELL_PREFIX" 'echo ${CLAUDE_CODE_SHELL_PREFIX-unset}; exit 1'"#;
        process.run("sh", ["-c", script]).map(|code| code - 1)
    });
    let session = offline(agents::claude(), &program).headless().start();
    let turn = session.prompt("go on").block();
    let [run] = &turn.failed_hooks()[..] else {
        panic!("{turn}")
    };
    assert_eq!((&*run.event, &*run.stdout), ("PreToolUse", "unset\n"));
    assert!(run.failure.as_ref().unwrap().contains("only 2 blocks"));
}

#[test]
fn the_permission_rules_of_an_opencode_plugin_stay_in_their_order() {
    let plugin = Scratch::new("plugin");
    let rules = r#""bash":{"git status":"allow","git *":"deny"}"#;
    let config = format!(r#"{{"permission":{{{rules}}}}}"#);
    std::fs::write(plugin.path().join("opencode.json"), config).unwrap();
    let program = stand_in(agents::opencode(), |_| Ok(0));
    let builder = offline(agents::opencode(), &program).headless();
    let session = builder.plugin(plugin.path()).start();
    let written = std::fs::read_to_string(session.config_dir().join("opencode.json")).unwrap();
    let bare = |text: &str| text.replace(char::is_whitespace, "");
    assert!(bare(&written).contains(&bare(rules)), "{written}");
}
