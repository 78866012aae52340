use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, Mutex, mpsc};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rehearsal_support::{Ending, Process, Scratch, StandIn, eventually};

use crate::{is_running, panic_of};

fn spawn(stand_in: &StandIn) -> Child {
    let mut command = Command::new(stand_in);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Runs `script` with the stand-in first on `PATH`, and gives its stdout.
fn shell(stand_in: &StandIn, script: &str) -> String {
    let output = Command::new("sh")
        .args(["-c", script])
        .envs(stand_in.env())
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}

fn line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap()
}

fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

fn hang(process: &Process) -> io::Result<i32> {
    process.hang();
    Ok(0)
}

#[test]
fn it_reports_its_launch_and_needs_nothing_from_it() {
    let git = StandIn::start("git", |process| {
        writeln!(process.stdout(), "{}", process.launch().args().join("|"))?;
        writeln!(process.stderr(), "warning")?;
        Ok(3)
    });
    let dir = Scratch::new("cwd");
    let mut command = Command::new(git.path());
    command
        .args(["", "a b"])
        .env_clear()
        .env("ONLY", "this=one")
        .current_dir(&dir);
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = child.id();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout, &*output.stderr),
        (Some(3), &b"|a b\n"[..], &b"warning\n"[..])
    );
    let launch = git.launches().remove(0);
    assert_eq!((launch.pid, &*launch.dir), (pid, dir.path()));
    assert_eq!(
        Vec::from_iter(launch.env),
        [("ONLY".into(), "this=one".into())]
    );
    assert_eq!(git.wait_gone(1).block(), [Ending::Exited(3)]);
}

#[test]
fn megabytes_pass_both_ways_unchanged() {
    let cat = StandIn::start("cat", |process| {
        io::copy(&mut process.stdin(), &mut process.stdout()).map(|_| 0)
    });
    let mut sent = vec![0; 3 << 20];
    fastrand::Rng::with_seed(6).fill(&mut sent);
    let mut child = spawn(&cat);
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        let sent = &sent;
        scope.spawn(move || stdin.write_all(sent).unwrap());
        assert!(child.wait_with_output().unwrap().stdout == *sent);
    });
}

#[test]
fn it_takes_from_stdin_only_what_the_closure_reads() {
    let two = StandIn::start("two", |process| {
        process.stdin().read_exact(&mut [0; 2]).map(|()| 0)
    });
    assert_eq!(shell(&two, "printf abcdef | { two; cat; }"), "cdef");
}

#[test]
fn it_sees_which_fds_it_was_given() {
    let fds = StandIn::start("fds", |process| {
        let unopened = process.stdin().read(&mut [0]).unwrap_err();
        write!(process.fd3(), "{unopened}").map(|()| 0)
    });
    assert!(shell(&fds, "fds 3>&1 7>&1 0<&- 2>&-").starts_with("Bad file descriptor"));
    let mut open = fds.launches().remove(0).open_fds;
    open.retain(|fd| [0, 1, 2, 3, 7].contains(fd));
    assert_eq!(open, [1, 3, 7]);
}

#[test]
fn it_dies_by_a_signal_even_while_a_write_is_blocked() {
    let (go, gate) = mpsc::channel();
    let gate = Mutex::new(gate);
    let crash = StandIn::start("crash", move |process| {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                process
                    .stdout()
                    .write_all(&vec![b'\n'; 8 << 20])
                    .unwrap_err()
            });
            gate.lock().unwrap().recv().unwrap();
            process.raise(Signal::SIGSEGV as i32).map(|()| 0)
        })
    });
    let mut child = spawn(&crash);
    line(&mut child);
    go.send(()).unwrap();
    let status = child.wait().unwrap();
    assert_eq!((status.signal(), status.core_dumped()), (Some(11), false));
    assert_eq!(crash.wait_gone(1).block(), [Ending::Signalled(11)]);
}

#[test]
fn sigterm_ends_it_unless_it_was_told_to_ignore_that() {
    let polite = StandIn::start("polite", |process| {
        writeln!(process.stdout()).and_then(|()| hang(process))
    });
    let mut child = spawn(&polite);
    line(&mut child);
    signal(&child, Signal::SIGTERM);
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(polite.wait_gone(1).block(), [Ending::Signalled(15)]);

    let deaf = StandIn::start("deaf", |process| {
        process.ignore_signal(15)?;
        writeln!(process.stdout(), "ready")?;
        io::copy(&mut process.stdin(), &mut process.stdout()).map(|_| 0)
    });
    let mut child = spawn(&deaf);
    line(&mut child);
    signal(&child, Signal::SIGTERM);
    writeln!(child.stdin.as_ref().unwrap(), "still here").unwrap();
    assert_eq!(line(&mut child), "still here");
    child.kill().unwrap();
    assert_eq!(deaf.wait_gone(1).block(), [Ending::Killed]);
    assert_eq!(child.wait().unwrap().signal(), Some(9));
}

