//! Each limit of a request, just under and just over; and input that is damaged at random.

use std::net::Shutdown;

use fastrand::Rng;
use rehearsal_fakemodel::{FakeModel, Reply};

use crate::client::{Client, Post, exchange, post_bytes};

const CHAT: &str = "/v1/chat/completions";
const BODY: &str = r#"{"messages":[]}"#;

/// The statuses of the requests that `request` makes of `limit` and of one more.
fn statuses(model: &FakeModel, limit: usize, request: impl Fn(usize) -> String) -> [u16; 2] {
    [limit, limit + 1].map(|n| exchange(model, request(n)).status)
}

#[test]
fn a_request_may_reach_each_limit_and_not_pass_it() {
    let replies = [Reply::text("ok").always()];
    let model = FakeModel::builder().replies(replies);
    let model = model.request_limit(1000).allow_violations().start();

    let whole = |bytes| post_bytes(CHAT, "", &format!("{BODY:bytes$}"));
    assert_eq!(statuses(&model, 1000, whole), [200, 413]);

    let chunked = |bytes: usize| {
        let (first, rest) = (BODY.len(), bytes - BODY.len());
        let chunks = format!(
            "{first:x}\r\n{BODY}\r\n{rest:x}\r\n{:rest$}\r\n0\r\n\r\n",
            ""
        );
        format!("POST {CHAT} HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n{chunks}")
    };
    assert_eq!(statuses(&model, 1000, chunked), [200, 413]);

    let padded = |bytes: usize| post_bytes(CHAT, &format!("x: {}\r\n", "y".repeat(bytes)), BODY);
    let head = |bytes| padded(bytes + BODY.len() - padded(0).len());
    assert_eq!(statuses(&model, 64 << 10, head), [200, 431]);

    let headers = |n: usize| post_bytes(CHAT, &"x: y\r\n".repeat(n - 1), BODY);
    assert_eq!(statuses(&model, 128, headers), [200, 431]);

    let nested = |depth| {
        let body = format!(
            "{{\"messages\":{}{}}}",
            "[".repeat(depth),
            "]".repeat(depth)
        );
        post_bytes(CHAT, "", &body)
    };
    // The body itself is one more level.
    assert_eq!(statuses(&model, 126, nested), [200, 400]);
}

/// Takes out, repeats or replaces a few stretches.
pub(crate) fn damage(rng: &mut Rng, clean: &[u8]) -> Vec<u8> {
    const MARKS: &[u8] = b"\r\n\t :;,-#&*!|>'\"\\[]{}0f\xff\xc3";
    let mut bytes = clean.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..bytes.len());
        let stretch = start..bytes.len().min(start + rng.usize(..6));
        let new = match rng.u8(..3) {
            0 => Vec::new(),
            1 => bytes[stretch.clone()].repeat(2),
            _ => vec![MARKS[rng.usize(..MARKS.len())]],
        };
        bytes.splice(stretch, new);
    }
    bytes
}

#[test]
fn a_damaged_request_gets_the_same_answer_however_it_is_cut() {
    let body = Post::say("é").body.to_string();
    let chunks = format!("{:x}\r\n{body}\r\n0\r\nx: y\r\n\r\n", body.len());
    let clean = [
        post_bytes(CHAT, "", &body),
        format!("POST {CHAT} HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n{chunks}"),
    ];
    let model = FakeModel::start([Reply::raw(200, "ok").always()]);
    let mut rng = Rng::with_seed(7);
    let mut seen = std::collections::BTreeSet::new();
    for clean in clean.iter().cycle().take(200) {
        let bytes = damage(&mut rng, clean.as_bytes());
        let [whole, cut] = [bytes.len(), rng.usize(1..40)].map(|size| {
            let mut client = Client::dial(&model);
            client.0.get_ref().set_nodelay(true).unwrap();
            bytes.chunks(size).for_each(|piece| client.write(piece));
            client.0.get_ref().shutdown(Shutdown::Write).unwrap();
            client.head().status
        });
        assert_eq!(whole, cut, "{}", bytes.escape_ascii());
        seen.insert(whole);
    }
    assert!(seen.is_superset(&[200, 400, 404].into()), "{seen:?}");
    // A damaged path is an unknown one, which fails the test. Nothing else may.
    let failures = model.try_verify().unwrap_err().to_string();
    assert!(!failures.contains("a bug in rehearsal"), "{failures}");
}
