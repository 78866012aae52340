//! Reading a launch's input, and noting what the host gets wrong in it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rehearsal_support::journal::quote;
use rehearsal_support::lock;
use serde_json::Value;

use super::dialect::{Flaws, Inbound, Intent};
use super::exchange::Batch;
use super::record::{Event, Record};
use super::session::{Asked, Session};
use super::transport::Outlet;
use crate::catalogue::Moment;
use crate::{CallError, Violation, ViolationKind};

/// The longest message that is read whole.
pub(crate) const LONGEST_INPUT: usize = 64 << 20;

/// What a transport knows of a piece of input.
pub(crate) struct Arrival<'a> {
    /// As it came, with its frame.
    pub(crate) raw: &'a [u8],
    /// For its reply, and all else that is part of it.
    pub(crate) outlet: &'a Outlet,
    pub(crate) headers: BTreeMap<String, String>,
    /// The transport's own error for it.
    pub(crate) refusal: Option<CallError>,
}

/// The text and the JSON in `body`, or why it has none.
pub(crate) fn parse(body: &[u8]) -> Result<(&str, Value), String> {
    let text = str::from_utf8(body).map_err(|_| "it is not UTF-8".to_owned())?;
    let value = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    Ok((text, value))
}

/// `detail`, with the start of the input that it is about.
pub(crate) fn with_input(detail: &str, input: &[u8]) -> String {
    format!("{detail}, in {}", quote(&input[..input.len().min(1000)]))
}

impl Session {
    /// Takes a message, or a batch of them. `text` is `value` as it came.
    pub(crate) async fn take(
        self: &Arc<Self>,
        text: &str,
        value: Value,
        flaws: Flaws,
        arrival: &Arrival<'_>,
    ) {
        drop(self.after_reply.lock().await);
        let takes_batches = self.dialect().takes_batches() && self.real.is_none();
        match value {
            Value::Array(messages) if takes_batches && !messages.is_empty() => {
                let batch = Batch::new(self.clone(), arrival.outlet.clone());
                for message in messages {
                    let text = message.to_string();
                    self.take_message(&text, message, arrival, Flaws::new(), Some(&batch))
                        .await;
                }
            }
            value => self.take_message(text, value, arrival, flaws, None).await,
        }
    }

    /// Takes input that is no message.
    pub(crate) async fn take_junk(&self, raw: &[u8], flaws: Flaws) {
        drop(self.after_reply.lock().await);
        // A blank line breaks no rule.
        if !flaws.is_empty() {
            self.record_flaws(flaws, Some(raw));
            self.reach(Moment::BadInput, &self.outlet).await;
        }
        self.real.as_ref().inspect(|real| real.forward(raw));
    }

    async fn take_message(
        self: &Arc<Self>,
        text: &str,
        value: Value,
        arrival: &Arrival<'_>,
        mut flaws: Flaws,
        batch: Option<&Arc<Batch>>,
    ) {
        let mut inbound = self.dialect().read(value, text.len(), &mut flaws);
        let mut call = None;
        if let Some(Inbound::Call(message, intent)) = &mut inbound {
            if let Some(error) = &arrival.refusal {
                *intent = Intent::Refuse(error.clone());
            }
            message.headers.clone_from(&arrival.headers);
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
            None => self.take_junk(arrival.raw, flaws).await,
            Some(Inbound::Response(id, outcome)) => match (self.take_asked(&id), &self.real) {
                (Some(asked), _) => drop(asked.response.send(outcome)),
                (None, Some(real)) => real.forward(arrival.raw),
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
                    exchange.resume(self, message, arrival.outlet.clone());
                    return drop(response.send(outcome.clone()));
                }
                self.take_call(message, intent, arrival, batch.cloned())
                    .await;
            }
        }
    }

    pub(crate) fn record_flaws(&self, flaws: Flaws, input: Option<&[u8]>) {
        for (kind, mut detail) in flaws {
            if let Some(input) = input {
                detail = with_input(&detail, input);
            }
            let is_cut_off = self.has_input_ended.load(Ordering::SeqCst);
            if self.transport.is_in_a_check() || lock(&self.provoked).explains(kind, is_cut_off) {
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
