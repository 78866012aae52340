use std::fs;
use std::process::Command;
use std::time::Duration;

use rehearsal::agents::{Backend, Terminal};
use rehearsal::fakesock::Inbox;
use rehearsal::{Scratch, eventually};

use crate::subprocess::{inner_test, stderr};

fn output_of(script: &str, backend: Backend) -> String {
    let terminal = Terminal::command("/bin/sh")
        .args(["-c", script])
        .backend(backend)
        .start();
    terminal.wait_exit().block();
    terminal.capture()
}

#[test]
fn a_setting_that_makes_no_sense_is_an_error_that_names_it() {
    let command = inner_test(|| drop(Terminal::command("true").start()));
    for (name, value, expected) in [
        ("REHEARSAL_TIMEOUT_SCALE", "0", "a number above 0"),
        ("REHEARSAL_TIMEOUT_SCALE", "inf", "a number above 0"),
        ("REHEARSAL_KEEP", "yes", "`failed` or `always`"),
        ("REHEARSAL_LOG", "loud", "`1` or `0`"),
        ("REHEARSAL_JOURNAL_MIB", "1.5", "a whole number above 0"),
        ("REHEARSAL_FILE_MIB", "0", "a whole number above 0"),
        ("REHEARSAL_NESTING", "256", "a whole number from 1 to 255"),
        ("REHEARSAL_TERMINAL", "screen", "`tmux` or `pty`"),
    ] {
        let text = stderr(command().env(name, value), false);
        assert!(
            text.contains(&format!("{name} is \"{value}\"; expected {expected}")),
            "{text}"
        );
    }
}

#[test]
fn the_scale_multiplies_default_and_chosen_deadlines() {
    let command = inner_test(|| {
        let never = || eventually("it", || false).fallible();
        eprintln!(
            "{:?}",
            [
                never().block(),
                never().within(Duration::from_secs(20)).block()
            ]
        );
    });
    let text = stderr(command().env("REHEARSAL_TIMEOUT_SCALE", "0.001"), true);
    assert!(
        text.contains("within 10ms") && text.contains("within 20ms"),
        "{text}"
    );
}

#[test]
fn enter_is_not_pressed_for_a_program_that_prints_but_never_reads() {
    let command = inner_test(|| {
        let script = "stty raw -echo; echo ready; until read -t 0; do sleep 0.01; done; \
                      while sleep 0.01; do echo busy; done";
        let terminal = Terminal::command("bash")
            .args(["-c", script])
            .backend(Backend::Pty)
            .start();
        let unscaled = Duration::from_secs(1000);
        terminal.wait_for("ready").within(unscaled).block();
        terminal.type_text("hello");
        terminal.wait_for("busy").within(unscaled).block();
        terminal.send("");
    });
    let text = stderr(command().env("REHEARSAL_TIMEOUT_SCALE", "0.01"), false);
    assert!(
        text.contains("the program did not read it within"),
        "{text}"
    );
}

#[test]
fn closing_does_not_wait_for_a_window_that_the_program_opened() {
    let command = inner_test(|| {
        let script = "tmux new-window -d sleep 600; tmux list-windows -F '#I'";
        assert_eq!(output_of(script, Backend::Tmux), "0\n1");
    });
    // Clean-up that had to give up would now outlast the test runner's patience.
    stderr(command().env("REHEARSAL_TIMEOUT_SCALE", "1000"), true);
}

#[test]
fn the_log_prints_entries_of_a_passing_test() {
    let command = inner_test(|| Inbox::start().stall(true));
    assert_eq!(stderr(&mut command(), true), "");
    let text = stderr(command().env("REHEARSAL_LOG", "1"), true);
    assert!(
        text.starts_with("[inbox] +") && text.ends_with("ms stall(true)\n"),
        "{text}"
    );
}

