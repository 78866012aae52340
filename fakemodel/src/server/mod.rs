//! The port, and the life of a request: read, record, decide, deliver.

mod decide;
mod deliver;
mod intake;
mod response;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use rehearsal_support::error::Context;
use rehearsal_support::{Error, runtime};
use rehearsal_wire::http::{Connection, Head};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::journal::Journal;
use crate::script::Script;

const BACKLOG: u32 = 1024;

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
        let bind = || {
            let socket = TcpSocket::new_v4()?;
            socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            let listener = socket.listen(BACKLOG)?;
            std::io::Result::Ok((listener.local_addr()?, listener))
        };
        let (address, listener) = bind().context(|| "model: cannot listen on 127.0.0.1")?;
        let (is_stopping, mut stop) = watch::channel(false);
        runtime.spawn(async move {
            let mut connections = JoinSet::new();
            tokio::select! {
                () = accept(&listener, &shared, &mut connections) => {}
                _ = stop.wait_for(|is_stopping| *is_stopping) => {}
            }
            // A child that another thread has just forked holds a copy of the socket.
            if let Ok(listener) = listener.into_std() {
                let socket = std::net::TcpStream::from(std::os::fd::OwnedFd::from(listener));
                let _ = socket.shutdown(std::net::Shutdown::Both);
            }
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

async fn accept(listener: &TcpListener, shared: &Arc<Shared>, connections: &mut JoinSet<()>) {
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => drop(connections.spawn(serve(Connection::new(socket), shared.clone()))),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => return shared.journal.fail(format!("cannot accept a connection: {error}")),
            },
            Some(Err(error)) = connections.join_next() => {
                shared.journal.fail(format!("a connection broke, which is a bug in rehearsal: {error}"));
            }
        }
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
        let asked = intake::record(&shared, head, body);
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
