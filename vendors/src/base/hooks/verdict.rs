//! What an agent does, given how its hooks ended and what they printed.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::{EventKind, HookRules, Refusal, Run, crash, fields};
use crate::base::plugin::Hook;

/// What becomes of the action that an event announces. Among several hooks, the greatest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// It goes on as it would without hooks.
    #[default]
    Proceed,
    /// The tool runs, and the user is not asked.
    #[doc(alias = "approve")]
    Allow,
    /// The user is asked. Without a terminal, the tool is refused.
    Ask,
    /// Without a terminal, the tool call waits for a resumed session.
    Defer,
    /// It does not happen: the tool does not run, its result is withheld, the prompt is not sent,
    /// or the turn does not stop.
    #[doc(alias = "deny")]
    Block,
}

/// What the agent does after one hook, or after all those of an event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// What becomes of the action.
    pub decision: Decision,
    /// Why, in the words of the hooks that decided so, a line each.
    pub reason: String,
    /// The input that the tool gets in place of the model's.
    pub updated_input: Option<Value>,
    /// What the model gets in place of the tool's result.
    pub updated_output: Option<Value>,
    /// What the model is told, besides the reason for a block.
    pub context: Vec<String>,
    /// What only the user is told.
    pub user_messages: Vec<String>,
    /// A hook ends the turn, as `"continue": false` does. Unless it blocks too, a tool runs first.
    pub ends_turn: bool,
    /// Each way in which a hook failed, or was not understood, while the agent went on.
    pub failed_open: Vec<String>,
    /// Each failure of a hook that became a block, such as a crash of its interpreter with status 2.
    pub failed_closed: Vec<String>,
    /// A hook that only the agent can run was left out, so the agent may decide otherwise.
    pub is_partial: bool,
}

/// How a hook's process ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HookStatus {
    /// With this code.
    Exited(i32),
    /// By this signal.
    Signalled(i32),
    /// It was killed at its timeout.
    TimedOut,
    /// It could not be started, for this reason.
    NotStarted(String),
}

/// What came of running a hook.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct HookOutput<'a> {
    pub status: &'a HookStatus,
    pub stdout: &'a str,
    pub stderr: &'a str,
}

impl HookRules {
    /// What the agent would do if this were the only hook to read `payload`.
    pub fn verdict(&self, hook: &Hook, payload: &Value, output: HookOutput<'_>) -> Verdict {
        let (kind, mut verdict) = (self.kind(&hook.event), Verdict::default());
        let heard = match *output.status {
            HookStatus::Exited(code) => {
                let run = Run {
                    rules: self,
                    hook,
                    kind,
                    payload: Value::Object(self.in_own_form(&hook.event, fields(payload))),
                    code,
                    answer: (self.answer)(output),
                    stdout: output.stdout,
                    stderr: output.stderr.trim(),
                };
                let heard = (self.hear)(&run, &mut verdict);
                if heard.is_ok() && !verdict.has_failed() {
                    verdict.failed_open.extend(run.unheeded(&verdict));
                }
                heard
            }
            HookStatus::TimedOut => Err(format!(
                "it was killed at its timeout of {:?}",
                hook.timeout
            )),
            ref status => Err(format!("it {status}")),
        };
        match heard {
            Err(why) if (self.fails_closed)(hook, kind, output.status) => verdict.fail_closed(why),
            heard => verdict.failed_open.extend(heard.err()),
        }
        let has_crashed = *output.status == HookStatus::Exited(2)
            && crash::interpreter_error(&hook.action.to_string(), output.stderr).is_some();
        if has_crashed && verdict.decision == Decision::Block {
            verdict.failed_closed.push(crash::FAILURE.into());
        } else if has_crashed && !verdict.has_failed() {
            verdict.failed_open.push(crash::FAILURE.into());
        }
        if hook.is_async {
            verdict.disregard();
        }
        verdict.settle(kind)
    }

