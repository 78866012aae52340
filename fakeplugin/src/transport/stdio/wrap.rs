//! A real plugin behind the fake.

use rehearsal_support::error::Context;
use rehearsal_support::journal::quote;
use rehearsal_support::{Error, runtime};
use rehearsal_wire::framing::{Decoder, Piece};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

use super::Stdio;
use crate::engine::intake::LONGEST_INPUT;
use crate::engine::real::{Input, Real};
use crate::engine::session::Session;
use crate::engine::transport::Output;
use crate::process::Process;
use crate::wrapped::{CANNOT_RUN, Channel, pass_on};

impl Session {
    /// Runs the real plugin, if there is one, and ends as it does.
    pub(super) async fn front_real_plugin(
        &self,
        stdio: &Stdio,
        mut input: mpsc::UnboundedReceiver<Input>,
    ) {
        let (Some(wrapped), Some(real), Process::StandIn(remote)) =
            (&self.script.wrapped, &self.real, &stdio.process)
        else {
            return;
        };
        let started = async {
            let (input, stdin) = std::io::pipe().context(|| "cannot make a pipe")?;
            let stdin =
                pipe::Sender::from_owned_fd(stdin.into()).context(|| "cannot watch a pipe")?;
            let (children, workers) = (&self.script.children, &self.script.workers);
            let running = wrapped.start(remote, Channel::Stdin(input.into()), children, workers);
            Ok::<_, Error>((running.await?, stdin))
        };
        let ((child, [stdout, stderr]), mut stdin) = match started.await {
            Ok(running) => running,
            Err(error) => {
                self.script.journal.fail(error.to_string());
                return stdio.process.exit(CANNOT_RUN);
            }
        };
        self.note(format_args!("runs the real plugin as pid {}", child.pid()));

        runtime::spawn(async move {
            while let Some(Some(bytes)) = input.recv().await
                && stdin.write_all(&bytes).await.is_ok()
            {}
        });

        let (status, ..) = tokio::join!(
            child.ended(),
            self.pass_output(real, stdout),
            pass_on(stderr, &stdio.stderr)
        );
        real.forget_calls();
        self.begin_leaving();
        self.is_leaving.closed().await;
        self.outlet.flushed().await;
        self.excuse(stdio.process.end_as(status).await);
    }

    async fn pass_output(&self, real: &Real, mut stdout: pipe::Receiver) {
        let mut decoder = Decoder::new(self.dialect().framing(), LONGEST_INPUT);
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(len @ 1..) = stdout.read(&mut buffer).await {
            decoder.feed(&buffer[..len]);
            while let Some(piece) = decoder.next_piece() {
                self.pass_piece(real, piece).await;
            }
            // So that a host which does not read holds the real plugin up too.
            self.outlet.flushed().await;
        }
        if let Some(piece) = decoder.finish() {
            self.pass_piece(real, piece).await;
        }
    }

    async fn pass_piece(&self, real: &Real, piece: Piece) {
        let Some(message) = piece
            .body()
            .and_then(|body| serde_json::from_slice::<Value>(body).ok())
        else {
            self.note(format_args!(
                "passes on {}, which is no message",
                quote(&piece.raw[..piece.raw.len().min(1000)])
            ));
            return self.outlet.put(Output::Framed(piece.raw));
        };
        let id = self.dialect().replies_to(&message).map(Value::to_string);
        let awaited = id.and_then(|id| real.take_awaited(&id));
        match awaited {
            Some(call) => {
                let _ = call.send((message, Some(piece.raw)));
                // Its task goes first, so that the reply keeps its place unless a fault moves it.
                tokio::task::yield_now().await;
            }
            None => {
                self.record_sent(&message);
                self.outlet.put(Output::Framed(piece.raw));
            }
        }
    }
}
