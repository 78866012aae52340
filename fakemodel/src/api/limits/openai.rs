//! What OpenAI's two formats refuse.

use rehearsal_wire::apis::rules::openai as rules;
use rehearsal_wire::apis::{Breach, Tool};
use serde_json::Value;

use super::Subject;
use crate::Api;
use crate::api::{items, text};

/// Responses also has lists of tools among its input.
pub(super) fn tools(body: &Value) -> Vec<Tool<'_>> {
    let lists = [body].into_iter().chain(items(&body["input"]));
    let mut tools = Vec::new();
    for (at, own) in lists.flat_map(|it| items(&it["tools"]).iter().enumerate()) {
        tools.extend(tool(own, "", (at, None)));
        for (inner, member) in items(&own["tools"]).iter().enumerate() {
            tools.extend(tool(
                member,
                &(text(&own["name"]) + "__"),
                (at, Some(inner)),
            ));
        }
    }
    tools
}

fn tool<'a>(own: &'a Value, prefix: &str, index: (usize, Option<usize>)) -> Option<Tool<'a>> {
    let kind = own["type"]
        .as_str()
        .filter(|it| ["function", "custom"].contains(it))?;
    let own = own.get(kind).unwrap_or(own);
    Some(Tool {
        name: format!("{prefix}{}", text(&own["name"])),
        schema: &own["parameters"],
        is_strict: own["strict"] == true,
        index,
    })
}

pub(super) fn judge(api: Api, subject: &Subject<'_>) -> Vec<Option<Breach>> {
    let param = if api == Api::Chat {
        "messages"
    } else {
        "input"
    };
    let message = "Your input exceeds the context window of this model.";
    let too_long = subject
        .overflow()
        .map(|it| rules::WINDOW.breach(it, message));
    vec![too_long.map(|it| it.at(param, "context_length_exceeded"))]
}
