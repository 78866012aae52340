//! Holding a server's messages to the schema of their revision, and to what the official clients
//! ask beyond it.

mod calls;
mod fit;
mod leaves;
mod parts;
mod replies;

use rehearsal_wire::jsonrpc::CallError;
use rehearsal_wire::mcp::MODERN;
use serde_json::Value;

use self::fit::{Shape, Terms};
pub(super) use self::leaves::is_safe_integer;

/// The first way in which a message is off the schema.
pub(super) struct Flaw {
    pub(super) text: String,
    /// Whether the official clients let it pass.
    pub(super) is_tolerated: bool,
}

pub(super) fn of_result(method: &str, result: &Value, version: &str) -> Option<Flaw> {
    let own = if version == MODERN && result["resultType"] == "input_required" {
        &replies::INPUT_REQUIRED
    } else {
        replies::result(method)
    };
    let parts = [&replies::ANY_RESULT, own].map(|shape| ("result", shape, result));
    first_flaw(&parts, version, format_args!("the reply to `{method}`"))
}

pub(super) fn of_error(method: &str, error: &CallError, version: &str) -> Option<Flaw> {
    let part = ("error.data", replies::error_data(error.code?), &error.data);
    first_flaw(&[part], version, format_args!("the reply to `{method}`"))
}

/// `message` is a whole request or notification.
pub(super) fn of_call(message: &Value, version: &str) -> Option<Flaw> {
    let method = message["method"].as_str()?;
    let own = calls::params(method).unwrap_or(&leaves::ANY);
    let parts = [
        ("", &calls::ANY_CALL, message),
        ("params", own, &message["params"]),
    ];
    first_flaw(&parts, version, format_args!("`{method:.80}`"))
}

/// Each part is a value, with its name and shape. A flaw that is tolerated hides no other.
fn first_flaw(
    parts: &[(&str, &Shape, &Value)],
    version: &str,
    place: std::fmt::Arguments<'_>,
) -> Option<Flaw> {
    let find = |heeds_advice| {
        let terms = Terms {
            version,
            heeds_advice,
        };
        parts.iter().find_map(|(name, shape, value)| {
            let path = format!("{name}{}", shape.fit(value, terms).err()?);
            Some(Flaw {
                text: format!("in {place}, {}", path.trim_start_matches('.')),
                is_tolerated: heeds_advice,
            })
        })
    };
    let any = find(true)?;
    find(false).or(Some(any))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::damage::{self, each};

    #[test]
    fn any_result_is_judged_in_a_few_words() {
        let tool = json!({"name": "a", "inputSchema": {"type": "object", "required": ["b"]}});
        let content =
            json!([{"type": "text", "text": "a"}, {"type": "image", "data": "", "mimeType": "a"}]);
        for (method, sound) in [
            ("tools/list", json!({"tools": [tool], "nextCursor": "a"})),
            ("tools/call", json!({"content": content, "isError": false})),
        ] {
            each(
                200,
                |rng| damage::json(rng, &sound),
                |result| {
                    let flaw = super::of_result(method, result, "2025-11-25").map(|it| it.text);
                    assert!(flaw.as_ref().is_none_or(|it| it.len() < 300), "{flaw:?}");
                    flaw.is_none()
                },
            );
        }
    }
}
