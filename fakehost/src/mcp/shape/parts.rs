//! What several messages are made of.
//!
//! A member is held to its type in the revisions before its own too, since the clients do that.

use super::fit::Shape::{
    self, Advised, All, ByEra, Either, Leaf, List, Map, Object, OneOf, Tagged,
};
use super::leaves::{
    ANY, BASE64, FLAG, ID, INTEGER, OPEN, PRIORITY, TEXT, TEXTS, TIME, URI, is_integer,
};

pub(super) const ROLE: Shape = OneOf(&["user", "assistant"]);
pub(super) const META: (&str, Shape) = ("_meta?", OPEN);
/// What the `_meta` of any result or params may hold.
pub(super) const MESSAGE_META: Shape = Object(&[
    ("progressToken?", ByEra(&ID, &ANY)),
    (
        "io.modelcontextprotocol/related-task?",
        ByEra(&Object(&[("taskId", TEXT)]), &ANY),
    ),
    ("io.modelcontextprotocol/subscriptionId?", ByEra(&ANY, &ID)),
    (
        "io.modelcontextprotocol/serverInfo?",
        ByEra(&ANY, &Advised(&IMPLEMENTATION)),
    ),
]);

const ICON: Shape = Object(&[
    ("src", URI),
    ("mimeType?", TEXT),
    ("sizes?", TEXTS),
    ("theme?", OneOf(&["light", "dark"])),
]);
const DESCRIBED: Shape = Object(&[("name", TEXT), ("title?", TEXT), ("description?", TEXT)]);
const LISTED: Shape = All(&[DESCRIBED, Object(&[("icons?", List(&ICON)), META])]);
const ANNOTATIONS: (&str, Shape) = (
    "annotations?",
    Object(&[
        ("audience?", List(&ROLE)),
        ("priority?", PRIORITY),
        ("lastModified?", TIME),
    ]),
);

pub(super) const IMPLEMENTATION: Shape = All(&[
    DESCRIBED,
    Object(&[
        ("version", TEXT),
        ("icons?", List(&ICON)),
        ("websiteUrl?", URI),
    ]),
]);

const CHANGING: Shape = Object(&[("listChanged?", FLAG)]);
const TASKS: Shape = Object(&[
    ("list?", OPEN),
    ("cancel?", OPEN),
    (
        "requests?",
        Object(&[("tools?", Object(&[("call?", OPEN)]))]),
    ),
]);
pub(super) const CAPABILITIES: Shape = Object(&[
    ("tools?", CHANGING),
    ("prompts?", CHANGING),
    (
        "resources?",
        All(&[CHANGING, Object(&[("subscribe?", FLAG)])]),
    ),
    ("logging?", OPEN),
    ("completions?", OPEN),
    ("experimental?", Map(&OPEN)),
    ("extensions?", Map(&OPEN)),
    ("tasks?", ByEra(&TASKS, &ANY)),
]);

const SCHEMA: Shape = Object(&[("$schema?", TEXT)]);
const OF_AN_OBJECT: Shape = All(&[SCHEMA, Object(&[("type", OneOf(&["object"]))])]);
/// The legacy revisions do not let a property's schema be `true` or `false`.
pub(super) const LEGACY_SCHEMA: Shape = All(&[
    OF_AN_OBJECT,
    Object(&[("properties?", Map(&OPEN)), ("required?", TEXTS)]),
]);
const HINTS: Shape = Object(&[
    ("title?", TEXT),
    ("readOnlyHint?", FLAG),
    ("destructiveHint?", FLAG),
    ("idempotentHint?", FLAG),
    ("openWorldHint?", FLAG),
]);
const EXECUTION: Shape = Object(&[(
    "taskSupport?",
    OneOf(&["forbidden", "optional", "required"]),
)]);
pub(super) const TOOL: Shape = All(&[
    LISTED,
    Object(&[
        ("inputSchema", ByEra(&LEGACY_SCHEMA, &OF_AN_OBJECT)),
        ("outputSchema?", ByEra(&LEGACY_SCHEMA, &SCHEMA)),
        ("annotations?", HINTS),
        ("execution?", ByEra(&EXECUTION, &ANY)),
    ]),
]);

pub(super) const RESOURCE: Shape = All(&[
    Object(&[
        ("uri", URI),
        ("mimeType?", TEXT),
        ("size?", INTEGER),
        ANNOTATIONS,
    ]),
    LISTED,
]);
pub(super) const TEMPLATE: Shape = All(&[
    Object(&[("uriTemplate", TEXT), ("mimeType?", TEXT), ANNOTATIONS]),
    LISTED,
]);
/// A resource's text or bytes.
pub(super) const CONTENTS: Shape = All(&[
    Object(&[("uri", URI), ("mimeType?", TEXT), META]),
    Either(
        |it| it.get("blob").is_some() && !it["text"].is_string(),
        &Object(&[("blob", BASE64)]),
        &Object(&[("text", TEXT)]),
    ),
]);

const ARGUMENT: Shape = All(&[DESCRIBED, Object(&[("required?", FLAG)])]);
pub(super) const PROMPT: Shape = All(&[LISTED, Object(&[("arguments?", List(&ARGUMENT))])]);

pub(super) const TEXT_BLOCK: Shape = Object(&[("text", TEXT), ANNOTATIONS, META]);
pub(super) const MEDIA_BLOCK: Shape =
    Object(&[("data", BASE64), ("mimeType", TEXT), ANNOTATIONS, META]);
/// One item of content.
pub(super) const BLOCK: Shape = Tagged(
    "type",
    &[
        ("text", "", TEXT_BLOCK),
        ("image", "", MEDIA_BLOCK),
        ("audio", "2025-03-26", MEDIA_BLOCK),
        (
            "resource",
            "",
            Object(&[("resource", CONTENTS), ANNOTATIONS, META]),
        ),
        ("resource_link", "2025-06-18", RESOURCE),
    ],
);
pub(super) const TOOL_OUTPUT: Shape = Object(&[
    ("content", List(&BLOCK)),
    ("isError?", FLAG),
    ("structuredContent?", ByEra(&OPEN, &ANY)),
]);

pub(super) const TASK: Shape = Object(&[
    ("taskId", TEXT),
    (
        "status",
        OneOf(&[
            "working",
            "input_required",
            "completed",
            "failed",
            "cancelled",
        ]),
    ),
    ("statusMessage?", TEXT),
    ("createdAt", TEXT),
    ("lastUpdatedAt", TEXT),
    (
        "ttl",
        Leaf("an integer or null", |it| it.is_null() || is_integer(it)),
    ),
    ("pollInterval?", INTEGER),
]);
