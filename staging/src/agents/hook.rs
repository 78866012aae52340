//! Hooks that mean the same in every agent.

use std::io::{self, Read, Write};

use rehearsal_support::Process;
use serde::Serialize;
use serde_json::Value;

use rehearsal_vendors::{Event, Layout, rules};

/// What a hook's closure is told.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HookCall {
    /// Why it runs.
    pub event: Event,
    /// The agent's name for the tool, or empty.
    pub tool: String,
    /// The tool's arguments, or null.
    pub tool_input: Value,
    /// All that the agent sent, in its own form.
    pub input: Value,
}

/// What a hook's closure answers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// No objection. The agent's own permission rules still apply.
    Proceed,
    /// Blocks the tool, for this reason. At other events it blocks whatever the agent lets a hook
    /// block there.
    #[doc(alias = "Deny")]
    Block(String),
}

/// The status with which a hook blocks.
const BLOCK: i32 = 2;

/// Plays one run of a hook's process.
pub(super) fn play(
    process: &Process,
    layout: Layout,
    event: Event,
    decide: &dyn Fn(&HookCall) -> Decision,
) -> io::Result<i32> {
    let mut bytes = Vec::new();
    process.stdin().read_to_end(&mut bytes)?;
    let input: Value = serde_json::from_slice(&bytes)?;
    let field = |names: [&str; 2]| names.iter().find_map(|name| input.get(name)).cloned();
    let tool = field(["tool_name", "toolName"]).unwrap_or_default();
    let call = HookCall {
        event,
        tool: tool.as_str().unwrap_or_default().to_owned(),
        tool_input: field(["tool_input", "toolArgs"]).unwrap_or_default(),
        input,
    };
    let Decision::Block(reason) = decide(&call) else {
        return Ok(0);
    };
    match (rules(layout).refusal)(event, &reason) {
        Some(answer) => writeln!(process.stdout(), "{answer}").map(|()| 0),
        None => writeln!(process.stderr(), "{reason}").map(|()| BLOCK),
    }
}
