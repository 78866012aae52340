//! Our host's side.

use std::time::Duration;

use rehearsal::fakehost::synaps::{Host, Origin, Prompt};
use rehearsal::fakehost::{HostError, HostErrorKind};
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::synaps::Root;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Step, ask, failure, seen_by};

pub(super) async fn take(root: Root, plugin: &FakePlugin, steps: &[Step]) -> Vec<Value> {
    let builder = match steps {
        [Step::Unanswered] => {
            Host::builder().method_timeout("tool.call", Duration::from_millis(100))
        }
        _ => Host::builder(),
    };
    let Ok(host) = builder.allow_violations().load(root.plugin_dir()).await else {
        return vec![json!("not loaded"), seen_by(plugin)];
    };
    let mut account = vec![json!("loaded")];
    for step in steps {
        let outcome = step_once(&host, plugin, step).await;
        account.push(with_state(outcome, &host));
    }
    account.push(seen_by(plugin));
    account
}

pub(super) fn with_state(outcome: Value, host: &Host) -> Value {
    json!([
        outcome,
        host.health(),
        host.restart_count(),
        host.lifecycle()
    ])
}

async fn step_once(host: &Host, plugin: &FakePlugin, step: &Step) -> Value {
    let mut prompt = Prompt::new("lab", "tiny", "hi");
    prompt.max_tokens = Some(5);
    match step {
        Step::Tool(name, input) => told(
            host.call_tool_for(name, input.clone(), &Origin::session("s1"))
                .await,
        ),
        Step::Unanswered | Step::Last => {
            let heard = host.subscribe();
            let outcome = told(host.call_tool("echo", json!(1)).await);
            json!([outcome, heard.next().await.map(|it| it.method)])
        }
        Step::Hook(event) => json!(host.hook(event.clone()).await),
        Step::HookNoSpawn(event) => json!(host.hook_no_spawn(event.clone()).await),
        Step::Complete => told(host.complete(&prompt).await),
        Step::Stream => told(host.stream(&prompt).await),
        Step::Command => told(host.command("count", ["one", "two"]).await),
        Step::Info => told(host.info().await.map(drop)),
        Step::Sidecar => told(host.sidecar_args().await),
        Step::Editor => json!([
            told(host.editor_open("c", "f").await),
            told(host.editor_key("c", "f", "Up").await),
            told(host.editor_commit("c", "f", json!(1)).await),
        ]),
        Step::Ask(method, params) => ask(plugin, method, params).await,
        Step::Shutdown => {
            host.shutdown().await;
            Value::Null
        }
    }
}

pub(super) fn told(outcome: Result<impl Serialize, HostError>) -> Value {
    let error = match outcome {
        Ok(value) => return json!({"ok": value}),
        Err(error) => error,
    };
    let cause = match error.kind {
        _ if error.message.contains("exceeded restart limit (3)") => "given up",
        HostErrorKind::Plugin => &error.reply.as_ref().unwrap().message,
        HostErrorKind::TimedOut => "timed out",
        HostErrorKind::Exited => "lost",
        HostErrorKind::Protocol => "unreadable",
        HostErrorKind::Stopped => "stopped",
        _ => panic!("nothing in the engine is like {error:?}"),
    };
    failure(cause, error.message.contains("retry after restart failed"))
}
