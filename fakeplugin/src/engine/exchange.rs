//! One call of the host's, from its arrival to its reply.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use rehearsal_support::{lock, runtime};
use rehearsal_wire::jsonrpc::INTERNAL_ERROR;
use serde_json::Value;
use tokio::sync::watch;

use super::dialect::{Intent, Outcome};
use super::output::Output;
use super::script::{Action, Answer};
use super::session::Session;
use super::{Call, shape};
use crate::catalogue::{Act, Due, Moment, copies, reach_ahead};
use crate::{CallError, Fault, Message};

pub(crate) struct Exchange {
    /// A call that is made again to bring us an answer takes the place of the first.
    latest: Mutex<Arc<Message>>,
    pub(crate) is_cancelled: watch::Sender<bool>,
}

/// A reply, and its bytes if they are a real plugin's.
pub(crate) type Reply = (Value, Option<Vec<u8>>);

/// Gathers the replies to a batch, and sends them when its last call is done.
pub(crate) struct Batch(Arc<Session>, Mutex<Vec<Value>>);

impl Batch {
    pub(crate) fn new(session: Arc<Session>) -> Arc<Self> {
        Arc::new(Self(session, Mutex::default()))
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let replies = std::mem::take(&mut *lock(&self.1));
        if !replies.is_empty() {
            self.0.send(&replies.into());
        }
    }
}

impl Exchange {
    pub(crate) fn latest(&self) -> Arc<Message> {
        lock(&self.latest).clone()
    }

    fn key(&self) -> Option<String> {
        self.latest().id.as_ref().map(Value::to_string)
    }

    fn open(self: &Arc<Self>, session: &Session) {
        lock(&session.open).extend(self.key().map(|key| (key, self.clone())));
    }

    fn close(&self, session: &Session) {
        self.key().and_then(|key| lock(&session.open).remove(&key));
    }

    /// Replies with a result that asks the host to make the call again.
    pub(crate) fn reply_for_now(&self, session: &Session, result: Value) {
        self.close(session);
        self.reply(session, Ok(result))
            .inspect(|(reply, _)| session.send(reply));
    }

    pub(crate) fn resume(self: &Arc<Self>, session: &Session, again: Arc<Message>) {
        *lock(&self.latest) = again;
        self.open(session);
    }

    /// `None` for a notification.
    fn reply(&self, session: &Session, outcome: Outcome) -> Option<Reply> {
        let message = self.latest();
        Some((
            session
                .dialect()
                .reply(&message, message.id.clone()?, outcome),
            None,
        ))
    }
}

/// When, in the handling of a call, a rule has its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    /// At once, before anything more is read.
    First,
    /// On the answer or its reply.
    Reply,
    /// Once the call is under way.
    Reading,
    Last,
}

fn turn(due: &Due<Action>, has_reply: bool) -> Turn {
    match due.action.fault() {
        Some(Fault::StopReading | Fault::PauseReading(_)) => Turn::Reading,
        _ if due.is_after_reply() => Turn::Last,
        Some(Fault::Delay(_)) if has_reply => Turn::Reply,
        Some(fault) if !fault.needs_reply() => Turn::First,
        _ => Turn::Reply,
    }
}

