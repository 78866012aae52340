//! The handle that a test holds.

use std::any::Any;
use std::borrow::Borrow;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::error::or_panic;
use rehearsal_support::journal::ProblemKind;
use rehearsal_support::standin::Relay;
use rehearsal_support::{Ending, Error, ErrorKind, Launch, Wait, lock, runtime, wait};
use serde_json::Value;

use super::FakePluginBuilder;
use super::options::Options;
use crate::engine::Hold;
use crate::engine::record::{Event, Record};
use crate::engine::script::{Action, Answer, Script, Tool};
use crate::engine::session::{self, Transport};
use crate::log::{Log, Logged};
use crate::process::Process;
use crate::wrapped::Wrapped;
use crate::{CallError, Fault, Message, On, Protocol, Violation};

/// A plugin on stdio that behaves well until it is told not to, and records all that happens.
///
/// [`path`](Self::path) is a real executable that needs no argument or variable. Clones share one
/// fake. Dropping the last ends its processes, and fails the test if a fault never fired or the host
/// broke a rule.
#[derive(Clone)]
#[must_use = "the fake stops when this is dropped"]
pub struct FakePlugin(Arc<Owner>);

struct Owner {
    script: Arc<Script>,
    options: Options,
    path: PathBuf,
    relay: Relay,
}

impl FakePlugin {
    /// An MCP server.
    pub fn mcp() -> FakePluginBuilder {
        Self::builder(Protocol::Mcp)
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
        FakePluginBuilder::new(protocol, None)
    }

    /// Puts recording and faults in front of a real plugin. What no fault or answer is aimed at
    /// passes both ways byte for byte.
    ///
    /// Each launch runs `command` with the host's arguments after its own, in the environment and
    /// directory that the host gave, unless `command` sets them.
    pub fn wrap(protocol: Protocol, command: impl Borrow<Command>) -> FakePluginBuilder {
        FakePluginBuilder::new(protocol, Some(Wrapped::new(command.borrow())))
    }

    pub(super) fn listen(script: Arc<Script>, options: Options) -> Result<Self, Error> {
        let shared = script.clone();
        let relay = Relay::start(&script.journal, move |remote| {
            let process = Process::StandIn(remote);
            session::run(shared.clone(), Transport::stdio(&process), process)
        })?;
        let path = relay.dir().join(format!("fake-{}", script.protocol));
        relay.install(&path)?;
        Ok(Self(Arc::new(Owner {
            script,
            options,
            path,
            relay,
        })))
    }

    /// The executable.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// What it speaks.
    pub fn protocol(&self) -> Protocol {
        self.0.script.protocol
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
            session.send(&message);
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

    /// Every launch so far.
    pub fn launches(&self) -> Vec<Launch> {
        self.log().launches()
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
    pub fn wait_launches(&self, n: usize) -> Wait<Vec<Launch>> {
        self.log().wait_launches(n)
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
    pub fn wait_gone(&self, n: usize) -> Wait<Vec<Ending>> {
        self.log().wait_gone(n)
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
        self.log().verify()
    }

    fn change_tools(&self, change: impl FnOnce(&mut Vec<Tool>)) {
        change(&mut lock(&self.0.script.tools));
        if let Some(session) = self.0.script.running() {
            let method = session.dialect().tools_changed();
            method.inspect(|method| session.notify(None, method, Value::Null));
        }
    }

    fn log(&self) -> &Log<Event> {
        &self.0.script.journal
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
        write!(f, "FakePlugin({})", self.path().display())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.script.journal.close("the fake was dropped");
        self.relay.close();
        runtime::await_clean_up(self.script.children.end());
        std::mem::take(&mut *lock(&self.script.audience));
        self.script.journal.finish();
    }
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
    plugin.0.relay.install(path)
}

/// Keeps `evidence` until the fake has judged the test.
pub fn hold(plugin: &FakePlugin, evidence: impl Any + Send) {
    plugin.log().hold(evidence);
}
