//! Committing the faults that are acts of their own, rather than changes to a reply.

use std::future::pending;
use std::sync::atomic::Ordering;

use rehearsal_support::lock;
use serde_json::Value;

use super::output::Output;
use super::record::Record;
use super::script::{Action, Script};
use super::session::Session;
use crate::Fault;
use crate::catalogue::{Act, Due, Moment};

impl Session {
    /// The rules that choose `moment`.
    pub(crate) async fn due(&self, moment: &Moment) -> Vec<Due<Action>> {
        let has_reply = matches!(moment, Moment::Message(message) if message.id.is_some());
        let cannot_act = |action: &Action| match action {
            Action::Fault(Fault::ReplyToNotification) => has_reply,
            Action::Fault(fault) => fault.needs_reply() && !has_reply,
            Action::Hold(_) => !has_reply,
            Action::Answer(_) => false,
        };
        let Script { rules, workers, .. } = &*self.script;
        rules.due(self.launch, moment, workers, cannot_act).await
    }

    /// Commits the faults of a moment that is not a call.
    pub(crate) async fn reach(&self, moment: Moment) {
        for due in self.due(&moment).await {
            self.commit(&due).await;
        }
    }

    /// Records that a rule takes effect, and gives its fault if it is one.
    pub(crate) fn fire<'d>(&self, due: &'d Due<Action>) -> Option<&'d Fault> {
        due.expectation.reach();
        let fault = due.action.fault()?;
        self.process.announce_fault();
        lock(&self.provoked).note(fault);
        self.script.record(Record::Fault {
            launch: self.launch,
            fault: fault.clone(),
        });
        Some(fault)
    }

    /// Never ends if the fault leaves no more to do for whoever waits on it.
    pub(crate) async fn commit(&self, due: &Due<Action>) {
        let Some(fault) = due.action.fault() else {
            return;
        };
        if let Fault::Signal(_) = fault {
            self.flushed().await;
        }
        let record = || _ = self.fire(due);
        self.excuse(self.process.commit(fault, &self.stderr, record).await);
        match fault {
            Fault::Noise(bytes) => self.put(Output::Bytes(bytes.clone())),
            Fault::EndlessLine => self.put(Output::Endless),
            Fault::CloseStdout => self.put(Output::Close),
            Fault::Send(message) => self.send(message),
            Fault::ReplyToNotification => {
                let reply = self.dialect().reply(
                    &Default::default(),
                    Value::Null,
                    Ok(serde_json::json!({})),
                );
                self.send(&reply);
            }
            &Fault::Flood(count) => {
                for number in 1..=count {
                    let (method, params) = self.dialect().chatter(number);
                    self.notify(None, method, params);
                    if number % 256 == 0 {
                        self.flushed().await;
                    }
                }
            }
            &Fault::Delay(length) | &Fault::PauseReading(length) => {
                tokio::time::sleep(length).await
            }
            Fault::StopReading => pending().await,
            &Fault::Exit(code) => {
                self.begin_leaving();
                self.flushed().await;
                self.process.exit(code);
                pending().await
            }
            Fault::IgnoreEof => self.ignores_eof.store(true, Ordering::SeqCst),
            Fault::IgnoreShutdown => self.ignores_shutdown.store(true, Ordering::SeqCst),
            _ => {}
        }
    }
}