    /// What the agent does after all these hooks of `event`, which are in the order of their
    /// declarations. If it drops one's answer for another's, that one's verdict says so.
    pub fn combine(&self, event: &str, runs: &mut [(HookOutput<'_>, &mut Verdict)]) -> Verdict {
        (self.overrule)(self.own_name(event), runs);
        let mut all = Verdict::default();
        for one in runs.iter().map(|(_, verdict)| (*verdict).clone()) {
            all.decide(one.decision, one.reason);
            all.updated_input = one.updated_input.or(all.updated_input);
            all.updated_output = one.updated_output.or(all.updated_output);
            all.context.extend(one.context);
            all.user_messages.extend(one.user_messages);
            all.ends_turn |= one.ends_turn;
            all.failed_open.extend(one.failed_open);
            all.failed_closed.extend(one.failed_closed);
        }
        all.settle(self.kind(event))
    }
}

impl Verdict {
    /// Whether a hook failed, either way.
    #[doc(hidden)]
    pub fn has_failed(&self) -> bool {
        !self.failed_open.is_empty() || !self.failed_closed.is_empty()
    }

    pub(crate) fn decide(&mut self, decision: Decision, reason: impl Into<String>) {
        let reason = reason.into();
        if decision > self.decision || (decision == self.decision && self.reason.is_empty()) {
            (self.decision, self.reason) = (decision, reason);
        } else if decision == self.decision && !reason.is_empty() {
            self.reason = format!("{}\n{reason}", self.reason);
        }
    }

    /// Does what a refusal does at this event. `how` names the form that it took.
    pub(crate) fn refuse(&mut self, kind: EventKind, how: &str, reason: impl Into<String>) {
        match kind.refusal {
            Refusal::TellsModel => self.context.push(reason.into()),
            Refusal::Ignored => self.failed_open.push(format!(
                "{how} blocks nothing on {}, and the model hears nothing",
                kind.name
            )),
            _ => self.decide(Decision::Block, reason),
        }
    }

    pub(crate) fn fail_closed(&mut self, why: String) {
        self.failed_closed.push(why.clone());
        self.decide(Decision::Block, why);
    }

    /// Tells the model only the `kept` part of a context that is over the agent's `limit`.
    pub(crate) fn tell_part(&mut self, kept: String, limit: &str) {
        self.context.push(kept);
        self.failed_open.push(format!(
            "its context is over {limit}, so the model gets it truncated"
        ));
    }

    /// For a block that the agent drops `since` another hook has answered too.
    pub(crate) fn lose_block(&mut self, since: &str) {
        (self.decision, self.reason) = Default::default();
        (self.failed_open).push(format!("its refusal is lost, since {since}"));
    }

    /// For an agent that takes context from one hook alone: the first of these that has any.
    pub(crate) fn keep_one_context<'a>(which: &str, all: impl Iterator<Item = &'a mut Self>) {
        for verdict in all.filter(|it| !it.context.is_empty()).skip(1) {
            verdict.context.clear();
            let why = format!("its context is lost, since only the {which} hook's is used");
            verdict.failed_open.push(why);
        }
    }

    /// For a hook that the agent does not wait for.
    pub(crate) fn disregard(&mut self) {
        let changes = self.updated_input.is_some() || self.updated_output.is_some();
        if self.decision != Decision::Proceed || changes || self.ends_turn {
            let why = "it is async, so the agent has gone on before it decides";
            self.failed_open.push(why.into());
        }
        (self.decision, self.reason, self.ends_turn) = Default::default();
        (self.updated_input, self.updated_output) = (None, None);
        self.failed_open.append(&mut self.failed_closed);
    }

    fn settle(mut self, kind: EventKind) -> Self {
        match kind.refusal {
            Refusal::Prolongs if self.ends_turn => {
                (self.decision, self.reason) = Default::default()
            }
            Refusal::DropsPrompt if self.ends_turn => self.decision = Decision::Block,
            _ => {}
        }
        if self.decision == Decision::Block {
            (self.updated_input, self.updated_output) = (None, None);
            if kind.refusal == Refusal::DropsPrompt {
                self.context.clear();
            }
        }
        self
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Proceed => "proceed",
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Defer => "defer",
            Self::Block => "block",
        })
    }
}

impl fmt::Display for HookStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            Self::Signalled(signal) => write!(f, "died by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::NotStarted(why) => write!(f, "did not start: {why}"),
        }
    }
}
