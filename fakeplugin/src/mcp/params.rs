//! The shape that the schemas of all revisions give to the `params` of a host's calls.

use rehearsal_wire::mcp::LEVELS;
use rehearsal_wire::mcp::{CLIENT_INFO, LOG_LEVEL};
use rehearsal_wire::text::cut;
use serde_json::Value;

use Kind::{Flag, Id, Level, Number, Object, Text, TextList, TextMap};

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Flag,
    Number,
    Id,
    Level,
    TextList,
    TextMap,
    Object(Members),
}

/// Each member that is looked at. Those that are not named may be anything.
type Members = &'static [Member];

#[derive(Clone, Copy)]
struct Member {
    name: &'static str,
    kind: Kind,
    is_required: bool,
}

const fn required(name: &'static str, kind: Kind) -> Member {
    Member {
        name,
        kind,
        is_required: true,
    }
}

const fn optional(name: &'static str, kind: Kind) -> Member {
    Member {
        name,
        kind,
        is_required: false,
    }
}

const ANY_OBJECT: Kind = Object(&[]);
const OF_EVERY_CALL: Members = &[optional(
    "_meta",
    Object(&[
        optional("progressToken", Id),
        optional(LOG_LEVEL, Level),
        optional(CLIENT_INFO, ANY_OBJECT),
    ]),
)];
const RESPONSES: Member = optional("inputResponses", ANY_OBJECT);
const STATE: Member = optional("requestState", Text);

/// In the other era there is no such method, whatever its `params`.
const ONLY_LEGACY: &[&str] = &[
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
];
const ONLY_MODERN: &[&str] = &["subscriptions/listen"];

/// `initialize` is not here, since a broken one is still answered.
const OF_METHODS: &[(&[&str], Members)] = &[
    (
        &["tools/call"],
        &[
            required("name", Text),
            optional("arguments", ANY_OBJECT),
            RESPONSES,
            STATE,
        ],
    ),
    (
        &["prompts/get"],
        &[
            required("name", Text),
            optional("arguments", TextMap),
            RESPONSES,
            STATE,
        ],
    ),
    (
        &["resources/read"],
        &[required("uri", Text), RESPONSES, STATE],
    ),
    (
        &["resources/subscribe", "resources/unsubscribe"],
        &[required("uri", Text)],
    ),
    (
        &[
            "tools/list",
            "prompts/list",
            "resources/list",
            "resources/templates/list",
        ],
        &[optional("cursor", Text)],
    ),
    (&["logging/setLevel"], &[required("level", Level)]),
    (
        &["completion/complete"],
        &[
            required("ref", Object(&[required("type", Text)])),
            required(
                "argument",
                Object(&[required("name", Text), required("value", Text)]),
            ),
        ],
    ),
    (
        &["subscriptions/listen"],
        &[required(
            "notifications",
            Object(&[
                optional("toolsListChanged", Flag),
                optional("promptsListChanged", Flag),
                optional("resourcesListChanged", Flag),
                optional("resourceSubscriptions", TextList),
            ]),
        )],
    ),
    (
        &["notifications/cancelled"],
        &[optional("requestId", Id), optional("reason", Text)],
    ),
    (
        &["notifications/progress"],
        &[
            required("progressToken", Id),
            required("progress", Number),
            optional("total", Number),
        ],
    ),
];

/// The first thing that is wrong with a call's `params`, which are null if it has none.
pub(super) fn mistake(method: &str, params: &Value, is_modern: bool) -> Option<String> {
    let of_other_era = if is_modern { ONLY_LEGACY } else { ONLY_MODERN };
    if of_other_era.contains(&method) {
        return None;
    }
    let own = OF_METHODS
        .iter()
        .find(|(methods, _)| methods.contains(&method));
    let members = own.map_or(&[][..], |it| it.1).iter().chain(OF_EVERY_CALL);
    let wrong = match params {
        Value::Null | Value::Object(_) => in_members(params, members),
        _ => ANY_OBJECT.mistake(params),
    };
    wrong.map(|(path, why)| format!("in `{method}`, `params{path}` {why}"))
}

/// The way to a value, and what is wrong with that.
type Mistake = (String, String);

fn in_members<'m>(
    object: &Value,
    mut members: impl Iterator<Item = &'m Member>,
) -> Option<Mistake> {
    members.find_map(|member| {
        let (path, why) = match object.get(member.name) {
            Some(value) => member.kind.mistake(value)?,
            None => member
                .is_required
                .then(|| (String::new(), "is missing".into()))?,
        };
        Some((format!(".{}{path}", member.name), why))
    })
}

impl Kind {
    fn mistake(self, value: &Value) -> Option<Mistake> {
        let (fits, wanted) = match self {
            Object(members) if value.is_object() => return in_members(value, members.iter()),
            Object(_) => (false, "an object"),
            Text => (value.is_string(), "a string"),
            Flag => (value.is_boolean(), "true or false"),
            Number => (value.is_number(), "a number"),
            Id => (
                value.is_string() || value.is_i64() || value.is_u64(),
                "a string or an integer",
            ),
            Level => (LEVELS.iter().any(|level| value == level), "a log level"),
            TextList => (
                (value.as_array()).is_some_and(|all| all.iter().all(Value::is_string)),
                "a list of strings",
            ),
            TextMap => (
                (value.as_object()).is_some_and(|all| all.values().all(Value::is_string)),
                "an object of strings",
            ),
        };
        let why = || {
            format!(
                "has to be {wanted}, and is {}",
                cut(&value.to_string(), 200)
            )
        };
        (!fits).then(|| (String::new(), why()))
    }
}
