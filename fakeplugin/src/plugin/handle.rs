//! The handle that a test holds.

use std::any::Any;
use std::borrow::Borrow;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::error::{or_panic, setup};
use rehearsal_support::journal::ProblemKind;
use rehearsal_support::standin::Relay;
use rehearsal_support::{Ending, Error, ErrorKind, Launch, Wait, lock, runtime, wait};
use serde_json::Value;

use super::FakePluginBuilder;
use super::options::Options;
use crate::catalogue::Binding;
use crate::engine::Hold;
use crate::engine::record::{Event, Record};
use crate::engine::script::{Action, Answer, Script, Tool};
use crate::log::{Log, Logged};
use crate::process::Process;
use crate::transport::http;
use crate::wrapped::Wrapped;
use crate::{CallError, Era, Fault, Message, On, Protocol, Violation};

/// A plugin that behaves well until it is told not to, and records all that happens.
///
/// On stdio, [`path`](Self::path) is a real executable that needs no argument or variable. Over HTTP
/// it has a [`url`](Self::url) instead. Clones share one fake. Dropping the last ends its processes or
/// closes its port, and fails the test if a fault never fired or the host broke a rule.
#[derive(Clone)]
#[must_use = "the fake stops when this is dropped"]
pub struct FakePlugin(Arc<Owner>);

struct Owner {
    script: Arc<Script>,
    options: Options,
    endpoint: Endpoint,
}

/// Where a host finds it.
enum Endpoint {
    Executable { path: PathBuf, relay: Relay },
    Http(http::Server),
}

impl FakePlugin {
    /// An MCP server.
    pub fn mcp() -> FakePluginBuilder {
        Self::builder(Protocol::Mcp)
    }

    /// An MCP server that speaks Streamable HTTP on loopback.
    ///
    /// ```
    /// # use rehearsal_fakeplugin::FakePlugin;
    /// let server = FakePlugin::mcp_over_http().bearer_token("letmein").start();
    /// assert!(server.url().starts_with("http://127.0.0.1:"));
    /// ```
    pub fn mcp_over_http() -> FakePluginBuilder {
        FakePluginBuilder::new(Binding::Http(Era::Both), None)
    }

    /// A Synaps extension.
    pub fn synaps() -> FakePluginBuilder {
        Self::builder(Protocol::Synaps)
    }

    /// A byob backend.
    pub fn byob() -> FakePluginBuilder {
        Self::builder(Protocol::Byob)
    }

    /// A plugin of any protocol on stdio.
    pub fn builder(protocol: Protocol) -> FakePluginBuilder {
        FakePluginBuilder::new(protocol.into(), None)
    }

    /// Puts recording and faults in front of a real plugin. What no fault or answer is aimed at
    /// passes both ways byte for byte.
    ///
    /// Each launch runs `command` with the host's arguments after its own, in the environment and
    /// directory that the host gave, unless `command` sets them.
    pub fn wrap(protocol: Protocol, command: impl Borrow<Command>) -> FakePluginBuilder {
        FakePluginBuilder::new(protocol.into(), Some(Wrapped::new(command.borrow())))
    }

    pub(super) fn listen(script: Arc<Script>, options: Options) -> Result<Self, Error> {
        let endpoint = if let Binding::Http(era) = script.binding {
            let (mcp, token) = (options.mcp.clone(), options.token.clone());
            Endpoint::Http(http::Server::start(script.clone(), era, mcp, token)?)
        } else {
            let (shared, options) = (script.clone(), options.clone());
            let relay = Relay::start(&script.journal, move |remote| {
                options.run(shared.clone(), Process::StandIn(remote))
            })?;
            let path = relay.dir().join(format!("fake-{}", script.binding));
            relay.install(&path)?;
            Endpoint::Executable { path, relay }
        };
        Ok(Self(Arc::new(Owner {
            script,
            options,
            endpoint,
        })))
    }

    /// The executable. A fake over HTTP has none, and panics.
    #[track_caller]
    pub fn path(&self) -> &Path {
        or_panic(self.executable()).0
    }

    /// The endpoint, such as `http://127.0.0.1:40123/mcp`. A fake on stdio has none, and panics.
    #[track_caller]
    pub fn url(&self) -> &str {
        let why = "a fake on stdio has no URL; see `FakePlugin::mcp_over_http`";
        or_panic(url(self).ok_or_else(|| setup(why)))
    }

    /// What it speaks.
    pub fn protocol(&self) -> Protocol {
        self.0.script.binding.protocol()
    }

    /// Adds a fault, whose counts start now.
    #[track_caller]
    pub fn fault(&self, on: On, fault: Fault) {
        or_panic(self.try_fault(on, fault));
    }

    /// The fallible form of [`fault`](Self::fault).
    pub fn try_fault(&self, on: On, fault: Fault) -> Result<(), Error> {
        self.0.script.rules.add(on, Action::Fault(fault))
    }

