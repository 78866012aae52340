//! The engine's side. Its values are written down in the shapes that ours serialize to.

use agent_engine::extensions::hooks::events::{HookEvent, HookResult};
use agent_engine::extensions::runtime::process::{ProviderCompleteResult, ProviderStreamEvent};
use agent_engine::extensions::runtime::{ExtensionHandler, InvokeCommandEvent};
use agent_engine::extensions::tasks::TaskEvent;
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::synaps::Root;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Step, ask, failure, seen_by};
use crate::clock::expire;
use crate::engine::Engine;

pub(super) async fn take(root: Root, plugin: &FakePlugin, steps: &[Step]) -> Vec<Value> {
    let mut engine = Engine::new(root);
    if engine.discover().await.0.is_empty() {
        return vec![json!("not loaded"), seen_by(plugin)];
    }
    let (mut account, extension) = (vec![json!("loaded")], engine.extension());
    for step in steps {
        let outcome = step_once(&engine, plugin, step).await;
        account.push(with_state(outcome, &*extension).await);
    }
    account.push(seen_by(plugin));
    account
}

pub(super) async fn with_state(outcome: Value, extension: &dyn ExtensionHandler) -> Value {
    let now = extension.lifecycle_snapshot().unwrap();
    let now = json!({"generation": now.generation, "health": now.health.as_str()});
    let (health, restarts) = (extension.health().await, extension.restart_count().await);
    json!([outcome, health.as_str(), restarts, now])
}

async fn step_once(engine: &Engine, plugin: &FakePlugin, step: &Step) -> Value {
    let extension = engine.extension();
    let converted = |event| serde_json::from_value::<HookEvent>(json!(event)).unwrap();
    match step {
        Step::Tool(name, input) => told(
            extension
                .call_tool_for(name, input.clone(), Some("s1"))
                .await,
        ),
        Step::Unanswered | Step::Last => {
            let (_, mut heard) = extension.subscribe_notifications().await;
            let (call, mut method) = (extension.call_tool("echo", json!(1)), None);
            let hear = async { method = heard.recv().await.map(|it| it.method) };
            let outcome = match step {
                Step::Last => tokio::join!(call, hear).0,
                _ => expire(120, call, hear).await,
            };
            json!([told(outcome), method])
        }
        Step::Hook(event) => hook_result(engine.manager.hook_bus().emit(&converted(event)).await),
        Step::HookNoSpawn(event) => hook_result(extension.handle_no_spawn(&converted(event)).await),
        Step::Complete => told(engine.complete().await.map(completion)),
        Step::Stream => {
            let (result, events) = engine.stream().await;
            let events = Value::from_iter(events.into_iter().map(stream_event));
            told(result.map(|it| json!({"events": events, "completion": completion(it)})))
        }
        Step::Command => {
            let (result, events) = engine.command().await;
            let events = Value::from_iter(events.into_iter().map(command_event));
            told(result.map(|result| json!({"events": events, "result": result})))
        }
        Step::Info => told(extension.get_info().await.map(drop)),
        Step::Sidecar => {
            let args = extension.sidecar_spawn_args().await;
            told(args.map(|it| json!({"args": it.args, "language": it.language})))
        }
        Step::Editor => json!([
            told(extension.settings_editor_open("c", "f").await),
            told(extension.settings_editor_key("c", "f", "Up").await),
            told(extension.settings_editor_commit("c", "f", json!(1)).await),
        ]),
        Step::Ask(method, params) => ask(plugin, method, params).await,
        Step::Shutdown => json!(extension.shutdown().await),
    }
}

pub(super) fn told(outcome: Result<impl Serialize, String>) -> Value {
    let text = match outcome {
        Ok(value) => return json!({"ok": value}),
        Err(text) => text,
    };
    let retry = text.split_once("; retry after restart failed: ");
    let last = retry.map_or(&*text, |(_, last)| last);
    let causes = [
        ("exceeded restart limit (3)", "given up"),
        ("not respawning it", "stopped"),
        ("timed out", "timed out"),
        ("transport closed", "lost"),
        ("Read body error", "lost"),
        ("transport error", "unreadable"),
        ("Invalid ", "unreadable"),
        ("returned empty content", "unreadable"),
    ];
    let cause = causes.iter().find(|(words, _)| last.contains(words));
    let cause = (last.strip_prefix("Extension error: ")).or(cause.map(|(_, cause)| *cause));
    failure(cause.expect(&text), retry.is_some())
}

fn hook_result(result: HookResult) -> Value {
    match result {
        HookResult::Confirm {
            message,
            modified_input: Some(input),
            ..
        } => {
            json!({"action": "modify_and_confirm", "input": input, "message": message})
        }
        other => json!(other),
    }
}

fn completion(it: ProviderCompleteResult) -> Value {
    json!({"content": it.content, "stop_reason": it.stop_reason, "usage": it.usage})
}

fn stream_event(event: ProviderStreamEvent) -> Value {
    use ProviderStreamEvent::*;
    match event {
        TextDelta { text } => json!({"type": "text", "text": text}),
        ThinkingDelta { text } => json!({"type": "thinking", "text": text}),
        ToolUse { id, name, input } => {
            json!({"type": "tool_use", "id": id, "name": name, "input": input})
        }
        Usage { usage } => json!({"type": "usage", "usage": usage}),
        Error { message } => json!({"type": "error", "message": message}),
        Done => json!({"type": "done"}),
    }
}

fn command_event(event: InvokeCommandEvent) -> Value {
    match event {
        InvokeCommandEvent::Output(output) => {
            let mut output = json!(output);
            output["event"] = output.as_object_mut().unwrap().remove("kind").unwrap();
            output
        }
        InvokeCommandEvent::Task(TaskEvent::Start { id, label, kind }) => {
            json!({"event": "task_start", "id": id, "label": label, "kind": kind})
        }
        InvokeCommandEvent::Task(TaskEvent::Update {
            id,
            current,
            total,
            message,
        }) => json!({
            "event": "task_update", "id": id, "current": current, "total": total, "message": message,
        }),
        InvokeCommandEvent::Task(TaskEvent::Log { id, line }) => {
            json!({"event": "task_log", "id": id, "line": line})
        }
        InvokeCommandEvent::Task(TaskEvent::Done { id, error }) => {
            json!({"event": "task_done", "id": id, "error": error})
        }
    }
}
