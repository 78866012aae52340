//! Turning what a launch puts out for a request into one JSON object, or into an event stream.

use std::future::pending;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rehearsal_support::lock;
use rehearsal_wire::jsonrpc::INVALID_PARAMS;
use rehearsal_wire::mcp::http::{EVENT_STREAM, JSON, SESSION_HEADER, status_of};
use tokio::sync::mpsc::error::TryRecvError;

use super::launch::{Interrupted, Launch};
use super::writer::{BATCH, Writer};
use crate::Fault;
use crate::engine::shape;
use crate::engine::transport::{Outlet, Output, Queue, Reply};

/// What a request is, as far as its response has to know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Notifications and responses, which get no reply.
    Accept,
    Initialize,
    Legacy,
    Modern {
        has_meta: bool,
    },
    /// A GET for the server's own messages.
    Listen,
}

pub(super) struct Response {
    launch: Arc<Launch>,
    purpose: Purpose,
    queue: Queue,
    /// On a resumed stream events have ids: the last event's data and id.
    last_event: Option<(Vec<u8>, String)>,
    is_kept_open: bool,
}

/// A response that breaks off is whole. `None` if the connection can carry no more.
type Step = Option<ControlFlow<()>>;

impl Response {
    pub(super) fn new(launch: Arc<Launch>, purpose: Purpose, queue: Queue) -> Self {
        Self {
            launch,
            purpose,
            queue,
            last_event: None,
            is_kept_open: false,
        }
    }

    pub(super) fn resumed(launch: Arc<Launch>, rest: Interrupted) -> Self {
        let purpose = if rest.is_standing {
            Purpose::Listen
        } else {
            Purpose::Legacy
        };
        Self {
            last_event: Some(Default::default()),
            ..Self::new(launch, purpose, rest.queue)
        }
    }

    /// `None` if the connection can carry no more.
    pub(super) async fn send(mut self, writer: &mut Writer<'_>) -> Option<()> {
        let sent = self.write_all(writer).await;
        let has_call_under_way = !self.queue.is_closed();
        self.queue.close();
        if has_call_under_way {
            self.launch.session.cancel_abandoned();
        }
        sent
    }

    async fn write_all(&mut self, writer: &mut Writer<'_>) -> Option<()> {
        if self.last_event.is_some() {
            self.begin_stream(writer, &[]);
        }
        while let Some(output) = next(&mut self.queue, writer, pending()).await? {
            if self.write(output, writer).await?.is_break() {
                return Some(());
            }
        }
        if self.purpose == Purpose::Accept {
            return writer.status(202).await;
        }
        self.begin_stream(writer, &[]);
        if self.purpose == Purpose::Listen {
            let launch = self.launch.clone();
            let mut standing = writer.await_while_open(launch.standing.lock()).await?;
            while let Some(output) = next(&mut standing, writer, launch.ended()).await? {
                if self.write(output, writer).await?.is_break() {
                    return Some(());
                }
            }
        }
        if self.is_kept_open {
            writer.await_while_open(pending::<()>()).await?;
        }
        writer.finish().await
    }

    async fn write(&mut self, output: Output, writer: &mut Writer<'_>) -> Step {
        match output {
            Output::Message(text) => self.event(text.as_bytes(), &[], writer).await.map(Continue),
            Output::Reply(reply) => self.reply(reply, writer).await,
            Output::Act(fault) => self.act(fault, writer).await,
            Output::Framed(bytes) => self.act(Fault::Noise(bytes), writer).await,
            Output::Mark(_) => writer.flush().await.map(Continue),
        }
    }

    async fn act(&mut self, fault: Fault, writer: &mut Writer<'_>) -> Step {
        if fault.needs_stream() {
            self.begin_stream(writer, &[]);
        }
        match fault {
            Fault::Status(_) | Fault::Redirect(_) if writer.is_streaming => self.too_late(&fault),
            Fault::Status(status) => return writer.status(status).await.map(Break),
            Fault::Redirect(to) => {
                return writer.whole(307, ("location", &to), "").await.map(Break);
            }
            Fault::Noise(bytes) => writer.body(&bytes, &[]).await?,
            Fault::EndlessLine => {
                writer.body(b"data: ", &[]).await?;
                loop {
                    writer.body(&vec![b'x'; BATCH], &[]).await?;
                }
            }
            Fault::KeepOpen => self.is_kept_open = true,
            Fault::EndStream => return writer.finish().await.map(Break),
            Fault::Interrupt(retry) => return self.interrupt(retry, writer).await.map(Break),
            Fault::Disconnect | Fault::StopServing => return writer.flush().await.and(None),
            _ => {}
        }
        Some(Continue(()))
    }

    async fn interrupt(&mut self, retry: Duration, writer: &mut Writer<'_>) -> Option<()> {
        let id = self.new_event_id();
        let event = format!("id: {id}\nretry: {}\ndata:\n\n", retry.as_millis());
        let rest = Interrupted {
            queue: std::mem::replace(&mut self.queue, Outlet::new().1),
            is_standing: self.purpose == Purpose::Listen,
            at: Instant::now(),
            retry,
        };
        lock(&self.launch.interrupted).insert(id, rest);
        writer.body(event.as_bytes(), &[]).await?;
        writer.finish().await
    }

