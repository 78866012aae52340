use std::fs;
use std::time::Duration;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use rehearsal_fakehost::hooks::{Event, HookStatus, Host};
use rehearsal_support::{Scratch, eventually};
use serde_json::json;

use super::{fire, sh, through};
use crate::claude::folder::{Folder, unit_option};

fn is_alive(pid: &str) -> bool {
    kill(Pid::from_raw(pid.trim().parse().unwrap()), None).is_ok()
}

#[test]
fn a_hook_runs_in_the_project_with_the_variables_of_its_session() {
    let names = "$(pwd -P) $CLAUDE_PROJECT_DIR $CLAUDE_PLUGIN_ROOT $CLAUDE_PLUGIN_DATA \
        $CLAUDE_CODE_SESSION_ID $CLAUDECODE $CLAUDE_PLUGIN_OPTION_UNIT $EXTRA";
    let words = ["${CLAUDE_PLUGIN_ROOT}", "${user_config.unit}", "${HOME}"];
    let hooks = json!([format!("echo {names}"), {"command": "echo", "args": words}]);
    let folder = Folder::declaring(json!({"userConfig": unit_option()}));
    let folder = folder.hooks("Stop", "", hooks);
    let host = Host::builder()
        .env("EXTRA", "x")
        .setting("unit", "m")
        .load(&folder)
        .block()
        .unwrap();
    let fired = host.fire("Stop").block();
    let [dir, root, data] = [host.dir(), folder.as_ref(), host.data_dir()].map(|it| it.display());
    let id = fired.input["session_id"].as_str().unwrap();
    assert_eq!(
        fired.hooks[0].stdout,
        format!("{dir} {dir} {root} {data} {id} 1 m x\n")
    );
    assert_eq!(fired.hooks[1].stdout, format!("{root} m ${{HOME}}\n"));
    assert_eq!(fired.input["transcript_path"], json!(host.transcript()));
    assert!(host.transcript().is_file() && host.data_dir().is_dir());

    let unset = fire(&folder, "Stop");
    assert!(unset.hooks[0].stdout.ends_with(" 1\n"), "{unset}");
    let why = "it did not start: the option unit is not set";
    assert_eq!(unset.verdict.failed_open, [why]);
}

#[test]
fn a_command_keeps_its_own_directory_and_variables() {
    let folder = Folder::empty().script(
        "hook",
        "#!/bin/sh\necho $(pwd) $A ${HOME:-none} $CLAUDECODE\n",
    );
    let mut command = std::process::Command::new("./hook");
    command
        .current_dir(&folder)
        .env("A", "a")
        .env_remove("HOME");
    let stdout = |host: Host| host.fire("Stop").block().hooks.remove(0).stdout;
    let own = Host::spawn(&command).block().unwrap();
    assert_eq!(
        stdout(own),
        format!("{} a none 1\n", folder.as_ref().display())
    );
    let project = Scratch::new("project");
    let moved = Host::builder()
        .dir(project.path())
        .spawn(command)
        .block()
        .unwrap();
    assert_eq!(
        stdout(moved),
        format!("{} a none 1\n", project.path().display())
    );
}

#[test]
fn hooks_of_one_event_run_at_the_same_time() {
    let meets = |own, other| format!("touch {own}; until [ -e {other} ]; do sleep 0.01; done");
    let hooks = [meets("a", "b"), meets("b", "a")].map(|it| json!({"command": it, "timeout": 20}));
    let fired = through("Stop", json!(hooks));
    assert_eq!(
        Vec::from_iter(fired.hooks.iter().map(|it| it.exit_code)),
        [Some(0); 2]
    );
}

#[test]
fn large_input_and_output_do_not_stall_a_hook() {
    let host = Host::spawn(sh("head -c 300000 /dev/zero | tee /dev/stderr"))
        .block()
        .unwrap();
    let unread = Event::new("Stop").field("last_assistant_message", "x".repeat(1 << 20));
    let hook = host.fire(unread).block().hooks.remove(0);
    assert_eq!((hook.stdout.len(), hook.stderr.len()), (300_000, 300_000));
}

#[test]
fn a_hook_is_killed_at_the_timeout_of_the_host() {
    let host = Host::builder()
        .timeout(Duration::from_millis(50))
        .allow_failed_hooks();
    let host = host.spawn(sh("trap '' TERM; yes")).block().unwrap();
    assert_eq!(
        host.fire("Stop").block().hooks[0].status,
        HookStatus::TimedOut
    );
}

#[test]
fn what_a_hook_leaves_running_delays_nothing_and_ends_with_the_host() {
    let line = "(until [ -e go ]; do sleep 0.01; done; echo late; touch done; sleep 60) & echo $!";
    let folder = Folder::claude().hooks("Stop", "", json!([line]));
    let host = Host::load(&folder).block().unwrap();
    let pid = host.fire("Stop").block().hooks.remove(0).stdout;
    fs::write(host.dir().join("go"), "").unwrap();
    let done = host.dir().join("done");
    eventually("its child to go on", move || done.exists()).block();
    assert!(is_alive(&pid));
    drop(host);
    assert!(!is_alive(&pid));
}
