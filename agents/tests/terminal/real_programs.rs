use rehearsal_agents::{Backend, Terminal};
use rehearsal_support::Scratch;

use crate::{bash, fixture};

on_both!(
    bash_runs_commands_and_has_job_control,
    bash_takes_tabs_and_newlines_as_text,
    python_answers,
    less_pages_and_gives_the_screen_back,
    vi_edits_a_file,
    queries_get_one_answer_each,
);

fn bash_runs_commands_and_has_job_control(backend: Backend) {
    let bash = bash(backend);
    for n in 0..30 {
        bash.send(format!("echo $(({n} * 2))é"));
        let screen = bash.wait_for(r"(?m)^\d+é\n\$ $").block();
        assert!(screen.ends_with(&format!("\n{}é\n$ ", n * 2)), "{screen}");
    }
    bash.send("sh -c 'echo asleep; exec sleep 600'");
    bash.wait_for("asleep").block();
    bash.send_keys(["C-c"]);
    bash.wait_for(r"\$ ").block();
    bash.send("exit $?");
    assert_eq!(bash.wait_exit().block().code(), Some(130));
}

fn bash_takes_tabs_and_newlines_as_text(backend: Backend) {
    let bash = bash(backend);
    bash.send("printf 'a\tb\nc' | od -An -tx1");
    bash.wait_for(r"61 09 62 0a 63\n\$ ").block();
    bash.send(format!("printf %s {} | wc -c", "x".repeat(20_000)));
    bash.wait_for("(?m)^20000$").block();
}

fn python_answers(backend: Backend) {
    let home = Scratch::new("home");
    let command = Terminal::command(crate::python())
        .arg("-q")
        .env("PYTHON_BASIC_REPL", "1");
    let repl = command
        .env("PYTHON_HISTORY", home.path().join("history"))
        .env("HOME", home.path())
        .backend(backend)
        .start();
    repl.wait_for(">>>").block();
    repl.send("6 * 7");
    repl.wait_for(r"(?m)^42$").block();
    assert!(repl.capture().contains("42"));
    repl.wait_for(">>>").block();
    repl.send_keys(["C-d"]);
    assert!(repl.wait_exit().block().success());
}

fn less_pages_and_gives_the_screen_back(backend: Backend) {
    let bash = bash(backend);
    bash.send("seq -f 'line %g.' 500 | LESS= LESSHISTFILE=- less");
    let first = bash
        .wait_until(|screen| screen.alternate && screen.rows[23] == ":")
        .block();
    assert_eq!((&*first.rows[0], &*first.rows[22]), ("line 1.", "line 23."));
    bash.send_keys(["Down", "PageDown"]);
    bash.wait_until(|screen| screen.rows[0] == "line 25.")
        .block();
    bash.send("/line 300");
    bash.wait_for(r"line 322\.").block();
    bash.send_keys(["q"]);
    assert!(bash.wait_for(r"\$ ").block().ends_with("less\n$ "));
    assert!(!bash.transcript().contains("line 300"));
}

fn vi_edits_a_file(backend: Backend) {
    let dir = Scratch::new("vi");
    std::fs::write(dir.path().join("notes"), "first\nsecond\n").unwrap();
    let command = Terminal::command("vi").args(["-u", "NONE", "-i", "NONE", "notes"]);
    let vi = command.dir(&dir).backend(backend).start();
    vi.wait_for("second").block();
    vi.send_keys(["j", "A"]);
    vi.type_text(" and last");
    vi.wait_until(|screen| screen.rows[1] == "second and last")
        .block();
    vi.send_keys(["Escape"]);
    vi.wait_until(|screen| (screen.cursor_row, screen.cursor_column) == (1, 14))
        .block();
    vi.send(":wq");
    assert!(vi.wait_exit().block().success());
    assert_eq!(
        std::fs::read_to_string(dir.path().join("notes")).unwrap(),
        "first\nsecond and last\n"
    );
}

fn queries_get_one_answer_each(backend: Backend) {
    let terminal = fixture(backend, &["queries"]);
    assert!(terminal.wait_exit().block().success());
    let text = terminal.capture();
    assert!(
        text.contains("answer [5;7\nanswer [0\nanswer [?1;2"),
        "{text}"
    );
}
