//! Whether each call has its result, and each result its call.

use rehearsal_wire::apis::Breach;
use rehearsal_wire::apis::rules::{anthropic, gemini, openai};

use crate::api::Input;
use crate::{Api, Message, Part, Role, ToolCall};

/// The calls that have no result where this API wants it.
pub(crate) fn open_calls(api: Api, input: &Input) -> Vec<&ToolCall> {
    let is_reply = |it: &Message| it.role == Role::Assistant;
    let turns = Vec::from_iter(input.messages.chunk_by(|a, b| is_reply(a) == is_reply(b)));
    let mut open = Vec::new();
    for (at, turn) in turns.iter().enumerate() {
        let mut calls = Vec::from_iter(turn.iter().flat_map(Message::tool_calls));
        let reach = if api == Api::Responses { usize::MAX } else { 1 };
        let later = turns[at + 1..].iter().take(reach).copied().flatten();
        for part in later.flat_map(|it| &it.parts) {
            match part {
                _ if calls.is_empty() => break,
                Part::ToolResult(result) => {
                    let answered = calls.iter().position(|call| call.id == result.id);
                    answered.map(|at| calls.remove(at));
                }
                // These two want the results before anything else.
                _ if matches!(api, Api::Anthropic | Api::Chat) => break,
                _ => {}
            }
        }
        open.extend(calls);
    }
    open
}

/// The ids of the results that have no call before them.
pub(crate) fn stray_results(input: &Input) -> Vec<&str> {
    let (mut open, mut strays) = (Vec::new(), Vec::new());
    for message in input.messages.iter().filter(|_| input.continues.is_none()) {
        open.extend(message.tool_calls());
        for result in message.tool_results() {
            match open.iter().position(|call| call.id == result.id) {
                Some(call) => drop(open.remove(call)),
                None => strays.push(&*result.id),
            }
        }
    }
    strays
}

/// `is_late` says that the result is there, in another place.
pub(crate) fn no_result(api: Api, name: &str, id: &str, is_late: bool) -> Breach {
    let place = if is_late { " right after it" } else { "" };
    let cause = format!("the call {id:?} of {name} has no result{place}");
    match api {
        Api::Anthropic => anthropic::TOOL_RESULTS.breach(
            cause,
            format!(
                "`tool_use` ids were found without `tool_result` blocks immediately after: {id}."
            ),
        ),
        Api::Gemini => gemini::TOOL_RESULTS.breach(
            cause,
            "Please ensure that the number of function response parts is equal to the number of \
            function call parts of the function call turn.",
        ),
        Api::Responses => openai::TOOL_RESULTS.breach(
            cause,
            format!("No tool output found for function call {id}."),
        ),
        _ => openai::TOOL_RESULTS.breach(
            cause,
            format!(
                "An assistant message with 'tool_calls' must be followed by tool messages \
                responding to each 'tool_call_id', and {id} has none."
            ),
        ),
    }
}
