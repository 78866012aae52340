//! What Gemini's `generateContent` refuses.

use rehearsal_wire::apis::rules::gemini as rules;
use rehearsal_wire::apis::{Breach, Tool};
use serde_json::Value;

use super::Subject;
use crate::api::gemini::{contents, member, signs_calls};
use crate::api::{items, text};

/// Those that are known to be refused. The list of those that are taken keeps growing.
const REFUSED_TYPES: [&str; 2] = ["image/svg+xml", "image/jpg"];

pub(super) fn tools(body: &Value) -> Vec<Tool<'_>> {
    let mut tools = Vec::new();
    for (group, json) in items(&body["tools"]).iter().enumerate() {
        let declared = items(member(json, &["functionDeclarations"])).iter();
        // `parametersJsonSchema` takes all of JSON Schema.
        tools.extend(declared.enumerate().map(|(at, own)| Tool {
            name: text(&own["name"]),
            schema: &own["parameters"],
            is_strict: true,
            index: (group, Some(at)),
        }));
    }
    tools
}

pub(super) fn judge(subject: &Subject<'_>) -> Vec<Option<Breach>> {
    let contents = contents(subject.body);
    let parts = || {
        let numbered = contents.iter().enumerate();
        numbered.flat_map(|(at, it)| items(&it["parts"]).iter().map(move |part| (at, part)))
    };
    vec![
        parts().find_map(|(at, part)| empty_part(at, part)),
        parts().find_map(|(at, part)| media_type(at, part)),
        unsigned_call(contents).filter(|_| signs_calls(&subject.input.model)),
    ]
}

fn empty_part(at: usize, part: &Value) -> Option<Breach> {
    let mut members = part.as_object()?.iter();
    members
        .all(|(key, value)| key.starts_with("thought") || value.is_null())
        .then(|| {
            rules::EMPTY_PART.breach(
                format!("a part of contents[{at}] has no data"),
                format!(
                    "contents[{at}]: required oneof field 'data' must have one initialized field"
                ),
            )
        })
}

fn media_type(at: usize, part: &Value) -> Option<Breach> {
    let inner = items(&member(part, &["functionResponse"])["parts"]);
    let media = [part]
        .into_iter()
        .chain(inner)
        .map(|it| member(it, &["inlineData", "fileData"]));
    let mut kinds = media.filter_map(|it| member(it, &["mimeType"]).as_str());
    let kind = kinds.find(|it| REFUSED_TYPES.contains(it))?;
    Some(rules::MEDIA_TYPE.breach(
        format!("contents[{at}] has data of the type {kind}"),
        format!("Unsupported MIME type: {kind}"),
    ))
}

/// Only the calls since the user last spoke are looked at.
fn unsigned_call(contents: &[Value]) -> Option<Breach> {
    let has = |part: &Value, name| !member(part, &[name]).is_null();
    let is_prompt = |content: &Value| {
        content["role"] != "model" && items(&content["parts"]).iter().any(|it| has(it, "text"))
    };
    let turn = contents.iter().rev().take_while(|it| !is_prompt(it));
    let mut first_calls = turn.filter_map(|it| {
        items(&it["parts"])
            .iter()
            .find(|it| has(it, "functionCall"))
    });
    let call = first_calls.find(|it| !has(it, "thoughtSignature"))?;
    let name = text(&member(call, &["functionCall"])["name"]);
    Some(rules::THOUGHT_SIGNATURE.breach(
        format!("the call of {name} has lost its `thoughtSignature`"),
        "Function call is missing a thought_signature in functionCall parts.",
    ))
}
