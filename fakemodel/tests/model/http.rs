//! HTTP as clients really speak it, and as they should not.

use rehearsal_fakemodel::{Api, FakeModel, Reply};
use serde_json::json;

use crate::assert_has;
use crate::client::{Client, Post, ask, exchange, post_bytes};

const CHAT: &str = "/v1/chat/completions";

#[test]
fn a_bad_request_gets_a_4xx_and_the_server_lives_on() {
    let model = FakeModel::builder()
        .request_limit(1000)
        .replies([Reply::text("alive")])
        .start();
    let post = |body: &str| post_bytes(CHAT, "", body).into_bytes();
    let chunked = |chunks: &str| {
        format!("POST {CHAT} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}").into()
    };
    let deep = format!("{{\"messages\":{}{}}}", "[".repeat(200), "]".repeat(200));
    let cases: [(Vec<u8>, _, _); 14] = [
        (post("{\"messages\":\n[}"), 400, "line 2 column 2"),
        (post(""), 400, "not a JSON object"),
        (post("[]"), 400, "it is not an object"),
        (post("{\"messages\":\"hi\"}"), 400, "no list of `messages`"),
        (post(&deep), 400, "the limit of 128"),
        (
            b"POST /v1/messages HTTP/1.1\r\ncontent-length: 1\r\n\r\n\xff".into(),
            400,
            "invalid utf-8",
        ),
        (
            post(&"x".repeat(8 << 20)),
            413,
            "limit of 1000 bytes; REHEARSAL_REQUEST_MIB",
        ),
        (chunked("ffffffffffffffff\r\n"), 413, "limit of 1000 bytes"),
        (chunked("zz\r\n"), 400, "no valid size"),
        (
            post_bytes(CHAT, "Content-Encoding: gzip\r\n", "..").into(),
            415,
            "gzip",
        ),
        (
            post_bytes(CHAT, "Content-Length: -1\r\n", "").into(),
            400,
            "not a content-length",
        ),
        (
            format!("POST / HTTP/1.1\r\nx: {}", "y".repeat(1 << 20)).into(),
            431,
            "its head is over",
        ),
        (b"\x16\x03\x01\x02\x00".into(), 400, "TLS"),
        (b"hello there\r\n\r\n".into(), 400, "not HTTP"),
    ];
    for (number, (bytes, status, expected)) in (1..).zip(cases) {
        let response = exchange(&model, bytes);
        assert_eq!(response.status, status, "{expected}");
        assert_has(&response.error(), &[expected]);
        assert_has(
            model.violations().last().unwrap(),
            &[&format!("request {number}: "), expected],
        );
    }
    assert_eq!(ask(&model, "hi"), "alive");
    assert_eq!(model.requests()[2].raw, "[]");
}

#[test]
fn the_usual_limit_is_64_mib_and_is_checked_before_the_body_is_read() {
    let head = format!(
        "POST {CHAT} HTTP/1.1\r\ncontent-length: {}\r\n\r\n",
        (64 << 20) + 1
    );
    let response = exchange(&FakeModel::builder().allow_violations().start(), head);
    assert_has(&response.error(), &["limit of 67108864 bytes"]);
}

