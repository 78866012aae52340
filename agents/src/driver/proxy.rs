//! The HTTP proxy of an offline agent. It refuses every request, and notes where each was going.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use http::Uri;
use rehearsal_support::error::Context;
use rehearsal_support::journal::Journal;
use rehearsal_support::{Error, runtime};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::{JoinHandle, JoinSet};

use super::Env;
use super::event::Event;

const LONGEST_LINE: u64 = 64 << 10;
const REFUSAL: &str = "HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n\
    rehearsal: an offline agent reaches only loopback; `allow_network` or `--allow-network` lifts that\n";
const LOOPBACK: &str = "localhost,127.0.0.1,::1,.localhost,127.0.0.0/8,0.0.0.0";

pub(super) struct Proxy {
    url: String,
    task: JoinHandle<()>,
}

impl Proxy {
    pub(super) fn start(journal: &Journal<Event>) -> Result<Self, Error> {
        let runtime = runtime::handle()?;
        let listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            listener.set_nonblocking(true)?;
            let _ours = runtime.enter();
            let url = format!("http://{}", listener.local_addr()?);
            tokio::net::TcpListener::from_std(listener).map(|listener| (listener, url))
        };
        let (listener, url) = listen().context(|| "cannot listen on loopback")?;
        let journal = Arc::new(journal.clone());
        let task = runtime.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(refuse(stream, journal.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { url, task })
    }
}

/// The variables that send all but loopback to `proxy`. Without one, they only keep loopback off
/// any proxy that the test names.
pub(super) fn variables(proxy: Option<&Proxy>) -> Env {
    let mut env = Env::default();
    let mut set = |name: &str, value: &str| {
        env.set(name, value);
        env.set(&name.to_lowercase(), value);
    };
    set("NO_PROXY", LOOPBACK);
    if let Some(Proxy { url, .. }) = proxy {
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
            set(name, url);
        }
        env.set("NODE_USE_ENV_PROXY", "1");
        // Node.js 22 would warn of that on the stderr of every hook, which is a guard's reason.
        env.set("NODE_NO_WARNINGS", "1");
        // ssh takes no proxy, and finds the user's keys whatever `HOME` says.
        env.set("GIT_ALLOW_PROTOCOL", "file:http:https");
    }
    env
}

/// The host and port of a URL, or of what `CONNECT` names. The rest could hold a secret.
pub(super) fn address_in(target: &str) -> Option<(String, u16)> {
    let uri: Uri = target.parse().ok()?;
    let is_secure = matches!(uri.scheme_str(), Some("https" | "wss"));
    let port = uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
    Some((uri.host()?.to_owned(), port))
}

async fn refuse(stream: TcpStream, journal: Arc<Journal<Event>>) {
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    let _ = (&mut stream).take(LONGEST_LINE).read_line(&mut line).await;
    if let Some((host, port)) = line.split(' ').nth(1).and_then(address_in) {
        let attempt = format!("{host}:{port}");
        let is_same = |event: &Event| matches!(event, Event::Refused(old) if *old == attempt);
        if !journal.read(|events| events.iter().any(is_same)) {
            journal.push(Event::Refused(attempt));
        }
    }
    let _ = stream.write_all(REFUSAL.as_bytes()).await;
    let _ = stream.shutdown().await;
    // Closing on unread input would reset the connection, and lose the answer.
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
        runtime::await_clean_up(&mut self.task);
    }
}
