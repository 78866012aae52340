//! One launch's stdout.

use rehearsal_wire::framing::{Framing, length_header};
use tokio::io::AsyncWriteExt;

use crate::Fault;
use crate::engine::session::Session;
use crate::engine::shape;
use crate::engine::transport::{Output, Queue, Reply};
use crate::process::{Process, Writer};

/// How much is gathered into one write.
const BATCH: usize = 64 * 1024;

struct Stdout<'a> {
    session: &'a Session,
    writer: &'a mut Writer,
    pending: Vec<u8>,
    is_open: bool,
}

/// Ends only with the session, since the queue does.
pub(super) async fn write(
    session: &Session,
    process: &Process,
    writer: &mut Writer,
    mut queue: Queue,
) {
    let framing = session.dialect().framing();
    let mut stdout = Stdout {
        session,
        writer,
        pending: Vec::new(),
        is_open: true,
    };
    while let Some(output) = queue.recv().await {
        match output {
            Output::Message(text) => stdout.pending.append(&mut framing.frame(text.as_bytes())),
            Output::Framed(mut bytes) | Output::Act(Fault::Noise(mut bytes)) => {
                stdout.pending.append(&mut bytes)
            }
            Output::Reply(reply) => stdout.reply(reply, framing).await,
            Output::Act(Fault::EndlessLine) => {
                while stdout.flush().await {
                    stdout.pending.resize(BATCH, b'x');
                }
            }
            Output::Act(Fault::CloseStdout) => {
                stdout.flush().await;
                stdout.is_open = false;
                session.excuse(process.close_stdout().await);
            }
            Output::Act(_) => {}
            Output::Mark(_) => _ = stdout.flush().await,
        }
        if stdout.pending.len() >= BATCH || queue.is_empty() {
            stdout.flush().await;
        }
    }
}

impl Stdout<'_> {
    async fn reply(&mut self, reply: Reply, framing: Framing) {
        let frame = frame(&reply, framing);
        let (parts, pause) = shape::paced(&frame, &reply.faults);
        for (index, part) in parts.into_iter().enumerate() {
            if index > 0 && self.flush().await {
                tokio::time::sleep(pause).await;
            }
            self.pending.extend_from_slice(part);
        }
    }

    /// Says whether stdout is still open.
    async fn flush(&mut self) -> bool {
        if self.is_open && !self.pending.is_empty() {
            let written = self.writer.write_all(&self.pending).await;
            let written = written.and(self.writer.flush().await);
            // A host that has its reply may kill the process before that confirms the write.
            if let (Err(error), false) = (&written, self.session.transport.has_ended()) {
                (self.session).note(format_args!("cannot write to stdout: {error}"));
            }
            self.is_open = written.is_ok();
        }
        self.pending.clear();
        self.is_open
    }
}

fn frame(Reply { body, faults, .. }: &Reply, framing: Framing) -> Vec<u8> {
    let (mut head, mut tail) = match framing {
        Framing::Lines => (String::new(), "\n"),
        Framing::ContentLength => (length_header(body.len()), ""),
    };
    for fault in faults {
        match fault {
            Fault::WrongLength(off) => {
                head = length_header((body.len() as i64).saturating_add(*off))
            }
            Fault::Length(text) => head = length_header(text),
            Fault::MissingLength => head = "Content-Type: application/json\r\n\r\n".into(),
            Fault::Unframed => (head, tail) = (String::new(), "\n"),
            Fault::BareLf => head = head.replace('\r', ""),
            Fault::Crlf => tail = "\r\n",
            _ => {}
        }
    }
    let mut body = &body[..];
    if faults.contains(&Fault::CutFrame) {
        (body, tail) = (&body[..body.len() / 2], "");
    }
    [shape::bom(faults), head.as_bytes(), body, tail.as_bytes()].concat()
}
