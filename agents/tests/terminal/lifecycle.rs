use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use rehearsal_agents::{Backend, Terminal};
use rehearsal_support::{Scratch, eventually};

use crate::{failure, fixture, python, shell};

on_both!(
    a_program_that_prints_and_exits_at_once_loses_nothing,
    the_status_is_the_programs_own,
    the_folder_arguments_and_variables_arrive_as_given,
    the_program_is_in_the_foreground_of_a_terminal_of_the_given_size,
    the_folder_is_the_tests_own_or_relative_to_it,
    ctrl_z_does_not_stop_the_program_for_good,
    the_programs_end_hangs_up_its_group,
    each_resize_reaches_the_program_once,
    close_runs_callbacks_once_and_then_ends_every_descendant,
    what_a_program_prints_as_it_is_killed_leaves_the_screen_alone,
    a_callback_that_panics_fails_the_test,
    what_cannot_start_is_an_error_that_says_why,
    fifty_sessions_can_be_alive_at_once,
);

/// A zombie does not count: only its parent can remove it.
fn exists(pid: &str) -> bool {
    let ps = Command::new("ps")
        .args(["-o", "state=", "-p", pid])
        .output();
    let state = String::from_utf8(ps.unwrap().stdout).unwrap();
    state.trim().starts_with(|state| state != 'Z')
}

fn a_program_that_prints_and_exits_at_once_loses_nothing(backend: Backend) {
    for _ in 0..2 {
        let terminal = Terminal::command("seq")
            .arg("3000")
            .backend(backend)
            .start();
        assert!(terminal.wait_exit().block().success());
        assert!(terminal.has_exited() && terminal.capture().ends_with("2999\n3000"));
        assert_eq!(terminal.transcript().lines().count(), 3000);
    }
}

fn the_status_is_the_programs_own(backend: Backend) {
    let status = |script| shell(backend, script).start().wait_exit().block();
    assert_eq!(status("exit 137").code(), Some(137));
    assert_eq!(status("kill -9 $$").signal(), Some(9));
    // Neither a child that holds the terminal nor an unfinished sequence delays it.
    assert_eq!(
        status(r"trap '' HUP; sleep 600 & printf '\033]0;cut'; exit 4").code(),
        Some(4)
    );

    let stopped = shell(backend, "read line; exit 5").start();
    stopped.send_keys(["C-s", "Enter"]);
    assert_eq!(stopped.wait_exit().block().code(), Some(5));
}

/// Not on tmux, which takes in any amount of a flood, so that the time to catch up has no bound.
#[test]
fn a_descendant_that_floods_the_terminal_does_not_hide_the_exit() {
    let script = r"trap '' HUP; tr '\0' x </dev/zero & read line; exit 3";
    let terminal = shell(Backend::Pty, script).start();
    terminal.wait_for("xxx").block();
    terminal.send("");
    assert_eq!(terminal.wait_exit().block().code(), Some(3));
}

fn the_folder_arguments_and_variables_arrive_as_given(backend: Backend) {
    let scratch = Scratch::new("cwd");
    let dir = scratch.path().join("a#{pid}b;");
    std::fs::create_dir(&dir).unwrap();
    let script = r#"pwd; printf '[%s]' "$1" "$2" "${#3}" "$SET" "${HOME-unset}" "$TERM""#;
    let command = shell(backend, script)
        .args(["sh", "go;", "", &"x".repeat(100_000)])
        .name("a.b:#{c}");
    let terminal = command
        .dir(&dir)
        .env("SET", "#{pid} $x")
        .env_remove("HOME")
        .start();
    terminal.wait_exit().block();
    assert_eq!(
        terminal.capture(),
        format!(
            "{}\n[go;][][100000][#{{pid}} $x][unset][xterm-256color]",
            dir.display()
        )
    );

    let bare = Terminal::command("/usr/bin/env")
        .env("EARLY", "1")
        .env_clear()
        .env("LATE", "1")
        .backend(backend)
        .start();
    bare.wait_exit().block();
    let text = bare.capture();
    let names: Vec<&str> = text
        .lines()
        .map(|line| line.split_once('=').unwrap().0)
        .collect();
    assert_eq!(
        names,
        ["LATE", "TERM", "TMUX", "TMUX_PANE"][..if backend == Backend::Tmux { 4 } else { 2 }]
    );
}

