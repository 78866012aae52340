//! What a hook answered, and whether it got what it asked for.

use serde_json::Value;

use super::payload::{fields, tool_name};
use super::{Decision, EventKind, HookRules, Refusal, Verdict};
use crate::base::plugin::Hook;

/// A hook that has exited.
pub(crate) struct Run<'a> {
    pub(crate) rules: &'a HookRules,
    pub(crate) hook: &'a Hook,
    pub(crate) kind: EventKind,
    /// In the form of the event's own name.
    pub(crate) payload: Value,
    pub(crate) code: i32,
    /// The text that the agent takes for its answer.
    pub(crate) answer: String,
    pub(crate) stdout: &'a str,
    /// Trimmed.
    pub(crate) stderr: &'a str,
}

/// Where in an answer an agent looks, to tell the author of one that has it elsewhere.
#[derive(Debug)]
pub(crate) struct Places {
    pub(crate) denial: &'static str,
    pub(crate) context: &'static str,
    pub(crate) input: &'static str,
}

impl Places {
    pub(crate) const USUAL: Self = Self {
        denial: "hookSpecificOutput.permissionDecision",
        context: "hookSpecificOutput.additionalContext",
        input: "hookSpecificOutput.updatedInput",
    };
}

#[derive(Clone, Copy)]
enum Wish {
    Decide,
    Stop,
    Context,
    Input,
    Output,
}

/// How one agent or another is asked for each thing.
const WISHES: [(&str, Wish); 16] = [
    ("decision", Wish::Decide),
    ("permissionDecision", Wish::Decide),
    ("behavior", Wish::Decide),
    ("hookSpecificOutput.permissionDecision", Wish::Decide),
    ("hookSpecificOutput.decision", Wish::Decide),
    ("hookSpecificOutput.decision.behavior", Wish::Decide),
    ("continue", Wish::Stop),
    ("additionalContext", Wish::Context),
    ("hookSpecificOutput.additionalContext", Wish::Context),
    ("updatedInput", Wish::Input),
    ("modifiedArgs", Wish::Input),
    ("hookSpecificOutput.updatedInput", Wish::Input),
    ("hookSpecificOutput.tool_input", Wish::Input),
    ("modifiedResult", Wish::Output),
    ("hookSpecificOutput.updatedToolOutput", Wish::Output),
    ("hookSpecificOutput.updatedMCPToolOutput", Wish::Output),
];

/// As JavaScript trims, which takes a byte order mark too.
pub(crate) fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// The text of a value, unless it is empty or of another kind.
pub(crate) fn text_at(value: &Value) -> Option<String> {
    value.as_str().filter(|it| !it.is_empty()).map(Into::into)
}

impl Run<'_> {
    /// Its answer, if that is one JSON object.
    pub(crate) fn json(&self) -> Option<Value> {
        serde_json::from_str(&self.answer)
            .ok()
            .filter(Value::is_object)
    }

    /// Whether its answer is several lines of JSON, none of which is meant for an agent.
    pub(crate) fn is_a_log(&self) -> bool {
        let is_a_record = |line| serde_json::from_str(line).is_ok_and(|it| !is_an_answer(&it));
        self.answer.lines().all(is_a_record)
    }

    /// Fails for a status that neither passes nor refuses.
    pub(crate) fn exited_well(&self) -> Result<(), String> {
        match self.code {
            0 | 2 => Ok(()),
            code if self.kind.can_block() => {
                Err(format!("it exited with {code}, and only 2 blocks"))
            }
            code => Err(format!("it exited with {code}")),
        }
    }

    /// The agent's name for the tool, or nothing.
    pub(crate) fn tool(&self) -> String {
        let payload = fields(&self.payload);
        (tool_name(&payload).and_then(|it| text_at(it.1))).unwrap_or_default()
    }

    /// Gives the tool a new input. The call fails if that lacks what the tool needs.
    pub(crate) fn update_input(&self, input: Value, verdict: &mut Verdict) {
        let tool = self.tool();
        let needs = self.rules.tool(&tool).map_or(&[][..], |it| it.needs);
        match needs.iter().find(|key| !input[**key].is_string()) {
            Some(key) => verdict.fail_closed(format!(
                "its new input for {tool} has no text in `{key}`, so the call fails"
            )),
            None => verdict.updated_input = Some(input),
        }
    }

    /// What its answer asks for and `verdict` lacks. An answer may ask in several agents' ways at
    /// once, so only the outcome counts.
    pub(super) fn unheeded(&self, verdict: &Verdict) -> Option<String> {
        if verdict.decision == Decision::Block {
            return None;
        }
        let Some(json) = self.json() else {
            return self.lost_answer();
        };
        let is_told = self.kind.refusal == Refusal::TellsModel && !verdict.context.is_empty();
        let is_unheeded = |&(path, wish): &(&str, Wish)| {
            let value = path.split('.').fold(&json, |it, key| &it[key]);
            match wish {
                Wish::Decide if value == "ask" => verdict.decision < Decision::Ask,
                Wish::Decide => {
                    (value == "block" || value == "deny") && !is_told && !verdict.ends_turn
                }
                Wish::Stop => value == false && !verdict.ends_turn,
                Wish::Context => text_at(value).is_some() && verdict.context.is_empty(),
                Wish::Input => !value.is_null() && verdict.updated_input.is_none(),
                Wish::Output => !value.is_null() && verdict.updated_output.is_none(),
            }
        };
        let (path, wish) = WISHES.into_iter().find(is_unheeded)?;
        let (HookRules { title, places, .. }, event) = (self.rules, &self.hook.event);
        let is_before_a_tool = self.kind == self.rules.before_tool();
        let own = match wish {
            Wish::Decide if is_before_a_tool => places.denial,
            Wish::Input if is_before_a_tool => places.input,
            Wish::Context => places.context,
            _ => path,
        };
        let hint = (own != path).then(|| format!("; it reads `{own}`"));
        let hint = hint.unwrap_or_default();
        Some(format!(
            "{title} ignores the `{path}` of this answer to {event}{hint}"
        ))
    }

    /// Why its text is no answer, if it looks meant as one.
    fn lost_answer(&self) -> Option<String> {
        let text = &self.answer;
        let starts_an_answer = |(at, _)| {
            let mut values = serde_json::Deserializer::from_str(&text[at..]).into_iter();
            matches!(values.next(), Some(Ok(json)) if is_an_answer(&json))
        };
        // An answer is at one end of a log, and the middle of a long one would cost too much.
        let braces = || text.match_indices('{');
        if (braces().take(16).chain(braces().rev().take(16))).any(starts_an_answer) {
            return Some("its stdout has other text beside the JSON, so it is no answer".into());
        }
        let inside = text.strip_prefix('{')?.trim_start();
        let first = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let error = first.into_iter().next()?.err()?;
        if text.ends_with('}') {
            return Some(format!("its stdout is not valid JSON: {error}"));
        }
        let why = "its stdout starts as JSON but does not end as JSON, so it is no answer";
        inside.starts_with('"').then(|| why.into())
    }
}

fn is_an_answer(json: &Value) -> bool {
    let keys = WISHES.iter().filter_map(|it| it.0.split('.').next());
    (keys.chain(["systemMessage"])).any(|key| json.get(key).is_some())
}

impl HookRules {
    /// Each list of events has it first among those about a tool.
    fn before_tool(&self) -> EventKind {
        let found = self.events.iter().find(|kind| kind.is_about_a_tool());
        found.copied().unwrap_or(self.kind(""))
    }
}
