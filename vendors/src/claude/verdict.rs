//! What Claude Code does, given how its hooks ended and what they printed.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::answer::{self, Answer, Printed};
use super::event::{EventKind, Refusal};
use crate::base::crash;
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
    /// The user is asked. With `-p`, the tool is refused.
    Ask,
    /// With `-p`, the tool call waits for a resumed session.
    Defer,
    /// It does not happen: the tool does not run, the prompt is not sent, or the turn does not stop.
    #[doc(alias = "deny")]
    Block,
}

/// What Claude Code does after one hook, or after all those of an event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// What becomes of the action.
    pub decision: Decision,
    /// Why, in the words of the hooks that decided so, a line each.
    pub reason: String,
    /// The input that the tool gets in place of the model's.
    pub updated_input: Option<Value>,
    /// What the model is told, besides the reason for a block.
    pub context: Vec<String>,
    /// What only the user is told.
    pub user_messages: Vec<String>,
    /// A hook said `"continue": false`. That does not keep a tool from running first.
    pub ends_turn: bool,
    /// Each way in which a hook failed, or was not understood, while Claude Code went on.
    pub failed_open: Vec<String>,
    /// Each failure of a hook that Claude Code turned into a block: as `"onFailure": "block"` asks,
    /// or since its interpreter exited with 2.
    pub failed_closed: Vec<String>,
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

impl Hook {
    /// What Claude Code would do if this were the event's only hook.
    pub fn verdict(&self, output: HookOutput<'_>) -> Verdict {
        let kind = EventKind::of(&self.event);
        let mut verdict = Verdict::default();
        let failure = match *output.status {
            HookStatus::Exited(code) => verdict.hear(&self.event, code, output),
            HookStatus::TimedOut => Some(timed_out(self.timeout)),
            ref status => Some(format!("it {status}")),
        };
        let can_block = kind.refusal == Refusal::Blocks || kind.name == "PermissionRequest";
        // Only this event has no way to go on without its hook.
        let fails_closed = self.fails_closed || kind.name == "WorktreeCreate";
        match failure {
            Some(why) if fails_closed && can_block => {
                verdict.failed_closed.push(why.clone());
                verdict.decide(Decision::Block, why);
            }
            failure => verdict.failed_open.extend(failure),
        }
        let has_crashed = *output.status == HookStatus::Exited(2)
            && crash::interpreter_error(&self.action.to_string(), output.stderr).is_some();
        if has_crashed && verdict.decision == Decision::Block {
            verdict.failed_closed.push(crash::FAILURE.into());
        }
        if self.is_async {
            verdict.disregard();
        }
        verdict.settle(kind)
    }
}

/// What Claude Code does after all these hooks of `event`.
pub fn combine<'a>(event: &str, verdicts: impl IntoIterator<Item = &'a Verdict>) -> Verdict {
    let mut all = Verdict::default();
    for one in verdicts.into_iter().cloned() {
        all.decide(one.decision, one.reason);
        all.updated_input = one.updated_input.or(all.updated_input);
        all.context.extend(one.context);
        all.user_messages.extend(one.user_messages);
        all.ends_turn |= one.ends_turn;
        all.failed_open.extend(one.failed_open);
        all.failed_closed.extend(one.failed_closed);
    }
    all.settle(EventKind::of(event))
}

fn timed_out(limit: Duration) -> String {
    format!("it was killed at its timeout of {limit:?}, and its output discarded")
}

impl Verdict {
    /// Takes in a hook that exited. Gives what Claude Code counts as its failure.
    fn hear(&mut self, event: &str, code: i32, output: HookOutput<'_>) -> Option<String> {
        let kind = EventKind::of(event);
        let printed = answer::read(event, output.stdout);
        let bad_exit = || match kind.refusal {
            Refusal::Blocks => format!("it exited with {code}, and only 2 blocks"),
            _ => format!("it exited with {code}"),
        };
        let mut has_refused = false;
        match printed {
            Printed::Json(answer) => {
                has_refused = self.obey(kind, answer);
                if code != 0 && code != 2 && *self == Self::default() {
                    self.failed_open.push(bad_exit());
                }
            }
            _ if code == 2 => {}
            Printed::Invalid(why) => return Some(why),
            Printed::Text(..) if code != 0 => return Some(bad_exit()),
            Printed::Text(text, lost) => {
                self.failed_open.extend(lost.map(Into::into));
                if kind.hears_plain_text() && !text.is_empty() {
                    self.context.push(text.into());
                }
            }
        }
        if code == 2 && !has_refused {
            self.refuse(kind, "exit status 2", output.stderr.trim().into());
        }
        None
    }

    /// Says whether the answer is a refusal.
    fn obey(&mut self, kind: EventKind, answer: Answer) -> bool {
        let ignored = |what| format!("{what} has no effect on {}", kind.name);
        let misplaced = answer.misplaced.map(|key| match (key, kind.name) {
            ("additionalContext", _) | (_, "PreToolUse") => {
                format!("{key} has no effect outside hookSpecificOutput")
            }
            _ => ignored(key),
        });
        self.failed_open.extend(misplaced);
        self.ends_turn = answer.ends_turn;
        self.user_messages = answer.user_messages;
        self.updated_input = answer.updated_input;
        match answer.context {
            Some(text) if text.is_empty() => {}
            Some(text) if kind.hears_context() => self.context.push(text),
            Some(_) => self.failed_open.push(ignored("additionalContext")),
            None => {}
        }
        if kind.is_a_stop() && !self.context.is_empty() {
            // The model has to get another turn to read it.
            self.decision = Decision::Block;
        }
        match (answer.permission, answer.general) {
            (_, Some((Decision::Block, reason))) => {
                self.refuse(kind, r#""decision": "block""#, reason.unwrap_or_default());
                return true;
            }
            (Some((decision, reason)), _) => self.decide(decision, reason.unwrap_or_default()),
            (None, Some((decision, reason))) if kind.name == "PreToolUse" => {
                self.decide(decision, reason.unwrap_or_default());
            }
            (None, _) => return false,
        }
        self.decision == Decision::Block
    }

    fn refuse(&mut self, kind: EventKind, how: &str, reason: String) {
        match kind.refusal {
            Refusal::Blocks => self.decide(Decision::Block, reason),
            Refusal::TellsModel => self.context.push(reason),
            Refusal::Ignored => self.failed_open.push(format!(
                "{how} blocks nothing on {}, and the model hears nothing",
                kind.name
            )),
        }
    }

    fn decide(&mut self, decision: Decision, reason: String) {
        if decision > self.decision || (decision == self.decision && self.reason.is_empty()) {
            (self.decision, self.reason) = (decision, reason);
        } else if decision == self.decision && !reason.is_empty() {
            self.reason = format!("{}\n{reason}", self.reason);
        }
    }

    /// For a hook that Claude Code does not wait for.
    fn disregard(&mut self) {
        if self.decision != Decision::Proceed || self.updated_input.is_some() || self.ends_turn {
            let why = "it is async, so Claude Code has gone on before it decides";
            self.failed_open.push(why.into());
        }
        (self.decision, self.updated_input, self.ends_turn) = Default::default();
        self.reason.clear();
        self.failed_open.append(&mut self.failed_closed);
    }

    fn settle(mut self, kind: EventKind) -> Self {
        let is_a_prompt = kind.name.starts_with("UserPrompt");
        if self.ends_turn && kind.is_a_stop() {
            (self.decision, self.reason) = Default::default();
        } else if self.ends_turn && is_a_prompt {
            self.decision = Decision::Block;
        }
        if self.decision == Decision::Block {
            self.updated_input = None;
            if is_a_prompt {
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
