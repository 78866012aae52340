//! A plugin author's suite. It uses only what `rehearsal` exports.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

/// With `env!` it would be where the program was built, which an archive leaves behind.
fn program(name: &str) -> Command {
    Command::new(std::env::var_os(format!("CARGO_BIN_EXE_{name}")).unwrap())
}

/// The toolkit's own hosts, in the place of the author's.
mod my_host {
    use std::path::Path;

    use rehearsal::fakehost::{lip, mcp};

    pub(super) async fn complete(root: &Path, kind: &str, prompt: &str) -> Result<lip::Answer, lip::Failure> {
        let host = lip::Host::builder().kind(kind).load(root).await.unwrap();
        host.execute(host.invocation("fake-model", prompt)).await
    }

    pub(super) fn spawn(path: &Path) -> mcp::Host {
        mcp::Host::spawn(super::Command::new(path)).block().unwrap()
    }
}

#[test]
fn a_hook_posts_to_the_inbox() {
    use rehearsal::fakesock::Inbox;

    let inbox = Inbox::start();
    let mut hook = assert_cmd::Command::from_std(program("my-hook"));
    hook.envs(inbox.env()).assert().success();
    assert_eq!(inbox.wait_frames(1).block(), ["build finished"]);
    inbox.wait_done(1).block();
    assert!(inbox.connections()[0].invalid.is_empty());
}

#[tokio::test]
async fn a_host_does_not_retry_what_was_committed() {
    use rehearsal::fakeplugin::lip::{FakeBackend, Mode};
    use rehearsal::staging::lip::Root;

    let backend = FakeBackend::start(Mode::CommitThenFail);
    let root = Root::builder().fake(&backend).build();
    let error = my_host::complete(root.path(), "fake", "hi").await.unwrap_err();
    assert!(error.committed && !error.retryable);
    assert_eq!(backend.execute_count(), 1);
}

#[test]
fn a_host_sees_its_plugin_exit_on_the_second_call() {
    use rehearsal::fakeplugin::{FakePlugin, Fault, On};

    let plugin = FakePlugin::mcp()
        .tool("echo", Ok)
        .fault(On::tool("echo").nth(2), Fault::Exit(1))
        .start();
    let host = my_host::spawn(plugin.path());
    host.call_tool("echo", json!({})).block().unwrap();
    let error = host.call_tool("echo", json!({})).block().unwrap_err();
    assert_eq!(error.ending, Some(rehearsal::Ending::Exited(1)));
}

#[test]
fn plugins_answer_and_pass_their_checks() {
    use rehearsal::fakehost::{self, mcp, synaps};

    let host = synaps::Host::load("plugins/tally").block().unwrap();
    assert_eq!(host.call_tool("add", json!({"n": 2})).block().unwrap(), json!(2));
    fakehost::check("plugins/tally").block().assert_passed();

    let server = || program("my-server");
    let host = mcp::Host::spawn(server()).block().unwrap();
    assert_eq!(host.tools().block().unwrap()[0].name, "search");
    mcp::check(server()).block().assert_passed();
}

#[test]
fn python_answers_in_a_terminal() {
    use rehearsal::agents::Terminal;

    let repl = Terminal::command("python3").arg("-q").env("PYTHON_BASIC_REPL", "1").start();
    repl.wait_for(">>>").block();
    repl.send("6 * 7");
    repl.wait_for(r"(?m)^42$").within(Duration::from_secs(10)).block();
    assert!(repl.capture().contains("42"));
}

#[test]
#[ignore = "needs Claude Code; tests/peers/agents runs the like of it"]
fn a_guard_stops_the_real_agent() {
    use rehearsal::agents;
    use rehearsal::fakemodel::{FakeModel, Reply};

    let model = FakeModel::start([Reply::write_file(".env", "KEY=1"), Reply::text("I could not.")]);
    let session = agents::claude().offline(&model).plugin("plugins/guard").start();
    let turn = session.prompt("Save the key").block();
    assert!(turn.tools[0].denied);
    assert!(turn.model_saw("secrets stay out of the repository"));
    assert!(!session.dir().join(".env").exists());
}
