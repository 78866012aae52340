use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rehearsal_support::child::{Child, ChildSet, Program};
use rehearsal_support::runtime::block_on;
use rehearsal_support::{ErrorKind, Scratch, executable};

use crate::is_running;

fn shell(script: &str) -> (Child, BufReader<std::io::PipeReader>) {
    let mut program = Program::new("sh");
    program.argv.extend(["-c".into(), script.into()]);
    let (reader, writer) = std::io::pipe().unwrap();
    let child = program.spawn(&[None, Some(writer.as_fd())]).unwrap();
    (child, BufReader::new(reader))
}

fn line(from: &mut impl BufRead) -> String {
    from.lines().next().unwrap().unwrap()
}

#[test]
fn the_pid_and_status_are_the_programs_own() {
    let (child, mut output) = shell("echo $$; exit 3");
    assert_eq!(line(&mut output), child.pid().to_string());
    assert_eq!(block_on(child.ended()).unwrap().code(), Some(3));

    let (child, _) = shell("exec sleep 600");
    assert_eq!(child.status(), None);
    child.signal(13);
    assert_eq!(block_on(child.ended()).unwrap().signal(), Some(13));
}

#[test]
fn arguments_larger_than_a_socket_buffer_arrive() {
    let mut program = Program::new("sh");
    program
        .argv
        .extend(["-c", "exit $(($# + ${#9} / 10000))", "sh"].map(Into::into));
    program.argv.extend(vec!["x".repeat(100_000).into(); 9]);
    let child = program.spawn(&[]).unwrap();
    assert_eq!(block_on(child.ended()).unwrap().code(), Some(19));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
fn the_keeper_holds_none_of_the_childs_fds_and_passes_on_none_of_its_own() {
    let (child, mut output) = shell("ls /proc/$$/fd; exec sleep 600 >&-");
    let mut fds = String::new();
    output.read_to_string(&mut fds).unwrap();
    assert_eq!(fds, "0\n1\n2\n");
    assert!(is_running(child.pid()));
}

#[test]
fn the_child_the_keeper_and_the_test_are_in_three_groups() {
    let (child, mut output) = shell("echo $PPID; exec sleep 600");
    let keeper: i32 = line(&mut output).parse().unwrap();
    let group = |pid| {
        nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(pid)))
            .unwrap()
            .as_raw()
    };
    assert_eq!(
        [group(keeper), group(child.pid() as i32)],
        [keeper, child.pid() as i32]
    );
    drop(child);
    assert!(
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(keeper), None).is_err(),
        "the keeper is a zombie"
    );
}

#[test]
fn a_fixture_that_ignores_sigterm_and_leaves_a_grandchild_releases_its_pipes() {
    let (child, mut output) = shell("trap '' TERM; echo ready; sleep 600; :");
    assert_eq!(line(&mut output), "ready");
    drop(child);
    assert_eq!(output.read(&mut [0]).unwrap(), 0);
}

#[test]
fn an_orphan_in_its_group_is_waited_for_and_killed_on_drop() {
    for is_dropped in [false, true] {
        let (child, mut output) = shell("trap '' HUP TERM; sleep 600 & echo $!");
        let orphan = line(&mut output).parse().unwrap();
        assert!(block_on(child.ended()).unwrap().success());
        assert!(is_running(orphan));
        if is_dropped {
            drop(child);
        } else {
            let orphan = nix::unistd::Pid::from_raw(orphan as i32);
            nix::sys::signal::kill(orphan, nix::sys::signal::SIGKILL).unwrap();
            block_on(child.gone());
        }
        assert!(!is_running(orphan));
    }
}

#[test]
fn an_orphan_in_a_group_that_a_descendant_made_is_killed_on_drop() {
    let leader = "import os; os.setsid(); os.execvp('sh', ['sh', '-c', '(sleep 600 & echo \\$!); echo orphaned; exec sleep 600'])";
    let (child, mut output) = shell(&format!("python3 -c \"{leader}\"; :"));
    let orphan = line(&mut output).parse().unwrap();
    assert_eq!(line(&mut output), "orphaned");
    assert!(is_running(orphan));
    drop(child);
    assert!(!is_running(orphan));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux can adopt a daemon")]
fn a_daemon_is_killed_on_drop_long_after_its_parent_ended() {
    let (child, mut output) =
        shell("env -i $(command -v setsid) -f /bin/sh -c 'echo $$; exec /bin/sleep 600'");
    let daemon = line(&mut output).parse().unwrap();
    assert!(block_on(child.ended()).unwrap().success());
    assert!(child.sees_every_descendant() && is_running(daemon));
    drop(child);
    assert!(!is_running(daemon));
}

#[test]
fn what_cannot_start_says_why() {
    let error = |change: fn(&mut Program)| {
        let mut program = Program::new("true");
        change(&mut program);
        program.spawn(&[]).unwrap_err().to_string()
    };
    for (text, expected) in [
        (
            error(|p| drop(p.env.insert("PATH".into(), "/none".into()))),
            "\"true\": No such file",
        ),
        (
            error(|p| p.path = "/etc/passwd".into()),
            "Permission denied",
        ),
        (
            error(|p| p.dir = Some("/none".into())),
            "in /none: no such directory",
        ),
        (error(|p| p.argv.push("a\0b".into())), "holds a NUL byte"),
        (
            error(|p| drop(p.env.insert("A=B".into(), "".into()))),
            "\"A=B\" cannot be the name",
        ),
    ] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn sixteen_threads_each_write_and_run_an_executable_20_times() {
    let dir = Scratch::new("busy");
    std::thread::scope(|scope| {
        for thread in 0..16 {
            let dir = dir.path();
            scope.spawn(move || {
                for round in 0..20 {
                    let path = dir.join(format!("{thread}-{round}"));
                    executable::write(&path, b"#!/bin/sh\nexit 5\n").unwrap();
                    assert_eq!(Command::new(&path).status().unwrap().code(), Some(5));
                }
            });
        }
    });
}

#[test]
fn env_clear_is_still_seen_in_the_debug_text_of_a_command() {
    let mut command = Command::new("true");
    let decoy = "\nclear: true,\n";
    command.arg(decoy).env("DECOY", decoy);
    let env = |command: &Command| Program::of(command, |_| true).env;
    assert!(env(&command).contains_key(std::ffi::OsStr::new("PATH")));

    command.env_clear().env("ONLY", "1");
    assert_eq!(
        Vec::from_iter(env(&command).into_keys()),
        ["ONLY"],
        "`Program::inheriting` has to learn how this release of Rust shows `env_clear`: {command:#?}"
    );
}

#[test]
fn a_set_ends_its_children_and_then_starts_no_more() {
    let (children, mut program) = (ChildSet::default(), Program::new("sleep"));
    program.argv.push("600".into());
    let child = children.spawn(&program, &[]).unwrap();
    block_on(children.end());
    assert_eq!(child.status().unwrap().signal(), Some(9));
    let refusal = children.spawn(&program, &[]).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Impossible);
}