    /// Keeps back the replies that `on` aims at, until the hold is released or dropped.
    #[track_caller]
    pub fn hold(&self, on: On) -> Hold {
        or_panic(self.try_hold(on))
    }

    /// The fallible form of [`hold`](Self::hold).
    pub fn try_hold(&self, on: On) -> Result<Hold, Error> {
        Hold::new(&self.0.script, on)
    }

    /// Offers a tool from now on, or changes its answer. An MCP host is told that the list changed.
    pub fn set_tool(
        &self,
        name: impl Into<String>,
        closure: impl Fn(Value) -> Result<Value, CallError> + Send + Sync + 'static,
    ) {
        self.change_tools(|tools| {
            Tool::entry(tools, &name.into()).answer = Answer::of_arguments(closure)
        });
    }

    /// Offers a tool no more. An MCP host is told that the list changed.
    pub fn remove_tool(&self, name: &str) {
        self.change_tools(|tools| tools.retain(|tool| tool.name != name));
    }

    /// Sends a notification from the latest launch, or from the next if none is running. It goes out
    /// before the reply to any later call. For byob, `method` is the message's `type`.
    ///
    /// Over HTTP it waits for the host's GET instead, and fails the test if none comes.
    pub fn notify(&self, method: &str, params: Value) {
        let (what, method) = (format!("`{method}`"), method.to_owned());
        self.0
            .script
            .push(&what, move |session| session.notify(None, &method, params));
    }

    /// Like [`notify`](Self::notify), for any message as it is.
    pub fn send(&self, message: Value) {
        self.0.script.push(&message.to_string(), move |session| {
            lock(&session.provoked).has_written_oddly = true;
            session.send(&session.outlet, &message);
        });
    }

    /// Like [`notify`](Self::notify), for a request. Waits for the host's response.
    pub fn request(&self, method: &str, params: Value) -> Wait<Result<Value, CallError>> {
        let (journal, wanted) = (self.log().clone(), format!("a response to `{method}`"));
        let (asked, response) = tokio::sync::oneshot::channel();
        let (what, method) = (format!("`{method}`"), method.to_owned());
        self.0.script.push(&what, move |session| {
            drop(asked.send(session.request(None, &method, params)))
        });
        wait::observe(journal.missing(wanted.clone()), async move {
            let outcome = async {
                response
                    .await
                    .map_err(|_| "the fake was dropped".to_owned())?
                    .await
            };
            let impossible =
                |why| journal.error(ErrorKind::Impossible, format!("wanted {wanted}, but {why}"));
            outcome.await.map_err(impossible)
        })
    }

    /// All that it has seen and done, in order.
    pub fn journal(&self) -> Vec<Record> {
        self.log()
            .read(|entries| entries.iter().map(Logged::record).collect())
    }

    /// Every launch so far. A fake over HTTP has no processes, and panics.
    #[track_caller]
    pub fn launches(&self) -> Vec<Launch> {
        self.log_of_processes().launches()
    }

    /// The host's requests and notifications whose method, tool or hook is `name`.
    pub fn calls(&self, name: &str) -> Vec<Message> {
        self.log().picked(call_of(self.protocol(), name))
    }

    /// Each fault that has fired, once for each time.
    pub fn fired(&self) -> Vec<Fault> {
        self.log().picked(Event::fault)
    }

    /// Each rule of the protocol that the host has broken.
    ///
    /// A violation fails the test when the fake is dropped, unless this has given it to the test or
    /// [`allow_violations`](Self::allow_violations) was called.
    pub fn violations(&self) -> Vec<Violation> {
        self.log().violations()
    }

    /// Waits for `n` launches in all, and gives all so far.
    #[track_caller]
    pub fn wait_launches(&self, n: usize) -> Wait<Vec<Launch>> {
        self.log_of_processes().wait_launches(n)
    }

    /// Waits until [`calls`](Self::calls) has `n`, and gives all so far.
    pub fn wait_calls(&self, name: &str, n: usize) -> Wait<Vec<Message>> {
        let (noun, call) = (format!("`{name}` call"), call_of(self.protocol(), name));
        self.log().wait_picked(n, &noun, call)
    }

    /// Waits until faults have fired `n` times in all, and gives all so far.
    pub fn wait_fired(&self, n: usize) -> Wait<Vec<Fault>> {
        self.log().wait_picked(n, "fired fault", Event::fault)
    }

    /// Waits until `n` launches have ended, with every child that they left: the proof of a host's
    /// clean-up. Gives how all so far ended.
    #[track_caller]
    pub fn wait_gone(&self, n: usize) -> Wait<Vec<Ending>> {
        self.log_of_processes().wait_gone(n)
    }

    /// Waits until it has seen and done nothing for `period`: the way to ask that a host does no
    /// more, where no call can serve as a fence.
    pub fn wait_quiet(&self, period: Duration) -> Wait<()> {
        self.log().wait_quiet(period)
    }

    /// Lets the test pass although a fault never fired, or an answer, hold or push was never reached.
    pub fn allow_unreached(&self) {
        self.log().allow_unreached();
    }

