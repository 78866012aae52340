//! Judging the plugins' MCP servers: each has to load, stay alive and be within reach.

use std::net::{IpAddr, TcpStream, ToSocketAddrs};

use rehearsal_support::journal::ProblemKind;
use rehearsal_support::{Error, ErrorKind, wait};
use rehearsal_vendors::declared::URL_KEYS;
use rehearsal_wire::shell::expand;
use serde_json::Value;

use super::LaunchConfig;
use super::proxy::address_in;
use super::recorder::Unloaded;
use super::replacement::Faked;
use super::state::SessionState;

const WAIVER: &str = "`allow_load_failures` or `--allow-load-failures` would waive that";

/// The end of a server that had loaded, and whose input was still open.
pub(super) struct Death {
    pub(super) text: String,
    pub(super) owed_an_answer: bool,
    /// How many requests the model had had by then.
    pub(super) requests: usize,
}

/// A server that a plugin names by its URL.
pub(super) struct Remote {
    name: String,
    host: String,
    port: u16,
}

pub(super) fn is_loopback(host: &str) -> bool {
    let is_local = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
    host.rsplit('.').next() == Some("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(is_local)
}

impl Remote {
    /// `None` unless it is known where the server is, and a connection can tell whether it is there.
    pub(super) fn new(launch: &LaunchConfig, name: &str, entry: &Value) -> Option<Self> {
        let url = URL_KEYS.iter().find_map(|key| entry.get(key))?.as_str()?;
        let (host, port) = address_in(&expand(url, |name| launch.env.get(name)))?;
        let host = host.trim_matches(['[', ']']).to_owned();
        let name = name.to_owned();
        let remote = Self { name, host, port };
        (is_loopback(&remote.host) || !launch.has_network).then_some(remote)
    }

    fn why_unreachable(&self) -> Option<String> {
        let Self { name, host, port } = self;
        let why = if is_loopback(host) {
            let host = if host.ends_with(".localhost") {
                "localhost"
            } else {
                host
            };
            let addresses = (host, *port).to_socket_addrs();
            let connected = addresses.and_then(|all| TcpStream::connect(all.as_slice()));
            connected.err()?.to_string()
        } else {
            "an offline agent reaches only loopback, unless `allow_network` or `--allow-network` lifts that; `fake_server`, `--server` or `servers` would replace it".into()
        };
        Some(format!(
            "the MCP server {name:?} cannot be reached at {host}:{port}: {why}"
        ))
    }
}

impl SessionState {
    /// The deaths since the last call. On its way out Copilot signals a server itself, and not the
    /// recorder before it. So the end of an idle server counts only if the agent went on after it.
    pub(super) fn take_deaths(&self) -> Option<String> {
        let terminal = self.state().terminal.clone();
        let is_running = terminal.is_some_and(|terminal| !terminal.has_exited());
        let mut deaths = self.runs.take_deaths();
        deaths.retain(|it| it.owed_an_answer || is_running || self.requests() > it.requests);
        let texts = Vec::from_iter(deaths.iter().map(|death| death.text.trim_end()));
        (!texts.is_empty()).then(|| texts.join("\n"))
    }

    /// For deaths that no turn can fail with. They fail the session's end.
    pub(super) fn raise_deaths(&self) {
        if let Some(text) = self.take_deaths() {
            self.journal.raise(ProblemKind::LOAD_FAILURE, text);
        }
    }

    /// A quick turn can be over before a server has answered, so one that still can is waited for.
    pub(super) fn check_servers(&self, can_still_load: bool) -> Result<(), Error> {
        if self.allows_load_failures {
            return Ok(());
        }
        let of_fakes = || self.launch.faked.iter().find_map(Faked::unloaded);
        let unloaded = || self.runs.unloaded(&self.launch.servers).or_else(of_fakes);
        let is_settled = || !can_still_load || !matches!(unloaded(), Some(Unloaded::Yet(_)));
        self.within("its MCP servers", wait::DEFAULT_LIMIT, || {
            Ok(is_settled().then_some(()))
        })?;
        let unreachable = || self.launch.remotes.iter().find_map(Remote::why_unreachable);
        let why = unloaded()
            .map(|(Unloaded::Yet(why) | Unloaded::Failed(why))| why)
            .or_else(unreachable);
        why.map_or(Ok(()), |why| Err(self.load_failure(&why)))
    }

    /// For an agent that has ended early, which a server that it needs may explain.
    pub(super) fn check_servers_that_failed(&self) -> Result<(), Error> {
        self.await_records(&|| false)?;
        let of_fakes = self.launch.faked.iter().filter_map(Faked::unloaded);
        let mut unloaded = self
            .runs
            .unloaded(&Default::default())
            .into_iter()
            .chain(of_fakes);
        match unloaded.find(|it| matches!(it, Unloaded::Failed(_))) {
            Some(Unloaded::Failed(why)) => Err(self.fail(ErrorKind::Impossible, why)),
            _ => Ok(()),
        }
    }

    pub(super) fn load_failure(&self, why: &str) -> Error {
        let text = format!("{}\n{WAIVER}", why.trim_end());
        self.fail(ErrorKind::Impossible, text)
    }
}