fn the_folder_is_the_tests_own_or_relative_to_it(backend: Backend) {
    let (pwd, here) = (shell(backend, "pwd -P"), std::env::current_dir().unwrap());
    for (command, dir) in [
        (pwd.clone(), here.clone()),
        (pwd.dir("src"), here.join("src")),
    ] {
        let terminal = command.start();
        terminal.wait_exit().block();
        assert_eq!(terminal.capture(), dir.to_str().unwrap());
    }
}

fn ctrl_z_does_not_stop_the_program_for_good(backend: Backend) {
    let terminal = shell(backend, "echo ready; read line; exit 6").start();
    terminal.wait_for("ready").block();
    terminal.send_keys(["C-z", "Enter"]);
    assert_eq!(terminal.wait_exit().block().code(), Some(6));
}

fn the_programs_end_hangs_up_its_group(backend: Backend) {
    let terminal = shell(backend, "sleep 600 & echo $!").start();
    terminal.wait_exit().block();
    let left = terminal.capture();
    assert!(left.parse::<u32>().is_ok(), "{left}");
    eventually("its child to end", move || !exists(&left)).block();
}

fn the_program_is_in_the_foreground_of_a_terminal_of_the_given_size(backend: Backend) {
    let script = "trap 'stty size' WINCH; echo $(ps -o tpgid= -p $$); stty size </dev/tty; while :; do sleep 600 & wait; done";
    let terminal = shell(backend, script).size(100, 30).start();
    assert_eq!(
        terminal.wait_for("30 100").block(),
        format!("{}\n30 100", terminal.pid())
    );
    for (columns, rows) in [(40, 10), (3, 50)] {
        terminal.resize(columns, rows);
        terminal.wait_for(&format!("{rows} {columns}")).block();
        assert_eq!(terminal.screen().rows.len(), usize::from(rows));
    }
    assert!(
        terminal.transcript().contains("\n30 100\n10 40\n"),
        "{}",
        terminal.transcript()
    );
    assert!(
        terminal
            .try_resize(0, 5)
            .unwrap_err()
            .to_string()
            .contains("2 to 1000 columns and rows, not 0x5")
    );
}

fn each_resize_reaches_the_program_once(backend: Backend) {
    let terminal = fixture(backend, &["widths"]);
    for (turn, columns) in [50, 60, 50].into_iter().enumerate() {
        terminal.resize(columns, 24);
        terminal
            .wait_until(move |screen| screen.text.lines().count() > turn + 1)
            .block();
    }
    // Longer than tmux puts a resize off.
    let screen = terminal.wait_quiet(Duration::from_millis(400)).block();
    assert_eq!(screen, "ready\n50\n60\n50");
}

fn close_runs_callbacks_once_and_then_ends_every_descendant(backend: Backend) {
    let grandchild = "import os; os.setsid(); print(os.getpid(), 'is here', flush=True); os.execve('/bin/sleep', ['sleep', '600'], {})";
    let terminal = shell(backend, r#"trap '' HUP TERM; "$0" -c "$1" & wait"#);
    let terminal = terminal.args([python(), grandchild]).start();
    let screen = terminal.wait_for("is here").block();
    let (grandchild, pid) = (
        screen.split(' ').next().unwrap(),
        terminal.pid().to_string(),
    );
    let (ran, order) = mpsc::channel();
    let callback = |name: &'static str| {
        let (ran, pid) = (ran.clone(), pid.clone());
        move || ran.send((name, exists(&pid))).unwrap()
    };
    terminal.on_close(callback("first"));
    terminal.on_close(callback("second"));
    let unmet = terminal.wait_exit().within(Duration::MAX).fallible();
    assert!(!terminal.has_exited());

    terminal.close();
    terminal.close();
    terminal.on_close(callback("late"));
    assert_eq!(
        order.try_iter().collect::<Vec<_>>(),
        [("first", true), ("second", true), ("late", false)]
    );
    assert!(!exists(grandchild) && terminal.has_exited());
    assert!(
        terminal
            .tmux_socket()
            .is_none_or(|socket| !socket.parent().unwrap().exists())
    );
    assert_eq!(terminal.capture(), screen);
    assert!(
        unmet
            .block()
            .unwrap_err()
            .to_string()
            .contains("but the terminal is closed")
    );
    assert!(failure(terminal.wait_for("never")).contains("but the terminal is closed"));
}

