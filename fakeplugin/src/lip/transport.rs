//! Serves one plugin on a stream or on a TCP port.

use std::net::{Shutdown, SocketAddr};
use std::os::fd::AsFd;
use std::sync::Arc;

use rehearsal_support::error::Context;
use rehearsal_support::{Error, runtime};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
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

/// A bound port that is not served yet.
pub(super) struct Port {
    listener: TcpListener,
    pub(super) address: SocketAddr,
}

impl Port {
    /// With no address, or one without a host, it is on loopback.
    pub(super) fn bind(address: Option<&str>) -> Result<Self, Error> {
        let address = match address.unwrap_or(":0") {
            port if port.starts_with(':') => format!("127.0.0.1{port}"),
            address => address.to_owned(),
        };
        let _ours = runtime::handle()?.enter();
        let bind = || {
            let listener = std::net::TcpListener::bind(&address)?;
            listener.set_nonblocking(true)?;
            std::io::Result::Ok(Self {
                address: listener.local_addr()?,
                listener: TcpListener::from_std(listener)?,
            })
        };
        bind().context(|| format!("cannot listen on {address}"))
    }

    /// When this ends, the port and all its connections are closed.
    pub(super) async fn serve(self, plugin: Arc<Plugin>, stop: impl Future) -> Served {
        plugin.script.note(format!("listening on {}", self.address));
        let mut connections = JoinSet::new();
        let served = tokio::select! {
            biased;
            served = plugin.live(self.accept(&plugin, &mut connections)) => served,
            _ = stop => Served::Out,
        };
        // The port goes first, so that a host which sees its connection end cannot make another.
        drop(self);
        connections.shutdown().await;
        served
    }

    async fn accept(&self, plugin: &Arc<Plugin>, connections: &mut JoinSet<()>) {
        loop {
            tokio::select! {
                biased;
                Some(_) = connections.join_next() => {}
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        // Without this, each small frame would wait for the acknowledgement of the
                        // last.
                        let _only_slower = stream.set_nodelay(true);
                        connections.spawn(converse(plugin.clone(), stream));
                    }
                    Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        plugin.script.journal.fail(format!("cannot accept a connection: {error}"));
                        return;
                    }
                },
            }
        }
    }
}

impl Drop for Port {
    /// A child that another thread has just forked holds a copy of the socket, so closing ours
    /// might leave it open.
    fn drop(&mut self) {
        let socket = self.listener.as_fd().try_clone_to_owned();
        let _closing_has_to_do =
            socket.and_then(|fd| std::net::TcpStream::from(fd).shutdown(Shutdown::Both));
    }
}
