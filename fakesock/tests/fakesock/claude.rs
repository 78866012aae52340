use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rehearsal_fakesock::{End, Inbox, InboxBuilder, Profile, Verdict};
use serde_json::{Value, json};

use crate::{dial, hang_up, is_closed_by_inbox, post, user};

const HOUR: Duration = Duration::from_secs(3600);

fn claude() -> InboxBuilder {
    Inbox::builder().profile(Profile::Claude)
}

fn input(row: &Value, inbox: &Inbox) -> Vec<u8> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    if let Some(hex) = row["input_hex"].as_str() {
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        return (0..hex.len()).step_by(2).map(byte).collect();
    }
    if let Some(fill) = row.get("input_fill") {
        let middle = text(&fill["fill"]).repeat(fill["count"].as_u64().unwrap() as usize);
        return [text(&fill["head"]), middle, text(&fill["tail"])]
            .concat()
            .into();
    }
    let input = text(&row["input"]).replace("$TOKEN", inbox.token());
    input.replace("$SESSION", inbox.session_id()).into()
}

/// An inbox whose idle timeout is about to pass, on a connection that has had its `write`. The
/// timeout runs from the dial, so a set-up in which this thread was too slow for it is discarded.
fn about_to_be_idle(write: impl Fn(&Inbox) -> Vec<u8>) -> (Inbox, UnixStream) {
    let mut idle = Duration::from_millis(20);
    loop {
        let inbox = claude().idle_timeout(idle).start();
        let (bytes, dialled) = (write(&inbox), Instant::now());
        let mut socket = dial(&inbox);
        let written = socket.write_all(&bytes);
        if dialled.elapsed() < idle {
            written.unwrap();
            return (inbox, socket);
        }
        idle *= 2;
    }
}

#[test]
fn every_observed_row_gives_what_claude_code_did() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/inbox/lines.jsonl");
    let rows = std::fs::read_to_string(path).unwrap();
    let rows = rows
        .lines()
        .map(|row| serde_json::from_str::<Value>(row).unwrap());
    let observed: Vec<Value> = rows.filter(|row| row["source"] == "observed").collect();
    assert_eq!(observed.len(), 80);
    for row in observed {
        let closes = row["server_closes"] == true;
        let (inbox, socket) = if row.get("hold_s").is_some() {
            let (inbox, socket) = about_to_be_idle(|inbox| input(&row, inbox));
            // A silent connection that is dialled later times out later, which marks the time.
            let _clock = dial(&inbox);
            inbox.wait_done(if closes { 2 } else { 1 }).block();
            (inbox, socket)
        } else {
            let inbox = claude().idle_timeout(HOUR).start();
            let mut socket = dial(&inbox);
            assert!(socket.write_all(&input(&row, &inbox)).is_ok() || closes);
            (inbox, socket)
        };
        hang_up(&socket);
        let got = inbox.connections().remove(0);

        let class = |verdict: &Verdict| match verdict {
            Verdict::Delivered | Verdict::Repeat => json!("user"),
            other => json!(other),
        };
        let server_closes = got.end.unwrap() != End::PosterClosed;
        assert_eq!(
            json!([
                got.verdicts.iter().map(class).collect::<Value>(),
                got.frames,
                server_closes
            ]),
            json!([row["classes"], row["delivered"], row["server_closes"]]),
            "{}",
            row["name"]
        );
        assert!(is_closed_by_inbox(&socket));
    }
}

#[test]
fn each_drop_says_why() {
    let inbox = claude().session_id("ours").rate_limit(2, HOUR).start();
    let foreign = "{\"type\":\"user\",\"message\":{\"content\":\"x\"},\"session_id\":\"theirs\"}\n";
    let got = post(
        &inbox,
        [
            &user("a"),
            &user("a"),
            foreign,
            &user("b"),
            &user("c"),
            "{\n",
        ]
        .concat(),
    );
    let reasons: Vec<_> = got
        .dropped
        .iter()
        .map(|dropped| (dropped.verdict, &*dropped.why))
        .collect();
    assert_eq!(
        reasons,
        [
            (
                Verdict::Repeat,
                "the same as the last from \"unknown\", within 30s"
            ),
            (Verdict::WrongSession, "this session's id is ours"),
            (
                Verdict::RateLimited,
                "\"unknown\" is over a burst of 2, then one every 3600s"
            ),
            (
                Verdict::BadJson,
                "not JSON: EOF while parsing an object at column 1"
            ),
        ]
    );
    assert_eq!(
        (got.frames, got.invalid),
        (vec!["a".into(), "b".into()], vec!["{".into()])
    );
}

#[test]
fn the_filters_span_connections_and_can_be_turned_off() {
    let repeats = |builder: InboxBuilder| {
        let inbox = builder.start();
        (0..40).for_each(|_| drop(post(&inbox, user("again"))));
        inbox.frames().len()
    };
    let no_window = || claude().repeat_window(Duration::ZERO);
    assert_eq!(repeats(claude().repeat_window(HOUR)), 1);
    assert_eq!(repeats(no_window().rate_limit(30, HOUR)), 30);
    assert_eq!(repeats(no_window().rate_limit(30, Duration::ZERO)), 40);
}

#[test]
fn an_idle_connection_keeps_the_text_that_was_discarded() {
    let (inbox, _socket) = about_to_be_idle(|_| b"no newline".into());
    let got = inbox.wait_done(1).block().remove(0);
    assert_eq!(
        (got.end, got.partial.as_deref(), got.lines),
        (Some(End::Idle), Some("no newline"), 0)
    );
}

#[test]
#[should_panic(expected = "the strict profile has no timers; add `.profile(Profile::Claude)`")]
fn a_timer_that_would_do_nothing_is_refused() {
    let _ = Inbox::builder().repeat_window(HOUR).start();
}
