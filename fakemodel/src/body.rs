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
        Self::members_of(bytes, last, last_json, unread).ok_or_else(|| {
            let why = match str::from_utf8(bytes) {
                Ok(text) => serde_json::from_str::<Value>(text).err(),
                Err(error) => return error.to_string(),
            };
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
        bytes: &[u8],
        last: &Self,
        mut last_json: Value,
        unread: &[&str],
    ) -> Option<(Self, Value)> {
        let (mut body, mut object) = (Self::default(), Map::new());
        let mut rest = bytes;
        let mut opener = b'{';
        while let Some(from_name) = after(rest, opener).filter(|next| next.starts_with(b"\"")) {
            let (name, len) = leading::<String>(from_name)?;
            let from_value = after(&from_name[len..], b':')?;
            // A number does not show where it ends: 1 is also the start of 10.
            let known = last.members.get(body.members.len()).filter(|known| {
                known.json.ends_with([']', '}', '"'])
                    && from_value.starts_with(known.json.as_bytes())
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
            let json = match known {
                Some(known) => known.json.clone(),
                None => str::from_utf8(&from_value[..len]).ok()?.into(),
            };
            body.own_size += if known.is_some() { 0 } else { len };
            let lead = str::from_utf8(&rest[..rest.len() - from_value.len()])
                .ok()?
                .to_owned();
            body.own_size += size_of::<Member>() + 2 * lead.len();
            (rest, opener) = (&from_value[json.len()..], b',');
            body.members.push(Member { name, lead, json });
        }
        let from_end = match opener {
            b'{' => after(rest, b'{')?,
            _ => rest,
        };
        body.tail = str::from_utf8(rest).ok()?.to_owned();
        body.own_size += rest.len();
        after(from_end, b'}')?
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
        (!after(json.as_bytes(), b'[')?.starts_with(b"]")).then_some(json)
    }

    /// The items of the list `name`, or none if `text` is nowhere in it. Parsing the tools of every
    /// request would double what it costs to serve.
    pub(crate) fn list_mentioning(&self, name: &str, text: &str) -> Vec<Value> {
        let json = self.list(name).filter(|json| json.contains(text));
        let items = json.and_then(|json| serde_json::from_str(json).ok());
        items.unwrap_or_default()
    }
}

/// What follows `mark`, without the white space around it.
fn after(bytes: &[u8], mark: u8) -> Option<&[u8]> {
    // Not `trim_ascii_start`, which also takes a form feed.
    let spaces = |bytes: &[u8]| {
        bytes
            .iter()
            .take_while(|it| b" \t\r\n".contains(it))
            .count()
    };
    let rest = bytes[spaces(bytes)..].strip_prefix(&[mark])?;
    Some(&rest[spaces(rest)..])
}

/// The value that `bytes` start with, and its length.
fn leading<T: DeserializeOwned>(bytes: &[u8]) -> Option<(T, usize)> {
    let mut values = Deserializer::from_slice(bytes).into_iter();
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
        for _ in 0..15_000 {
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
        assert!(objects > 300, "{objects}");
    }

    #[test]
    fn a_member_that_is_not_read_still_has_to_be_utf8() {
        let split = Body::split(b"{\"a\":\"\xff\"}", &Body::default(), Value::Null, &["a"]);
        assert!(split.unwrap_err().contains("invalid utf-8"));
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
