//! Judging a hook that a real agent ran, by the same rules as one that runs alone.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use serde_json::Value;

use super::{Decision, HookOutput, HookRules, HookStatus, Verdict};
use crate::base::plugin::{Action, Hook};
use crate::base::{Event, PluginRules};

/// A hook that has ended.
#[derive(Clone, Copy, Debug)]
pub struct HookEnd<'a> {
    /// The agent's name for it.
    pub event: &'a str,
    /// As it was run.
    pub command: &'a str,
    /// What it read on stdin.
    pub input: &'a Value,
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
        let verdict = self.verdict(rules.and_then(|it| it.hooks).unwrap_or(&UNKNOWN));
        let failures = [verdict.failed_closed, verdict.failed_open].concat();
        Some(failures.join("; ")).filter(|why| !why.is_empty())
    }

    /// Whether it is a prompt's hook that refuses the prompt.
    pub fn refuses_prompt(&self, rules: &PluginRules) -> bool {
        let hooks = rules.hooks.unwrap_or(&UNKNOWN);
        rules.event_name(Event::Prompt) == Some(hooks.own_name(self.event)) && self.blocks(rules)
    }

    /// Whether it keeps the agent from doing what its event is about.
    pub fn blocks(&self, rules: &PluginRules) -> bool {
        self.verdict(rules.hooks.unwrap_or(&UNKNOWN)).decision == Decision::Block
    }

    /// Whether it ends the turn, whatever other hooks want.
    pub fn ends_turn(&self, rules: &PluginRules) -> bool {
        self.verdict(rules.hooks.unwrap_or(&UNKNOWN)).ends_turn
    }

    fn verdict(&self, rules: &HookRules) -> Verdict {
        let action = Action::Exec(vec![self.command.into()]);
        let hook = Hook {
            // Its declaration is not at hand, and may have raised the limit.
            context_limit: Some(usize::MAX),
            ..Hook::new(self.event, action, Duration::MAX)
        };
        let output = HookOutput {
            status: &HookStatus::Exited(self.code),
            stdout: self.stdout,
            stderr: self.stderr,
        };
        rules.verdict(&hook, self.input, output)
    }
}

/// For an agent of which nothing is known. Any answer in one piece is taken to be understood.
static UNKNOWN: HookRules = HookRules {
    answer: |output| match serde_json::from_str::<Value>(output.stdout) {
        Ok(_) => String::new(),
        Err(_) => output.stdout.trim().into(),
    },
    hear: |run, verdict| {
        let answer: Value = serde_json::from_str(run.stdout).unwrap_or_default();
        if run.code == 2
            || matches!(answer["decision"].as_str(), Some("block" | "deny"))
            || answer["continue"] == false
        {
            verdict.decide(Decision::Block, run.stderr);
        }
        match run.code {
            0 | 2 => Ok(()),
            code => Err(format!("it exited with {code}")),
        }
    },
    ..HookRules::USUAL
};

/// As the rest of a sentence about a hook.
pub fn how_it_ended(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("it exited with {code}"),
        None => format!("it died by signal {}", status.signal().unwrap_or_default()),
    }
}