impl Session {
    pub(crate) async fn take_call(
        self: &Arc<Self>,
        message: Arc<Message>,
        intent: Intent,
        raw: &[u8],
        batch: Option<Arc<Batch>>,
    ) {
        let due = self.due(&Moment::Message(message.clone())).await;
        if message.is_handshake && due.iter().any(|due| !due.is_after_reply()) {
            lock(&self.provoked).has_spoiled_handshake = true;
        }
        let at = |wanted| {
            Vec::from_iter(
                due.iter()
                    .filter(|due| turn(due, message.id.is_some()) == wanted)
                    .cloned(),
            )
        };
        for due in at(Turn::First) {
            self.commit(&due).await;
        }
        if let Intent::Cancel(id) = &intent
            && let Some(cancelled) = lock(&self.open).remove(&id.to_string())
        {
            cancelled.is_cancelled.send_replace(true);
        }
        if intent == Intent::Shutdown && self.ignores_shutdown.load(Ordering::SeqCst) {
            return self.note(format_args!("ignores the request to shut down"));
        }

        let exchange = Arc::new(Exchange {
            latest: Mutex::new(message.clone()),
            is_cancelled: watch::Sender::new(false),
        });
        let (session, on_reply, last) = (self.clone(), at(Turn::Reply), at(Turn::Last));
        let is_aimed_at = !on_reply.is_empty() || !last.is_empty();
        match &self.real {
            Some(real) if !is_aimed_at => real.forward(raw),
            _ => {
                let (raw, under_way) = (
                    self.real.is_some().then(|| raw.to_vec()),
                    self.is_leaving.subscribe(),
                );
                exchange.open(self);
                runtime::start(async move {
                    let reply = session.answer(&exchange, &intent, &on_reply, raw).await;
                    let is_answered = match reply {
                        Some(reply) => session.deliver(&exchange, reply, &on_reply, batch).await,
                        None => false,
                    };
                    if !last.is_empty() {
                        reach_ahead(&last);
                        let _no_reading = session.after_reply.lock().await;
                        for due in &last {
                            session.commit(due).await;
                        }
                    }
                    drop(under_way);
                    // A fault that swallows the reply to a shutdown is a plugin that hangs there.
                    if intent == Intent::Shutdown
                        && session.real.is_none()
                        && (is_answered || exchange.key().is_none())
                    {
                        session.leave().await;
                    }
                });
            }
        }
        for due in at(Turn::Reading) {
            self.commit(&due).await;
        }
    }

    /// The reply of whoever answers first: an error fault, a scripted answer, a real plugin, a tool,
    /// or the protocol's default.
    async fn answer(
        self: &Arc<Self>,
        exchange: &Arc<Exchange>,
        intent: &Intent,
        rules: &[Due<Action>],
        raw: Option<Vec<u8>>,
    ) -> Option<Reply> {
        let message = exchange.latest();
        let mut errors = rules
            .iter()
            .filter(|due| matches!(due.action.fault(), Some(Fault::Error(..))));
        if let Some(Fault::Error(code, text)) = errors.next().and_then(|due| self.fire(due)) {
            return exchange.reply(self, Err(CallError::new(*code, text)));
        }
        if let (Intent::Refuse(error), None) = (intent, &self.real) {
            return exchange.reply(self, Err(error.clone()));
        }
        let scripted = rules.iter().find_map(|due| match &due.action {
            Action::Answer(answer) => Some((due, answer)),
            _ => None,
        });
        let tool = || {
            let tools = lock(&self.script.tools);
            Some(
                tools
                    .iter()
                    .find(|tool| message.tool.as_ref() == Some(&tool.name))?
                    .answer
                    .clone(),
            )
        };
        let answer = match (scripted, self.real.as_ref().zip(raw)) {
            (Some((due, answer)), _) => {
                self.fire(due);
                Some(answer.clone())
            }
            (None, Some((real, raw))) => return real.ask(exchange.key(), &raw).await,
            (None, None) => tool(),
        };
        let outcome = match answer {
            Some(answer) => self.run(answer, exchange).await,
            None => {
                let (tools, mut first) = (lock(&self.script.tools).clone(), Vec::new());
                let outcome = self.dialect().answer(&message, &tools, &mut first);
                first
                    .into_iter()
                    .for_each(|(method, params)| self.notify(Some(exchange), method, params));
                outcome?
            }
        };
        exchange.reply(self, outcome)
    }

