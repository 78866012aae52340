//! What all launches and connections of one fake share: its settings, the replies to come, and its
//! journal.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rehearsal_support::journal::{Expectation, Journal};
use rehearsal_support::lock;
use rehearsal_wire::grpc::{Code, Status};
use rehearsal_wire::lip::{Method, proto};

use super::plugin::Configured;
use super::{Connector, Mode, Record, Reply, reply};

/// Sees each record before the peer can see its effect.
pub(super) type Observer = Box<dyn Fn(&Record) + Send + Sync>;

pub(super) struct Script {
    pub(super) connector: Connector,
    pub(super) mode: Mode,
    pub(super) slow_wait: Duration,
    pub(super) has_prompt_cache: bool,
    pub(super) descriptor: proto::PluginDescriptor,
    pub(super) replies: Mutex<VecDeque<(Reply, Expectation)>>,
    pub(super) fault: Option<Expectation>,
    pub(super) journal: Journal<Record>,
    pub(super) observer: Option<Observer>,
    pub(super) calls: AtomicU64,
}

impl Script {
    /// Fails once the journal is full, so that nothing happens off the record.
    pub(super) fn record(&self, record: Record) -> Result<(), Status> {
        if let Some(observer) = &self.observer {
            observer(&record);
        }
        if self.journal.push(record) {
            return Ok(());
        }
        Err(Status::new(
            Code::ResourceExhausted,
            self.journal.failure().unwrap_or_default(),
        ))
    }

    pub(super) fn note(&self, text: String) {
        // A full journal has already failed the test.
        let _ = self.record(Record::Note { text });
    }

    /// Numbers a new call.
    pub(super) fn begin(&self, method: Method) -> u64 {
        let rpc = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        // If the journal is full, `finish` fails the call.
        let _ = self.record(Record::Called { rpc, method });
        rpc
    }

    pub(super) fn finish<T>(
        &self,
        rpc: u64,
        method: Method,
        outcome: Result<T, Status>,
    ) -> Result<T, Status> {
        self.record(Record::Finished {
            rpc,
            method,
            error: outcome.as_ref().err().cloned(),
        })?;
        outcome
    }

    pub(super) fn fire_fault(&self, rpc: u64) -> Result<(), Status> {
        if let Some(fault) = &self.fault {
            fault.reach();
        }
        self.record(Record::Fault {
            rpc,
            mode: self.mode,
        })
    }

    /// Fails if the mode is one that fails Configure.
    pub(super) fn allow_configure(&self, rpc: u64) -> Result<(), Status> {
        match reply::failure_of(self.mode).filter(|_| self.mode.fails_configure()) {
            Some(failure) => self.fire_fault(rpc).and(Err(failure)),
            None => Ok(()),
        }
    }

    /// The next scripted reply, else the mode's fault, else the connector's own reply. Also says if
    /// it is the fault.
    pub(super) fn next_reply(&self, instance: &Configured) -> (Reply, bool) {
        if let Some((reply, expectation)) = lock(&self.replies).pop_front() {
            expectation.reach();
            return (reply, false);
        }
        match Reply::of_fault(self.mode, self.slow_wait, instance.frame_limit) {
            Some(fault) => (fault, true),
            None => (instance.persona.reply(), false),
        }
    }
}
