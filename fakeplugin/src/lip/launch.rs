//! What a launched plugin makes of its arguments and environment, and the stand-in that is such a
//! plugin.

use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rehearsal_support::Error;
use rehearsal_support::error::setup;
use rehearsal_support::standin::{Remote, RemoteFd};
use rehearsal_wire::lip::CHANNEL_FD_VAR;
use tokio::io::AsyncWriteExt;

use super::Connector;
use super::plugin::Plugin;
use super::script::Script;
use super::transport::{Served, bind, serve_port, serve_stream};
use super::wrap::Real;
use crate::process::Process;
use crate::wrapped::CANNOT_RUN;

const PIPE_VAR: &str = "LIP_PLUGIN_CHANNEL_PIPE";
const READY_VAR: &str = "LIP_BACKENDPLUGIN_FAKE_READY";
/// The one descriptor past stdio that a stand-in relays.
const RELAYED_FD: RawFd = 3;

/// Looks a variable up. An empty one counts as unset.
pub(super) type Env<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// The command line of upstream's executables. An empty value counts as none.
#[derive(Debug, Default)]
pub struct Flags {
    /// `-listen`.
    pub listen: Option<String>,
    /// `-mode`.
    pub mode: Option<String>,
    /// `-detach`, which upstream's do not have.
    pub detach: bool,
    /// `-h` or `-help`.
    pub help: bool,
}

impl Flags {
    /// Reads flags as Go does: with one dash or two, and the value after `=` or in the next
    /// argument.
    pub fn parse(args: impl IntoIterator<Item = String>) -> Result<Self, Error> {
        let (mut flags, mut args) = (Self::default(), args.into_iter());
        while let Some(arg) = args.next() {
            let flag = arg
                .strip_prefix("--")
                .or_else(|| arg.strip_prefix('-'))
                .unwrap_or_default();
            let (name, value) = flag
                .split_once('=')
                .map_or((flag, None), |(name, value)| (name, Some(value)));
            let slot = match name {
                "listen" => &mut flags.listen,
                "mode" => &mut flags.mode,
                "detach" if value.is_none() => {
                    flags.detach = true;
                    continue;
                }
                "h" | "help" => {
                    return Ok(Self {
                        help: true,
                        ..flags
                    });
                }
                _ => {
                    return Err(setup(format!(
                        "unexpected argument {arg:?}; the flags are -listen, -mode and -detach"
                    )));
                }
            };
            let value = value.map(str::to_owned).or_else(|| args.next());
            let value = value.ok_or_else(|| setup(format!("the flag -{name} needs a value")))?;
            *slot = Some(value).filter(|value| !value.is_empty());
        }
        Ok(flags)
    }
}

/// The descriptor that the host passed. `None` means TCP.
pub(super) fn channel_fd(env: Env<'_>) -> Result<Option<RawFd>, Error> {
    if env(PIPE_VAR).is_some() {
        return Err(setup(format!(
            "{PIPE_VAR} is set, but named pipes exist only on Windows"
        )));
    }
    let parse = |text: String| {
        let fd = text.parse().ok().filter(|&fd| fd >= 0);
        fd.ok_or_else(|| {
            setup(format!(
                "{CHANNEL_FD_VAR} is {text:?}, which is not a descriptor's number"
            ))
        })
    };
    env(CHANNEL_FD_VAR).map(parse).transpose()
}

/// What the real executable writes to stderr once it listens.
pub(super) fn banner(connector: Connector, address: SocketAddr, env: Env<'_>) -> String {
    match connector {
        Connector::Fake if env(READY_VAR).is_some() => format!("READY {address}\n"),
        Connector::Fake => String::new(),
        _ => format!("{} listening on {address}\n", connector.binary_name()),
    }
}

/// Is the plugin in a launched stand-in. Like the real ones, it lives on after the host hangs up,
/// until it is killed.
pub(super) async fn serve_stand_in(script: Arc<Script>, remote: Remote) {
    let (real, attendance) = match Real::start(&script, &remote).await {
        Ok(started) => started.unzip(),
        Err(error) => {
            script.journal.fail(error.to_string());
            return remote.exit(CANNOT_RUN);
        }
    };
    let plugin = Plugin::launch(&script, Some(Process::StandIn(remote.clone())), real);
    let attending = async {
        if let Some(attendance) = attendance {
            attendance.attend(&plugin).await;
        }
    };
    tokio::join!(serve_until_ended(&plugin, &remote), attending);
}

async fn serve_until_ended(plugin: &Arc<Plugin>, remote: &Remote) {
    // Held through an exit: a host that saw it close sooner might kill the process first.
    let mut channel = remote.take_fd(RELAYED_FD);
    let script = &plugin.script;
    match serve_remote(plugin, remote, &mut channel).await {
        Ok(Served::Out) => {
            drop(channel);
            let is_heeded = |_: &&Real| !plugin.ignores_eof.load(Ordering::SeqCst);
            plugin.real.iter().filter(is_heeded).for_each(Real::hang_up);
        }
        Ok(Served::Closed) => drop(channel),
        Ok(Served::Exit(code)) => remote.exit(code.into()),
        Err(error) => {
            script.note(format!("pid {} cannot serve: {error}", remote.launch().pid));
            write_stderr(
                plugin,
                &format!("{}: {error}\n", script.connector.binary_name()),
            )
            .await;
            remote.exit(1);
        }
    }
    remote.ended().await;
}

async fn serve_remote(
    plugin: &Arc<Plugin>,
    remote: &Remote,
    channel: &mut RemoteFd,
) -> Result<Served, Error> {
    let launch = remote.launch();
    let env = |name: &str| {
        launch
            .env
            .get(name)
            .filter(|value| !value.is_empty())
            .cloned()
    };
    let flags = Flags::parse(launch.args().iter().cloned())?;
    if flags.mode.is_some() || flags.help {
        return Err(setup(
            "a staged fake takes only -listen; its test sets the mode",
        ));
    }
    match channel_fd(&env)? {
        Some(RELAYED_FD) if launch.open_fds.contains(&RELAYED_FD) => {
            Ok(serve_stream(plugin, channel).await)
        }
        Some(fd @ RELAYED_FD) => Err(setup(format!(
            "{CHANNEL_FD_VAR} is {fd}, but fd {fd} is not open"
        ))),
        Some(fd) => Err(setup(format!(
            "{CHANNEL_FD_VAR} is {fd}, but a staged fake serves only fd {RELAYED_FD}"
        ))),
        None => {
            let port = bind(flags.listen.as_deref())?;
            write_stderr(plugin, &banner(plugin.script.connector, port.address, &env)).await;
            Ok(serve_port(plugin.clone(), port, remote.ended()).await)
        }
    }
}

async fn write_stderr(plugin: &Plugin, text: &str) {
    let Some((_, stderr)) = &plugin.process else {
        return;
    };
    let mut stderr = stderr.lock().await;
    let _nobody_reads_it = stderr
        .write_all(text.as_bytes())
        .await
        .and(stderr.flush().await);
}
