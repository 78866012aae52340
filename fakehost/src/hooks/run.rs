//! Running hooks as processes.

use std::sync::Arc;

use rehearsal_support::{Ending, runtime};
use rehearsal_vendors::hooks::{HookOutput, HookStatus};
use rehearsal_vendors::plugins::Hook;
use serde_json::Value;

use super::{HookRun, SessionEnv, Skipped};
use crate::base::{HostContext, Process, Wiring};

/// How much is kept of each of a hook's two streams.
const STREAM_BYTES: usize = 16 << 20;
const SIGKILL: i32 = 9;

/// Whether these hooks of one event run one after another.
pub(super) fn is_sequential(env: &SessionEnv, hooks: &[Hook]) -> bool {
    env.rules.is_sequential || hooks.iter().any(|hook| hook.is_sequential)
}

/// The results are in the order of the hooks. Those that a sequence never reaches go to `skipped`.
pub(super) async fn all(
    cx: &HostContext,
    env: &Arc<SessionEnv>,
    hooks: Vec<Hook>,
    input: &Value,
    skipped: &mut Vec<Skipped>,
) -> Vec<HookRun> {
    let start = |hook, input| one(cx.clone(), env.clone(), hook, input);
    let mut runs = Vec::new();
    if !is_sequential(env, &hooks) {
        let spawn = |hook| runtime::spawn(start(hook, input.clone()));
        for task in Vec::from_iter(hooks.into_iter().map(spawn)) {
            runs.push(task.await.expect("running a hook does not panic"));
        }
        return runs;
    }
    let mut next = Some(input.clone());
    for hook in hooks {
        let Some(input) = next.clone() else {
            let why = "an earlier hook has blocked".into();
            skipped.push(Skipped::by_rule(&hook.action, why));
            continue;
        };
        let run = start(hook.clone(), input.clone()).await;
        next = env.rules.after(&hook.event, &input, &run.verdict);
        runs.push(run);
    }
    runs
}

async fn one(cx: HostContext, env: Arc<SessionEnv>, hook: Hook, input: Value) -> HookRun {
    let input = env.rules.payload_for(&hook.event, &input);
    let ran = process(&cx, &env, &hook, &input).await;
    let not_started = |why| (HookStatus::NotStarted(why), String::new(), String::new());
    let (status, stdout, stderr) = ran.unwrap_or_else(not_started);
    let output = HookOutput {
        status: &status,
        stdout: &stdout,
        stderr: &stderr,
    };
    HookRun {
        command: hook.action.to_string(),
        verdict: env.rules.verdict(&hook, &input, output),
        exit_code: match status {
            HookStatus::Exited(code) => Some(code),
            _ => None,
        },
        status,
        stdout,
        stderr,
    }
}

async fn process(
    cx: &HostContext,
    env: &SessionEnv,
    hook: &Hook,
    input: &Value,
) -> Result<(HookStatus, String, String), String> {
    let wiring = Wiring {
        stderr_bytes: STREAM_BYTES,
        ..Wiring::default()
    };
    let spawned = Process::spawn(cx, &env.program(hook, input)?, wiring).await;
    let (process, mut output) = spawned.map_err(|error| error.message)?;
    process.write(format!("{input}{}", env.rules.after_payload).as_bytes());
    process.close_input();
    let mut stdout = Vec::new();
    let ended = cx.within(&hook.event, hook.timeout, async {
        while let Some(bytes) = output.read().await {
            stdout.extend(&bytes[..bytes.len().min(STREAM_BYTES - stdout.len())]);
        }
        process.ended().await
    });
    let status = match ended.await {
        Some(Ending::Exited(code)) => HookStatus::Exited(code),
        Some(Ending::Signalled(signal)) => HookStatus::Signalled(signal),
        Some(_) => HookStatus::Signalled(SIGKILL),
        None => {
            process.kill().await;
            HookStatus::TimedOut
        }
    };
    if stdout.len() == STREAM_BYTES {
        cx.note(format!("only {STREAM_BYTES} bytes of its stdout are kept"));
    }
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout).into(), process.stderr());
    // An agent leaves alone what a hook starts in the background.
    runtime::spawn(async move {
        tokio::join!(output.discard_rest(), process.gone());
        drop(process);
    });
    Ok((status, stdout, stderr))
}
