use bytes::Bytes;
use h2::client::SendRequest;
use http::{HeaderMap, Request, StatusCode};
use rehearsal_wire::grpc::{
    Client, Code, Deframer, Exchange, Status, connection_lost, frame, serve,
};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const LIMIT: usize = 200_000;

#[test]
fn messages_survive_any_chunking() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let message =
            |random: &mut fastrand::Rng| (0..random.usize(..40)).map(|_| random.u8(..)).collect();
        let messages: Vec<Vec<u8>> = (0..random.usize(..6))
            .map(|_| message(&mut random))
            .collect();
        let stream: Vec<u8> = messages.iter().flat_map(|message| frame(message)).collect();
        let (mut deframer, mut found) = (Deframer::new(40), Vec::new());
        for chunk in stream.chunks(random.usize(1..20)) {
            deframer.push(chunk);
            found.extend(std::iter::from_fn(|| deframer.pop().unwrap()));
        }
        assert_eq!((found, deframer.finish()), (messages, Ok(())));
    }
}

#[test]
fn a_bad_prefix_is_refused_before_its_message_arrives() {
    let first = |prefix: &[u8]| {
        let mut deframer = Deframer::new(256);
        deframer.push(prefix);
        deframer.pop().map_err(|status| status.to_string())
    };
    assert_eq!(first(&[0, 0, 0, 1, 0]), Ok(None));
    assert_eq!(
        first(&[0, 0, 0, 1, 1]).unwrap_err(),
        "a message of 257 bytes is over the limit of 256 (ResourceExhausted)"
    );
    assert!(
        first(&[1, 0, 0, 0, 0])
            .unwrap_err()
            .contains("compression is not supported")
    );
}

/// A client of a server that hands each call to the test.
async fn connect() -> (
    SendRequest<Bytes>,
    UnboundedReceiver<Exchange>,
    tokio::task::JoinHandle<()>,
) {
    let (near, far) = tokio::io::duplex(1024);
    let (calls, received) = unbounded_channel();
    tokio::spawn(serve(far, LIMIT, move |exchange| {
        calls.send(exchange).unwrap();
        async {}
    }));
    let (client, connection) = h2::client::handshake(near).await.unwrap();
    (
        client,
        received,
        tokio::spawn(async { drop(connection.await) }),
    )
}

fn request() -> http::request::Builder {
    Request::post("http://plugin/pkg.Service/Method")
        .header("content-type", "application/grpc+proto")
}

fn status_of(headers: &HeaderMap) -> [&str; 2] {
    ["grpc-status", "grpc-message"].map(|name| {
        headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    })
}

#[tokio::test]
async fn a_message_larger_than_the_window_goes_both_ways() {
    let (mut client, mut calls, _connection) = connect().await;
    let (response, mut input) = client
        .send_request(request().body(()).unwrap(), false)
        .unwrap();
    let message = frame(&[7; LIMIT]);
    input.send_data(message.clone().into(), true).unwrap();
    let mut exchange = calls.recv().await.unwrap();
    assert_eq!(exchange.path(), "/pkg.Service/Method");
    tokio::spawn(async move {
        while let Some(message) = exchange.recv().await.unwrap() {
            exchange.send(&message).await.unwrap();
        }
        exchange.finish(Ok(()));
    });

    let (mut body, mut echoed) = (response.await.unwrap().into_body(), Vec::new());
    while let Some(chunk) = body.data().await.transpose().unwrap() {
        body.flow_control().release_capacity(chunk.len()).unwrap();
        echoed.extend(chunk);
    }
    assert!(echoed == message);
    assert_eq!(
        status_of(&body.trailers().await.unwrap().unwrap()),
        ["0", ""]
    );
}

#[tokio::test]
async fn an_early_failure_is_one_headers_frame_with_its_text_escaped_and_cut() {
    let (mut client, mut calls, _connection) = connect().await;
    for (message, sent) in [
        (" 5% é\n ".to_owned(), "%205%25 %C3%A9%0A%20".to_owned()),
        ("x".repeat(2049), "x".repeat(2048)),
    ] {
        let (response, _input) = client
            .send_request(request().body(()).unwrap(), false)
            .unwrap();
        calls
            .recv()
            .await
            .unwrap()
            .finish(Err(Status::new(Code::Unauthenticated, message)));
        let response = response.await.unwrap();
        assert_eq!(status_of(response.headers()), ["16", &sent]);
        assert!(response.body().is_end_stream());
    }
}

#[tokio::test]
async fn input_that_ends_inside_a_message_is_an_error() {
    let (mut client, mut calls, _connection) = connect().await;
    let (_response, mut input) = client
        .send_request(request().body(()).unwrap(), false)
        .unwrap();
    input
        .send_data(frame(b"hello")[..7].to_vec().into(), true)
        .unwrap();
    let cut = calls.recv().await.unwrap().recv().await.unwrap_err();
    assert_eq!(
        cut,
        Status::new(Code::Internal, "the input ended 7 bytes into a message")
    );
}

