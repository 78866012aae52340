//! The probes of a running plugin. No provider or command is called, and no tool that the user has
//! not named.

use rehearsal_wire::framing::Framing;
use rehearsal_wire::synaps::manifest::{HOOKS, Hook};
use rehearsal_wire::synaps::results;
use serde_json::{Value, json};

use super::subject::{Probed, Subject, UNKNOWN, blame};
use crate::base::HostErrorKind::{Plugin, TimedOut};
use crate::base::{answered, excerpt};
use crate::synaps::folder::Folder;
use crate::synaps::{Declarations, HookEvent, Origin, hooks, rules};

/// Three times what a pipe holds, so the plugin gets it in several reads with no pause of ours.
const LARGE_BYTES: usize = 200_000;

pub(super) async fn check(subject: &mut Subject<'_>, folder: Option<&Folder>) -> Probed {
    let refuses_unknown = unknown_method(subject).await?;
    reads_frames(subject).await?;
    optional_methods(subject, folder).await?;
    match subject.shared().plan.hooks.clone() {
        Some(hooks) => subscribed_hooks(subject, &hooks).await?,
        None if refuses_unknown => any_hooks(subject).await?,
        None => (subject.run).skip(&rules::HOOK_RESULT, "no manifest says which hooks it has"),
    }
    named_calls(subject).await
}

/// Says whether it answers with an error.
async fn unknown_method(subject: &mut Subject<'_>) -> Probed<bool> {
    let (run, link) = (subject.run, subject.ready().await?);
    let reply = subject
        .patiently(UNKNOWN, link.request(UNKNOWN, &Value::Null))
        .await;
    let problem = match reply {
        Err(error) if error.kind == Plugin => None,
        Ok(reply) => Some(format!("it gave the result {}", excerpt(reply.result))),
        Err(error) => {
            // Only the handshake is sure of an answer from a plugin that still reads.
            let params = subject.handshake_params();
            let again = subject.patiently(rules::ANSWERS.id, link.request("initialize", &params));
            if error.kind == TimedOut
                && let Err(error) = answered(again.await)
            {
                let evidence = error.during("after its handshake it answered nothing");
                run.fail(&rules::ANSWERS, evidence.brief());
                return Err("it stopped answering");
            }
            blame(run, &rules::UNKNOWN_METHOD, error.during(UNKNOWN));
            return Ok(false);
        }
    };
    subject.has_fence = true;
    let outcome = problem.map_or(Ok(()), |problem| Err(format!("{UNKNOWN}: {problem}")));
    Ok(run.judge(&rules::UNKNOWN_METHOD, outcome))
}

async fn reads_frames(subject: &mut Subject<'_>) -> Probed {
    if !subject.has_fence {
        (subject.run).skip(&rules::READS_FRAMES, "it ignores unknown methods");
        return Ok(());
    }
    let (run, link) = (subject.run, subject.ready().await?);
    // A plugin that quotes the method in its error shows how it decoded it.
    let method = format!("{UNKNOWN}.{}", "€".repeat(LARGE_BYTES / 3));
    let reply = subject.patiently(rules::READS_FRAMES.id, async {
        let (message, mut ticket) = link.open(subject.shared().next_id(), &method, &Value::Null)?;
        let frame = Framing::ContentLength.frame(message.to_string().as_bytes());
        let cut = frame.iter().position(|byte| !byte.is_ascii());
        let (first, rest) = frame.split_at(cut.unwrap_or_default() + 1);
        link.process.write(first);
        link.process.write(rest);
        ticket.reply().await
    });
    let outcome = match reply.await {
        Err(error) if error.kind != Plugin => {
            subject.spend();
            let probe = format!("a request of over {LARGE_BYTES} bytes, most of them `€`");
            blame(run, &rules::READS_FRAMES, error.during(probe));
            return Ok(());
        }
        Err(error) if error.message.contains("\u{fffd}€") => {
            Err("it read a `€` that came in two parts as U+FFFD".into())
        }
        _ => Ok(()),
    };
    run.judge(&rules::READS_FRAMES, outcome);
    Ok(())
}

