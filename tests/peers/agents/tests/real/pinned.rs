//! The only way in which these tests start an agent.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Once;
use std::time::Duration;

use rehearsal::agents::{Agent, AgentBuilder, Backend, RealAgent};
use rehearsal::fakemodel::FakeModel;

pub const GUARD: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../../fixtures/plugins/guard"
);
/// For a wait that includes an agent's start.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The kernel puts these in every namespace once their modules are loaded. They lead nowhere.
const TUNNELS: [&str; 9] = [
    "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Headless,
    Tmux,
    Pty,
}

/// Brings loopback up, and refuses to go on if there is any other interface. Call it before a
/// model is started.
pub fn isolate() {
    static CHECKED: Once = Once::new();
    CHECKED.call_once(|| {
        let devices = std::fs::read_to_string("/proc/self/net/dev").unwrap();
        let names = devices
            .lines()
            .filter_map(|line| Some(line.split_once(':')?.0.trim()));
        let names: Vec<&str> = names.filter(|name| !TUNNELS.contains(name)).collect();
        assert_eq!(
            names,
            ["lo"],
            "agents run only in a network namespace: use scripts/test --peer agents"
        );
        let connects = || {
            TcpListener::bind("127.0.0.1:0")
                .and_then(|listener| TcpStream::connect(listener.local_addr()?))
        };
        if connects().is_err() {
            let mut ip = Command::new("ip");
            let raised = ip
                .env("PATH", "/usr/sbin:/sbin:/usr/bin:/bin")
                .args(["link", "set", "lo", "up"])
                .output();
            connects().unwrap_or_else(|error| {
                panic!("loopback is down ({error}), and `ip` gave {raised:?}")
            });
        }
    });
}

pub fn model() -> FakeModel {
    isolate();
    FakeModel::start([])
}

pub fn bin() -> PathBuf {
    std::env::var_os("PEERS_AGENTS")
        .expect("use scripts/test --peer agents")
        .into()
}

pub fn path() -> String {
    format!("{}:/usr/bin:/bin", bin().display())
}

pub fn offline(agent: RealAgent, mode: Mode, model: &FakeModel) -> AgentBuilder {
    isolate();
    let builder = agent
        .offline(model)
        .executable(bin().join(agent.binary()))
        .env("PATH", path());
    match mode {
        Mode::Headless => builder.headless(),
        Mode::Tmux => builder.backend(Backend::Tmux),
        Mode::Pty => builder.backend(Backend::Pty),
    }
}

/// The schema of a tool that takes a `text`. Goose passes no arguments to one without `properties`.
pub fn takes_text() -> serde_json::Value {
    serde_json::json!({"type": "object", "properties": {"text": {"type": "string"}}})
}

/// The groups of hooks of each event as the one list that Kimi Code has.
pub fn listed(events: &serde_json::Value) -> serde_json::Value {
    let mut list = Vec::new();
    for (event, groups) in events.as_object().unwrap() {
        for group in groups.as_array().unwrap() {
            let hook = list.push_mut(group["hooks"][0].as_object().unwrap().clone());
            hook.remove("type");
            hook.insert("event".into(), event.as_str().into());
            hook.extend(
                group
                    .get("matcher")
                    .map(|it| ("matcher".into(), it.clone())),
            );
        }
    }
    list.into()
}

/// A test for each scenario, in the module `AGENT_MODE`. Those after `full` run only on request.
macro_rules! cells {
    ($($module:ident: $agent:ident $mode:ident [$($scenario:ident)*] $(full [$($rest:ident)*])?;)*) => {$(
        mod $module {
            $(#[test]
            fn $scenario() {
                super::$scenario(rehearsal::agents::$agent(), crate::pinned::Mode::$mode);
            })*
            $($(#[test]
            #[ignore = "the full table; run it with --run-ignored all"]
            fn $rest() {
                super::$rest(rehearsal::agents::$agent(), crate::pinned::Mode::$mode);
            })*)?
        }
    )*};
}
pub(crate) use cells;
