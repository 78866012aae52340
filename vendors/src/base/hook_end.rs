//! Judging a hook that is a command by how it ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Event, PluginRules, crash};

/// A hook that has ended.
#[derive(Clone, Copy, Debug)]
pub struct HookEnd<'a> {
    /// The agent's name for it.
    pub event: &'a str,
    /// As it was run.
    pub command: &'a str,
    /// Its exit code.
    pub code: i32,
    /// What it printed.
    pub stdout: &'a str,
    /// What it printed there.
    pub stderr: &'a str,
}

impl HookEnd<'_> {
    /// How it has failed, if it has. An agent without `rules` is taken to be like most.
    pub fn failure(&self, rules: Option<&PluginRules>) -> Option<String> {
        if self.code == 2 && crash::interpreter_error(self.command, self.stderr).is_some() {
            return Some(crash::FAILURE.into());
        }
        (rules.unwrap_or(&PluginRules::USUAL).hook_failure)(self)
    }

    /// Whether it is a prompt's hook that refuses the prompt.
    pub fn refuses_prompt(&self, rules: &PluginRules) -> bool {
        let answer: Value = serde_json::from_str(self.stdout).unwrap_or_default();
        let refuses = self.code == 2
            || matches!(answer["decision"].as_str(), Some("block" | "deny"))
            || answer["continue"] == false;
        refuses && rules.event_name(Event::Prompt) == Some(self.event)
    }

    pub(crate) fn usual_failure(&self) -> Option<String> {
        let looks_like_json = (self.stdout.lines()).any(|line| line.trim_start().starts_with('{'));
        match (self.code, serde_json::from_str::<IgnoredAny>(self.stdout)) {
            (0, Err(error)) if looks_like_json => {
                Some(format!("its output is not one JSON value: {error}"))
            }
            (0 | 2, _) => None,
            (code, _) => Some(format!("it exited with {code}")),
        }
    }

    /// For an agent that ignores a block unless one of `places` gives a reason.
    pub(crate) fn failure_needing_reason(&self, places: &[&str]) -> Option<String> {
        if self.code == 2 && places.iter().all(|text| text.trim().is_empty()) {
            return Some(
                "it exited with 2 but gave no reason on stderr, so the agent went on".into(),
            );
        }
        self.usual_failure()
    }
}

/// As the rest of a sentence about a hook.
pub fn how_it_ended(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("it exited with {code}"),
        None => format!("it died by signal {}", status.signal().unwrap_or_default()),
    }
}