    async fn reply(&mut self, reply: Reply, writer: &mut Writer<'_>) -> Step {
        let faults = &reply.faults;
        let is_of_events =
            |it: &Fault| matches!(it, Fault::Crlf | Fault::DataLines | Fault::Duplicate);
        if !writer.is_streaming && !faults.iter().any(is_of_events) {
            return self.json(reply, writer).await.map(Break);
        }
        for fault in faults {
            match fault {
                Fault::ContentType(_) | Fault::BareLf if !writer.is_streaming => {}
                Fault::ContentType(_) | Fault::BareLf | Fault::Unframed => self.too_late(fault),
                Fault::WrongLength(_) | Fault::Length(_) | Fault::MissingLength => {
                    self.too_late(fault)
                }
                _ => {}
            }
        }
        self.begin_stream(writer, faults);
        self.event(&reply.body, faults, writer).await.map(Continue)
    }

    async fn json(&self, reply: Reply, writer: &mut Writer<'_>) -> Option<()> {
        let Reply {
            mut body,
            error_code,
            faults,
        } = reply;
        if faults.contains(&Fault::CutFrame) {
            body.truncate(body.len() / 2);
        }
        body.splice(..0, shape::bom(&faults).iter().copied());
        let wrong_length = faults.iter().rev().find_map(|fault| match fault {
            Fault::WrongLength(off) => Some((body.len() as i64).saturating_add(*off).to_string()),
            Fault::Length(text) => Some(text.clone()),
            Fault::MissingLength | Fault::Unframed => Some(String::new()),
            _ => None,
        });
        // After a wrong length, nobody could tell where the next response starts.
        writer.is_last |= wrong_length.is_some();
        let status = match (self.purpose, error_code) {
            (Purpose::Modern { has_meta: true }, Some(INVALID_PARAMS)) => None,
            (Purpose::Modern { .. }, Some(code)) => status_of(code),
            _ => None,
        };
        // A host that tries a refused handshake again has no session to name.
        let session_id = error_code.map_or_else(|| self.new_session_id(), |_| String::new());
        if !faults.contains(&Fault::Unframed) {
            let headers = [
                ("content-type", content_type(&faults, JSON)),
                (
                    "content-length",
                    &wrong_length.unwrap_or_else(|| body.len().to_string()),
                ),
                (SESSION_HEADER, &session_id),
            ];
            writer.head(status.unwrap_or(200), &headers, head_line_end(&faults));
        }
        writer.body(&body, &faults).await?;
        writer.finish().await
    }

    async fn event(
        &mut self,
        data: &[u8],
        faults: &[Fault],
        writer: &mut Writer<'_>,
    ) -> Option<()> {
        self.begin_stream(writer, &[]);
        let line_end = if faults.contains(&Fault::Crlf) {
            "\r\n"
        } else {
            "\n"
        };
        let mut lines = Vec::from_iter(data.split(|&byte| byte == b'\n'));
        if faults.contains(&Fault::DataLines) && lines[0].len() > 1 {
            // Just inside the outer bracket, a line's end is white space.
            let (bracket, rest) = lines[0].split_at(1);
            lines.splice(..1, [bracket, rest]);
        }
        let mut frame = shape::bom(faults).to_vec();
        if let Some(id) = self.event_id(data) {
            frame.extend(format!("id: {id}{line_end}").bytes());
        }
        for line in lines {
            frame.extend([b"data: ", line, line_end.as_bytes()].concat());
        }
        frame.extend(line_end.bytes());
        if faults.contains(&Fault::CutFrame) {
            frame.truncate(frame.len() / 2);
        }
        writer.body(&frame, faults).await
    }

    /// An event that is sent twice in a row is replayed, and keeps its id.
    fn event_id(&mut self, data: &[u8]) -> Option<String> {
        if self.last_event.as_ref()?.0 != data {
            self.last_event = Some((data.to_vec(), self.new_event_id()));
        }
        self.last_event.as_ref().map(|(_, id)| id.clone())
    }

    fn new_event_id(&self) -> String {
        format!(
            "event-{}",
            self.launch.events.fetch_add(1, Ordering::SeqCst) + 1
        )
    }

    /// Empty unless this response opens the session.
    fn new_session_id(&self) -> String {
        match self.purpose {
            Purpose::Initialize => self.launch.session_id(),
            _ => String::new(),
        }
    }

    fn begin_stream(&self, writer: &mut Writer<'_>, faults: &[Fault]) {
        if !writer.is_streaming {
            let headers = [
                ("content-type", content_type(faults, EVENT_STREAM)),
                (SESSION_HEADER, &self.new_session_id()),
            ];
            writer.begin_stream(&headers, head_line_end(faults));
        }
    }

    /// A fault that is on record, and has no effect, would let a test pass for nothing.
    fn too_late(&self, fault: &Fault) {
        let why = format!(
            "the fault {fault} could not be committed, since the response is an event stream"
        );
        self.launch.session.script.journal.fail(why);
    }
}

/// The next output, or `Some(None)` once there can be none or `end` has come.
async fn next(
    queue: &mut Queue,
    writer: &mut Writer<'_>,
    end: impl Future<Output = ()>,
) -> Option<Option<Output>> {
    match queue.try_recv() {
        Ok(output) => Some(Some(output)),
        Err(TryRecvError::Disconnected) => Some(None),
        Err(TryRecvError::Empty) => {
            let output = async {
                tokio::select! {
                    biased;
                    output = queue.recv() => output,
                    () = end => None,
                }
            };
            writer.await_while_open(output).await
        }
    }
}

fn content_type<'f>(faults: &'f [Fault], usual: &'f str) -> &'f str {
    let chosen = faults.iter().rev().find_map(|fault| match fault {
        Fault::ContentType(chosen) => Some(&**chosen),
        _ => None,
    });
    chosen.unwrap_or(usual)
}

fn head_line_end(faults: &[Fault]) -> &'static str {
    if faults.contains(&Fault::BareLf) {
        "\n"
    } else {
        "\r\n"
    }
}
