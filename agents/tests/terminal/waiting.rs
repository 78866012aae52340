use std::time::Duration;

use rehearsal_agents::Backend;
use rehearsal_support::{ErrorKind, Scratch};

use crate::{bash, failure, shell};

on_both!(
    a_marker_that_wraps_is_matched,
    an_old_answer_or_the_echo_does_not_satisfy_a_wait,
    a_line_that_keys_recalled_does_not_satisfy_a_wait,
    an_instant_answer_is_not_taken_for_the_baseline,
    a_match_that_scrolled_away_counts,
    text_replaced_in_place_needs_the_predicate_and_the_timeout_says_so,
    a_programs_death_fails_a_wait_at_once_with_the_screen,
    quiet_is_a_stated_time_without_output,
    a_bad_pattern_or_a_panicking_predicate_is_named,
);

fn a_marker_that_wraps_is_matched(backend: Backend) {
    let marker = "abcdefghijklmnopqrstuvwxyz0123";
    let terminal = shell(backend, &format!("echo {marker}; read never"))
        .size(20, 5)
        .start();
    assert_eq!(terminal.wait_for(marker).block(), marker);
    assert_eq!(terminal.screen().rows[..2], [&marker[..20], &marker[20..]]);
}

fn an_old_answer_or_the_echo_does_not_satisfy_a_wait(backend: Backend) {
    // The test says when the second answer comes, so it can look at the time before.
    let dir = Scratch::new("fifo");
    let script =
        "mkfifo go; echo done; read line; echo working; read go <go; echo done; read never";
    let terminal = shell(backend, script).dir(&dir).start();
    terminal.wait_for("done").block();
    terminal.send("say done");
    terminal.wait_for("working").block();
    assert!(
        failure(terminal.wait_for("done")).contains("no more often than before the last `send`")
    );
    let second = terminal.wait_for("done");
    std::fs::write(dir.path().join("go"), "\n").unwrap();
    assert_eq!(second.block(), "done\nsay done\nworking\ndone");
}

fn a_line_that_keys_recalled_does_not_satisfy_a_wait(backend: Backend) {
    let bash = bash(backend);
    bash.send(": done");
    bash.wait_for(r"\$ ").block();
    bash.send_keys(["Up"]);
    bash.send("");
    assert_eq!(bash.wait_for(r"\$ ").block(), "$ : done\n$ : done\n$ ");
    assert!(failure(bash.wait_for("done")).contains("no more often than before the last `send`"));
}

fn an_instant_answer_is_not_taken_for_the_baseline(backend: Backend) {
    let terminal = shell(backend, "exec cat").start();
    for turn in 1..=40 {
        terminal.send("same");
        terminal.wait_for("same\n?").block();
        assert_eq!(terminal.transcript().matches("same").count(), 2 * turn);
        terminal
            .wait_until(|screen| screen.cursor_column == 0)
            .block();
    }
}

fn a_match_that_scrolled_away_counts(backend: Backend) {
    let terminal = shell(backend, "read line; echo early; seq 2000; read never").start();
    terminal.send("");
    let across_lines = terminal.wait_for(r"early\s+1\s[\s\d]*\s2000");
    terminal.wait_for("(?m)^2000$").block();
    assert!(!terminal.wait_for("early").block().contains("early"));
    across_lines.block();
    let numbers: Vec<String> = (1..=2_000).map(|n| n.to_string()).collect();
    assert!(terminal.transcript() == format!("\nearly\n{}", numbers.join("\n")));
}

fn text_replaced_in_place_needs_the_predicate_and_the_timeout_says_so(backend: Backend) {
    let script = r"echo count 1; read line; printf '\033[Hcount 2'; read never";
    let terminal = shell(backend, script).name("counter").start();
    terminal.wait_for("count").block();
    terminal.send("up");
    assert_eq!(
        terminal
            .wait_until(|screen| screen.contains("count 2"))
            .block()
            .text,
        "count 2\nup"
    );

    let text = failure(terminal.wait_for(r"count \d"));
    assert!(
        text.starts_with(r"terminal `counter`: wanted a new match of `count \d` within 0ns"),
        "{text}"
    );
    for part in [
        "replaced in place",
        "`wait_until`",
        "typed \"up\"",
        "pressed Enter",
        "┌─ screen\n  │ count 2\n  │ up\n  └─",
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    assert_eq!(
        text.contains("REHEARSAL_KEEP=failed") && text.contains("attach"),
        backend == Backend::Tmux
    );
    assert!(
        failure(terminal.wait_until(|_| false)).contains(&format!("the predicate at {}:", file!()))
    );
}

fn a_programs_death_fails_a_wait_at_once_with_the_screen(backend: Backend) {
    let terminal = shell(backend, "read line; echo fatal: no config; exit 3").start();
    let pattern = terminal.wait_for("never").within(Duration::MAX).fallible();
    let predicate = terminal
        .wait_until(|_| false)
        .within(Duration::MAX)
        .fallible();
    terminal.send("go");
    for error in [pattern.block().unwrap_err(), predicate.block().unwrap_err()] {
        let text = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Impossible);
        assert!(
            text.contains("but the program has ended (exit status: 3)")
                && text.contains("│ fatal: no config"),
            "{text}"
        );
    }
    assert!(
        terminal
            .try_send("more")
            .unwrap_err()
            .to_string()
            .contains("cannot send the text: the program has ended")
    );
    terminal.wait_for("fatal").block();
}

fn quiet_is_a_stated_time_without_output(backend: Backend) {
    let terminal = shell(backend, "echo once; read never").start();
    terminal.wait_for("once").block();
    assert_eq!(
        terminal.wait_quiet(Duration::from_millis(10)).block(),
        "once"
    );

    // Output starts the period anew. On a slow machine it may come only after the period.
    let period = Duration::from_millis(400);
    let quiet = terminal.wait_quiet(period);
    terminal.wait_quiet(period / 4).block();
    let typed = std::time::Instant::now();
    terminal.type_text("late");
    assert!(!quiet.block().contains("late") || typed.elapsed() >= period);
    assert!(
        failure(terminal.wait_quiet(Duration::from_secs(600))).contains("wanted 600s of quiet")
    );
}

fn a_bad_pattern_or_a_panicking_predicate_is_named(backend: Backend) {
    let terminal = shell(backend, "read never").start();
    assert!(failure(terminal.wait_for("(")).contains("unclosed group"));
    let error = terminal
        .wait_until(|screen| screen.rows[99].is_empty())
        .fallible()
        .block()
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("the condition panicked: index out of bounds"),
        "{error}"
    );
}
