//! Reading a launch's input, and noting what the host gets wrong in it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rehearsal_support::journal::quote;
use rehearsal_support::lock;
use rehearsal_wire::framing::{Decoder, Piece};
use serde_json::Value;
use tokio::io::AsyncReadExt;

use super::dialect::{Flaws, Inbound, Intent};
use super::exchange::Batch;
use super::record::{Event, Record};
use super::session::{Asked, Session};
use crate::catalogue::Moment;
use crate::process::Reader;
use crate::{Violation, ViolationKind};

/// The longest message that is read whole.
pub(crate) const LONGEST_INPUT: usize = 64 << 20;

impl Session {
    pub(crate) async fn read(self: &Arc<Self>, stdin: &mut Reader) {
        let mut decoder = Decoder::new(self.dialect().framing(), LONGEST_INPUT);
        let mut buffer = Vec::with_capacity(64 * 1024);
        loop {
            buffer.clear();
            match stdin.read_buf(&mut buffer).await {
                Ok(1..) => decoder.feed(&buffer),
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return,
                Ok(0) | Err(_) => break,
            }
            while let Some(piece) = decoder.next_piece() {
                self.take(piece).await;
            }
            if self.script.is_full() {
                return self.leave().await;
            }
        }
        self.has_input_ended.store(true, Ordering::SeqCst);
        if let Some(piece) = decoder.finish() {
            self.take(piece).await;
        }
        self.note(format_args!("reached the end of its input"));
        self.reach(Moment::Eof).await;
        match &self.real {
            _ if self.ignores_eof.load(Ordering::SeqCst) => {}
            Some(real) => real.end_input(),
            None => self.leave().await,
        }
    }

    async fn take(self: &Arc<Self>, piece: Piece) {
        drop(self.after_reply.lock().await);
        let mut flaws = Flaws::from_iter(
            piece
                .flaw
                .clone()
                .map(|flaw| (ViolationKind::Framing, flaw)),
        );
        let is_blank_line = matches!(&piece.raw[..], b"\n" | b"\r\n");
        let body = piece.body().filter(|_| !is_blank_line);
        let parsed = body.map(|body| {
            let text = str::from_utf8(body).map_err(|_| "it is not UTF-8".to_owned())?;
            let value =
                serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
            Ok::<(&str, Value), String>((text, value))
        });
        let takes_batches = self.dialect().takes_batches();
        match parsed {
            Some(Ok((_, Value::Array(messages))))
                if takes_batches && !messages.is_empty() && self.real.is_none() =>
            {
                let batch = Batch::new(self.clone());
                for message in messages {
                    self.take_message(
                        &message.to_string(),
                        message,
                        &piece,
                        Flaws::new(),
                        Some(&batch),
                    )
                    .await;
                }
            }
            Some(Ok((text, value))) => self.take_message(text, value, &piece, flaws, None).await,
            unreadable => {
                flaws.extend(
                    unreadable
                        .and_then(Result::err)
                        .map(|why| (ViolationKind::Malformed, why)),
                );
                self.take_junk(&piece, flaws).await;
            }
        }
    }

    async fn take_junk(&self, piece: &Piece, flaws: Flaws) {
        // A blank line breaks no rule.
        if !flaws.is_empty() {
            self.record_flaws(flaws, Some(&piece.raw));
            self.reach(Moment::BadInput).await;
        }
        self.real.as_ref().inspect(|real| real.forward(&piece.raw));
    }

    async fn take_message(
        self: &Arc<Self>,
        text: &str,
        value: Value,
        piece: &Piece,
        mut flaws: Flaws,
        batch: Option<&Arc<Batch>>,
    ) {
        let mut inbound = self.dialect().read(value, text.len(), &mut flaws);
        let mut call = None;
        if let Some(Inbound::Call(message, _)) = &mut inbound {
            message.launch = self.launch;
            message.number = self.calls_read.fetch_add(1, Ordering::SeqCst) + 1;
            if message.is_too_early {
                flaws.push((
                    ViolationKind::TooEarly,
                    format!("`{}` came before the handshake was over", message.method),
                ));
            }
            let is_open = |id: &&Value| lock(&self.open).contains_key(&id.to_string());
            let is_flagged = flaws.iter().any(|flaw| flaw.0 == ViolationKind::ReusedId);
            if let Some(id) = message.id.as_ref().filter(is_open).filter(|_| !is_flagged) {
                flaws.push((
                    ViolationKind::ReusedId,
                    format!("the id {id} belongs to a call that is still open"),
                ));
            }
            call = Some(&*message);
        }
        // Violations first, so that a wait for the call also finds them.
        let received = Event::received(self.launch, text, call);
        if inbound.is_some() {
            self.record_flaws(std::mem::take(&mut flaws), None);
        }
        self.script.record(received);

        match inbound {
            None => self.take_junk(piece, flaws).await,
            Some(Inbound::Response(id, outcome)) => match (self.take_asked(&id), &self.real) {
                (Some(asked), _) => drop(asked.response.send(outcome)),
                (None, Some(real)) => real.forward(&piece.raw),
                // It has forgotten its requests by then.
                (None, None) if self.is_over() => {}
                (None, None) => self.record_flaws(
                    vec![(
                        ViolationKind::UnknownId,
                        format!("no request has the id {id}"),
                    )],
                    None,
                ),
            },
            Some(Inbound::Call(message, intent)) => {
                let message = Arc::new(message);
                if let Intent::Resume(id, outcome) = &intent
                    && let Some(Asked {
                        response,
                        resumes: Some(exchange),
                    }) = self.take_asked(id)
                {
                    exchange.resume(self, message);
                    return drop(response.send(outcome.clone()));
                }
                self.take_call(message, intent, &piece.raw, batch.cloned())
                    .await;
            }
        }
    }

    fn record_flaws(&self, flaws: Flaws, input: Option<&[u8]>) {
        for (kind, mut detail) in flaws {
            if let Some(input) = input {
                detail += &format!(", in {}", quote(&input[..input.len().min(1000)]));
            }
            let is_cut_off = self.has_input_ended.load(Ordering::SeqCst);
            if self.process.is_in_a_check() || lock(&self.provoked).explains(kind, is_cut_off) {
                self.note(format_args!(
                    "excuses what the test itself caused: {detail}"
                ));
                continue;
            }
            let launch = self.launch;
            self.script.record(Record::Violation(Violation {
                launch,
                kind,
                detail,
            }));
        }
    }
}
