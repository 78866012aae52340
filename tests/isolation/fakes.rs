//! One of every kind of fake, each with whatever it takes to put it to work.

use std::error::Error;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rehearsal::agents::{self, Agent, Backend, Options, Terminal};
use rehearsal::fakehost::{Checker, byob, hooks, lip, mcp, synaps};
use rehearsal::fakemodel::{FakeModel, Reply};
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::fakeplugin::lip::{FakeBackend, Mode};
use rehearsal::fakesock::Inbox;
use rehearsal::staging::agents::{Decision, Event, Layout, Plugin};
use rehearsal::{Gate, Scratch, StandIn, staging};
use serde_json::json;

/// Keeps a fake alive. Each call uses it, and panics unless it works.
pub(crate) type Live = Box<dyn FnMut()>;
pub(crate) type Started = Result<Live, Box<dyn Error>>;

pub(crate) type Kind = (&'static str, fn() -> Started);

pub(crate) const KINDS: [Kind; 14] = [
    ("inbox", inbox),
    ("stand-in", stand_in),
    ("mcp", mcp),
    ("synaps", synaps),
    ("byob", byob),
    ("lip", lip),
    ("lip config", lip_config),
    ("hooks", hooks),
    ("check", check),
    ("model", model),
    ("tmux", || terminal(Backend::Tmux)),
    ("pty", || terminal(Backend::Pty)),
    ("built-in agent", built_in_agent),
    ("gate", gate),
];

/// Starts one of everything, runs `meanwhile`, and proves that it all still works.
pub(crate) fn with_every_fake(meanwhile: impl FnOnce()) {
    let mut fakes = KINDS.map(|(_, start)| start().unwrap());
    meanwhile();
    fakes.iter_mut().for_each(|fake| fake());
}

fn inbox() -> Started {
    let inbox = Inbox::try_start()?;
    Ok(Box::new(move || {
        let before = inbox.accepted();
        UnixStream::connect(&inbox).unwrap();
        assert_eq!(inbox.accepted(), before + 1);
    }))
}

fn stand_in() -> Started {
    struct Launched(Child);
    impl Drop for Launched {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }
    let deaf = StandIn::try_start("deaf", |process| {
        process.ignore_signal(15)?;
        process.leave_child()?;
        std::io::copy(&mut process.stdin(), &mut process.stdout()).map(|_| 0)
    })?;
    // In a group of its own, as a host would put it, so that a kill of the test's misses it.
    let mut command = Command::new(&deaf);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut launched = Launched(command.process_group(0).spawn()?);
    let mut echo = move || {
        let Launched(child) = &mut launched;
        child.stdin.as_ref().unwrap().write_all(b"hi")?;
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 2])
    };
    if let Err(error) = echo() {
        deaf.try_verify()?;
        return Err(error.into());
    }
    Ok(Box::new(move || {
        echo().unwrap();
        assert_eq!(deaf.launches().len(), 1);
    }))
}

fn mcp() -> Started {
    let plugin = FakePlugin::mcp().try_start()?;
    let host = mcp::Host::spawn(Command::new(plugin.path()));
    let host = host.fallible().block()??;
    Ok(Box::new(move || {
        let _alive = &plugin;
        assert_eq!(host.tools().block().unwrap()[0].name, "echo");
    }))
}

fn synaps() -> Started {
    let plugin = FakePlugin::synaps().try_start()?;
    let root = staging::synaps::Root::builder().fake(&plugin).try_build()?;
    let host = synaps::Host::load(root.plugin_dir()).fallible().block()??;
    Ok(Box::new(move || {
        assert!(root.path().exists());
        host.call_tool("echo", json!({})).block().unwrap();
    }))
}

fn byob() -> Started {
    let plugin = FakePlugin::byob().try_start()?;
    let root = staging::byob::Root::builder().fake(&plugin).try_build()?;
    let host = byob::Host::load(root.plugin_dir()).fallible().block()??;
    Ok(Box::new(move || {
        assert!(root.path().exists());
        host.call_tool("echo", json!({})).block().unwrap();
    }))
}

fn lip() -> Started {
    let backend = FakeBackend::try_start(Mode::Valid)?;
    let root = staging::lip::Root::builder().fake(&backend).try_build()?;
    let host = lip::Host::load(root.path()).fallible().block()??;
    Ok(Box::new(move || {
        assert!(root.path().exists());
        let invocation = host.invocation("fake-model", "hi");
        host.execute(invocation).block().unwrap();
    }))
}

fn lip_config() -> Started {
    let config = staging::lip::try_dogfood_config()?;
    Ok(Box::new(move || assert!(config.path().exists())))
}

fn hooks() -> Started {
    let plugin = Plugin::new("guard").hook(Event::BeforeTool, |_| Decision::Block("no".into()));
    let staged = plugin.try_stage(Layout::Claude)?;
    let host = hooks::Host::load(staged.path()).fallible().block()??;
    Ok(Box::new(move || {
        let _alive = &staged;
        let event = hooks::Event::new("PreToolUse").tool("Bash", json!({"command": "ls"}));
        assert_eq!(host.fire(event).block().verdict.reason, "no");
    }))
}

fn check() -> Started {
    let plugin = FakePlugin::byob().try_start()?;
    Ok(Box::new(move || {
        let report = Checker::new().byob(Command::new(plugin.path()));
        report.block().assert_passed();
    }))
}

fn model() -> Started {
    let model = FakeModel::try_start([])?;
    Ok(Box::new(move || {
        model.add([Reply::text("noon")]);
        let body = r#"{"model":"m","messages":[{"role":"user","content":"Time?"}]}"#;
        let head = "POST /v1/chat/completions HTTP/1.1\r\nhost: model\r\nconnection: close";
        let request = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let mut socket = TcpStream::connect(model.address()).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        assert!(std::io::read_to_string(socket).unwrap().contains("noon"));
    }))
}

/// Its program ignores HUP and TERM, and has a grandchild in another session, with no environment.
fn terminal(backend: Backend) -> Started {
    let script = "trap '' HUP TERM; \
                  env -i \"$(command -v setsid)\" /bin/sh -c 'echo ready; exec /bin/sleep 600' & \
                  while read -r line; do echo \"got $line.\"; done; wait";
    let terminal = Terminal::command("sh").args(["-c", script]);
    let terminal = terminal.backend(backend).try_start()?;
    terminal.wait_for("ready").fallible().block()?;
    let mut turn = 0;
    Ok(Box::new(move || {
        turn += 1;
        terminal.send(turn.to_string());
        terminal.wait_for(&format!("got {turn}")).block();
    }))
}

fn built_in_agent() -> Started {
    let dir = Scratch::try_new("repo")?;
    let host = StandIn::try_start("host", |_| Ok(0))?;
    let vogon = agents::vogon().host(host.path()).backend(Backend::Pty);
    let session = vogon.try_start_session(dir.path(), &Options::new())?;
    Ok(Box::new(move || {
        let before = host.launches().len();
        session.send("hello");
        session.wait_for(vogon.prompt_pattern()).block();
        assert!(dir.path().exists() && host.launches().len() > before);
    }))
}

/// The name of the gate of the test process `pid`.
pub(crate) fn gate_name(pid: u32) -> String {
    format!("isolation-{pid}")
}

fn gate() -> Started {
    let gate = Gate::try_new(gate_name(std::process::id()), 8)?;
    let slot = gate.acquire().fallible().block()?;
    Ok(Box::new(move || {
        let _held = &slot;
        drop(gate.acquire().block());
    }))
}
