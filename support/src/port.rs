//! A TCP port that a fake serves.

use std::io;
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

const BACKLOG: u32 = 1024;

/// A bound port. Dropping it refuses further callers.
#[derive(Debug)]
pub struct Port {
    listener: TcpListener,
    /// Where it listens.
    pub address: SocketAddr,
}

impl Port {
    /// Listens on `address`. The caller has to be in the toolkit's runtime.
    pub fn bind(address: &str) -> io::Result<Self> {
        let bound = std::net::TcpListener::bind(address)?;
        bound.set_nonblocking(true)?;
        let address = bound.local_addr()?;
        // Listening again raises the backlog that `std` chose.
        let listener = TcpSocket::from_std_stream(OwnedFd::from(bound).into()).listen(BACKLOG)?;
        Ok(Self { listener, address })
    }

    /// Runs `serve` among `tasks` for each connection. It ends only with a failure, and gives its text.
    pub async fn accept<F: Future<Output = ()> + Send + 'static>(
        &self,
        tasks: &mut JoinSet<()>,
        serve: impl Fn(TcpStream) -> F,
    ) -> String {
        loop {
            tokio::select! {
                biased;
                Some(ended) = tasks.join_next() => if let Err(error) = ended {
                    return format!("a connection broke, which is a bug in rehearsal: {error}");
                },
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        // Otherwise a write that follows another waits 40 ms for its acknowledgement.
                        let _only_slower = stream.set_nodelay(true);
                        tasks.spawn(serve(stream));
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => return format!("cannot accept a connection: {error}"),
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
