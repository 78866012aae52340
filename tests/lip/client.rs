//! A gRPC client that shares no code with our server but `h2`: tonic, with messages as plain bytes.
//! Other test binaries include this file by its path.

#![allow(dead_code, reason = "each binary uses its own share of this")]

use std::net::{Shutdown, SocketAddr};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BufMut};
use hyper::body::Incoming;
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper::http::uri::PathAndQuery;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::body::Body;
use tonic::client::{Grpc, GrpcService};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::{CancellationHandle, Request, Status, Streaming};

/// One connection, which like the real host's is never made again. Dropping it hangs up.
pub(crate) struct Client {
    grpc: Grpc<Connection>,
    /// A copy of the socket, of either family, to shut down.
    socket: UnixStream,
}

impl Client {
    pub(crate) async fn over(socket: UnixStream) -> Self {
        Self::try_over(socket).await.unwrap()
    }

    /// For a plugin that may be dead already.
    pub(crate) async fn try_over(socket: UnixStream) -> hyper::Result<Self> {
        socket.set_nonblocking(true).unwrap();
        Self::new(tokio::net::UnixStream::from_std(socket).unwrap()).await
    }

    pub(crate) async fn dial(address: SocketAddr) -> Self {
        let stream = tokio::net::TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self::new(stream).await.unwrap()
    }

    async fn new(
        stream: impl AsyncRead + AsyncWrite + AsFd + Unpin + Send + 'static,
    ) -> hyper::Result<Self> {
        let socket = stream.as_fd().try_clone_to_owned().unwrap().into();
        let (sender, connection) = handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
        let grpc = Grpc::with_origin(Connection(sender), "http://backendplugin".parse().unwrap());
        tokio::spawn(connection);
        Ok(Self { grpc, socket })
    }

    pub(crate) async fn call(&self, method: &str, message: &[u8]) -> Result<Vec<u8>, Status> {
        self.call_with(method, Request::new(message.to_vec())).await
    }

    pub(crate) async fn call_with(
        &self,
        method: &str,
        request: Request<Vec<u8>>,
    ) -> Result<Vec<u8>, Status> {
        Ok(
            answered(self.grpc.clone().unary(request, path(method), Raw))
                .await?
                .into_inner(),
        )
    }

    /// Every message of the reply. Of a unary call's, tonic gives only the first.
    pub(crate) async fn call_for_all(&self, method: &str, message: &[u8]) -> Vec<Vec<u8>> {
        let (mut grpc, request) = (self.grpc.clone(), Request::new(message.to_vec()));
        let response = answered(grpc.server_streaming(request, path(method), Raw)).await;
        let (mut output, mut messages) = (response.unwrap().into_inner(), Vec::new());
        while let Some(message) = answered(output.message()).await.unwrap() {
            messages.push(message);
        }
        messages
    }

    /// Sends the first frame of an Execute, and keeps the input open as the real host does.
    pub(crate) async fn execute(&self, first: &[u8]) -> Result<Execute, Status> {
        let (input, frames) = unbounded_channel();
        input.send(first.to_vec()).unwrap();
        let mut request = Request::new(UnboundedReceiverStream::new(frames));
        let reset = request.cancellation_handle();
        let response = answered(self.grpc.clone().streaming(request, path("Execute"), Raw)).await?;
        Ok(Execute {
            input: Some(input),
            output: response.into_inner(),
            reset,
        })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _already_closed = self.socket.shutdown(Shutdown::Both);
    }
}

#[derive(Debug)]
pub(crate) struct Execute {
    input: Option<UnboundedSender<Vec<u8>>>,
    output: Streaming<Vec<u8>>,
    reset: CancellationHandle,
}

impl Execute {
    pub(crate) fn send(&self, frame: &[u8]) {
        self.input.as_ref().unwrap().send(frame.to_vec()).unwrap();
    }

    pub(crate) fn end_input(&mut self) {
        self.input = None;
    }

    /// Sends RST_STREAM. The input has to be open still.
    pub(crate) fn reset(&self) {
        self.reset.clone().cancel();
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>, Status> {
        answered(self.output.message()).await
    }

    /// The frames still to come, and the status if the call fails.
    pub(crate) async fn rest(mut self) -> (Vec<Vec<u8>>, Option<Status>) {
        let mut frames = Vec::new();
        loop {
            match self.next().await {
                Ok(Some(frame)) => frames.push(frame),
                end => return (frames, end.err()),
            }
        }
    }
}

fn path(method: &str) -> PathAndQuery {
    format!("/golip.backendplugin.v1.BackendPlugin/{method}")
        .parse()
        .unwrap()
}

/// Turns a hang into a failure, which also prints the fake's journal.
async fn answered<T>(answer: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), answer)
        .await
        .expect("the plugin should answer")
}

#[derive(Clone)]
struct Connection(SendRequest<Body>);

impl GrpcService<Body> for Connection {
    type ResponseBody = Incoming;
    type Error = hyper::Error;
    type Future = Pin<Box<dyn Future<Output = hyper::Result<hyper::Response<Incoming>>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: hyper::Request<Body>) -> Self::Future {
        Box::pin(self.0.send_request(request))
    }
}

struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Vec<u8>;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Vec<u8>>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining()).to_vec()))
    }
}
