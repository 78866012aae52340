use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use rehearsal_fakesock::{BadPath, End, Fault, Inbox, SOCKET_VAR};

use crate::{dial, hang_up, is_closed_by_inbox, post, user};

/// Writes until the socket refuses, and says how.
fn flood(mut socket: &UnixStream) -> ErrorKind {
    socket.set_nonblocking(true).unwrap();
    let refused = (0..1024).find_map(|_| socket.write(&[b'\n'; 65536]).err());
    refused.expect("the inbox is still reading").kind()
}

#[test]
fn a_stall_holds_later_connections_only() {
    let inbox = Inbox::start();
    let mut before = dial(&inbox);
    inbox.stall(true);
    let during = dial(&inbox);
    inbox.stall(false);
    before.write_all(user("before").as_bytes()).unwrap();
    assert_eq!(flood(&during), ErrorKind::WouldBlock);
    post(&inbox, user("after"));

    let states: Vec<_> = inbox
        .connections()
        .iter()
        .map(|c| (c.held, c.done, c.lines))
        .collect();
    assert_eq!(
        states,
        [(false, false, 1), (true, false, 0), (false, true, 1)]
    );
    assert_eq!(inbox.accepted(), 3);
}

#[test]
fn close_at_once_closes_later_connections_only() {
    let inbox = Inbox::start();
    let before = dial(&inbox);
    inbox.close_at_once(true);
    let during = dial(&inbox);
    inbox.close_at_once(false);
    assert!(!is_closed_by_inbox(&before) && is_closed_by_inbox(&during));
    assert_eq!(flood(&during), ErrorKind::BrokenPipe);
    assert_eq!(inbox.wait_done(1).block()[1].end, Some(End::ClosedAtOnce));
    assert_eq!(post(&inbox, user("after")).frames, ["after"]);
    assert_eq!(inbox.accepted(), 3);
}

#[test]
fn an_abandoned_socket_stays_and_refuses() {
    let inbox = Inbox::start();
    let mut earlier = dial(&inbox);
    inbox.abandon();
    inbox.abandon();
    assert!(inbox.path().exists());
    assert_eq!(
        UnixStream::connect(inbox.path()).unwrap_err().kind(),
        ErrorKind::ConnectionRefused
    );
    let frames = inbox.wait_frames(1);
    earlier.write_all(user("still read").as_bytes()).unwrap();
    assert_eq!(frames.block(), ["still read"]);
}

#[test]
fn a_connection_is_cut_at_the_exact_byte_or_line() {
    let line = user("a").len();
    for (fault, frames, partial, held) in [
        (Fault::CloseAfterBytes(0), 0, None, false),
        (Fault::CloseAfterBytes(line + 3), 1, Some("{\"m"), false),
        (Fault::CloseAfterLines(2), 2, None, false),
        (Fault::StallAfterBytes(line), 1, None, true),
        (Fault::StallAfterBytes(1), 0, Some("{"), true),
        (Fault::StallAfterLines(0), 0, None, true),
        (Fault::StallAfterLines(1), 1, None, true),
    ] {
        let inbox = Inbox::start();
        inbox.fault(fault);
        let mut socket = dial(&inbox);
        let _ = socket.write_all(
            "{\"message\":{\"role\":\"user\",\"content\":\"a\"},\"type\":\"user\"}\n"
                .repeat(3)
                .as_bytes(),
        );
        let got = inbox.connections().remove(0);
        assert_eq!(
            (got.frames.len(), got.partial.as_deref(), got.held),
            (frames, partial, held),
            "{fault:?}"
        );
        assert_eq!(got.end, (!held).then_some(End::Fault), "{fault:?}");
        assert_eq!(
            flood(&socket),
            if held {
                ErrorKind::WouldBlock
            } else {
                ErrorKind::BrokenPipe
            }
        );

        inbox.fault(None);
        assert_eq!(post(&inbox, user("b").repeat(3)).frames.len(), 3);
    }
}

#[test]
fn a_slow_reader_takes_only_its_share_at_a_time() {
    let inbox = Inbox::start();
    let bytes = user("a").len();
    inbox.fault(Fault::ReadSlowly {
        bytes,
        pause: Duration::from_secs(3600),
    });
    let mut slow = dial(&inbox);
    slow.write_all(user("a").repeat(2).as_bytes()).unwrap();
    inbox.wait_frames(1).block();
    assert_eq!(flood(&slow), ErrorKind::WouldBlock);
    assert_eq!(inbox.frames(), ["a"]);

    inbox.fault(Fault::ReadSlowly {
        bytes: 5,
        pause: Duration::from_millis(1),
    });
    let mut steady = dial(&inbox);
    steady.write_all(user("日本語").as_bytes()).unwrap();
    hang_up(&steady);
    assert_eq!(inbox.wait_done(1).block()[1].frames, ["日本語"]);
}

#[test]
fn a_careful_python_poster_refuses_each_bad_path_and_takes_the_good_one() {
    let inbox = Inbox::start();
    let poster = |path: &std::path::Path| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/inbox/post.py");
        let mut python = Command::new("python3");
        python
            .args([script, "from python é"])
            .envs(inbox.env())
            .env(SOCKET_VAR, path);
        String::from_utf8(python.output().unwrap().stderr).unwrap()
    };
    for (kind, complaint) in [
        (BadPath::Missing, "failed: No such file or directory\n"),
        (BadPath::Symlink, "refused: it is a symlink\n"),
        (BadPath::PlainFile, "refused: it is not a socket\n"),
        (BadPath::WrongMode, "refused: its mode is not 0600\n"),
    ] {
        assert_eq!(poster(&inbox.bad_path(kind)), complaint);
    }
    assert_eq!(inbox.accepted(), 0);
    assert_eq!(poster(inbox.path()), "");
    assert_eq!(inbox.frames(), ["from python é"]);
    assert_eq!(inbox.connections()[0].auth, [inbox.token()]);
}

#[test]
fn a_careless_poster_gets_through_a_bad_path_and_is_counted() {
    let inbox = Inbox::start();
    for kind in [BadPath::Symlink, BadPath::WrongMode, BadPath::WrongMode] {
        UnixStream::connect(inbox.bad_path(kind)).unwrap();
    }
    assert_eq!(inbox.accepted(), 3);
}
