//! The result of each method, and the data of each error that has any.

use rehearsal_wire::mcp::{MISSING_CAPABILITY, SUBSCRIPTION};

use super::calls::{BY_URL, INPUT_REQUEST};
use super::fit::Shape::{self, All, ByEra, Either, Leaf, List, Map, Object};
use super::leaves::{ANY, FLAG, ID, OPEN, SAFE_INTEGER, TEXT, TEXTS};
use super::parts::{
    BLOCK, CAPABILITIES, CONTENTS, IMPLEMENTATION, MESSAGE_META, PROMPT, RESOURCE, ROLE, TASK,
    TEMPLATE, TOOL, TOOL_OUTPUT,
};

/// The legacy error with which a server sends its user to a URL.
const NEEDS_A_VISIT: i64 = -32042;

const CURSOR: (&str, Shape) = ("nextCursor?", TEXT);
const INITIALIZE: Shape = Object(&[
    ("protocolVersion", TEXT),
    ("capabilities", CAPABILITIES),
    ("serverInfo", IMPLEMENTATION),
    ("instructions?", TEXT),
]);
const DISCOVER: Shape = Object(&[
    ("supportedVersions", TEXTS),
    ("capabilities", CAPABILITIES),
    ("instructions?", TEXT),
]);
/// A legacy call that asked to run as a task gets the task, and its output later.
const CALL: Shape = ByEra(
    &Either(
        |it| it.get("task").is_some() && it.get("content").is_none(),
        &Object(&[("task", TASK)]),
        &TOOL_OUTPUT,
    ),
    &TOOL_OUTPUT,
);
const MESSAGE: Shape = Object(&[("role", ROLE), ("content", BLOCK)]);
const FEW: Shape = Leaf("at most 100 values", |it| it.get(100).is_none());
const COMPLETION: Shape = Object(&[
    ("values", All(&[TEXTS, FEW])),
    ("total?", SAFE_INTEGER),
    ("hasMore?", FLAG),
]);
const EMPTY: Shape = Leaf("empty", |it| {
    (it.as_object()).is_some_and(|members| members.keys().all(|key| key == "_meta"))
});

pub(super) const ANY_RESULT: Shape = Object(&[("_meta?", MESSAGE_META)]);

pub(super) const INPUT_REQUIRED: Shape = All(&[
    Object(&[
        ("inputRequests?", Map(&INPUT_REQUEST)),
        ("requestState?", TEXT),
    ]),
    Leaf("one with `inputRequests` or `requestState`", |it| {
        let asks = it["inputRequests"]
            .as_object()
            .is_some_and(|it| !it.is_empty());
        asks || it.get("requestState").is_some()
    }),
]);

pub(super) fn result(method: &str) -> &'static Shape {
    match method {
        "initialize" => &INITIALIZE,
        "server/discover" => &ByEra(&ANY, &DISCOVER),
        "tools/list" => &Object(&[("tools", List(&TOOL)), CURSOR]),
        "resources/list" => &Object(&[("resources", List(&RESOURCE)), CURSOR]),
        "resources/templates/list" => &Object(&[("resourceTemplates", List(&TEMPLATE)), CURSOR]),
        "prompts/list" => &Object(&[("prompts", List(&PROMPT)), CURSOR]),
        "tools/call" => &CALL,
        "resources/read" => &Object(&[("contents", List(&CONTENTS))]),
        "prompts/get" => &Object(&[("messages", List(&MESSAGE)), ("description?", TEXT)]),
        "completion/complete" => &Object(&[("completion", COMPLETION)]),
        "tasks/get" | "tasks/cancel" => &ByEra(&TASK, &ANY),
        "tasks/list" => &ByEra(&Object(&[("tasks", List(&TASK)), CURSOR]), &ANY),
        "subscriptions/listen" => {
            &ByEra(&ANY, &Object(&[("_meta", Object(&[(SUBSCRIPTION, ID)]))]))
        }
        "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => {
            &ByEra(&EMPTY, &ANY)
        }
        _ => &ANY,
    }
}

/// That of an unknown version is left to its probe, which knows what was asked for.
pub(super) fn error_data(code: i64) -> &'static Shape {
    match code {
        MISSING_CAPABILITY => &ByEra(&ANY, &Object(&[("requiredCapabilities", OPEN)])),
        NEEDS_A_VISIT => &ByEra(&Object(&[("elicitations", List(&BY_URL))]), &ANY),
        _ => &ANY,
    }
}
