//! The insta filters, on real records of each kind.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use rehearsal::agents::{self, Agent, Options, Terminal};
use rehearsal::fakehost::{byob, hooks, lip, mcp, synaps};
use rehearsal::fakemodel::{FakeModel, Reply};
use rehearsal::fakeplugin::lip::FakeBackend;
use rehearsal::fakeplugin::{FakePlugin, Mode};
use rehearsal::fakesock::Inbox;
use rehearsal::staging::lip::Root;
use rehearsal::{Scratch, StandIn};
use serde_json::json;

use crate::twice::{is_stable, record, text};

/// Gives the whole response.
pub(crate) fn ask(model: &FakeModel, prompt: &str) -> String {
    let body = json!({"model": "m", "messages": [{"role": "user", "content": prompt}]});
    let (body, address) = (body.to_string(), model.address());
    let mut socket = std::net::TcpStream::connect(address).unwrap();
    let head = format!("POST /v1/messages HTTP/1.0\r\nhost: {address}\r\ncontent-length");
    write!(socket, "{head}: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn the_inbox_the_model_and_their_failures() {
    let kept = [
        "[TOKEN]",
        "127.0.0.1:[PORT]",
        "wanted a file within [DURATION]",
        "\n  [TIME] connection 0: accepted",
        "built 40123 in [SCRATCH:work]",
        "…[CUT]",
    ];
    is_stable(&kept, || {
        let (inbox, work) = (Inbox::start(), Scratch::new("work"));
        let news = format!("built 40123 in {}", work.path().display());
        let mut poster = UnixStream::connect(inbox.path()).unwrap();
        writeln!(
            poster,
            "{}",
            json!({"type": "auth", "token": inbox.token()})
        )
        .unwrap();
        for content in [news.clone(), news.repeat(20)] {
            let line = json!({"type": "user", "message": {"role": "user", "content": content}});
            writeln!(poster, "{line}").unwrap();
        }
        drop(poster);
        inbox.wait_done(1).block();
        record("inbox", &inbox.connections());
        inbox.close();
        text(
            "closed",
            inbox.wait_frames(3).fallible().block().unwrap_err(),
        );
        let late = rehearsal::eventually("a file", || false).within(Duration::from_millis(1));
        text("late", late.fallible().block().unwrap_err());

        let model = FakeModel::start([Reply::tool("get_time", json!({"zone": "UTC"}))]);
        ask(&model, &news);
        record("requests", &model.requests());
    });
}

/// Left to find the era, a host changes its mind if the first reply is slow.
fn modern(plugin: &FakePlugin) -> mcp::Host {
    let host = mcp::Host::builder().era(mcp::Era::Modern);
    host.spawn(Command::new(plugin)).block().unwrap()
}

#[test]
fn fake_plugins_and_their_hosts() {
    let kept = [
        "pid: [PID]",
        "env: [ENV]",
        r#"dir: "[DIR]""#,
        "[SCRATCH:",
        r#""n": 40123"#,
        "MINE: kept",
    ];
    is_stable(&kept, || {
        let arguments = || json!({"n": 40123, "env": {"MINE": "kept"}});
        let plugin = FakePlugin::mcp().start();
        let host = modern(&plugin);
        host.call_tool("echo", arguments()).block().unwrap();
        record("launch", &plugin.launches()[0]);
        record("mcp", &(plugin.journal(), host.journal()));

        let plugin = FakePlugin::synaps().start();
        let host = synaps::Host::builder().memory("seen", ["tag"]);
        let host = host.spawn(Command::new(&plugin)).block().unwrap();
        host.call_tool("echo", arguments()).block().unwrap();
        record(
            "synaps",
            &(plugin.journal(), host.journal(), host.memories()),
        );

        let plugin = FakePlugin::byob().start();
        let host = byob::Host::spawn(Command::new(&plugin)).block().unwrap();
        host.call_tool("echo", arguments()).block().unwrap();
        record("byob", &(plugin.journal(), host.journal(), host.status()));

        let plugin = FakePlugin::mcp().mode(Mode::ProcessExit).start();
        let host = modern(&plugin);
        let error = host.call_tool("echo", arguments()).block().unwrap_err();
        plugin.wait_gone(1).block();
        record("error", &(&error, plugin.journal()));
        text("error", &error);
    });
}

#[test]
fn a_lip_backend_and_its_host() {
    is_stable(&["pid: [PID]", "env: [ENV]", "fake-model"], || {
        let backend = FakeBackend::start(Mode::Valid);
        let root = Root::builder().fake(&backend).build();
        let host = lip::Host::load(root.path()).block().unwrap();
        let answer = host.execute(host.invocation("fake-model", "hi")).block();
        (backend.wait_finished(rehearsal::wire::lip::Method::Execute, 1)).block();
        record("answer", &(answer, lip::catalog(root.path())));
        record("backend", &backend.journal());
        record("host", &host.journal());
    });
}

#[test]
fn a_report_and_fired_hooks() {
    let kept = ["FAIL mcp.starts", "[UUID].jsonl", "CLAUDE_PID=[PID]"];
    is_stable(&kept, || {
        let plugin = FakePlugin::mcp().mode(Mode::CrashLoop).start();
        let report = mcp::check(Command::new(&plugin)).block();
        record("report", &report);
        text("report", format!("{report}\n{}", report.junit()));

        let mut hook = Command::new("/bin/sh");
        hook.args(["-c", "cat; echo CLAUDE_PID=$CLAUDE_PID $PWD >&2; exit 1"]);
        let host = hooks::Host::builder().allow_failed_hooks().spawn(hook);
        let host = host.block().unwrap();
        let event = hooks::Event::new("PostToolUse").tool("Write", json!({"file_path": "a"}));
        let fired = host.fire(event).block();
        record("fired", &fired);
        text("fired", &fired);
    });
}

#[test]
fn a_screen_and_agents() {
    let kept = [
        "pid [PID] in [SCRATCH:repo]",
        r#""timestamp":"[TIME]""#,
        "duration: [DURATION]",
        "secrets stay out",
    ];
    is_stable(&kept, || {
        let repo = Scratch::new("repo");
        let shell = Terminal::command("/bin/sh").dir(&repo).size(200, 5);
        let shell = shell.args(["-c", "echo pid $$ in $PWD; echo done"]).start();
        shell.wait_for("done").block();
        shell.wait_exit().block();
        record("screen", &shell.screen());
        let hopeless = shell.wait_for("more").fallible().block();
        text("failure", hopeless.unwrap_err());

        let host = StandIn::start("my-tool", |_| Ok(0));
        let vogon = agents::vogon().host(host.path());
        let prompt = "create a file at tea.md about tea, and commit";
        let git = Command::new("git")
            .args(["init", "-qb", "main"])
            .arg(repo.path())
            .status();
        assert!(git.unwrap().success());
        let output = vogon.run_prompt(repo.path(), prompt, &Options::new());
        let (output, calls) = (output.block(), vogon.hooks());
        let transcript =
            std::fs::read_to_string(calls[0].input["transcript_path"].as_str().unwrap());
        text("vogon", format!("{output}\n{}", transcript.unwrap()));
        record("vogon", &(output, calls, host.launches()));

        let claude = StandIn::start("claude", crate::claude::claude);
        let model = FakeModel::start([Reply::text("I could not.")]);
        let guard = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/plugins/guard");
        let session = agents::claude().offline(&model).executable(claude.path());
        let session = session.headless().plugin(guard).start();
        let turn = session.prompt("Save the key").block();
        record("turn", &turn);
        text("turn", &turn);
    });
}

#[test]
fn the_users_own_values_stay() {
    let own = r#"took 12ms, +5ms more, within 3s; 40123 rapid 7 cupid: 9 at 1700000000000
port: 40123, http://localhost:8080, 127.0.0.1:5432, 10.0.0.1:40123
{"count": 4242, "duration": 30, "due": "2020-01-01T00:00:00Z", "env": {"A": "b"}, "id": 17}
duration: 5s, env: {"A": "b"}, commit 0123456789abcdef0123456789abcdef01234567
/tmp/mine /tmp/rh-mine /other"#;
    is_stable(&[own], || text("own", own));
}
