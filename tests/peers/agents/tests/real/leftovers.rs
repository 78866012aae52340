//! Nothing of a real agent outlives its test.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use rehearsal::agents::{Agent, RealAgent};
use rehearsal::fakemodel::Reply;
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::agents::{Event, Plugin};
use rehearsal::{Scratch, eventually};

use crate::pinned::{self, Mode, cells, offline};

cells! {
    claude_tmux: claude Tmux [sigkill_leaves_nothing];
    codex_pty: codex Pty [sigkill_leaves_nothing];
    gemini_headless: gemini Headless [sigkill_leaves_nothing];
}

/// Is killed in mid-turn, with a server up, a daemon started, and a hook running.
#[test]
#[ignore = "the victim of sigkill_leaves_nothing"]
fn victim() {
    let cell = std::env::var("VICTIM").expect("sigkill_leaves_nothing runs this");
    let agent = RealAgent::ALL
        .iter()
        .find(|agent| cell.starts_with(agent.binary()))
        .unwrap();
    let mode = [Mode::Tmux, Mode::Pty, Mode::Headless]
        .into_iter()
        .find(|mode| cell.ends_with(&format!("{mode:?}")));
    let (model, server) = (pinned::model(), FakePlugin::mcp().start());
    model.add([Reply::text("Done.")]);
    let hook = "trap '' HUP TERM; setsid sleep 600 >/dev/null 2>&1 & touch started; sleep 600";
    let plugin = Plugin::new("stubborn")
        .mcp("notes", &server)
        .hook_command(Event::Stop, hook);
    let session = offline(*agent, mode.unwrap(), &model)
        .fake_plugin(&plugin)
        .start();
    let (turn, started) = (session.prompt("Do it"), session.dir().join("started"));
    eventually("the hook", move || started.exists())
        .within(pinned::PATIENCE)
        .block();
    println!("\nready");
    turn.block();
}

/// Each process below `root`, with its start time and name.
fn descendants(root: u32) -> Vec<(u32, String, String)> {
    let all: Vec<u32> = (Path::new("/proc").read_dir().unwrap().flatten())
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    let mut found = vec![(root, String::new(), String::new())];
    let mut next = 0;
    while let Some(&(parent, ..)) = found.get(next) {
        let children = all.iter().filter_map(|&pid| Some((pid, stat(pid)?)));
        found.extend(
            children
                .filter(|(_, (above, ..))| *above == parent)
                .map(|(pid, (_, started, name))| (pid, started, name)),
        );
        next += 1;
    }
    found.split_off(1)
}

/// The parent, start time and name of a process that is alive.
fn stat(pid: u32) -> Option<(u32, String, String)> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').collect();
    (fields[0] != "Z").then(|| (fields[1].parse().unwrap(), fields[19].into(), name.into()))
}

fn sigkill_leaves_nothing(agent: RealAgent, mode: Mode) {
    pinned::isolate();
    let tmp = Scratch::new("t");
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim
        .args(["leftovers::victim", "--exact", "--ignored", "--nocapture"])
        .env("TMPDIR", tmp.path());
    let victim = victim
        .env("VICTIM", format!("{} {mode:?}", agent.binary()))
        .stdout(Stdio::piped());
    let mut victim = victim.spawn().unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "ready"));

    let processes = descendants(victim.id());
    assert!(
        processes.iter().any(|(.., name)| name == "sleep") && processes.len() > 6,
        "{processes:?}"
    );
    assert!(tmp.path().read_dir().unwrap().count() > 3);
    victim.kill().unwrap();
    victim.wait().unwrap();

    let is_gone =
        |(pid, started, _): &(u32, String, String)| stat(*pid).is_none_or(|now| now.1 != *started);
    eventually(format!("the end of {processes:?}"), move || {
        processes.iter().all(is_gone)
    })
    .block();
    let dir = tmp.path().to_owned();
    eventually("an empty TMPDIR", move || {
        dir.read_dir().unwrap().count() == 0
    })
    .block();
}
