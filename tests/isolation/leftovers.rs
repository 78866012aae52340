use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use rehearsal::agents::{Backend, Terminal};
use rehearsal::fakeplugin::lip::{FakeBackend, Mode};
use rehearsal::fakesock::Inbox;
use rehearsal::staging::lip::Root;
use rehearsal::{Scratch, StandIn, eventually};

use crate::subprocess::{Running, inner_test, is_running, pause, stderr, tell};

/// Ignores HUP and TERM, and has a grandchild in another session, with an empty environment.
const STUBBORN: &str = "trap '' HUP TERM; env -i $(command -v setsid) /bin/sh -c 'echo grandchild $$.; exec /bin/sleep 600' & wait";

fn entries(dir: impl AsRef<Path>) -> usize {
    fs::read_dir(dir).unwrap().count()
}

/// This process's descendants.
fn descendants() -> Vec<String> {
    let parent = |pid: &str| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        Some(stat.rsplit_once(") ")?.1.split(' ').nth(1)?.to_owned())
    };
    let us = std::process::id().to_string();
    let names = fs::read_dir("/proc")
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let pids = names.filter(|name| name.parse::<u32>().is_ok());
    pids.filter(|pid| {
        std::iter::successors(parent(pid), |pid| parent(pid)).any(|ancestor| ancestor == us)
    })
    .collect()
}

/// Starts one of everything, runs `meanwhile`, and proves that it all still works.
fn with_every_fake(meanwhile: impl FnOnce()) {
    let inbox = Inbox::start();
    let backend = FakeBackend::start(Mode::Valid);
    let root = Root::builder().fake(&backend).build();
    let deaf = StandIn::start("deaf", |process| {
        process.ignore_signal(15)?;
        process.leave_child()?;
        writeln!(process.stdout(), "ready")?;
        process.hang();
        Ok(0)
    });
    // In a group of its own, as a host would put it, so that the kill of the test misses it.
    let mut launch = Command::new(deaf.path());
    let mut launched = std::os::unix::process::CommandExt::process_group(&mut launch, 0)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(launched.stdout.as_mut().unwrap(), &mut [0; 6]).unwrap();
    let terminals = [Backend::Tmux, Backend::Pty].map(|backend| {
        let terminal = Terminal::command("sh")
            .args(["-c", STUBBORN])
            .backend(backend)
            .start();
        terminal.wait_for(r"grandchild \d+\.").block();
        terminal
    });

    meanwhile();

    std::os::unix::net::UnixStream::connect(inbox.path()).unwrap();
    assert_eq!(inbox.accepted(), 1);
    assert!(root.path().exists() && launched.try_wait().unwrap().is_none());
    for terminal in &terminals {
        terminal.send("alive");
        assert!(terminal.capture().contains("alive"));
    }
    drop(deaf);
    launched.wait().unwrap();
}

#[test]
fn a_killed_test_leaves_nothing_and_spares_the_test_beside_it() {
    let command = inner_test(|| {
        with_every_fake(|| {
            tell(descendants().join(" "));
            pause();
        });
    });
    let tmp = Scratch::new("tmp");
    let mut survivor = Running::start(command().env("TMPDIR", tmp.path()));
    let theirs = survivor.next_fact();
    let their_dirs = entries(&tmp);
    let mut victim = Running::start(command().env("TMPDIR", tmp.path()));
    let pids = victim.next_fact();
    assert!(
        pids.split(' ').count() >= 14 && entries(&tmp) == 2 * their_dirs,
        "{pids}"
    );

    victim.kill();
    eventually("its processes to go", move || {
        !pids.split(' ').any(is_running)
    })
    .block();
    assert_eq!(entries(&tmp), their_dirs);
    assert!(theirs.split(' ').all(is_running));
    survivor.finish();
    assert_eq!(entries(&tmp), 0);
}

#[test]
fn a_panic_with_everything_open_leaves_nothing() {
    let command = inner_test(|| {
        with_every_fake(|| panic!("pids: {}.", descendants().join(" ")));
    });
    let tmp = Scratch::new("tmp");
    let text = stderr(command().env("TMPDIR", tmp.path()), false);
    assert_eq!(entries(&tmp), 0);
    let pids = text
        .split_once("pids: ")
        .unwrap()
        .1
        .split_once('.')
        .unwrap()
        .0
        .to_owned();
    // The sweeper is among them, and it ends after the test.
    eventually("its processes to go", move || {
        !pids.split(' ').any(is_running)
    })
    .block();
}

#[test]
fn fakes_made_and_dropped_leave_no_fd_thread_or_child() {
    let command = inner_test(|| {
        let census = || {
            (
                entries("/proc/self/fd"),
                entries("/proc/self/task"),
                descendants().len(),
            )
        };
        // The runtime, the sweeper and the helper's image stay for the life of the process.
        drop(Inbox::start());
        let before = census();
        (0..10).for_each(|_| with_every_fake(|| assert_ne!(census(), before)));
        let wait = eventually("the census from before", move || {
            let (fds, threads, children) = census();
            (fds, threads - 1, children) == before
        });
        wait.fallible()
            .block()
            .unwrap_or_else(|_| panic!("{before:?} became {:?}", census()));
    });
    stderr(&mut command(), true);
}

#[test]
fn a_separator_in_tmpdir_hides_neither_a_stand_in_nor_tmux() {
    let command = inner_test(|| {
        let fake = StandIn::start("sleep", |_| Ok(7));
        let terminal = Terminal::command("sh")
            .args(["-c", "sleep 0; echo $?; tmux display-message -p '#S'"])
            .envs(fake.env())
            .backend(Backend::Tmux)
            .start();
        terminal.wait_exit().block();
        assert_eq!(terminal.capture(), "7\nsh");
    });
    let scratch = Scratch::new("tmp");
    for name in ["a:b", "a,b"] {
        let tmp = scratch.path().join(name);
        fs::create_dir(&tmp).unwrap();
        stderr(command().env("TMPDIR", &tmp), true);
    }
}

#[test]
fn a_tmpdir_that_is_long_or_missing_does_not_break_sockets() {
    let command = inner_test(|| with_every_fake(|| {}));
    let scratch = Scratch::new("tmp");
    let long = scratch
        .path()
        .join("x".repeat(109 - scratch.path().as_os_str().len()));
    fs::create_dir(&long).unwrap();
    assert_eq!(long.as_os_str().len(), 110);
    stderr(command().env("TMPDIR", &long), true);
    stderr(command().env("TMPDIR", "/no/such/dir"), true);
}
