//! The fake LIP backend, staged and launched as the real host does it, and sent that host's own
//! messages by tonic.

#![cfg(all(unix, feature = "lip", feature = "fakeplugin", feature = "staging"))]

mod aiming;
mod cancel;
mod client;
mod connectors;
mod conversation;
mod faulty_processes;
mod faulty_replies;
mod instances;
mod launch;
mod modes;
mod processes;
mod prompt_cache;
mod replay;
mod violations;

use rehearsal::fakeplugin::lip::FakeBackend;
use rehearsal::fakeplugin::{Fault, On};
use rehearsal::staging::lip::Root;
use rehearsal::{Wait, eventually};
use tonic::{Code, Status};

use client::Client;
use launch::Launched;

/// A fake in a staged root, launched, and a connection to it.
struct Session {
    client: Client,
    plugin: Launched,
    root: Root,
    backend: FakeBackend,
}

impl Session {
    async fn launch(backend: FakeBackend) -> Self {
        let root = Root::builder().fake(&backend).build();
        let (plugin, socket) = launch::launch(&launch::discover(
            root.path(),
            backend.connector().kinds()[0],
        ));
        Self {
            client: Client::over(socket).await,
            plugin,
            root,
            backend,
        }
    }

    /// With the instance `i1` configured.
    async fn configured(backend: FakeBackend) -> Self {
        let session = Self::launch(backend).await;
        session
            .client
            .handshake(session.backend.connector().kinds()[0])
            .await
            .unwrap();
        session
    }
}

fn faulty(on: On, fault: Fault) -> FakeBackend {
    FakeBackend::builder().fault(on, fault).start()
}

/// Waits until `n` lines of the journal end in `text`.
fn logged(backend: &FakeBackend, text: &'static str, n: usize) -> Wait<()> {
    let backend = backend.clone();
    eventually(format!("{n} of {text:?}"), move || {
        let lines = backend
            .journal()
            .into_iter()
            .map(|record| record.to_string());
        lines.filter(|line| line.ends_with(text)).count() >= n
    })
}

/// Only a status that tonic made up, from a broken connection, has a source.
#[track_caller]
fn assert_lost(status: impl Into<Option<Status>>) {
    let status = status.into().expect("the call should fail");
    assert!(std::error::Error::source(&status).is_some(), "{status:?}");
}

#[track_caller]
fn assert_status(status: impl Into<Option<Status>>, code: Code, message: &str) {
    let status = status.into().expect("the call should fail");
    assert_eq!((status.code(), status.message()), (code, message));
}