    /// Lets the test pass although the host broke a rule; see [`violations`](Self::violations).
    pub fn allow_violations(&self) {
        self.log().allow(ProblemKind::VIOLATION);
    }

    /// Makes the check that dropping the fake would, now. What it reports is not reported again.
    #[track_caller]
    pub fn verify(&self) {
        or_panic(self.try_verify());
    }

    /// The fallible form of [`verify`](Self::verify).
    pub fn try_verify(&self) -> Result<(), Error> {
        if let Endpoint::Http(server) = &self.0.endpoint {
            server.expect_unsent();
        }
        self.log().verify()
    }

    fn change_tools(&self, change: impl FnOnce(&mut Vec<Tool>)) {
        change(&mut lock(&self.0.script.tools));
        for session in self.0.script.running() {
            let method = session.dialect().tools_changed();
            method.inspect(|method| session.notify(None, method, Value::Null));
        }
    }

    fn log(&self) -> &Log<Event> {
        &self.0.script.journal
    }

    fn executable(&self) -> Result<(&Path, &Relay), Error> {
        match &self.0.endpoint {
            Endpoint::Executable { path, relay } => Ok((path, relay)),
            Endpoint::Http(_) => Err(setup(
                "a fake over HTTP has no executable and no processes; hosts reach it at its `url`",
            )),
        }
    }

    /// So that no test asserts on a list that could only be empty.
    #[track_caller]
    fn log_of_processes(&self) -> &Log<Event> {
        or_panic(self.executable());
        self.log()
    }
}

fn call_of(protocol: Protocol, name: &str) -> impl Fn(&Event) -> Option<Message> + Clone + use<> {
    let name = name.to_owned();
    move |event| {
        let call = event.head()?;
        let names = [Some(&call.method), call.tool.as_ref(), call.hook.as_ref()];
        names
            .contains(&Some(&name))
            .then(|| event.message(protocol))?
    }
}

impl AsRef<Path> for FakePlugin {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

impl AsRef<OsStr> for FakePlugin {
    fn as_ref(&self) -> &OsStr {
        self.path().as_os_str()
    }
}

impl fmt::Debug for FakePlugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.endpoint {
            Endpoint::Executable { path, .. } => write!(f, "FakePlugin({})", path.display()),
            Endpoint::Http(server) => write!(f, "FakePlugin({})", server.url),
        }
    }
}

impl Owner {
    fn close(&self) {
        self.script.journal.close("the fake was dropped");
        match &self.endpoint {
            Endpoint::Executable { relay, .. } => relay.close(),
            Endpoint::Http(server) => server.stop(),
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.close();
        runtime::await_clean_up(self.script.children.end());
        std::mem::take(&mut *lock(&self.script.audience));
        self.script.journal.finish();
    }
}

/// Stops serving, so that nothing can happen after the next check.
pub fn close(plugin: &FakePlugin) {
    plugin.0.close();
}

/// What a manifest has to say of a fake.
#[derive(Debug)]
pub struct Declared {
    /// Its tools.
    pub tools: Vec<Tool>,
    /// The hooks that an answer or a fault is aimed at.
    pub hooks: Vec<String>,
    /// Whether it offers a Synaps provider.
    pub has_providers: bool,
    /// Its Synaps commands.
    pub commands: Vec<String>,
}

/// What `plugin` offers now.
pub fn declared(plugin: &FakePlugin) -> Declared {
    let script = &plugin.0.script;
    let mut hooks: Vec<String> = Vec::new();
    for rule in script.rules.all() {
        let new = rule
            .on
            .hook_name()
            .filter(|name| !hooks.iter().any(|known| known == name));
        hooks.extend(new.map(str::to_owned));
    }
    Declared {
        tools: lock(&script.tools).clone(),
        hooks,
        has_providers: !plugin.0.options.synaps.providers.is_empty(),
        commands: plugin.0.options.synaps.commands.clone(),
    }
}

/// Writes an executable that is `plugin` at the new `path`, and beside it the file that leads it there.
pub fn install(plugin: &FakePlugin, path: &Path) -> Result<(), Error> {
    plugin.log().stage_at(path);
    plugin.executable()?.1.install(path)
}

/// Its endpoint, if it is a fake over HTTP.
pub fn url(plugin: &FakePlugin) -> Option<&str> {
    match &plugin.0.endpoint {
        Endpoint::Executable { .. } => None,
        Endpoint::Http(server) => Some(&server.url),
    }
}

/// Gives a reader of the records that are made after this call. It does not keep the fake alive.
pub fn records_from_now(plugin: &FakePlugin) -> impl Fn() -> Vec<Record> + Send + Sync + use<> {
    let (log, start) = (plugin.log().clone(), plugin.log().read(<[_]>::len));
    move || log.read(|entries| entries[start..].iter().map(Logged::record).collect())
}

/// Keeps `evidence` until the fake has judged the test.
pub fn hold(plugin: &FakePlugin, evidence: impl Any + Send) {
    plugin.log().hold(evidence);
}
