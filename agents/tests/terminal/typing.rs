use std::time::Duration;

use rehearsal_agents::{Backend, Terminal};

use crate::{fixture, shell};

on_both!(
    text_that_looks_like_tmux_syntax_is_text,
    long_text_arrives_whole,
    a_canonical_line_may_have_4095_bytes_and_no_more,
    what_the_tty_would_act_on_is_refused_before_any_write,
    every_byte_value_can_be_sent_raw,
    keys_are_what_an_xterm_sends,
    a_paste_is_bracketed_or_refused,
    enter_waits_for_a_program_that_guesses_at_pastes,
    enter_waits_for_a_slow_echo,
    a_swallowed_enter_is_pressed_again_and_no_other,
    a_prompt_that_stays_unsent_is_an_error,
    a_password_stays_out_of_the_failure_text,
);

fn crc32(bytes: &[u8]) -> u32 {
    let round = |crc: u32, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1));
    !bytes
        .iter()
        .fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), round))
}

/// Waits for the fixture's report, which has to be of exactly `text`.
#[track_caller]
fn expect_got(terminal: &Terminal, text: &str) {
    let screen = terminal.wait_for(r"got \d+ bytes, crc \d+\.").block();
    let report = screen
        .rsplit_once("got ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    assert_eq!(
        report,
        format!("{} bytes, crc {}.", text.len(), crc32(text.as_bytes()))
    );
}

fn text_that_looks_like_tmux_syntax_is_text(backend: Backend) {
    let terminal = fixture(backend, &["lines"]);
    for text in [
        "go;",
        "-x hi",
        "Enter",
        "C-c",
        "#{pid} $HOME ~ \\; '\" %0",
        "é 日本 😀\t.",
        "",
    ] {
        terminal.send(text);
        expect_got(&terminal, text);
    }
}

fn long_text_arrives_whole(backend: Backend) {
    let terminal = fixture(backend, &["raw"]);
    let mut rng = fastrand::Rng::with_seed(9);
    // More than a line of the tty holds, and more than all its buffers.
    for len in [5_000, 70_000] {
        let text: String = (0..len)
            .map(|_| {
                if rng.u8(..50) == 0 {
                    '日'
                } else {
                    rng.alphanumeric()
                }
            })
            .collect();
        terminal.send(&text);
        expect_got(&terminal, &text);
    }
}

fn a_canonical_line_may_have_4095_bytes_and_no_more(backend: Backend) {
    let terminal = fixture(backend, &["lines"]);
    let error = terminal.try_send("x".repeat(4096)).unwrap_err().to_string();
    assert!(
        error.contains("a line of 4096 bytes would be cut to 4095"),
        "{error}"
    );

    terminal.type_text("x".repeat(4000));
    assert!(terminal.try_send("x".repeat(96)).is_err());
    terminal.send("x".repeat(95));
    expect_got(&terminal, &"x".repeat(4095));

    // The limit is a line's, not the text's.
    terminal.send(format!("{0}\n{0}\nend", "y".repeat(4095)));
    terminal.wait_for("got 3 bytes").block();
    assert_eq!(
        terminal
            .transcript()
            .matches(&format!("4095 bytes, crc {}.", crc32(&[b'y'; 4095])))
            .count(),
        2
    );
}

fn what_the_tty_would_act_on_is_refused_before_any_write(backend: Backend) {
    let terminal = fixture(backend, &["lines"]);
    let mut accepted = String::new();
    for control in ('\0'..' ').chain(['\x7f']).filter(|&c| c != '\n') {
        match terminal.try_type_text(format!("a{control}")) {
            Ok(()) => accepted.extend(['a', control]),
            Err(error) => assert!(error.to_string().contains("byte 1 (0x"), "{error}"),
        }
    }
    assert_eq!(accepted.len() / 2, 20, "{accepted:?}");
    terminal.send("");
    expect_got(&terminal, &accepted);
    assert!(
        terminal
            .try_send("\x03")
            .unwrap_err()
            .to_string()
            .contains("it would send SIGINT")
    );

    let raw = fixture(backend, &["raw"]);
    raw.send("a\x03\x04\x7f\nb");
    expect_got(&raw, "a\x03\x04\x7f\nb");
}

