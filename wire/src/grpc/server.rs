//! The server side of one connection.

use std::future::poll_fn;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::{Code, Deframer, Status, frame};

pub(super) const GRPC: &str = "application/grpc";
/// By default h2 hangs up once some 130 small frames are waiting, and a model's reply is a burst of
/// thousands. Flow control bounds them anyway.
pub(super) const SMALL_FRAME_BUDGET: usize = usize::MAX / 2;
/// Peers limit the size of headers, and a status may quote its request.
const MAX_STATUS_MESSAGE: usize = 2048;

/// Serves `stream` until the peer closes it, running `handle` as a task for each call.
///
/// Calls still in flight then see a cancellation, and are awaited. Dropping the future aborts them
/// instead. A request that is not gRPC is refused without reaching `handle`.
pub async fn serve<S, H, F>(stream: S, max_message: usize, handle: H) -> io::Result<()>
where
    S: AsyncRead + AsyncWrite + Unpin,
    H: Fn(Exchange) -> F,
    F: Future<Output = ()> + Send + 'static,
{
    let mut calls = JoinSet::new();
    let accepting = async {
        let mut connection = h2::server::Builder::new()
            // A test may cancel calls faster than h2's guard against floods of resets allows.
            .max_pending_accept_reset_streams(usize::MAX)
            .data_frame_budget(SMALL_FRAME_BUDGET)
            .handshake(stream)
            .await?;
        while let Some((request, respond)) = connection.accept().await.transpose()? {
            while calls.try_join_next().is_some() {}
            if let Some(exchange) = Exchange::accept(request, respond, max_message) {
                calls.spawn(handle(exchange));
            }
        }
        Ok::<(), h2::Error>(())
    };
    let ended = accepting.await;
    calls.join_all().await;
    match ended {
        // However the socket went away, the peer has hung up.
        Err(error) if !error.is_io() => Err(io::Error::new(io::ErrorKind::InvalidData, error)),
        _ => Ok(()),
    }
}

/// One call: its messages in both directions, and its status.
///
/// Whatever waits fails with [`Code::Cancelled`] once the peer resets the call or hangs up, and
/// with [`Code::DeadlineExceeded`] once the call's `grpc-timeout` has passed.
#[derive(Debug)]
pub struct Exchange {
    path: String,
    deadline: Option<Instant>,
    input: RecvStream,
    deframer: Deframer,
    respond: SendResponse<Bytes>,
    output: Option<SendStream<Bytes>>,
}

impl Exchange {
    fn accept(
        request: Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
        limit: usize,
    ) -> Option<Self> {
        let (head, input) = request.into_parts();
        let timeout = head.headers.get("grpc-timeout").map(parse_timeout);
        let (http_status, problem) = if !is_grpc(&head.headers) {
            (
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "the content-type is not application/grpc",
            )
        } else if head.method != Method::POST {
            (StatusCode::METHOD_NOT_ALLOWED, "the method is not POST")
        } else if timeout == Some(None) {
            (StatusCode::BAD_REQUEST, "the grpc-timeout is malformed")
        } else {
            return Some(Self {
                path: head.uri.path().to_owned(),
                deadline: timeout
                    .flatten()
                    .and_then(|timeout| Instant::now().checked_add(timeout)),
                input,
                deframer: Deframer::new(limit),
                respond,
                output: None,
            });
        };
        let mut refusal = response(trailers(Err(Status::new(Code::Internal, problem))));
        *refusal.status_mut() = http_status;
        let _peer_left = respond.send_response(refusal, true);
        None
    }

    /// The service and method, as `/package.Service/Method`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// How long until the call's deadline, if it has one.
    pub fn time_left(&self) -> Option<Duration> {
        Some(self.deadline?.saturating_duration_since(Instant::now()))
    }

    /// The next message, or `None` once the peer has closed its side. Cancelling this future loses
    /// nothing.
    pub async fn recv(&mut self) -> Result<Option<Vec<u8>>, Status> {
        loop {
            if let Some(message) = self.deframer.pop()? {
                return Ok(Some(message));
            }
            let Some(chunk) = before(self.deadline, self.input.data()).await? else {
                return self.deframer.finish().map(|()| None);
            };
            let chunk = chunk.map_err(|_| cancelled())?;
            self.input
                .flow_control()
                .release_capacity(chunk.len())
                .map_err(|_| cancelled())?;
            self.deframer.push(&chunk);
        }
    }