    async fn run(self: &Arc<Self>, answer: Answer, exchange: &Arc<Exchange>) -> Outcome {
        let is_tool = exchange.latest().tool.is_some();
        let call = Call::new(self.clone(), exchange.clone());
        let outcome = match answer {
            Answer::Echo => Ok(call.arguments()),
            Answer::Value(value) => Ok(value),
            Answer::Closure(closure) => self
                .script
                .workers
                .run(move || closure(&call))
                .await
                .unwrap_or_else(|panic| {
                    self.script
                        .journal
                        .fail(format!("a closure panicked: {panic}"));
                    Err(CallError::new(
                        INTERNAL_ERROR,
                        format!("the test's closure panicked: {panic}"),
                    ))
                }),
        };
        if is_tool {
            self.dialect().tool_outcome(outcome)
        } else {
            outcome
        }
    }

    /// Sends the reply when and as the rules say. False if it never goes out.
    async fn deliver(
        &self,
        exchange: &Exchange,
        (mut reply, raw): Reply,
        rules: &[Due<Action>],
        batch: Option<Arc<Batch>>,
    ) -> bool {
        let mut leaving = self.is_leaving.subscribe();
        let is_due = tokio::select! {
            biased;
            is_due = self.await_turn(exchange, rules) => is_due,
            _ = leaving.wait_for(|&is_leaving| is_leaving) => false,
        };
        if !is_due {
            return false;
        }
        exchange.close(self);
        let shaping = rules
            .iter()
            .filter(|due| due.action.fault().is_some_and(shape::changes_reply));
        let faults: Vec<&Fault> = shaping.filter_map(|due| self.fire(due)).collect();
        match (batch, raw) {
            (Some(batch), _) if faults.is_empty() => lock(&batch.1).push(reply),
            (_, Some(raw)) if faults.is_empty() => {
                self.record_sent(&reply);
                self.put(Output::Bytes(raw));
            }
            _ => {
                shape::message(
                    &mut reply,
                    &faults,
                    exchange.latest().number,
                    &**self.dialect(),
                );
                for _ in 0..copies(faults.iter().copied()) {
                    let text = self.record_sent(&reply);
                    let outputs = shape::bytes(text.into(), &faults, &**self.dialect());
                    match outputs {
                        Ok(outputs) => outputs.into_iter().for_each(|output| self.put(output)),
                        Err(why) => self.script.journal.fail(why),
                    }
                }
            }
        }
        self.replied.send_replace(());
        true
    }

    /// Waits out holds and faults of timing. False if there is to be no reply.
    async fn await_turn(&self, exchange: &Exchange, rules: &[Due<Action>]) -> bool {
        let mut is_rude = false;
        for due in rules {
            if let Action::Hold(holding) = &due.action {
                if !holding.borrow().is_released {
                    self.fire(due);
                    holding.send_modify(|holding| {
                        holding.calls.push(Message::clone(&exchange.latest()))
                    });
                    self.note(format_args!(
                        "holds the reply to {}",
                        exchange.key().unwrap_or_default()
                    ));
                    let _ = holding
                        .subscribe()
                        .wait_for(|holding| holding.is_released)
                        .await;
                }
                continue;
            }
            let is_timing = matches!(
                due.action.fault(),
                Some(Fault::NoReply | Fault::Delay(_) | Fault::ReplyAfterCancel | Fault::Reorder)
            );
            is_rude |= is_timing;
            match is_timing.then(|| self.fire(due)).flatten() {
                Some(Fault::NoReply) => return false,
                Some(&Fault::Delay(length)) => tokio::time::sleep(length).await,
                Some(Fault::ReplyAfterCancel) => {
                    drop(exchange.is_cancelled.subscribe().wait_for(|&is| is).await)
                }
                Some(Fault::Reorder) => drop(self.replied.subscribe().changed().await),
                _ => {}
            }
        }
        let is_wanted = is_rude || !*exchange.is_cancelled.borrow();
        if !is_wanted {
            self.note(format_args!(
                "drops the reply to {}, which was cancelled",
                exchange.key().unwrap_or_default()
            ));
        }
        is_wanted
    }
}