/// Those that Synaps calls before any user asks for work, and that a plugin may refuse.
async fn optional_methods(subject: &mut Subject<'_>, folder: Option<&Folder>) -> Probed {
    type Check = fn(&Value) -> Result<(), String>;
    let manifest = folder.map_or(&Value::Null, |folder| &folder.json);
    let mut calls: Vec<(&str, Value, Check)> = Vec::new();
    if subject.has_fence && subject.declared != Declarations::default() {
        calls.push(("info.get", Value::Null, results::check_info));
    }
    if subject.has_fence && manifest["provides"]["sidecar"].is_object() {
        let check: Check = |result| results::read_sidecar_args(result).map(drop);
        calls.push(("sidecar.spawn_args", Value::Null, check));
    }
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let categories = ["categories", "category"].map(|key| items(&manifest["settings"][key]));
    for category in categories.concat() {
        let fields = items(&category["fields"]).into_iter();
        for field in fields.filter(|field| field["editor"] == "custom") {
            let params = json!({"category": category["id"], "field": field["key"]});
            calls.push(("settings.editor.open", params, results::check_render));
        }
    }
    for (method, params, check) in calls {
        match subject.call(method, &params).await? {
            Ok(result) => {
                subject.run.pass(&rules::RESULTS);
                subject.shared().judge_result(method, check(&result));
            }
            Err(error) if error.kind == Plugin && method == "settings.editor.open" => {
                let evidence = error.during(format!("{method} for {}", params["field"]));
                subject.run.fail(&rules::RESULTS, evidence.brief());
            }
            Err(_) => {}
        }
    }
    (subject.run).skip(&rules::RESULTS, "it gave none of those results");
    Ok(())
}

async fn subscribed_hooks(subject: &mut Subject<'_>, subscriptions: &[Hook]) -> Probed {
    for hook in subscriptions {
        let text = hook.input_contains.as_deref().unwrap_or("true");
        let input = (hook.input_equals.clone()).unwrap_or_else(|| json!({"command": text}));
        let event = sample(&hook.kind, hook.tool.as_deref().unwrap_or("bash"), input);
        if let Some(refusal) = try_hook(subject, &event).await? {
            subject.run.fail(&rules::HOOK_RESULT, refusal);
        }
    }
    if subscriptions.is_empty() {
        (subject.run).skip(&rules::HOOK_RESULT, "it subscribes to no hook");
    }
    Ok(())
}

/// With no manifest, a hook that it refuses is one that it would not subscribe to.
async fn any_hooks(subject: &mut Subject<'_>) -> Probed {
    for (kind, _) in HOOKS {
        try_hook(subject, &sample(kind, "bash", json!({"command": "true"}))).await?;
        if !subject.is_fit() {
            break;
        }
    }
    (subject.run).skip(&rules::HOOK_RESULT, "it answered no hook");
    Ok(())
}

/// Gives the error that it answered with, if any.
async fn try_hook(subject: &mut Subject<'_>, event: &HookEvent) -> Probed<Option<String>> {
    Ok(match subject.call("hook.handle", &json!(event)).await? {
        Ok(result) => {
            subject.run.pass(&rules::HOOK_RESULT);
            hooks::judge(subject.shared(), &event.kind, &result);
            None
        }
        Err(error) => (error.kind == Plugin).then(|| error.during(&event.kind).brief()),
    })
}

fn sample(kind: &str, tool: &str, input: Value) -> HookEvent {
    let text = "Hello. Is 2 € enough?";
    match kind {
        "before_tool_call" => HookEvent::before_tool_call(tool, input),
        "after_tool_call" => HookEvent::after_tool_call(tool, input, text),
        "before_message" => HookEvent::before_message(text),
        "on_message_complete" => HookEvent::on_message_complete(text),
        "on_compaction" => HookEvent::on_compaction(text),
        "on_session_start" => HookEvent::on_session_start(),
        _ => HookEvent::on_session_end(Some(vec![json!({"role": "user", "content": text})])),
    }
}

async fn named_calls(subject: &mut Subject<'_>) -> Probed {
    let run = subject.run;
    let calls = run.calls(subject.declared.tools.iter().map(|tool| &tool.name));
    if calls.is_empty() {
        run.skip(&rules::NAMED_CALLS, "no tool was named");
    }
    for (tool, input) in calls {
        let origin = Origin::session("session-1");
        let params = origin.tool_call(&tool, input.clone(), subject.shared().settings());
        let outcome = subject.call("tool.call", &params).await?;
        run.mark_judged(&tool);
        run.keep_result(&tool, &input, &outcome);
        match outcome.map_err(|error| error.during(format!("tool {tool}"))) {
            Ok(_) => run.pass(&rules::NAMED_CALLS),
            Err(error) => blame(run, &rules::NAMED_CALLS, error),
        }
    }
    if subject.has_fence
        && subject.is_fit()
        && let Err(error) = subject.fence().await
        && error.kind == TimedOut
    {
        subject.spend();
        run.fail(&rules::ANSWERS, error.during(UNKNOWN).brief());
    }
    Ok(())
}
