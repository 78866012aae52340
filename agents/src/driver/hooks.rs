//! Telling a hook that the agent has cut short from one that has failed.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use rehearsal_vendors::{HookEnd, PluginRules, how_it_ended};
use serde_json::Value;

use super::HookRun;

/// A hook that is a command, as a config has it.
#[derive(Clone)]
pub(super) struct DeclaredHook {
    pub(super) event: String,
    pub(super) command: String,
    /// The agent does not wait for it, and so ends it at its own exit.
    pub(super) is_async: bool,
}

impl DeclaredHook {
    /// Its program or its line is under `key`.
    pub(super) fn new(event: &str, key: &str, hook: &Value) -> Self {
        let args = hook["args"].as_array().into_iter().flatten();
        let words = [&hook[key]]
            .into_iter()
            .chain(args)
            .filter_map(Value::as_str);
        Self {
            event: event.into(),
            command: Vec::from_iter(words).join(" "),
            is_async: hook["async"] == true || hook["asyncRewake"] == true,
        }
    }

    /// Of its command. The agent may fill in the placeholders before that.
    pub(super) fn end(&self) -> &str {
        self.command.rsplit('}').next().unwrap_or_default().trim()
    }

    pub(super) fn is(&self, run: &HookRun) -> bool {
        run.event == self.event && run.command.trim().ends_with(self.end())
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
