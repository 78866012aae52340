//! Telling a hook that the agent has cut short from one that has failed.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use rehearsal_vendors::{HookEnd, PluginRules, how_it_ended};
use serde_json::Value;

use super::HookRun;

/// A hook that the agent does not wait for, and so ends at its own exit.
#[derive(Clone)]
pub(super) struct AsyncHook {
    event: String,
    /// Of its command. The agent may fill in the placeholders before that.
    end: String,
}

impl AsyncHook {
    /// `None` if the declaration `hook` is of another kind.
    pub(super) fn declared(event: &str, hook: &Value) -> Option<Self> {
        let last = hook["args"].as_array().and_then(|args| args.last());
        let end = last
            .unwrap_or(&hook["command"])
            .as_str()?
            .rsplit('}')
            .next()?;
        (hook["async"] == true || hook["asyncRewake"] == true).then(|| Self {
            event: event.into(),
            end: end.trim().into(),
        })
    }

    pub(super) fn is(&self, run: &HookRun) -> bool {
        run.event == self.event && run.command.trim().ends_with(&self.end)
    }
}

/// Whether it is the status of a process that was told to end, or of the shell that ran it.
pub(super) fn is_shutdown(status: ExitStatus) -> bool {
    let signal = status.signal().or(status.code().map(|code| code - 128));
    matches!(signal, Some(SIGHUP | SIGINT | SIGKILL | SIGTERM))
}

impl HookRun {
    /// `None` unless it exited.
    pub(super) fn end(&self) -> Option<HookEnd<'_>> {
        Some(HookEnd {
            event: &self.event,
            command: &self.command,
            input: &self.input,
            code: self.exit_code?,
            stdout: &self.stdout,
            stderr: &self.stderr,
        })
    }

    /// How it failed, if it did. `status` is `None` if the agent killed it.
    pub(super) fn judge(
        &self,
        rules: Option<&PluginRules>,
        status: Option<ExitStatus>,
    ) -> Option<String> {
        let after = self.duration;
        match (self.end(), status) {
            (Some(end), _) => end.failure(rules),
            (_, Some(status)) => Some(how_it_ended(status)),
            _ => Some(format!(
                "the agent killed it after {after:.1?}, at its timeout or to cancel it"
            )),
        }
    }
}
