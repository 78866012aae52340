//! Finding the faults that are due, and committing those that are acts of their own.

use std::future::pending;
use std::sync::atomic::Ordering;

use rehearsal_support::runtime;

use super::Record;
use super::plugin::Plugin;
use super::script::Script;
use super::transport::Served;
use crate::Fault;
use crate::catalogue::{Due, Moment};
use crate::process::{Process, excuse};

/// When, in the handling of a call, a fault has its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    First,
    Reply,
    Last,
}

pub(super) fn turn(due: &Due<Fault>) -> Turn {
    match &due.action {
        _ if due.is_after_reply() => Turn::Last,
        Fault::Delay(_) | Fault::Flood(_) => Turn::Reply,
        fault if fault.needs_reply() => Turn::Reply,
        _ => Turn::First,
    }
}

/// Whether a port, which only stands for a process, cannot commit it.
fn needs_process(fault: &Fault) -> bool {
    matches!(
        fault,
        Fault::Signal(_) | Fault::StderrFlood { .. } | Fault::IgnoreSigterm | Fault::LeaveChild
    )
}

impl Plugin {
    /// The faults that choose `moment`.
    pub(super) async fn due(&self, moment: Moment) -> Vec<Due<Fault>> {
        let cannot_act = |fault: &Fault| match (fault.lip_methods(), &moment) {
            (Some(methods), Moment::Message(call)) => !methods.contains(&&*call.method),
            _ => self.process.is_none() && needs_process(fault),
        };
        let Script { rules, workers, .. } = &*self.script;
        rules.due(self.launch, &moment, workers, cannot_act).await
    }

    /// Commits the faults of a moment that is not a call.
    pub(super) async fn reach(&self, moment: Moment) {
        for due in self.due(moment).await {
            self.commit(None, &due).await;
        }
    }

    pub(super) fn announce_fault(&self) {
        if let Some((process, _)) = &self.process {
            process.announce_fault();
        }
    }

    /// Records that a fault takes effect.
    pub(super) fn fire<'d>(&self, rpc: Option<u64>, due: &'d Due<Fault>) -> &'d Fault {
        due.expectation.reach();
        self.announce_fault();
        // A full journal has already failed the test.
        let _ = self.script.record(Record::Fault {
            launch: self.launch,
            rpc,
            fault: due.action.clone(),
        });
        &due.action
    }

    /// Never ends if the fault leaves no more to do for whoever waits on it.
    pub(super) async fn commit(&self, rpc: Option<u64>, due: &Due<Fault>) {
        // Whoever sees the record may count on these at once.
        match due.action {
            Fault::StopReading | Fault::PauseReading(_) => self.pauses.send_modify(|n| *n += 1),
            Fault::IgnoreEof => self.ignores_eof.store(true, Ordering::SeqCst),
            Fault::IgnoreShutdown => self.ignores_shutdown.store(true, Ordering::SeqCst),
            _ => {}
        }
        let record = || _ = self.fire(rpc, due);
        match &self.process {
            Some((process, stderr)) => {
                let committed = process.commit(&due.action, stderr, record).await;
                excuse(&self.script.journal, committed);
            }
            None => record(),
        }
        match due.action {
            Fault::Delay(length) => tokio::time::sleep(length).await,
            Fault::PauseReading(length) => {
                let pauses = self.pauses.clone();
                runtime::spawn(async move {
                    tokio::time::sleep(length).await;
                    pauses.send_modify(|n| *n -= 1);
                });
            }
            Fault::Exit(code) => self.stop(Served::Exit(code as u8)).await,
            Fault::CloseStdout => self.stop(Served::Closed).await,
            Fault::Signal(_) if self.is_dead() => self.stop(Served::Out).await,
            _ => {}
        }
    }

    fn is_dead(&self) -> bool {
        matches!(&self.process, Some((Process::StandIn(remote), _)) if remote.ending().is_some())
    }

    /// Ends all serving. It never returns: to end a call would tell the host something that a dead
    /// process cannot.
    pub(super) async fn stop(&self, why: Served) {
        self.begin_stopping(why);
        pending().await
    }

    pub(super) fn begin_stopping(&self, why: Served) {
        self.stopping
            .send_modify(|first| _ = first.get_or_insert(why));
    }

    /// Commits the faults of the launch, then runs `serving` until it ends or a fault stops it.
    pub(super) async fn live(&self, serving: impl Future<Output = ()>) -> Served {
        let mut stopping = self.stopping.subscribe();
        let stopped = async { *stopping.wait_for(Option::is_some).await.ok()? };
        let life = async {
            self.reach(Moment::Launch).await;
            serving.await;
        };
        tokio::select! {
            biased;
            Some(why) = stopped => why,
            () = life => Served::Out,
        }
    }
}
