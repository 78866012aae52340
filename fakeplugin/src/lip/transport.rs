//! Serves one plugin on a stream or on a TCP port.

use std::sync::Arc;

use rehearsal_support::error::Context;
use rehearsal_support::port::Port;
use rehearsal_support::{Error, runtime};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::task::JoinSet;

use super::connection::converse;
use super::plugin::Plugin;

/// Why serving ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Served {
    /// The host hung up, or we were told to stop.
    Out,
    /// A fault says that the process is to exit with this code.
    Exit(u8),
    /// A fault says that the process is to close its channel, and live on.
    Closed,
}

pub(super) async fn serve_stream(
    plugin: &Arc<Plugin>,
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
) -> Served {
    let served = plugin.live(converse(plugin.clone(), &mut stream)).await;
    if served == Served::Closed {
        // The socket may have other descriptors, which would keep it open.
        let _already_closed = stream.shutdown().await;
    }
    served
}

/// With no address, or one without a host, it is on loopback.
pub(super) fn bind(address: Option<&str>) -> Result<Port, Error> {
    let address = match address.unwrap_or(":0") {
        port if port.starts_with(':') => format!("127.0.0.1{port}"),
        address => address.to_owned(),
    };
    let _ours = runtime::handle()?.enter();
    Port::bind(&address).context(|| format!("cannot listen on {address}"))
}

/// When this ends, the port and all its connections are closed.
pub(super) async fn serve_port(plugin: Arc<Plugin>, port: Port, stop: impl Future) -> Served {
    plugin.script.note(format!("listening on {}", port.address));
    let mut connections = JoinSet::new();
    let failure = port.accept(&mut connections, |stream| converse(plugin.clone(), stream));
    let served = tokio::select! {
        biased;
        served = plugin.live(async { plugin.script.journal.fail(failure.await) }) => served,
        _ = stop => Served::Out,
    };
    // The port goes first, so that a host which sees its connection end cannot make another.
    drop(port);
    connections.shutdown().await;
    served
}
