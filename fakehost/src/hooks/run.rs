//! Running hooks as processes.

use std::sync::Arc;

use rehearsal_support::{Ending, runtime};
use rehearsal_vendors::claude::{HookOutput, HookStatus};
use rehearsal_vendors::plugins::Hook;
use rehearsal_wire::framing::Framing;
use serde_json::Value;

use super::HookRun;
use super::SessionEnv;
use crate::base::{HostContext, Process, Wiring};

/// How much is kept of each of a hook's two streams.
const STREAM_BYTES: usize = 16 << 20;
const SIGKILL: i32 = 9;

/// The results are in the order of the hooks.
pub(super) async fn all(
    cx: &HostContext,
    env: &Arc<SessionEnv>,
    hooks: Vec<Hook>,
    input: &Value,
) -> Vec<HookRun> {
    let start = |hook| runtime::spawn(one(cx.clone(), env.clone(), hook, input.clone()));
    let mut runs = Vec::new();
    for task in Vec::from_iter(hooks.into_iter().map(start)) {
        runs.push(task.await.expect("running a hook does not panic"));
    }
    runs
}

async fn one(cx: HostContext, env: Arc<SessionEnv>, hook: Hook, input: Value) -> HookRun {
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
        verdict: hook.verdict(output),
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
    let spawned = Process::spawn(cx, &env.hook(hook)?, wiring).await;
    let (process, mut output) = spawned.map_err(|error| error.message)?;
    process.send(Framing::Lines, input);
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
    // Claude Code leaves alone what a hook starts in the background.
    runtime::spawn(async move {
        tokio::join!(output.discard_rest(), process.gone());
        drop(process);
    });
    Ok((status, stdout, stderr))
}
