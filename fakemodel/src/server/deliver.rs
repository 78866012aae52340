//! Writing a response, with its pauses and holds.

use std::io::Write;
use std::sync::Arc;

use rehearsal_wire::http::Connection;
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;

use super::response::{Ending, Response, reason};
use crate::Answer;
use crate::journal::received::Received;
use crate::journal::{Event, Journal};

/// A write of up to this size is taken at once.
const SURELY_TAKEN: usize = 32 * 1024;
/// More than any framing after a reply's last word, so that no caller has the reply without these.
const LAST_BYTES: usize = 16;

struct Sending<'a> {
    connection: &'a mut Connection,
    journal: &'a Journal,
    received: &'a Arc<Received>,
    /// Whatever needs no pause between goes in one write.
    unsent: Vec<u8>,
    /// The answer, until the journal has heard that it is under way.
    unannounced: Option<&'a Answer>,
}

/// Says whether the connection can take another request.
pub(super) async fn send(
    connection: &mut Connection,
    journal: &Journal,
    received: &Arc<Received>,
    response: Response,
    is_last: bool,
) -> bool {
    let mut sending = Sending {
        connection,
        journal,
        received,
        unsent: Vec::with_capacity(2048),
        unannounced: Some(&response.answer),
    };
    let is_sent = sending.send(&response, is_last).await.is_some();
    if !is_sent {
        let note = format!("#{} was given up by the caller", received.number);
        journal.push(Event::Note(note));
    }
    is_sent && response.ending == Ending::Whole
}

impl Sending<'_> {
    /// `None` if the caller left.
    async fn send(&mut self, response: &Response, is_last: bool) -> Option<()> {
        let head = &self.received.head;
        let has_body = head.method != "HEAD" && !matches!(response.answer.status, 204 | 304);
        let is_chunked = response.len.is_none() && !head.is_http_1_0;
        self.pass_holds(response, None).await?;
        if let Some(delay) = response.delay {
            self.pause(sleep(delay)).await?;
        }
        if response.has_head {
            self.write_head(response, is_chunked, is_last);
        }
        for sent in 0..=response.pieces.len() {
            self.pass_holds(response, Some(sent)).await?;
            let Some(piece) = response.pieces.get(sent).filter(|_| has_body) else {
                break;
            };
            if let Some(pace) = response.pace.filter(|_| sent > 0) {
                self.pause(sleep(pace)).await?;
            }
            if is_chunked {
                let _ = write!(self.unsent, "{:x}\r\n", piece.len());
            }
            self.unsent.extend_from_slice(piece);
            self.unsent
                .extend(if is_chunked { &b"\r\n"[..] } else { &[] });
            // A caller may take the reply as whole, and leave, before what trails its last event.
            if sent == response.before_end && response.is_whole() {
                self.record_sent(response).await?;
            }
        }
        match response.ending {
            Ending::Stall => self.pause(std::future::pending()).await?,
            Ending::Whole if is_chunked && has_body => self.unsent.extend(b"0\r\n\r\n"),
            Ending::Whole | Ending::Cut => {}
        }
        if !response.is_whole() {
            self.announce();
        } else if !has_body {
            self.record_sent(response).await?;
        }
        self.flush().await
    }

    /// The journal has to hear of it before the caller has all of it. So where the write may fail,
    /// all but its last bytes go first.
    async fn record_sent(&mut self, response: &Response) -> Option<()> {
        if self.unsent.len() > SURELY_TAKEN || self.connection.has_input_ended() {
            self.announce();
            let last = (self.unsent).split_off(self.unsent.len().saturating_sub(LAST_BYTES));
            self.flush().await?;
            self.unsent = last;
            // A caller that has only closed its own side still reads. One that left resets.
            if !matches!(self.connection.socket.take_error(), Ok(None)) {
                return None;
            }
        }
        self.unannounced = None;
        self.record(Answer {
            is_sent: true,
            ..response.answer.clone()
        });
        Some(())
    }

    fn announce(&mut self) {
        if let Some(answer) = self.unannounced.take() {
            self.record(answer.clone());
        }
    }

    fn record(&self, answer: Answer) {
        let event = Event::Answer(self.received.number, Arc::new(answer));
        self.journal.push(event);
    }

    fn write_head(&mut self, response: &Response, is_chunked: bool, is_last: bool) {
        let status = response.answer.status;
        let _ = write!(self.unsent, "HTTP/1.1 {status} {}\r\n", reason(status));
        let len = response.len.map(|len| len.to_string());
        let usual = [
            ("content-type", Some(response.content_type)),
            ("content-length", len.as_deref().filter(|_| status != 204)),
            ("transfer-encoding", is_chunked.then_some("chunked")),
            ("connection", is_last.then_some("close")),
        ];
        let own = response
            .headers
            .iter()
            .map(|(name, value)| (&**name, &**value));
        let usual = (usual.into_iter())
            .filter(|(name, _)| !own.clone().any(|(own, _)| own == *name))
            .filter_map(|(name, value)| Some((name, value?)));
        for (name, value) in usual.chain(own.clone()) {
            let _ = write!(self.unsent, "{name}: {value}\r\n");
        }
        self.unsent.extend(b"\r\n");
    }

    /// Waits for the holds that stand after `sent` events, or with `None` before the status.
    async fn pass_holds(&mut self, response: &Response, sent: Option<usize>) -> Option<()> {
        for point in &response.hold_points {
            if point.after.map(|events| events.min(response.before_end)) == sent {
                self.pause(point.pass(self.received, self.journal)).await?;
            }
        }
        Some(())
    }

    async fn pause(&mut self, until: impl Future<Output = ()>) -> Option<()> {
        self.announce();
        self.flush().await?;
        tokio::select! {
            biased;
            () = until => Some(()),
            () = self.connection.closed() => None,
        }
    }

    async fn flush(&mut self) -> Option<()> {
        self.connection.socket.write_all(&self.unsent).await.ok()?;
        self.unsent.clear();
        Some(())
    }
}