#[test]
fn the_terminal_is_tmux_where_there_is_one_unless_the_variable_chooses() {
    let command = inner_test(|| {
        let terminal = Terminal::command("/bin/sh").start();
        eprint!(
            "{}",
            if terminal.tmux_socket().is_some() {
                "tmux"
            } else {
                "pty"
            }
        );
    });
    assert_eq!(stderr(&mut command(), true), "tmux");
    assert_eq!(
        stderr(command().env("REHEARSAL_TERMINAL", "pty"), true),
        "pty"
    );
    assert_eq!(stderr(command().env("PATH", "/no/such"), true), "pty");
    let text = stderr(
        command()
            .env("PATH", "/no/such")
            .env("REHEARSAL_TERMINAL", "tmux"),
        false,
    );
    assert!(
        text.contains("tmux was asked for, but it is not on PATH"),
        "{text}"
    );
}

#[test]
fn a_tmux_that_cannot_start_is_quoted() {
    let command = inner_test(|| drop(Terminal::command("true").start()));
    let broken = rehearsal::StandIn::start("tmux", |process| {
        std::io::Write::write_all(&mut process.stderr(), b"unknown option -- C\n").map(|()| 1)
    });
    let text = stderr(command().envs(broken.env()), false);
    assert!(
        text.contains("(3.0 or later is needed): tmux failed: unknown option -- C"),
        "{text}"
    );
}

#[test]
#[allow(unsafe_code, reason = "changing the environment is what is under test")]
fn a_variable_set_after_an_earlier_session_began_reaches_the_next() {
    let command = inner_test(|| {
        let _earlier = Terminal::command("cat").backend(Backend::Tmux).start();
        // SAFETY: this process runs no other test, and the toolkit's thread reads no variable.
        unsafe {
            std::env::set_var("WORD", "new");
            std::env::set_var("PATH", format!("/new:{}", std::env::var("PATH").unwrap()));
        }
        for backend in [Backend::Tmux, Backend::Pty] {
            assert_eq!(output_of("echo $WORD ${PATH%%:*}", backend), "new /new");
        }
    });
    stderr(command().env("WORD", "old"), true);
}

#[test]
fn the_users_tmux_config_and_locale_change_nothing() {
    let command = inner_test(|| {
        let terminal = Terminal::command("sh")
            .args(["-c", "stty size; cat"])
            .backend(Backend::Tmux)
            .start();
        terminal.wait_for("24 80\n?").block();
        terminal.send("é 日本");
        assert_eq!(terminal.wait_for("本").block(), "24 80\né 日本\né 日本");
    });
    let home = Scratch::new("home");
    let config = format!(
        "run-shell 'touch {}/loaded'\nset -g default-size 9x9\nnonsense\n",
        home.path().display()
    );
    fs::create_dir(home.path().join("tmux")).unwrap();
    fs::write(home.path().join(".tmux.conf"), &config).unwrap();
    fs::write(home.path().join("tmux/tmux.conf"), &config).unwrap();
    for locale in ["C", "xx_XX.ISO-8859-1"] {
        let mut command = command();
        command
            .env("HOME", home.path())
            .env("XDG_CONFIG_HOME", home.path());
        stderr(
            command
                .env("LC_ALL", locale)
                .env("TERM", "dumb")
                .env("SHELL", "/bin/false"),
            true,
        );
    }
    assert!(!home.path().join("loaded").exists());
}

#[test]
fn the_tmux_that_the_test_runs_in_is_never_touched() {
    let command = inner_test(|| {
        let outer = std::env::var("TMUX").unwrap();
        for backend in [Backend::Tmux, Backend::Pty] {
            assert_ne!(output_of("echo $TMUX", backend), outer);
        }
        // Even a program that kills "its" server gets ours.
        let killer = Terminal::command("tmux")
            .arg("kill-server")
            .backend(Backend::Tmux)
            .start();
        killer.wait_for("never").fallible().block().unwrap_err();
    });
    let decoy = Terminal::command("cat")
        .name("decoy")
        .backend(Backend::Tmux)
        .start();
    let socket = decoy.tmux_socket().unwrap();
    stderr(
        command()
            .env("TMUX", format!("{},1,0", socket.display()))
            .env("TMUX_PANE", "%0"),
        true,
    );

    let sessions = Command::new("tmux")
        .arg("-S")
        .arg(socket)
        .args(["list-panes", "-a", "-F", "#S"])
        .output();
    assert_eq!(sessions.unwrap().stdout, b"decoy\n");
    decoy.send("alive");
    assert_eq!(decoy.wait_for("alive").block(), "alive\nalive");
}
