//! An MCP server on a port of loopback, over Streamable HTTP.

mod endpoint;
mod headers;
mod launch;
mod response;
mod writer;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use rehearsal_support::error::Context;
use rehearsal_support::port::Port;
use rehearsal_support::{Error, lock, runtime, settings};
use rehearsal_wire::http::Connection;
use tokio::net::TcpSocket;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::launch::Launch;
use crate::catalogue::Moment;
use crate::engine::intake::LONGEST_INPUT;
use crate::engine::script::Script;
use crate::{Era, mcp};

const PATH: &str = "/mcp";

/// How far `Fault::StopServing` has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Service {
    Open,
    Closing,
    Refusing,
}

/// What the connections share.
struct Shared {
    script: Arc<Script>,
    era: Era,
    options: mcp::Options,
    token: Option<String>,
    body_limit: usize,
    service: watch::Sender<Service>,
    /// By id. One that has ended stays, to be told from an id that was made up.
    sessions: Mutex<HashMap<String, Arc<Launch>>>,
    /// The one launch of all modern requests.
    stateless: Mutex<Option<Arc<Launch>>>,
}

pub(crate) struct Server {
    pub(crate) url: String,
    shared: Arc<Shared>,
    /// Its receiver is dropped once the port and every connection are closed.
    is_stopping: watch::Sender<bool>,
}

impl Server {
    pub(crate) fn start(
        script: Arc<Script>,
        era: Era,
        options: mcp::Options,
        token: Option<String>,
    ) -> Result<Self, Error> {
        let runtime = runtime::handle()?;
        let _ours = runtime.enter();
        let port =
            Port::bind("127.0.0.1:0").context(|| "mcp plugin: cannot listen on 127.0.0.1")?;
        let url = format!("http://{}{PATH}", port.address);
        script.journal.mask_own_variables();
        token.iter().for_each(|token| script.journal.mask(token));
        let shared = Arc::new(Shared {
            script,
            era,
            options,
            token,
            body_limit: settings::size("REHEARSAL_REQUEST_MIB")?.unwrap_or(LONGEST_INPUT),
            service: watch::Sender::new(Service::Open),
            sessions: Mutex::default(),
            stateless: Mutex::default(),
        });
        let (is_stopping, mut stop) = watch::channel(false);
        let serving = shared.clone();
        // Begun here, so that a port which is to refuse does so before its URL is known.
        runtime::start_here(runtime, async move {
            let mut connections = JoinSet::new();
            tokio::select! {
                () = serving.serve(port, &mut connections) => {}
                _ = stop.wait_for(|is_stopping| *is_stopping) => {}
            }
            connections.shutdown().await;
            // Before the handle hears of the end, so that users' closures are dropped on its thread.
            drop(serving);
            drop(stop);
        });
        Ok(Self {
            url,
            shared,
            is_stopping,
        })
    }

    pub(crate) fn stop(&self) {
        self.is_stopping.send_replace(true);
        runtime::await_clean_up(self.is_stopping.closed());
        self.expect_unsent();
        self.shared
            .launches()
            .iter()
            .for_each(|launch| launch.session.end());
    }

    /// Fails the test for each message that still waits for a stream to carry it.
    pub(crate) fn expect_unsent(&self) {
        self.shared
            .launches()
            .iter()
            .for_each(|launch| launch.expect_unsent());
    }
}

impl Shared {
    async fn serve(self: &Arc<Self>, port: Port, connections: &mut JoinSet<()>) {
        let Script {
            rules,
            workers,
            journal,
            ..
        } = &*self.script;
        // `StopServing` is the only fault that can be aimed there.
        let at_start = rules.due(1, &Moment::Launch, workers, |_| false).await;
        at_start.iter().for_each(|due| _ = self.script.fire(1, due));
        if at_start.is_empty() {
            let serve = |socket| endpoint::serve(Connection::new(socket), self.clone());
            tokio::select! {
                why = port.accept(connections, serve) => journal.fail(why),
                () = self.service_ended() => {}
            }
        }
        let address = port.address;
        drop(port);
        let _reserved = reserve(address);
        self.service.send_replace(Service::Refusing);
        std::future::pending().await
    }

    async fn service_ended(&self) {
        let _ = (self.service.subscribe())
            .wait_for(|it| *it != Service::Open)
            .await;
    }

    /// A host that hears from a server which is closing its port has to find that closed.
    async fn port_settled(&self) {
        if *self.service.borrow() == Service::Closing {
            let _ = (self.service.subscribe())
                .wait_for(|it| *it == Service::Refusing)
                .await;
        }
    }

    fn launches(&self) -> Vec<Arc<Launch>> {
        let mut launches = Vec::from_iter(lock(&self.sessions).values().cloned());
        launches.extend(lock(&self.stateless).clone());
        launches.sort_by_key(|launch| launch.session.launch);
        launches
    }
}

/// Binds without listening, so that no other test is given the port while a host still dials it.
fn reserve(address: SocketAddr) -> std::io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address).map(|()| socket)
}
