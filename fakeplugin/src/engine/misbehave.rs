//! Committing the faults that are acts of their own, rather than changes to a reply.

use std::future::pending;
use std::sync::atomic::Ordering;

use rehearsal_support::lock;
use serde_json::Value;

use super::script::{Action, Script};
use super::session::Session;
use super::transport::{Outlet, Output};
use crate::Fault;
use crate::catalogue::{Act, Due, Moment};

impl Session {
    /// The rules that choose `moment`.
    pub(crate) async fn due(&self, moment: &Moment) -> Vec<Due<Action>> {
        let has_reply = matches!(moment, Moment::Message(message) if message.id.is_some());
        let has_stream =
            has_reply || matches!(moment, Moment::Get) || !self.script.binding.is_http();
        let cannot_act = |action: &Action| match action {
            Action::Fault(fault) if fault.needs_session() && self.transport.is_stateless() => true,
            Action::Fault(fault) if fault.needs_stream() => !has_stream,
            Action::Fault(Fault::ReplyToNotification) => has_reply,
            Action::Fault(fault) => fault.needs_reply() && !has_reply,
            Action::Hold(_) => !has_reply,
            Action::Answer(_) => false,
        };
        let Script { rules, workers, .. } = &*self.script;
        rules.due(self.launch, moment, workers, cannot_act).await
    }

    /// Commits the faults of a moment that is not a call.
    pub(crate) async fn reach(&self, moment: Moment, outlet: &Outlet) {
        for due in self.due(&moment).await {
            self.commit(&due, outlet).await;
        }
    }

    /// Records that a rule takes effect, and gives its fault if it is one.
    pub(crate) fn fire<'d>(&self, due: &'d Due<Action>) -> Option<&'d Fault> {
        if let Some(fault) = due.action.fault() {
            self.transport.announce_fault();
            lock(&self.provoked).note(fault);
        }
        self.script.fire(self.launch, due)
    }

    /// Never ends if the fault leaves no more to do for whoever waits on it.
    pub(crate) async fn commit(&self, due: &Due<Action>, outlet: &Outlet) {
        let Some(fault) = due.action.fault() else {
            return;
        };
        if let Fault::Signal(_) = fault {
            outlet.flushed().await;
        }
        let record = || _ = self.fire(due);
        self.excuse(self.transport.commit(fault, &record).await);
        match fault {
            Fault::Send(message) => self.send(outlet, message),
            Fault::ReplyToNotification => {
                let reply = self.dialect().reply(
                    &Default::default(),
                    Value::Null,
                    Ok(serde_json::json!({})),
                );
                self.send_reply(outlet, &reply, &[]);
            }
            &Fault::Flood(count) => {
                for number in 1..=count {
                    let (method, params) = self.dialect().chatter(number);
                    let message = self.dialect().notification(None, method, params);
                    message.inspect(|message| self.send(outlet, message));
                    if number % 256 == 0 {
                        outlet.flushed().await;
                    }
                }
            }
            &Fault::Delay(length) | &Fault::PauseReading(length) => {
                tokio::time::sleep(length).await
            }
            Fault::StopReading => pending().await,
            &Fault::Exit(code) => {
                self.begin_leaving();
                outlet.flushed().await;
                self.transport.exit(code);
                pending().await
            }
            Fault::IgnoreEof => self.ignores_eof.store(true, Ordering::SeqCst),
            Fault::IgnoreShutdown => self.ignores_shutdown.store(true, Ordering::SeqCst),
            Fault::EndSession => {
                if !due.is_after_reply() {
                    outlet.put(Output::Act(Fault::Status(404)));
                }
                self.end();
            }
            _ => outlet.put(Output::Act(fault.clone())),
        }
    }
}
