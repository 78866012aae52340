//! A launch over HTTP: one legacy session, or all modern requests.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rehearsal_support::journal::cut;
use rehearsal_support::lock;
use rehearsal_wire::mcp::TOOLS_CHANGED;
use tokio::sync::watch;

use super::{Service, Shared};
use crate::engine::session::Session;
use crate::engine::transport::{Committing, Outlet, Output, Queue, Transport};
use crate::{Era, Fault, mcp};

pub(super) struct Launch {
    pub(super) session: Arc<Session>,
    /// All that is part of no call. It waits for a GET, and only one at a time takes from it.
    pub(super) standing: tokio::sync::Mutex<Queue>,
    /// By the id of their last event.
    pub(super) interrupted: Mutex<HashMap<String, Interrupted>>,
    /// How many events have been given an id.
    pub(super) events: AtomicUsize,
}

/// The rest of a stream that `Fault::Interrupt` ended.
pub(super) struct Interrupted {
    pub(super) queue: Queue,
    pub(super) is_standing: bool,
    pub(super) at: Instant,
    pub(super) retry: Duration,
}

impl Shared {
    /// Opens a legacy session.
    pub(super) fn open_session(&self) -> Arc<Launch> {
        let launch = self.launch(Era::Legacy);
        lock(&self.sessions).insert(launch.session_id(), launch.clone());
        launch
    }

    pub(super) fn stateless_launch(&self) -> Arc<Launch> {
        (lock(&self.stateless).get_or_insert_with(|| self.launch(Era::Modern))).clone()
    }

    fn launch(&self, era: Era) -> Arc<Launch> {
        let dialect = Box::new(mcp::Server::new(mcp::Options {
            era,
            ..self.options.clone()
        }));
        let transport = Arc::new(Http {
            service: self.service.clone(),
            is_stateless: era == Era::Modern,
        });
        let (outlet, standing) = Outlet::new();
        let session = Session::new(self.script.clone(), dialect, transport, outlet, None);
        self.script.welcome(&session);
        Arc::new(Launch {
            session,
            standing: standing.into(),
            interrupted: Mutex::default(),
            events: 0.into(),
        })
    }
}

impl Launch {
    pub(super) fn session_id(&self) -> String {
        format!("fake-session-{}", self.session.launch)
    }

    pub(super) async fn ended(&self) {
        let _ = (self.session.is_leaving.subscribe())
            .wait_for(|is| *is)
            .await;
    }

    /// A host need not listen, so the fake's own news of its tools may go unheard.
    pub(super) fn expect_unsent(&self) {
        let Ok(mut standing) = self.standing.try_lock() else {
            return;
        };
        let unsent = Vec::from_iter(std::iter::from_fn(|| standing.try_recv().ok()));
        let first = unsent.iter().find_map(|output| match output {
            Output::Message(text) if !text.contains(TOOLS_CHANGED) => Some(text.clone()),
            _ => None,
        });
        let Some(text) = first else {
            return unsent
                .into_iter()
                .for_each(|it| self.session.outlet.put(it));
        };
        let journal = &self.session.script.journal;
        let text = cut(&journal.masked(&text), 200);
        journal.expect(format!("the host opened no stream that could carry {text}"));
    }
}

struct Http {
    service: watch::Sender<Service>,
    is_stateless: bool,
}

impl Transport for Http {
    fn commit<'a>(&'a self, fault: &'a Fault, record: &'a (dyn Fn() + Sync)) -> Committing<'a> {
        record();
        if *fault == Fault::StopServing && *self.service.borrow() == Service::Open {
            self.service.send_replace(Service::Closing);
        }
        Box::pin(async { Ok(()) })
    }

    fn announce_fault(&self) {}

    fn is_in_a_check(&self) -> bool {
        false
    }

    fn is_stateless(&self) -> bool {
        self.is_stateless
    }

    fn exit(&self, _: i32) {}

    fn has_ended(&self) -> bool {
        false
    }
}
