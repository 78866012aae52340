use std::io::{ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rehearsal_fakesock::{End, Inbox, OVERLONG_LINE, SOCKET_NAME, Verdict};

use crate::{dial, hang_up, is_closed_by_inbox, post, user};

#[test]
fn the_socket_is_private_and_its_variables_lead_to_it() {
    let inbox = Inbox::start();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(inbox.path(), inbox.dir().join(SOCKET_NAME));
    assert!(inbox.path().metadata().unwrap().file_type().is_socket());
    assert_eq!((mode(inbox.path()), mode(inbox.dir())), (0o600, 0o700));
    assert_eq!(
        inbox.env(),
        [
            ("CLAUDE_CODE_MESSAGING_SOCKET", inbox.path().into()),
            ("CLAUDE_CODE_MESSAGING_TOKEN", inbox.token().into())
        ]
    );
    assert_ne!(inbox.token(), Inbox::start().token());
}

#[test]
fn a_connection_records_auth_frames_and_the_rest() {
    let inbox = Inbox::start();
    let auth = "{\"type\":\"auth\",\"token\":\"t\"}\r\n";
    let got = post(
        &inbox,
        [auth, &user("a"), " nope \n", user("b").trim_end()].concat(),
    );
    assert_eq!(
        (got.auth, got.frames),
        (vec!["t".into()], vec!["a".into(), "b".into()])
    );
    assert_eq!((got.invalid, got.lines), (vec![" nope ".into()], 4));
    assert_eq!(
        (got.held, got.done, got.end),
        (false, true, Some(End::PosterClosed))
    );
}

#[test]
fn lines_are_judged_as_brigade_judges_them() {
    use Verdict::{BadContent, BadJson, Delivered, NoType, UnknownType};
    let cases: [(&[u8], Verdict); 17] = [
        (br#"{"type":"user","message":{"role":"user"}}"#, Delivered),
        (
            br#"{"type":"user","message":{"role":"user","content":null},"session_id":"x"}"#,
            Delivered,
        ),
        (
            br#"{"type":"user","message":{"role":"assistant","content":"x"}}"#,
            BadContent,
        ),
        (br#"{"type":"user","message":{"content":"x"}}"#, BadContent),
        (
            br#"{"type":"user","message":{"role":"user","content":[]}}"#,
            BadContent,
        ),
        (
            br#"{"type":"user","message":{"role":"user"},"token":7}"#,
            BadContent,
        ),
        (br#"{"type":"auth"}"#, BadContent),
        (br#"{"type":"auth","token":"t","message":"x"}"#, BadContent),
        (br#"{"type":"control"}"#, UnknownType),
        (br#"{"Type":"auth","token":"t"}"#, NoType),
        (br#"["auth","t"]"#, NoType),
        (b"", BadJson),
        (br#"{"type":"auth","token":"t","token":"u"}"#, BadJson),
        (
            br#"{"type":"auth","token":"t","x":[{"a":1,"\u0061":2}]}"#,
            BadJson,
        ),
        (br#"{"type":"auth","token":"\ud800"}"#, BadJson),
        (b"{\"type\":\"auth\",\"token\":\"\xff\"}", BadJson),
        (b"\xef\xbb\xbf{\"type\":\"auth\",\"token\":\"t\"}", BadJson),
    ];
    let inbox = Inbox::start();
    for (line, verdict) in cases {
        let got = post(&inbox, [line, b"\n"].concat());
        assert_eq!(got.verdicts, [verdict], "{}", line.escape_ascii());
        assert_eq!(got.invalid.len() + got.frames.len(), 1);
        if let Some(dropped) = got.dropped.first() {
            assert_eq!(
                dropped.bytes.as_deref().unwrap_or(dropped.line.as_bytes()),
                line
            );
        }
    }
}

#[test]
fn a_line_over_the_cap_is_marked_and_reading_goes_on() {
    let inbox = Inbox::start();
    let fits = "x".repeat((1 << 20) - user("").trim_end().len());
    let got = post(
        &inbox,
        [user(&fits), user(&format!("{fits}x")), user("after")].concat(),
    );
    assert_eq!(got.frames, [&fits, "after"]);
    assert_eq!((got.invalid, got.lines), (vec![OVERLONG_LINE.into()], 3));
    assert_eq!(OVERLONG_LINE, "<line dropped: over 1 MiB>");
}

#[test]
fn frames_are_in_arrival_order_not_connection_order() {
    let inbox = Inbox::start();
    let sockets = [dial(&inbox), dial(&inbox)];
    for (n, which) in [1, 0, 1].into_iter().enumerate() {
        (&sockets[which])
            .write_all(user(&n.to_string()).as_bytes())
            .unwrap();
        inbox.wait_frames(n + 1).block();
    }
    assert_eq!(inbox.frames(), ["0", "1", "2"]);
    let connections = inbox.connections();
    assert_eq!(connections[1].frames, ["0", "2"]);
    assert!(!connections[1].done);
}

#[test]
fn posters_that_run_in_turn_keep_their_order_without_a_wait() {
    let inbox = Inbox::start();
    let sent: Vec<String> = (0..20)
        .map(|n| n.to_string().repeat(if n % 2 == 0 { 70_000 } else { 1 }))
        .collect();
    for content in &sent {
        dial(&inbox).write_all(user(content).as_bytes()).unwrap();
    }
    assert!(inbox.frames() == sent);
    assert_eq!(inbox.accepted(), 20);
}

#[test]
fn waits_are_woken_by_a_poster_that_comes_later() {
    let inbox = Inbox::start();
    let (accepted, frames, done) = (
        inbox.wait_accepted(1),
        inbox.wait_frames(1),
        inbox.wait_done(1),
    );
    let mut socket = dial(&inbox);
    assert_eq!(accepted.block().len(), 1);
    socket.write_all(user("late").as_bytes()).unwrap();
    assert_eq!(frames.block(), ["late"]);
    inbox.wait_quiet(Duration::from_millis(5)).block();
    hang_up(&socket);
    assert!(done.block()[0].done);
}

#[test]
fn close_ends_held_and_live_connections_and_can_be_repeated() {
    let inbox = Inbox::start();
    let mut live = dial(&inbox);
    live.write_all(format!("{}half", user("kept")).as_bytes())
        .unwrap();
    inbox.stall(true);
    let held = dial(&inbox);
    inbox.close();
    inbox.close();
    assert!(is_closed_by_inbox(&live) && is_closed_by_inbox(&held));
    assert!(!inbox.dir().exists());
    assert_eq!(
        UnixStream::connect(inbox.path()).unwrap_err().kind(),
        ErrorKind::NotFound
    );
    let connections = inbox.connections();
    assert_eq!(connections[0].partial.as_deref(), Some("half"));
    assert_eq!(connections[0].end, Some(End::InboxClosed));
    assert_eq!((connections[1].held, connections[1].done), (true, false));
    assert_eq!(inbox.wait_frames(1).block(), ["kept"]);
}

#[test]
fn close_returns_under_a_poster_that_never_stops() {
    let inbox = Inbox::start();
    let mut socket = dial(&inbox);
    let poster = std::thread::spawn(move || while socket.write_all(&[b'x'; 65536]).is_ok() {});
    inbox.wait_accepted(1).block();
    inbox.close();
    poster.join().unwrap();
    assert_eq!(inbox.connections()[0].end, Some(End::InboxClosed));
}
