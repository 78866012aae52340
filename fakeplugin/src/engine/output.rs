//! One launch's stdout. All that it writes goes through one queue, so nothing overtakes.

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};

use super::session::Session;
use crate::process::Writer;

/// How much is gathered into one write.
const BATCH: usize = 64 * 1024;

pub(crate) enum Output {
    Bytes(Vec<u8>),
    Pause(Duration),
    /// Writes for as long as the host reads.
    Endless,
    Close,
    /// Is dropped once all before it is written, or cannot be.
    Mark(#[expect(dead_code, reason = "dropping it is the signal")] oneshot::Sender<()>),
}

/// Ends only with the session, since the queue does.
pub(crate) async fn write(
    session: &Session,
    stdout: &mut Writer,
    mut queue: mpsc::UnboundedReceiver<Output>,
) {
    let (mut pending, mut is_open) = (Vec::new(), true);
    while let Some(output) = queue.recv().await {
        if let Output::Bytes(bytes) = &output {
            pending.extend_from_slice(bytes);
            if pending.len() < BATCH && !queue.is_empty() {
                continue;
            }
        }
        is_open = is_open && put(session, stdout, &pending).await;
        pending.clear();
        match output {
            Output::Pause(pause) if is_open => tokio::time::sleep(pause).await,
            Output::Endless => {
                while is_open {
                    is_open = put(session, stdout, &[b'x'; BATCH]).await;
                }
            }
            Output::Close => {
                is_open = false;
                session.excuse(session.process.close_stdout().await);
            }
            _ => {}
        }
    }
}

async fn put(session: &Session, stdout: &mut Writer, bytes: &[u8]) -> bool {
    let written = async { stdout.write_all(bytes).await.and(stdout.flush().await) }.await;
    // A host that has its reply may kill the process before that confirms the write.
    if let (Err(error), false) = (&written, session.process.has_ended()) {
        session.note(format_args!("cannot write to stdout: {error}"));
    }
    written.is_ok()
}
