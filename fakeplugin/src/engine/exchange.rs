//! One call of the host's, from its arrival to its reply.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use rehearsal_support::{lock, runtime};
use rehearsal_wire::jsonrpc::INTERNAL_ERROR;
use serde_json::Value;
use tokio::sync::watch;

use super::dialect::{Intent, Outcome};
use super::intake::Arrival;
use super::real::Replied;
use super::script::{Action, Answer};
use super::session::Session;
use super::transport::{Outlet, Output, Reply};
use super::{Call, shape};
use crate::catalogue::{Act, Due, Moment, copies, reach_ahead};
use crate::{CallError, Fault, Message};

pub(crate) struct Exchange {
    /// A call that is made again to bring us an answer takes the place of the first.
    latest: Mutex<Arc<Message>>,
    outlet: Mutex<Outlet>,
    pub(crate) is_cancelled: watch::Sender<bool>,
}

/// Gathers the replies to a batch, and sends them when its last call is done.
pub(crate) struct Batch {
    session: Arc<Session>,
    outlet: Outlet,
    replies: Mutex<Vec<Value>>,
}

impl Batch {
    pub(crate) fn new(session: Arc<Session>, outlet: Outlet) -> Arc<Self> {
        Arc::new(Self {
            session,
            outlet,
            replies: Mutex::default(),
        })
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let replies = std::mem::take(&mut *lock(&self.replies));
        if !replies.is_empty() {
            self.session.send_reply(&self.outlet, &replies.into(), &[]);
        }
    }
}

impl Exchange {
    pub(crate) fn outlet(&self) -> Outlet {
        lock(&self.outlet).clone()
    }

    pub(crate) fn latest(&self) -> Arc<Message> {
        lock(&self.latest).clone()
    }

    fn id(&self) -> Option<String> {
        self.latest().id.as_ref().map(Value::to_string)
    }

    /// Its name among the open calls.
    fn key(&self, session: &Session) -> Option<String> {
        let id = self.id()?;
        if session.transport.is_stateless() {
            return Some(format!("call {}", self.latest().number));
        }
        Some(id)
    }

    fn open(self: &Arc<Self>, session: &Session) {
        lock(&session.open).extend(self.key(session).map(|key| (key, self.clone())));
        if self.outlet().is_closed() {
            session.cancel_abandoned();
        }
    }

    fn close(&self, session: &Session) {
        (self.key(session)).and_then(|key| lock(&session.open).remove(&key));
    }

    /// Replies with a result that asks the host to make the call again.
    pub(crate) fn reply_for_now(&self, session: &Session, result: Value) {
        self.close(session);
        let outlet = std::mem::replace(&mut *lock(&self.outlet), session.outlet.clone());
        self.reply(session, Ok(result))
            .inspect(|(reply, _)| session.send_reply(&outlet, reply, &[]));
    }

    pub(crate) fn resume(self: &Arc<Self>, session: &Session, again: Arc<Message>, outlet: Outlet) {
        *lock(&self.latest) = again;
        *lock(&self.outlet) = outlet;
        self.open(session);
    }

    /// `None` for a notification.
    fn reply(&self, session: &Session, outcome: Outcome) -> Option<Replied> {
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
        arrival: &Arrival<'_>,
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
        let Arrival { raw, outlet, .. } = *arrival;
        for due in at(Turn::First) {
            self.commit(&due, outlet).await;
            if due.action.fault().is_some_and(Fault::turns_away) {
                return;
            }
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
            // The response to a notification has no room for messages.
            outlet: Mutex::new(message.id.as_ref().map_or(&self.outlet, |_| outlet).clone()),
            is_cancelled: watch::Sender::new(false),
        });
        let (session, on_reply, last) = (self.clone(), at(Turn::Reply), at(Turn::Last));
        let is_aimed_at = !on_reply.is_empty() || !last.is_empty();
        let follows_on_stream = |due: &Due<Action>| {
            (due.action.fault()).is_some_and(|it| it.needs_stream() || *it == Fault::Disconnect)
        };
        let has_more_than_a_reply =
            last.iter().any(follows_on_stream) || (batch.is_some() && is_aimed_at);
        if has_more_than_a_reply && message.id.is_some() {
            outlet.put(Output::Act(Fault::EventStream));
        }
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
                            session.commit(due, &exchange.outlet()).await;
                        }
                    }
                    drop(under_way);
                    // A fault that swallows the reply to a shutdown is a plugin that hangs there.
                    if intent == Intent::Shutdown
                        && session.real.is_none()
                        && (is_answered || exchange.id().is_none())
                    {
                        session.leave().await;
                    }
                });
            }
        }
        for due in at(Turn::Reading) {
            self.commit(&due, outlet).await;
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
    ) -> Option<Replied> {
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
            (None, Some((real, raw))) => return real.ask(exchange.id(), &raw).await,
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
        (mut reply, raw): Replied,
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
            (Some(batch), _) if faults.is_empty() => lock(&batch.replies).push(reply),
            (_, Some(raw)) if faults.is_empty() => {
                self.record_sent(&reply);
                exchange.outlet().put(Output::Framed(raw));
            }
            _ => {
                shape::message(
                    &mut reply,
                    &faults,
                    exchange.latest().number,
                    &**self.dialect(),
                );
                for _ in 0..copies(faults.iter().copied()) {
                    self.send_reply(&exchange.outlet(), &reply, &faults);
                }
            }
        }
        self.replied.send_replace(());
        true
    }

    pub(super) fn send_reply(&self, outlet: &Outlet, reply: &Value, faults: &[&Fault]) {
        let text = self.record_sent(reply);
        match shape::body(text.into(), faults, &**self.dialect()) {
            Ok(body) => outlet.put(Output::Reply(Reply {
                body,
                error_code: reply["error"]["code"].as_i64(),
                faults: faults.iter().copied().cloned().collect(),
            })),
            Err(why) => self.script.journal.fail(why),
        }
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
                        exchange.id().unwrap_or_default()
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
                exchange.id().unwrap_or_default()
            ));
        }
        is_wanted
    }
}
