//! Claude Code's rules, which rest on JavaScript's `JSON.parse`: bad UTF-8 and lone surrogates
//! become U+FFFD, and of repeated keys the last wins.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Instant;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Judge, Judged, bad_json, refuse};
use crate::event::Seen;
use crate::record::Verdict;

pub(super) fn judge(judge: &mut Judge, line: &[u8]) -> Judged {
    let line = String::from_utf8_lossy(line);
    if line.trim().is_empty() {
        return Ok(Seen::Blank);
    }
    let value: &RawValue = serde_json::from_str(&line).map_err(bad_json)?;
    let fields = Fields::of(Some(value));
    if fields.get("type").is_none() {
        return refuse(Verdict::NoType, "not an object with a `type`");
    }
    match fields.text("type").as_deref() {
        Some("auth") => return Ok(judge.auth(fields.text("token"))),
        Some("control") => return Ok(Seen::Control(line.to_string())),
        Some("user") => {}
        _ => {
            return refuse(
                Verdict::UnknownType,
                "`type` is not `auth`, `user` or `control`",
            );
        }
    }
    let content = Fields::of(fields.get("message")).text("content");
    let Some(content) = content.filter(|content| !content.is_empty()) else {
        return refuse(
            Verdict::BadContent,
            "`message.content` is not a non-empty string",
        );
    };
    let ours = Some(&judge.session_id);
    if fields.get("session_id").is_some() && fields.text("session_id").as_ref() != ours {
        let why = format!("this session's id is {}", judge.session_id);
        return refuse(Verdict::WrongSession, why);
    }
    let sender = fields.text("from").unwrap_or_else(|| "unknown".into());
    judge.delivery.admit(sender, &content, Instant::now())?;
    Ok(Seen::Frame(content))
}

/// An object's members, still unparsed. Any other value has none.
struct Fields<'a>(BTreeMap<Text<'a>, &'a RawValue>);

impl<'a> Fields<'a> {
    fn of(value: Option<&'a RawValue>) -> Self {
        let members = value.and_then(|value| serde_json::from_str(value.get()).ok());
        Self(members.unwrap_or_default())
    }

    fn get(&self, name: &str) -> Option<&'a RawValue> {
        let value = self.0.get(&Text(name.as_bytes().into())).copied();
        value.filter(|value| value.get() != "null")
    }

    fn text(&self, name: &str) -> Option<String> {
        let text: Text<'_> = serde_json::from_str(self.get(name)?.get()).ok()?;
        Some(text.mended())
    }
}

/// A JSON string that may hold lone surrogates.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, [u8]>);

impl Text<'_> {
    /// serde_json gives a lone surrogate as three bytes that start with ED, and nothing else here
    /// can be invalid.
    fn mended(&self) -> String {
        let mut text = String::with_capacity(self.0.len());
        for chunk in self.0.utf8_chunks() {
            text.push_str(chunk.valid());
            if chunk.invalid().starts_with(&[0xED]) {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        text
    }
}