#[tokio::test]
async fn a_reset_or_a_hang_up_cancels_whatever_waits() {
    for hangs_up in [false, true] {
        let (mut client, mut calls, connection) = connect().await;
        let (_response, mut input) = client
            .send_request(request().body(()).unwrap(), false)
            .unwrap();
        let mut exchange = calls.recv().await.unwrap();
        // The client reads nothing, so this send is still waiting when the client leaves.
        let unread = vec![0; LIMIT];
        let leave = async {
            if hangs_up {
                connection.abort()
            } else {
                input.send_reset(h2::Reason::CANCEL)
            }
        };
        let (sent, ()) = tokio::join!(biased; exchange.send(&unread), leave);
        let codes = [
            sent.unwrap_err(),
            exchange.recv().await.unwrap_err(),
            exchange.interrupted().await,
        ];
        assert_eq!(
            codes.map(|status| status.code),
            [Code::Cancelled; 3],
            "hangs_up: {hangs_up}"
        );
    }
}

#[tokio::test]
async fn a_deadline_interrupts_whatever_waits() {
    let (mut client, mut calls, _connection) = connect().await;
    let _call = client
        .send_request(
            request().header("grpc-timeout", "1m").body(()).unwrap(),
            false,
        )
        .unwrap();
    let mut exchange = calls.recv().await.unwrap();
    assert_eq!(
        exchange.recv().await.unwrap_err().code,
        Code::DeadlineExceeded
    );
    assert_eq!(exchange.interrupted().await.code, Code::DeadlineExceeded);
}

#[tokio::test]
async fn what_is_not_grpc_never_reaches_the_handler() {
    let (mut client, mut calls, _connection) = connect().await;
    for (request, status, problem) in [
        (
            Request::post("http://plugin/"),
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "content-type",
        ),
        (
            request().method("GET"),
            StatusCode::METHOD_NOT_ALLOWED,
            "not POST",
        ),
        (
            request().header("grpc-timeout", "5s"),
            StatusCode::BAD_REQUEST,
            "grpc-timeout",
        ),
        (
            request().header("grpc-timeout", "100000000H"),
            StatusCode::BAD_REQUEST,
            "grpc-timeout",
        ),
    ] {
        let response = client
            .send_request(request.body(()).unwrap(), true)
            .unwrap()
            .0
            .await
            .unwrap();
        assert_eq!(response.status(), status);
        assert!(
            status_of(response.headers())[1].contains(problem),
            "{response:?}"
        );
    }
    let _longest = client.send_request(
        request()
            .header("grpc-timeout", "99999999H")
            .body(())
            .unwrap(),
        true,
    );
    assert_eq!(calls.recv().await.unwrap().recv().await, Ok(None));
    assert!(calls.is_empty());
}

#[tokio::test]
async fn a_peer_that_does_not_speak_http2_is_an_error_and_one_that_leaves_is_not() {
    let (mut near, far) = tokio::io::duplex(1024);
    near.write_all(b"GET / HTTP/1.1\r\nHost: plugin\r\n\r\n")
        .await
        .unwrap();
    let error = serve(far, LIMIT, |_| async {}).await.unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::InvalidData);

    let (near, far) = tokio::io::duplex(1024);
    drop(near);
    assert!(serve(far, LIMIT, |_| async {}).await.is_ok());
}

#[tokio::test]
async fn our_client_carries_a_deadline_messages_and_a_status_and_notices_a_lost_connection() {
    let (near, far) = tokio::io::duplex(1024);
    let (calls, mut received) = unbounded_channel();
    let server = tokio::spawn(serve(far, LIMIT, move |exchange| {
        calls.send(exchange).unwrap();
        async {}
    }));
    let (client, connection) = Client::connect(near, "plugin", LIMIT).await.unwrap();
    tokio::spawn(connection);

    let hour = std::time::Duration::from_hours(1);
    let mut call = client.call("/a.B/C", Some(hour)).await.unwrap();
    call.send(&[7; LIMIT]);
    call.end_input();
    let mut exchange = received.recv().await.unwrap();
    assert!(exchange.time_left().is_some_and(|left| left <= hour));
    let failure = Status::new(Code::Aborted, " 100% né ");
    let echo = async {
        let message = exchange.recv().await.unwrap().unwrap();
        assert_eq!(exchange.recv().await, Ok(None));
        exchange.send(&message).await.unwrap();
        exchange.finish(Err(failure.clone()));
    };
    assert_eq!(tokio::join!(call.recv(), echo).0, Ok(Some(vec![7; LIMIT])));
    assert_eq!(call.recv().await, Err(failure));

    let mut call = client.call("/a.B/C", None).await.unwrap();
    let unanswered = received.recv().await.unwrap();
    assert_eq!(unanswered.time_left(), None);
    server.abort();
    assert_eq!(call.recv().await, Err(connection_lost()));
}
