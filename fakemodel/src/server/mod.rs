//! The port, and the life of a request: read, record, decide, deliver.

mod decide;
mod deliver;
mod intake;
mod judge;
mod response;
mod steps;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use rehearsal_support::error::Context;
use rehearsal_support::port::Port;
use rehearsal_support::{Error, runtime};
use rehearsal_wire::http::{Connection, Head};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::journal::Journal;
use crate::script::Script;

/// What the handle and the connections share.
#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) journal: Journal,
    pub(crate) script: Mutex<Script>,
    /// The plugin of each MCP server that is known to have one.
    pub(crate) plugin_servers: Mutex<BTreeMap<String, String>>,
    pub(crate) decided: Mutex<decide::State>,
    pub(crate) models: Vec<String>,
    pub(crate) request_limit: usize,
    pub(crate) context_window: usize,
}

#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    /// Its receiver is dropped once the port and every connection are closed.
    is_stopping: watch::Sender<bool>,
}

impl Server {
    pub(crate) fn start(shared: Arc<Shared>) -> Result<Self, Error> {
        let runtime = runtime::handle()?;
        let _ours = runtime.enter();
        let port = Port::bind("127.0.0.1:0").context(|| "model: cannot listen on 127.0.0.1")?;
        let address = port.address;
        let (is_stopping, mut stop) = watch::channel(false);
        runtime.spawn(async move {
            let mut connections = JoinSet::new();
            let serve = |socket| serve(Connection::new(socket), shared.clone());
            tokio::select! {
                why = port.accept(&mut connections, serve) => shared.journal.fail(why),
                _ = stop.wait_for(|is_stopping| *is_stopping) => {}
            }
            drop(port);
            connections.shutdown().await;
            // Before the handle hears of the end, so that users' closures are dropped on its thread.
            drop(shared);
            drop(stop);
        });
        Ok(Self {
            address,
            is_stopping,
        })
    }

    pub(crate) fn stop(&self) {
        self.is_stopping.send_replace(true);
        runtime::await_clean_up(self.is_stopping.closed());
    }
}

async fn serve(mut connection: Connection, shared: Arc<Shared>) {
    while let Some(head) = connection.head().await {
        let (head, body) = match head {
            Ok(head) => {
                let body = connection.body(&head, shared.request_limit).await;
                (head, body)
            }
            Err(refusal) => (Head::default(), Err(refusal)),
        };
        let is_last = body.is_err() || head.is_http_1_0 || head.header_is("connection", "close");
        let asked = intake::record(&shared, head, body).await;
        let response = decide::response(&shared, &asked).await;
        let received = &asked.received;
        let sending = deliver::send(
            &mut connection,
            &shared.journal,
            received,
            response,
            is_last,
        );
        if !sending.await || is_last {
            return connection.linger().await;
        }
    }
}
