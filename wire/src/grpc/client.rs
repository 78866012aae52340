//! The client side of one connection.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{Reason, RecvStream, SendStream};
use http::header::{CONTENT_TYPE, TE};
use http::response::Parts;
use http::{HeaderMap, HeaderValue, Request};
use percent_encoding::percent_decode;
use tokio::io::{AsyncRead, AsyncWrite};

use super::server::{GRPC, SMALL_FRAME_BUDGET, is_grpc};
use super::{Code, Deframer, Status, frame};

/// A `grpc-timeout` has at most eight digits.
const LONGEST_TIMEOUT: u128 = 99_999_999;
/// Far above that of a stream, so that a call which is not being read holds up no other.
const CONNECTION_WINDOW: u32 = 16 << 20;
/// A stream's whole window. A fake writes one frame for each turn of a thread that it shares.
const FRAME_BYTES: u32 = 64 << 10;

/// Makes calls on one connection.
#[derive(Clone, Debug)]
pub struct Client {
    sender: SendRequest<Bytes>,
    authority: String,
    max_message: usize,
}

/// What a call fails with when its connection ends.
pub fn connection_lost() -> Status {
    Status::new(Code::Unavailable, "the connection to the server was lost")
}

impl Client {
    /// Also gives the connection, which has to be polled, and ends when it closes.
    pub async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
        stream: S,
        authority: &str,
        max_message: usize,
    ) -> io::Result<(Self, impl Future<Output = ()> + use<S>)> {
        let (sender, connection) = h2::client::Builder::new()
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .data_frame_budget(SMALL_FRAME_BUDGET)
            .handshake(stream)
            .await
            .map_err(io::Error::other)?;
        let client = Self {
            sender,
            authority: authority.to_owned(),
            max_message,
        };
        // Its calls learn of a failure by themselves.
        Ok((client, async { drop(connection.await) }))
    }

    /// Begins a call of `path`, which is `/package.Service/Method`.
    pub async fn call(&self, path: &str, timeout: Option<Duration>) -> Result<Outgoing, Status> {
        let mut request = Request::post(format!("http://{}{path}", self.authority))
            .header(CONTENT_TYPE, GRPC)
            .header(TE, "trailers");
        if let Some(timeout) = timeout {
            let millis = timeout.as_micros().div_ceil(1000).min(LONGEST_TIMEOUT);
            request = request.header("grpc-timeout", format!("{millis}m"));
        }
        let request = request
            .body(())
            .map_err(|error| Status::new(Code::Internal, error.to_string()))?;
        let mut sender = self.sender.clone().ready().await.map_err(broken)?;
        let (response, output) = sender.send_request(request, false).map_err(broken)?;
        Ok(Outgoing {
            output,
            input: Input::Awaited(response),
            deframer: Deframer::new(self.max_message),
        })
    }
}

/// One call that we made. Dropping it before its end cancels it.
#[derive(Debug)]
pub struct Outgoing {
    output: SendStream<Bytes>,
    input: Input,
    deframer: Deframer,
}

#[derive(Debug)]
enum Input {
    Awaited(ResponseFuture),
    Open(RecvStream),
    Ended(Result<(), Status>),
}

impl Outgoing {
    /// Queues a message. If the call is over, [`recv`](Self::recv) says why.
    pub fn send(&mut self, message: &[u8]) {
        let _ = self.output.send_data(frame(message).into(), false);
    }

    /// Queues the last message, and closes our side in the same frame, as Go's client does.
    pub fn send_last(&mut self, message: &[u8]) {
        let _ = self.output.send_data(frame(message).into(), true);
    }

    /// Closes our side, unless it is closed.
    pub fn end_input(&mut self) {
        let _ = self.output.send_data(Bytes::new(), true);
    }

    /// The next message, or `None` once the call has succeeded. Cancelling this future loses
    /// nothing.
    pub async fn recv(&mut self) -> Result<Option<Vec<u8>>, Status> {
        loop {
            if let Some(message) = self.deframer.pop()? {
                return Ok(Some(message));
            }
            match &mut self.input {
                Input::Awaited(response) => {
                    let (head, body) = response.await.map_err(broken)?.into_parts();
                    let ended = foreign(&head).or_else(|| outcome(&head.headers));
                    self.input = ended.map_or(Input::Open(body), Input::Ended);
                }
                Input::Open(body) => match body.data().await.transpose().map_err(broken)? {
                    Some(chunk) => {
                        let _only_if_over = body.flow_control().release_capacity(chunk.len());
                        self.deframer.push(&chunk);
                    }
                    None => {
                        let trailers = body.trailers().await.map_err(broken)?.unwrap_or_default();
                        let missing = Status::new(Code::Internal, "the server sent no grpc-status");
                        self.input = Input::Ended(outcome(&trailers).unwrap_or(Err(missing)));
                    }
                },
                Input::Ended(outcome) => {
                    return outcome.clone().and(self.deframer.finish()).map(|()| None);
                }
            }
        }
    }
}

fn broken(error: h2::Error) -> Status {
    if error.is_reset() && error.reason() == Some(Reason::CANCEL) {
        Status::new(Code::Cancelled, error.to_string())
    } else if error.is_reset() {
        Status::new(Code::Internal, error.to_string())
    } else if error.is_library() {
        let problem = format!("the server broke the rules of HTTP/2: {error}");
        Status::new(Code::Unavailable, problem)
    } else {
        connection_lost()
    }
}

/// Go's client refuses a response that is not marked as gRPC, whatever it holds.
fn foreign(head: &Parts) -> Option<Result<(), Status>> {
    (!is_grpc(&head.headers)).then(|| {
        let status = head.status;
        let problem = format!("the response, {status}, lacks the content-type {GRPC}");
        Err(Status::new(Code::Unknown, problem))
    })
}

fn outcome(headers: &HeaderMap) -> Option<Result<(), Status>> {
    let number = headers
        .get("grpc-status")?
        .to_str()
        .ok()
        .and_then(|text| text.parse().ok());
    // As gRPC asks, what is not a valid escape stays as it is.
    let decode = |text: &HeaderValue| {
        percent_decode(text.as_bytes())
            .decode_utf8_lossy()
            .into_owned()
    };
    let message = headers.get("grpc-message").map(decode);
    Some(match number {
        Some(0) => Ok(()),
        _ => Err(Status::new(
            number.map_or(Code::Unknown, Code::from_number),
            message.unwrap_or_default(),
        )),
    })
}
