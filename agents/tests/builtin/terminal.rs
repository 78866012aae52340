//! Sessions, in tmux and on the PTY.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use rehearsal_agents::{Agent, Backend, Options, Session, roger_roger, vogon};
use rehearsal_support::ErrorKind;

use crate::{Host, ONE_TURN, Repo};

const BACKENDS: [Backend; 2] = [Backend::Tmux, Backend::Pty];

fn start(agent: &dyn Agent, repo: &Repo) -> Box<dyn Session> {
    agent.start_session(repo.dir(), &Options::new())
}

fn turn(session: &dyn Session, prompt: &str) -> String {
    session.send(prompt);
    session.wait_for(">").block()
}

/// Its hook of this name ends when the test sends a word, or lets go of the sender.
fn held_at(held: &'static str) -> (Host, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let host = Host::with("trace", move |hook, _| {
        if hook == held {
            let _ = released.lock().unwrap().recv();
        }
        Ok(0)
    });
    (host, release)
}

#[test]
fn vogon_holds_a_conversation() {
    for backend in BACKENDS {
        let (host, repo) = (Host::start("trace"), Repo::new());
        let session = start(&vogon().host(host.path()).backend(backend), &repo);
        assert_eq!((session.capture(), host.hooks().len()), ("> ".into(), 1));
        assert_eq!(
            turn(&*session, "create file a.md"),
            "> create file a.md\nWorking...\nDone. Executed 1 actions.\n> "
        );
        assert_eq!(host.hooks(), ONE_TURN[..3]);
        turn(&*session, "modify a.md and commit");
        assert_eq!(repo.commits(), [["a.md"]]);
        assert!(turn(&*session, "exit").ends_with("> exit"));
        assert_eq!(host.hooks()[3..], ONE_TURN[1..]);

        let inputs = host.inputs();
        let transcript = inputs[0]["transcript_path"].as_str().unwrap();
        assert_eq!(crate::json_lines(transcript).len(), 4);
        assert!(
            inputs
                .iter()
                .all(|input| input["transcript_path"] == transcript)
        );
    }
}

#[test]
fn roger_roger_holds_a_conversation() {
    for (backend, farewell) in BACKENDS.into_iter().zip(["quit", ""]) {
        let (host, repo) = (Host::start("trace"), Repo::new());
        let session = start(&roger_roger().host(host.path()).backend(backend), &repo);
        turn(&*session, "  C-c ");
        assert_eq!(host.inputs()[1]["prompt"], "C-c");
        assert_eq!(
            turn(&*session, "create file a.c"),
            ">   C-c \nroger roger\n> create file a.c\nCreated a.c.\n> "
        );
        assert_eq!(repo.files()["a.c"], "# a.c\n");

        let error = session.try_send("a\nb").unwrap_err();
        assert!(error.to_string().contains("this has several"), "{error}");
        turn(&*session, farewell);
        assert_eq!(host.hooks()[3..], ONE_TURN[1..]);
    }
}

#[test]
fn a_turn_is_over_after_its_last_hook_whatever_the_screen_shows() {
    for backend in BACKENDS {
        let ((host, release), repo) = (held_at("stop"), Repo::new());
        repo.git_hook("pre-commit", "echo '> lint'");
        let session = start(&vogon().host(host.path()).backend(backend), &repo);
        session.send("create file a.md > commit");
        session.wait_for("(?s)> lint.*Done").block();
        host.stand_in.wait_launches(3).block();

        let early = session.wait_for(">").within(Duration::ZERO).fallible();
        let text = early.block().unwrap_err().to_string();
        assert!(
            text.starts_with("terminal `vogon`: wanted the end of the turn within"),
            "{text}"
        );
        assert!(
            text.contains("│ > lint") && text.contains("\n    creates a.md\n"),
            "{text}"
        );
        assert!(text.ends_with("/trace hooks vogon stop`"), "{text}");

        release.send(()).unwrap();
        assert!(session.wait_for(">").block().ends_with("2 actions.\n> "));
        assert_eq!(repo.commits(), [["a.md"]]);
    }
}