fn what_a_program_prints_as_it_is_killed_leaves_the_screen_alone(backend: Backend) {
    let script = r#"set -m; sh -c 'trap "echo bye" HUP; echo ready; read never; read never'; :"#;
    for _ in 0..2 {
        let terminal = shell(backend, script).start();
        terminal.wait_for("ready").block();
        terminal.close();
        assert_eq!(terminal.capture(), "ready");
    }
}

fn a_callback_that_panics_fails_the_test(backend: Backend) {
    let terminal = shell(backend, "read never").start();
    let pid = terminal.pid().to_string();
    terminal.on_close(|| panic!("oops"));
    let panic =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(terminal))).unwrap_err();
    assert!(
        panic
            .downcast_ref::<String>()
            .unwrap()
            .contains("an `on_close` callback panicked: oops")
    );
    assert!(!exists(&pid));
}

fn what_cannot_start_is_an_error_that_says_why(backend: Backend) {
    for (command, reason) in [
        (
            Terminal::command("no-such-program"),
            "cannot start \"no-such-program\": No such file",
        ),
        (
            Terminal::command("sh").dir("/no/such"),
            "in /no/such: no such directory",
        ),
        (Terminal::command("sh").size(80, 1001), "not 80x1001"),
    ] {
        let error = command
            .backend(backend)
            .try_start()
            .unwrap_err()
            .to_string();
        assert!(error.contains(reason), "{error}");
    }
}

fn fifty_sessions_can_be_alive_at_once(backend: Backend) {
    let start = |_| Terminal::command("cat").backend(backend).start();
    let terminals = Vec::from_iter((0..50).map(start));
    for (n, terminal) in terminals.iter().enumerate() {
        terminal.send(format!("to {n}"));
    }
    for (n, terminal) in terminals.iter().enumerate() {
        let answered = terminal.wait_until(|screen| screen.cursor_row == 2).block();
        assert_eq!(answered.text, format!("to {n}\nto {n}"));
    }
}

fn tmux(terminal: &Terminal, args: &[&str]) -> String {
    let output = Command::new("tmux")
        .arg("-uS")
        .arg(terminal.tmux_socket().unwrap())
        .args(args)
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[test]
fn our_screen_is_the_one_that_tmux_shows() {
    let script = r"seq 30; printf 'é 日本 \033[1;31mred\033[m\033[3;5Hmoved\033[5;1H\033[2M\033[20;78Hwraps\033Dend'; read never";
    let terminal = shell(Backend::Tmux, script).name("shown").start();
    terminal.wait_for("end").block();
    let ours: Vec<String> = terminal
        .screen()
        .rows
        .iter()
        .map(|row| format!("{}\n", row.trim_end()))
        .collect();
    assert_eq!(
        ours.concat(),
        tmux(&terminal, &["capture-pane", "-p", "-t", "shown"])
    );
}

#[test]
fn the_death_of_tmux_fails_a_wait_at_once() {
    let terminal = shell(Backend::Tmux, "trap '' HUP; echo ready; sleep 600").start();
    terminal.wait_for("ready").block();
    tmux(&terminal, &["kill-server"]);
    let error = terminal
        .wait_for("never")
        .within(Duration::MAX)
        .fallible()
        .block()
        .unwrap_err();
    assert!(error.to_string().contains("but tmux has ended"), "{error}");
}

#[test]
fn the_death_of_tmux_hangs_up_the_program() {
    let terminal = shell(Backend::Tmux, "echo ready; exec sleep 600").start();
    terminal.wait_for("ready").block();
    tmux(&terminal, &["kill-server"]);
    let pid = terminal.pid().to_string();
    eventually("the program to end", move || !exists(&pid)).block();
}

#[test]
fn close_ends_what_the_program_had_tmux_start() {
    let script =
        r#"tmux new-window -d -P -F '#{pane_pid} runs' "trap '' HUP; exec sleep 600"; read never"#;
    let terminal = shell(Backend::Tmux, script).start();
    let screen = terminal.wait_for("runs").block();
    let pid = screen.split(' ').next().unwrap();
    assert!(exists(pid), "{screen}");
    terminal.close();
    assert!(!exists(pid));
}