    /// Sends a message, waiting while the peer does not read.
    pub async fn send(&mut self, message: &[u8]) -> Result<(), Status> {
        self.send_unframed(frame(message)).await
    }

    /// Like [`send`](Self::send), for bytes that get no prefix and need not be a whole message.
    pub async fn send_unframed(&mut self, bytes: Vec<u8>) -> Result<(), Status> {
        let output = match &mut self.output {
            Some(output) => output,
            unopened => {
                let opened = self
                    .respond
                    .send_response(response(HeaderMap::new()), false);
                unopened.insert(opened.map_err(|_| cancelled())?)
            }
        };
        let mut rest = Bytes::from(bytes);
        while !rest.is_empty() {
            output.reserve_capacity(rest.len());
            while output.capacity() == 0 {
                let granted = before(
                    self.deadline,
                    poll_fn(|context| output.poll_capacity(context)),
                )
                .await?;
                granted.and_then(Result::ok).ok_or_else(cancelled)?;
            }
            let chunk = rest.split_to(output.capacity().min(rest.len()));
            output.send_data(chunk, false).map_err(|_| cancelled())?;
        }
        Ok(())
    }

    /// Waits until the call is cancelled or out of time, and says which.
    pub async fn interrupted(&mut self) -> Status {
        let reset = poll_fn(|context| match &mut self.output {
            Some(output) => output.poll_reset(context),
            None => self.respond.poll_reset(context),
        });
        before(self.deadline, reset)
            .await
            .err()
            .unwrap_or_else(cancelled)
    }

    /// Waits for `work`, unless the call is cancelled or out of time first.
    pub async fn unless_interrupted<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, Status> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            status = self.interrupted() => Err(status),
        }
    }

    /// Ends the call. If no message was sent, the status goes out with the headers.
    pub fn finish(mut self, outcome: Result<(), Status>) {
        let _peer_left = match &mut self.output {
            Some(output) => output.send_trailers(trailers(outcome)),
            None => self
                .respond
                .send_response(response(trailers(outcome)), true)
                .map(drop),
        };
    }
}

pub(super) fn is_grpc(headers: &HeaderMap) -> bool {
    let kind = headers.get(CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(GRPC.as_bytes()))
}

fn cancelled() -> Status {
    Status::new(Code::Cancelled, "the peer cancelled the call")
}

async fn before<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Result<T, Status> {
    let Some(deadline) = deadline else {
        return Ok(work.await);
    };
    let late = |_| Status::new(Code::DeadlineExceeded, "the call's deadline passed");
    timeout_at(deadline, work).await.map_err(late)
}

/// One to eight digits and a unit.
fn parse_timeout(header: &HeaderValue) -> Option<Duration> {
    let (unit, digits) = header.as_bytes().split_last()?;
    if digits.len() > 8 || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let count: u64 = str::from_utf8(digits).ok()?.parse().ok()?;
    match unit {
        b'H' => Some(Duration::from_hours(count)),
        b'M' => Some(Duration::from_mins(count)),
        b'S' => Some(Duration::from_secs(count)),
        b'm' => Some(Duration::from_millis(count)),
        b'u' => Some(Duration::from_micros(count)),
        b'n' => Some(Duration::from_nanos(count)),
        _ => None,
    }
}

fn response(mut headers: HeaderMap) -> Response<()> {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(GRPC));
    let mut response = Response::new(());
    *response.headers_mut() = headers;
    response
}

fn trailers(outcome: Result<(), Status>) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    let code = outcome.as_ref().map_or_else(|it| it.code as u16, |()| 0);
    trailers.insert("grpc-status", code.into());
    if let Err(Status { message, .. }) = outcome {
        let encoded = percent_encode(&message[..message.floor_char_boundary(MAX_STATUS_MESSAGE)]);
        let value = encoded.parse().expect("percent-encoded text is ASCII");
        trailers.insert("grpc-message", value);
    }
    trailers
}

fn percent_encode(text: &str) -> String {
    let encode = |(at, byte): (usize, u8)| match byte {
        // HTTP/2 forbids a space at either end of a value.
        b' ' if at != 0 && at + 1 != text.len() => " ".to_owned(),
        b'!'..=b'~' if byte != b'%' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().enumerate().map(encode).collect()
}