#[test]
fn a_signal_sent_as_soon_as_it_has_launched_is_named() {
    let idle = StandIn::start("idle", hang);
    for launches in 1..=20 {
        let mut child = spawn(&idle);
        idle.wait_launches(launches).block();
        signal(&child, Signal::SIGTERM);
        child.wait().unwrap();
    }
    assert_eq!(idle.wait_gone(20).block(), [Ending::Signalled(15); 20]);
}

#[test]
fn a_host_that_kills_it_at_the_end_of_its_output_still_gets_its_code() {
    let brief = StandIn::start("brief", |_| Ok(3));
    for _ in 0..20 {
        let mut child = spawn(&brief);
        io::read_to_string(child.stdout.take().unwrap()).unwrap();
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(3));
    }
}

#[test]
fn it_closes_one_fd_and_lives_on() {
    let mute = StandIn::start("mute", |process| {
        std::thread::scope(|scope| {
            // A read under way must not keep the fd open.
            scope.spawn(|| process.stdin().read(&mut [0]).unwrap_err());
            process.close_fd(0)
        })?;
        write!(process.stdout(), "last words")?;
        process.close_fd(1)?;
        hang(process)
    });
    let mut child = spawn(&mute);
    assert_eq!(
        io::read_to_string(child.stdout.take().unwrap()).unwrap(),
        "last words"
    );
    let refused = child
        .stdin
        .take()
        .unwrap()
        .write_all(&vec![0; 8 << 20])
        .unwrap_err();
    assert_eq!(refused.kind(), io::ErrorKind::BrokenPipe);
    assert!(child.try_wait().unwrap().is_none());
    drop(mute);
    assert_eq!(child.wait().unwrap().signal(), Some(9));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
fn a_child_that_it_leaves_holds_the_pipes_until_the_drop() {
    let parent = StandIn::start("parent", |process| {
        writeln!(process.stdout(), "{}", process.leave_child()?).map(|()| 0)
    });
    let mut child = spawn(&parent);
    let left: u32 = line(&mut child).parse().unwrap();
    assert!(child.wait().unwrap().success());
    let target = |path: String| std::fs::read_link(path).unwrap();
    let our_end = std::os::fd::AsRawFd::as_raw_fd(child.stdout.as_ref().unwrap());
    assert_eq!(
        target(format!("/proc/{left}/fd/1")),
        target(format!("/proc/self/fd/{our_end}"))
    );
    let ignored = std::fs::read_to_string(format!("/proc/{left}/status")).unwrap();
    assert!(
        ignored
            .lines()
            .any(|line| line.starts_with("SigIgn:") && line.ends_with("4001")),
        "{ignored}"
    );
    assert!(
        parent
            .wait_gone(1)
            .within(std::time::Duration::ZERO)
            .fallible()
            .block()
            .is_err()
    );
    drop(parent);
    assert!(!is_running(left));
}

#[test]
fn it_runs_a_real_command_on_its_own_fds_environment_and_group() {
    let wrap = StandIn::start("wrap", |process| process.run("sh", process.launch().args()));
    let script = r#"echo in | WORD=$(ps -o pgid= -p $$) wrap -c 'cat; [ $(ps -o pgid= -p $$) = $WORD ] && exit 9'
        echo $?; wrap -c 'kill -9 $$'; echo $?"#;
    assert_eq!(shell(&wrap, script), "in\n9\n137\n");
}

#[test]
fn its_own_name_runs_the_command_that_it_hides() {
    let spy = |name| {
        let is_again = AtomicBool::new(false);
        StandIn::start(name, move |process| {
            assert!(!is_again.swap(true, Ordering::SeqCst), "it ran itself");
            let ran = process.run(name, process.launch().args());
            ran.or_else(|error| write!(process.stdout(), "{error}").map(|()| 1))
        })
    };
    assert_eq!(shell(&spy("seq"), "seq 2"), "1\n2\n");
    assert_eq!(
        shell(&spy("unheard-of"), "unheard-of"),
        "the only \"unheard-of\" on PATH is this stand-in"
    );
}

#[test]
fn a_command_that_it_ran_is_ended_although_it_was_killed_first() {
    let wrap = StandIn::start("wrap", |process| {
        process.run("sh", ["-c", "echo $$; exec sleep 600"])
    });
    let mut child = spawn(&wrap);
    let command = line(&mut child).parse().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    drop(wrap);
    assert!(!is_running(command));
}

#[test]
fn the_drop_ends_even_a_stopped_process() {
    let idle = StandIn::start("idle", hang);
    let mut child = spawn(&idle);
    idle.wait_launches(1).block();
    signal(&child, Signal::SIGSTOP);
    let path = idle.path().to_owned();
    drop(idle);
    assert!(child.try_wait().unwrap().is_some() && !path.exists());
}

#[test]
fn closures_that_block_do_not_delay_each_other() {
    let all_here = Barrier::new(8);
    let meet = StandIn::start("meet", move |_| Ok(all_here.wait().is_leader().into()));
    let children: Vec<Child> = (0..8).map(|_| spawn(&meet)).collect();
    let codes = children
        .into_iter()
        .map(|mut child| child.wait().unwrap().code().unwrap());
    assert_eq!(codes.sum::<i32>(), 1);
}

#[test]
fn a_panic_in_the_closure_fails_waits_and_then_the_test() {
    let broken = StandIn::start("broken", |_| panic!("no such flag"));
    assert_eq!(shell(&broken, "broken --flag; echo $?"), "101\n");
    let error = broken
        .wait_launches(2)
        .within(std::time::Duration::MAX)
        .fallible()
        .block()
        .unwrap_err();
    for text in [error.to_string(), panic_of(|| drop(broken))] {
        assert!(
            text.contains("its closure panicked: no such flag") && text.contains("\"--flag\""),
            "{text}"
        );
    }
}

#[test]
fn a_panic_fails_a_test_that_waited_only_for_the_end_of_the_output() {
    for _ in 0..5 {
        let broken = StandIn::start("broken", |_| panic!("no such flag"));
        let mut child = spawn(&broken);
        io::read_to_string(child.stdout.take().unwrap()).unwrap();
        assert!(panic_of(|| drop(broken)).contains("no such flag"));
        child.wait().unwrap();
    }
}

#[test]
fn verify_reports_a_panic_early_and_once() {
    let broken = StandIn::start("broken", |_| panic!("no such flag"));
    broken.verify();
    assert_eq!(spawn(&broken).wait().unwrap().code(), Some(101));
    assert!(panic_of(|| broken.verify()).contains("its closure panicked: no such flag"));
    assert_eq!(broken.try_verify(), Ok(()));
}

#[test]
fn a_fake_that_the_closure_owns_can_still_fail_the_test() {
    let inner = StandIn::start("inner", |_| panic!("no such flag"));
    let outer = StandIn::start("outer", move |process| process.run(inner.path(), ["-x"]));
    assert_eq!(shell(&outer, "outer; echo $?"), "101\n");
    assert!(panic_of(|| drop(outer)).contains("no such flag"));
}

#[test]
fn a_secret_from_its_environment_is_masked_in_its_arguments() {
    let curl = StandIn::start("curl", |_| Ok(0));
    shell(&curl, "export MY_TOKEN=open-sesame; curl -u me:$MY_TOKEN");
    let wait = curl.wait_launches(2).within(std::time::Duration::ZERO);
    let text = wait.fallible().block().unwrap_err().to_string();
    assert!(text.contains("\"me:[masked]\""), "{text}");
}

#[test]
fn a_failure_says_which_fd_a_closure_is_stuck_on() {
    let reader = StandIn::start("reader", |process| {
        io::read_to_string(process.stdin()).map(|_| 0)
    });
    let mut child = spawn(&reader);
    write!(child.stdin.as_ref().unwrap(), "hi").unwrap();
    let clue = format!("Pid {} is waiting to read fd 0, after 2 bytes.", child.id());
    eventually("the clue", move || {
        let wait = reader.wait_gone(1).within(std::time::Duration::ZERO);
        wait.fallible()
            .block()
            .unwrap_err()
            .to_string()
            .ends_with(&clue)
    })
    .block();
    child.wait().unwrap();
}

#[test]
fn a_copy_that_outlives_its_test_says_so() {
    let dir = Scratch::new("copy");
    let gone = StandIn::start("gone", |_| Ok(0));
    let script = format!(
        "cp {0}/* {1}",
        gone.path().parent().unwrap().display(),
        dir.path().display()
    );
    shell(&gone, &script);
    drop(gone);
    let output = Command::new(dir.path().join("gone")).output().unwrap();
    assert_eq!(output.status.code(), Some(125));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot reach the test that made it"));
}

#[test]
fn a_launch_shows_no_secret_of_its_environment() {
    let mut launch = rehearsal_support::standin::own_launch();
    launch.argv = vec!["tool".into(), "open-sesame".into()];
    let env = [
        ("API_KEY", "open-sesame"),
        ("DB_PASS", "pw"),
        ("DB", "pg://me:hunter22@db"),
        ("LANG", "C"),
    ];
    launch.env = env.map(|(name, value)| (name.into(), value.into())).into();
    let shown = format!("{launch:?}");
    for secret in ["open-sesame", "\"pw\"", "hunter22"] {
        assert!(!shown.contains(secret), "{shown}");
    }
    assert!(
        shown.contains(r#""DB_PASS": "[masked]", "LANG": "C""#),
        "{shown}"
    );
}
