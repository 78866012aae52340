//! Telling a hook that the agent has cut short from one that has failed.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::LazyLock;

use nix::libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use regex::Regex;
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
            command: command_of(&Vec::from_iter(words.map(Into::into))),
            is_async: hook["async"] == true || hook["asyncRewake"] == true,
        }
    }

    /// Whether `text` holds its command, which the agent may have quoted anew, with its
    /// placeholders filled in. `then` is a pattern for what follows it.
    fn is_in(&self, text: &str, then: &str) -> bool {
        static CHANGEABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$?\{[^{}]*\}|\$\w+|'").expect("the pattern is valid"));
        let pieces = CHANGEABLE.split(self.command.trim()).map(regex::escape);
        let command = Vec::from_iter(pieces).join(".*");
        Regex::new(&format!("(?s){command}{then}")).is_ok_and(|it| it.is_match(text))
    }

    /// Whether the agent's words about some hooks name this one.
    pub(super) fn is_named_in(&self, words: &str) -> bool {
        self.is_in(words, r#"(\z|['",)\]\n])"#)
    }

    pub(super) fn is(&self, run: &HookRun) -> bool {
        run.event == self.event && self.is_in(run.command.trim(), r"\z")
    }
}

/// A shell's script, or else the words.
pub(super) fn command_of(argv: &[String]) -> String {
    match argv {
        [_, flag, script] if flag == "-c" => script.clone(),
        argv => argv.join(" "),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn declared(command: &str) -> DeclaredHook {
        DeclaredHook::new("Stop", "command", &json!({"command": command}))
    }

    #[test]
    fn a_hook_is_named_only_by_all_of_its_command() {
        let words = r#"exec /r hook Stop "$0" -c 'exec sleep 10', sh -c 'echo '\''a b'\'' /p/x'"#;
        for (command, is_named) in [
            ("exec sleep 10", true),
            ("echo 'a b' ${root}/x", true),
            ("exec sleep 1", false),
            ("exec sleep", false),
            ("sh other '${root}'", false),
            ("other ${root}", false),
        ] {
            assert_eq!(declared(command).is_named_in(words), is_named, "{command}");
        }
    }

    #[test]
    fn a_placeholder_at_the_end_does_not_fit_every_run() {
        let run = |command: &str| HookRun {
            event: "Stop".into(),
            command: command.into(),
            ..HookRun::default()
        };
        let hook = declared("notify ${root}");
        assert!(hook.is(&run("notify /plugin")));
        assert!(!hook.is(&run("guard /plugin")));
    }
}