#[test]
fn a_false_prompt_does_not_end_a_turn() {
    let (host, repo) = (Host::start("trace"), Repo::new());
    repo.git_hook("pre-commit", "printf '> '; exec sleep 600");
    let options = Options::new().prompt_timeout(Duration::from_millis(50));
    let session = vogon()
        .host(host.path())
        .start_session(repo.dir(), &options);
    session.send("commit");
    session
        .wait_for(r"\.\n> $")
        .within(Duration::from_secs(10))
        .block();
    let error = session.wait_for(">").fallible().block().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert!(
        error
            .to_string()
            .ends_with("runs `git commit -m Vogon agent commit`"),
        "{error}"
    );
}

#[test]
fn prompts_that_were_typed_ahead_are_all_waited_for() {
    let ((host, release), repo) = (held_at("user-prompt-submit"), Repo::new());
    let session = start(&roger_roger().host(host.path()), &repo);
    session.send("one");
    session.send("two");
    release.send(()).unwrap();
    session.wait_for("roger roger\n> $").block();
    let early = session.wait_for(">").within(Duration::from_millis(50));
    assert_eq!(
        early.fallible().block().unwrap_err().kind(),
        ErrorKind::TimedOut
    );
    release.send(()).unwrap();
    assert!(session.wait_for(">").block().ends_with("> roger roger\n> "));
}

#[cfg(target_os = "linux")]
#[test]
fn a_hook_descends_from_the_agent_and_has_no_terminal() {
    use rehearsal_support::{Scratch, executable};
    let script = r#"#!/bin/sh
        for fd in 0 1 2; do [ -t $fd ] && echo "fd $fd is a terminal"; done
        (: </dev/tty) 2>/dev/null && echo "opened /dev/tty"
        cat "/proc/$(cut -d' ' -f4 /proc/$PPID/stat)/comm"
    "#;
    let (bin, repo) = (Scratch::new("a-bin"), Repo::new());
    let host = bin.path().join("my host");
    executable::write(&host, script.as_bytes()).unwrap();
    for backend in BACKENDS {
        let vogon = vogon().host(&host).backend(backend);
        let _session = start(&vogon, &repo);
        assert_eq!(vogon.hooks()[0].stdout, "vogon\n");
    }
}

#[test]
fn closing_ends_the_turn_and_its_hook() {
    for backend in BACKENDS {
        let ((host, _release), repo) = (held_at("user-prompt-submit"), Repo::new());
        let session = start(&vogon().host(host.path()).backend(backend), &repo);
        session.send("delete old.txt");
        host.stand_in.wait_launches(2).block();
        let over = session.wait_for(">").fallible();
        session.close();
        assert_eq!(over.block().unwrap_err().kind(), ErrorKind::Impossible);
        host.stand_in.wait_gone(2).block();
        drop(session);
        assert!(repo.path("old.txt").exists());
        assert_eq!(host.hooks(), ONE_TURN[..2]);
    }
}

#[test]
fn an_agent_that_cannot_start_says_why() {
    let (host, repo) = (Host::start("trace"), Repo::new());
    let vogon = vogon().host(host.path()).env("HOME", repo.path("old.txt"));
    let error = vogon.try_start_session(repo.dir(), &Options::new());
    let text = error.unwrap_err().to_string();
    assert!(
        text.contains("wanted the first prompt, but the program has ended"),
        "{text}"
    );
    assert!(text.contains("│ vogon: cannot make "), "{text}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_session_loses_no_turn_and_keeps_no_fds() {
    // Other tests' fds would count too.
    if std::env::var_os("ALONE").is_none() {
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        alone.args(["--exact", std::thread::current().name().unwrap()]);
        let output = alone.env("ALONE", "1").output().unwrap();
        return assert!(
            String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"),
            "{output:?}"
        );
    }
    let repo = Repo::new();
    let vogon = vogon().host("true");
    let session = start(&vogon, &repo);
    let open_fds = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let before = open_fds();
    for turns in 1..=20 {
        assert!(turn(&*session, "hi").ends_with("> hi\nWorking...\nDone. Executed 0 actions.\n> "));
        assert_eq!(vogon.hooks().len(), 1 + 2 * turns);
    }
    // A hook's fds are closed a moment after its end.
    rehearsal_support::eventually("no more fds than before", move || open_fds() <= before).block();
}
