//! A request's JSON, cut at its top-level members.
//!
//! An agent sends the same tools and system text, most of each body, every time. A member that
//! repeats the last request's is neither stored nor parsed again.

use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Map, Value};

#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    members: Vec<Member>,
    /// What follows the last member: all of a body that is not a JSON object.
    tail: String,
    /// The bytes that no earlier body holds.
    pub(crate) own_size: usize,
}

#[derive(Clone, Debug)]
struct Member {
    name: String,
    /// The punctuation and the name, as they were written.
    lead: String,
    json: Arc<str>,
}

impl Body {
    /// Also gives the object without the members that are `unread`. `last_json` is that object of
    /// `last`, or null. The error says why this is no JSON object.
    pub(crate) fn split(
        bytes: &[u8],
        last: &Self,
        last_json: Value,
        unread: &[&str],
    ) -> Result<(Self, Value), String> {
        let text = str::from_utf8(bytes).map_err(|error| error.to_string())?;
        Self::members_of(text, last, last_json, unread).ok_or_else(|| {
            let why = serde_json::from_str::<Value>(text).err();
            let why = why.map_or("it is not an object".into(), |why| why.to_string());
            why.replace(
                "recursion limit exceeded",
                "nesting reaches the limit of 128",
            )
        })
    }

    pub(crate) fn unparsed(bytes: &[u8]) -> Self {
        Self {
            members: Vec::new(),
            tail: String::from_utf8_lossy(bytes).into_owned(),
            own_size: bytes.len(),
        }
    }

    fn members_of(
        text: &str,
        last: &Self,
        mut last_json: Value,
        unread: &[&str],
    ) -> Option<(Self, Value)> {
        let (mut body, mut object) = (Self::default(), Map::new());
        let mut rest = text;
        let mut opener = '{';
        while let Some(from_name) = after(rest, opener).filter(|next| next.starts_with('"')) {
            let (name, len) = leading::<String>(from_name)?;
            let from_value = after(&from_name[len..], ':')?;
            // A number does not show where it ends: 1 is also the start of 10.
            let known = last.members.get(body.members.len()).filter(|known| {
                known.json.ends_with([']', '}', '"']) && from_value.starts_with(&*known.json)
            });
            let len = match known {
                _ if !unread.contains(&name.as_str()) => {
                    // Of two members with one name, the object holds only the second.
                    let parsed = known
                        .filter(|known| {
                            last.member(&name)
                                .is_some_and(|it| std::ptr::eq(it, *known))
                        })
                        .and_then(|known| {
                            Some((last_json.as_object_mut()?.remove(&name)?, known.json.len()))
                        });
                    let (value, len) = parsed.or_else(|| leading(from_value))?;
                    object.insert(name.clone(), value);
                    len
                }
                Some(known) => known.json.len(),
                None => leading::<IgnoredAny>(from_value)?.1,
            };
            let json = known.map_or_else(|| from_value[..len].into(), |known| known.json.clone());
            body.own_size += if known.is_some() { 0 } else { len };
            let lead = rest[..rest.len() - from_value.len()].to_owned();
            body.own_size += size_of::<Member>() + 2 * lead.len();
            (rest, opener) = (&from_value[json.len()..], ',');
            body.members.push(Member { name, lead, json });
        }
        let from_end = match opener {
            '{' => after(rest, '{')?,
            _ => rest,
        };
        body.tail = rest.to_owned();
        body.own_size += rest.len();
        after(from_end, '}')?
            .is_empty()
            .then(|| (body, object.into()))
    }

    pub(crate) fn raw(&self) -> String {
        let members = self.members.iter();
        let pieces = members.flat_map(|member| [&*member.lead, &*member.json]);
        pieces.chain([&*self.tail]).collect()
    }

    fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().rfind(|own| own.name == name)
    }

    /// The JSON of `name`, if that is a list with something in it.
    pub(crate) fn list(&self, name: &str) -> Option<&str> {
        let json = &self.member(name)?.json;
        (!after(json, '[')?.starts_with(']')).then_some(json)
    }
}

/// What follows `mark`, without the white space around it.
fn after(text: &str, mark: char) -> Option<&str> {
    const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];
    let rest = text.trim_start_matches(SPACE).strip_prefix(mark)?;
    Some(rest.trim_start_matches(SPACE))
}

/// The value that `text` starts with, and its length.
fn leading<T: DeserializeOwned>(text: &str) -> Option<(T, usize)> {
    let mut values = Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, values.byte_offset()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_serde_json_whatever_came_before() {
        let pieces = [
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            " ",
            "\n",
            "1",
            "0",
            "null",
            "\"a\"",
            "\"é\\\"\"",
            "\"a\":",
            "\"b\":[1]",
            "\"a\":1",
            ",\"c\":\"x\"",
        ];
        let mut rng = fastrand::Rng::with_seed(5);
        let (mut last, mut objects) = (Body::default(), 0);
        for _ in 0..50_000 {
            let inner = (0..rng.usize(..5)).map(|_| pieces[rng.usize(..pieces.len())]);
            let text = format!("{{{}}}", String::from_iter(inner));
            let expected = serde_json::from_str::<Value>(&text).ok();
            let last_json = serde_json::from_str(&last.raw()).unwrap_or_default();
            let json = Body::split(text.as_bytes(), &last, last_json, &[])
                .ok()
                .map(|(_, json)| json);
            let split = Body::split(text.as_bytes(), &last, Value::Null, &["a", "b"]).ok();
            assert_eq!(split.is_some(), json.is_some());
            assert_eq!(json, expected, "{text} after {}", last.raw());
            if let Some((body, _)) = split {
                assert_eq!(body.raw(), text);
                objects += usize::from(!body.members.is_empty());
                last = body;
            }
        }
        assert!(objects > 1000, "{objects}");
    }

    #[test]
    fn a_member_that_repeats_is_stored_once() {
        let text = |n| format!(r#"{{"n":{n},"tools":["{}"]}}"#, "x".repeat(10_000));
        let (first, _) =
            Body::split(text(1).as_bytes(), &Body::default(), Value::Null, &[]).unwrap();
        let (second, _) = Body::split(text(10).as_bytes(), &first, Value::Null, &[]).unwrap();
        assert!(first.own_size > 10_000 && second.own_size < 1000);
        assert_eq!(second.raw(), text(10));
    }
}