#[test]
fn members_of_any_shape_are_survived() {
    let model = FakeModel::start([Reply::text("ok").always()]);
    let keys = [
        "role",
        "content",
        "parts",
        "type",
        "text",
        "name",
        "tools",
        "function",
        "tool_calls",
        "functionCall",
        "functionResponse",
        "response",
        "arguments",
        "output",
        "summary",
        "id",
    ];
    let words = [
        "user",
        "assistant",
        "tool",
        "tool_use",
        "tool_result",
        "namespace",
        "function_call",
        "{",
    ];
    fn any(rng: &mut fastrand::Rng, depth: u8, keys: &[&str], words: &[&str]) -> serde_json::Value {
        match rng.u8(..if depth == 0 { 3 } else { 7 }) {
            0 => [json!(null), json!(1), json!(true)][rng.usize(..3)].clone(),
            1 | 2 => words[rng.usize(..words.len())].into(),
            3 => (0..2).map(|_| any(rng, depth - 1, keys, words)).collect(),
            _ => (0..5)
                .map(|_| {
                    (
                        keys[rng.usize(..keys.len())],
                        any(rng, depth - 1, keys, words),
                    )
                })
                .collect(),
        }
    }
    let (mut rng, mut client) = (fastrand::Rng::with_seed(1), Client::dial(&model));
    for api in crate::APIS.repeat(40) {
        let list = json!([(); 2].map(|()| any(&mut rng, 3, &keys, &words)));
        let members = ["messages", "input", "contents", "tools", "system"].into_iter();
        client.write(
            members
                .fold(Post::new(api, false, ""), |post, key| {
                    post.with(key, list.clone())
                })
                .bytes(),
        );
        assert!(matches!(client.response().status, 200 | 400), "{list}");
    }
    model.allow_violations();
    assert_eq!(model.requests().len(), 160);
}

#[test]
fn one_connection_takes_many_requests_however_they_are_cut() {
    let model = FakeModel::start([Reply::from_fn(|asked| Reply::text(asked.new_text())).always()]);
    let mut client = Client::dial(&model);
    client.write(Post::new(Api::Chat, true, "streamed").bytes() + &Post::say("pipelined").bytes());
    assert!(client.response().is_whole);
    assert_eq!(client.response().text(), "pipelined");

    client.0.get_ref().set_nodelay(true).unwrap();
    Post::say("by the byte €")
        .bytes()
        .bytes()
        .for_each(|byte| client.write([byte]));
    assert_eq!(client.response().text(), "by the byte €");

    client.write(format!(
        "POST {CHAT} HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
    ));
    assert_eq!(client.head().status, 100);
    for chunk in Post::say("in chunks")
        .body
        .to_string()
        .as_bytes()
        .chunks(17)
    {
        client.write(
            [
                format!("{:x};note\r\n", chunk.len()).as_bytes(),
                chunk,
                b"\r\n",
            ]
            .concat(),
        );
    }
    client.write("0\r\ntrailer: 1\r\n\r\n");
    assert_eq!(client.response().text(), "in chunks");

    let long = "é".repeat(1 << 20);
    client.write(Post::say(&long).header("Connection", "close").bytes());
    assert!(client.response().text() == long);
    assert_eq!(client.take(1), "");
}

#[test]
fn a_stream_to_http_1_0_ends_with_the_connection() {
    let model = FakeModel::start([Reply::text("hi")]);
    let mut client = Client::dial(&model);
    client.write(
        Post::new(Api::Chat, true, "")
            .bytes()
            .replace("HTTP/1.1", "HTTP/1.0"),
    );
    assert!(!client.head().headers.contains_key("transfer-encoding"));
    let body = client.take(u64::MAX);
    assert!(
        body.starts_with("data: {") && body.ends_with("data: [DONE]\n\n"),
        "{body}"
    );
}

#[test]
fn gemini_streams_a_list_unless_asked_for_events() {
    let mut post = Post::new(Api::Gemini, true, "");
    post.path = post.path.replace("?alt=sse", "");
    let response = post.send(&FakeModel::start([Reply::text("hi")])).json();
    assert_eq!(
        response[0]["candidates"][0]["content"]["parts"],
        json!([{"text": "hi"}])
    );
}

#[test]
fn it_listens_on_loopback_until_it_is_closed() {
    let model = FakeModel::start([]);
    assert!(model.address().ip().is_loopback());
    assert_eq!(
        model.url(),
        format!("http://127.0.0.1:{}", model.address().port())
    );
    // While this is connected, no other test's model can be given the port.
    let mut open = Client::dial(&model);
    open.write("GET / HTTP/1.1\r\n\r\n");
    assert_eq!(open.response().status, 200);
    model.close();
    let refused = std::net::TcpStream::connect(model.address()).unwrap_err();
    assert_eq!(refused.kind(), std::io::ErrorKind::ConnectionRefused);
}
