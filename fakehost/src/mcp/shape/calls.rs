//! The params of a server's own requests and notifications.

use rehearsal_wire::mcp::ACKNOWLEDGED;
use serde_json::Value;

use super::fit::Shape::{self, Advised, All, ByEra, Either, List, Map, Object, OneOf, Tagged};
use super::leaves::{
    ANY, FLAG, ID, INTEGER, NUMBER, OPEN, PRIORITY, SAFE_INTEGER, TEXT, TEXTS, URI, URL,
};
use super::parts::{
    LEGACY_SCHEMA, MEDIA_BLOCK, MESSAGE_META, META, ROLE, TASK, TEXT_BLOCK, TOOL, TOOL_OUTPUT,
};

const AS_A_TASK: (&str, Shape) = ("task?", ByEra(&Object(&[("ttl?", INTEGER)]), &ANY));

const SAMPLED_BLOCK: Shape = Tagged(
    "type",
    &[
        ("text", "", TEXT_BLOCK),
        ("image", "", MEDIA_BLOCK),
        ("audio", "2025-03-26", MEDIA_BLOCK),
        (
            "tool_use",
            "2025-11-25",
            Object(&[("id", TEXT), ("name", TEXT), ("input", OPEN), META]),
        ),
        (
            "tool_result",
            "2025-11-25",
            All(&[Object(&[("toolUseId", TEXT), META]), TOOL_OUTPUT]),
        ),
    ],
);
const SAMPLED_MESSAGE: Shape = Object(&[
    ("role", ROLE),
    (
        "content",
        Either(Value::is_array, &List(&SAMPLED_BLOCK), &SAMPLED_BLOCK),
    ),
    META,
]);
const PREFERENCES: Shape = Object(&[
    ("hints?", List(&Object(&[("name?", TEXT)]))),
    ("costPriority?", PRIORITY),
    ("speedPriority?", PRIORITY),
    ("intelligencePriority?", PRIORITY),
]);
const SAMPLING: Shape = Object(&[
    ("messages", List(&SAMPLED_MESSAGE)),
    ("maxTokens", SAFE_INTEGER),
    ("modelPreferences?", PREFERENCES),
    ("systemPrompt?", TEXT),
    (
        "includeContext?",
        OneOf(&["none", "thisServer", "allServers"]),
    ),
    ("temperature?", NUMBER),
    ("stopSequences?", TEXTS),
    ("metadata?", OPEN),
    ("tools?", List(&TOOL)),
    (
        "toolChoice?",
        Object(&[("mode?", OneOf(&["auto", "required", "none"]))]),
    ),
    AS_A_TASK,
]);

const CHOICES: Shape = List(&Object(&[("const", TEXT), ("title", TEXT)]));
const TEXT_FIELD: Shape = Object(&[
    ("default?", TEXT),
    ("format?", OneOf(&["email", "uri", "date", "date-time"])),
    ("minLength?", INTEGER),
    ("maxLength?", INTEGER),
    ("enum?", Advised(&TEXTS)),
    ("enumNames?", Advised(&TEXTS)),
    ("oneOf?", Advised(&CHOICES)),
]);
const NUMBER_FIELD: Shape = Object(&[
    ("default?", NUMBER),
    ("minimum?", NUMBER),
    ("maximum?", NUMBER),
]);
const LIST_FIELD: Shape = Object(&[
    ("default?", TEXTS),
    ("minItems?", INTEGER),
    ("maxItems?", INTEGER),
    (
        "items",
        Either(
            |it| it.get("anyOf").is_some(),
            &Object(&[("anyOf", CHOICES)]),
            &Object(&[("type", OneOf(&["string"])), ("enum", TEXTS)]),
        ),
    ),
]);
const FIELD: Shape = All(&[
    Object(&[("title?", TEXT), ("description?", TEXT)]),
    Tagged(
        "type",
        &[
            ("string", "", TEXT_FIELD),
            ("number", "", NUMBER_FIELD),
            ("integer", "", NUMBER_FIELD),
            ("boolean", "", Object(&[("default?", FLAG)])),
            ("array", "2025-11-25", LIST_FIELD),
        ],
    ),
]);
const BY_FORM: Shape = Object(&[
    ("mode?", OneOf(&["form", "url"])),
    (
        "requestedSchema",
        All(&[LEGACY_SCHEMA, Object(&[("properties", Map(&FIELD))])]),
    ),
]);
pub(super) const BY_URL: Shape = All(&[
    Object(&[("mode", OneOf(&["url"])), ("message", TEXT), ("url", URL)]),
    ByEra(&Object(&[("elicitationId", TEXT)]), &ANY),
]);
const ELICITATION: Shape = All(&[
    Object(&[("message", TEXT), AS_A_TASK]),
    Either(|it| it["mode"] == "url", &BY_URL, &BY_FORM),
]);

/// What a modern server asks for in an `input_required` result.
pub(super) const INPUT_REQUEST: Shape = All(&[
    Tagged(
        "method",
        &[
            ("roots/list", "", OPEN),
            (
                "sampling/createMessage",
                "",
                Object(&[("params", SAMPLING)]),
            ),
            ("elicitation/create", "", Object(&[("params", ELICITATION)])),
        ],
    ),
    ANY_CALL,
]);

const LOG: Shape = Object(&[
    ("level", OneOf(&rehearsal_wire::mcp::LEVELS)),
    ("logger?", TEXT),
    ("data", ANY),
]);
const PROGRESS: Shape = Object(&[
    ("progressToken", ID),
    ("progress", NUMBER),
    ("total?", NUMBER),
    ("message?", TEXT),
]);
const CANCELLED: Shape = All(&[
    Object(&[("requestId?", ID), ("reason?", TEXT)]),
    ByEra(&ANY, &Object(&[("requestId", ID)])),
]);
const FILTER: Shape = Object(&[
    ("toolsListChanged?", FLAG),
    ("promptsListChanged?", FLAG),
    ("resourcesListChanged?", FLAG),
    ("resourceSubscriptions?", TEXTS),
]);

/// What holds for the message as a whole, whatever its method.
pub(super) const ANY_CALL: Shape = Object(&[("params?", Object(&[("_meta?", MESSAGE_META)]))]);

/// For a method that cannot do without params.
pub(super) fn params(method: &str) -> Option<&'static Shape> {
    Some(match method {
        "sampling/createMessage" => &SAMPLING,
        "elicitation/create" => &ELICITATION,
        "tasks/get" | "tasks/result" | "tasks/cancel" => &Object(&[("taskId", TEXT)]),
        "notifications/message" => &LOG,
        "notifications/progress" => &PROGRESS,
        "notifications/cancelled" => &CANCELLED,
        "notifications/resources/updated" => &Object(&[("uri", URI)]),
        "notifications/elicitation/complete" => &Object(&[("elicitationId", TEXT)]),
        "notifications/tasks/status" => &TASK,
        ACKNOWLEDGED => &Object(&[("notifications", FILTER)]),
        _ => return None,
    })
}