/// What the `keys` fixture got since the last call.
fn received(terminal: &Terminal) -> Vec<u8> {
    let before = terminal.capture().matches('>').count();
    terminal.send_keys(["."]);
    terminal
        .wait_until(move |screen| screen.text.matches('>').count() > before)
        .block();
    let text = terminal.transcript();
    let hex = text.rsplit_once('<').unwrap().1.trim_end_matches('>');
    (0..hex.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
        .collect()
}

fn every_byte_value_can_be_sent_raw(backend: Backend) {
    let terminal = fixture(backend, &["keys"]);
    let bytes: Vec<u8> = (0..=255).filter(|&byte| byte != b'.').collect();
    terminal.send_bytes(&bytes);
    assert_eq!(received(&terminal), bytes);
}

fn keys_are_what_an_xterm_sends(backend: Backend) {
    // terminfo is the outside judge. It describes the keypad's application mode.
    let application = fixture(backend, &["keys", "1"]);
    for (key, capability) in [
        ("Up", "kcuu1"),
        ("Left", "kcub1"),
        ("Home", "khome"),
        ("End", "kend"),
        ("Insert", "kich1"),
        ("DC", "kdch1"),
        ("PPage", "kpp"),
        ("PageDown", "knp"),
        ("F1", "kf1"),
        ("F4", "kf4"),
        ("F5", "kf5"),
        ("F11", "kf11"),
        ("S-F1", "kf13"),
        ("C-F5", "kf29"),
        ("S-Right", "kRIT"),
        ("BTab", "kcbt"),
    ] {
        let tput = std::process::Command::new("tput")
            .args(["-Txterm-256color", capability])
            .output();
        application.send_keys([key]);
        assert_eq!(received(&application), tput.unwrap().stdout, "{key}");
    }

    let normal = fixture(backend, &["keys"]);
    for bad in ["hello", "C-1", "F13", ""] {
        let error = normal.try_send_keys(["x", bad]).unwrap_err().to_string();
        assert!(
            error.contains(&format!("{bad:?} is not a key")) && error.contains("PageDown"),
            "{error}"
        );
    }
    normal.send_keys([
        "Up", "enter", "C-c", "M-x", "C-M-a", "é", "-", "Space", "BSpace",
    ]);
    assert_eq!(
        received(&normal),
        "\x1b[A\r\x03\x1bx\x1b\x01é- \x7f".as_bytes()
    );
}

fn a_paste_is_bracketed_or_refused(backend: Backend) {
    let terminal = fixture(backend, &["keys", "2004"]);
    assert!(
        terminal
            .try_paste("a\x1b[201~b")
            .unwrap_err()
            .to_string()
            .contains("ends a paste")
    );
    terminal.paste("a");
    terminal.type_text("b");
    terminal.type_text("c\nd");
    assert_eq!(
        received(&terminal),
        b"\x1b[200~a\x1b[201~b\x1b[200~c\nd\x1b[201~"
    );

    let error = fixture(backend, &["keys"])
        .try_paste("a")
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("has not turned bracketed paste on"),
        "{error}"
    );
}

fn enter_waits_for_a_program_that_guesses_at_pastes(backend: Backend) {
    let terminal = fixture(backend, &["quick_enter_is_a_newline"]);
    terminal.send("hello there");
    expect_got(&terminal, "hello there");
}

fn enter_waits_for_a_slow_echo(backend: Backend) {
    let terminal = fixture(backend, &["slow_echo"]);
    terminal.send("x".repeat(2000));
    expect_got(&terminal, &"x".repeat(2000));
}

fn a_swallowed_enter_is_pressed_again_and_no_other(backend: Backend) {
    for swallowed in [0, 1] {
        let terminal = fixture(backend, &["placeholder", &swallowed.to_string()]);
        terminal.send("a long prompt");
        expect_got(&terminal, "a long prompt");
        terminal
            .wait_for(&format!("after {} enters", swallowed + 1))
            .block();
    }
}

fn a_prompt_that_stays_unsent_is_an_error(backend: Backend) {
    let error = fixture(backend, &["placeholder", "99"])
        .try_send("a long prompt")
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("did nothing on 3 presses of Enter") && error.contains("│ [Pasted text #1]"),
        "{error}"
    );
}

fn a_password_stays_out_of_the_failure_text(backend: Backend) {
    let script = "stty -echo; echo $MY_TOKEN ready; read word; echo ${#word} letters; read never";
    let terminal = shell(backend, script)
        .env("MY_TOKEN", "open-sesame")
        .enter_gap(Duration::ZERO)
        .start();
    terminal.wait_for("open-sesame ready").block();
    terminal.send("hunter2");
    terminal.wait_for("7 letters").block();
    let text = crate::failure(terminal.wait_for("more"));
    assert!(
        text.contains("typed 7 bytes with echo off") && text.contains("│ [masked] ready"),
        "{text}"
    );
    assert!(!text.contains("hunter2"), "{text}");
}
