//! brigade's rules, which are those of Go's `encoding/json/v2` reading into a struct: UTF-8 only,
//! no key twice, known fields of the right type, and `null` for absent.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Judge, Judged, bad_json, refuse};
use crate::event::Seen;
use crate::record::Verdict;

pub(super) fn judge(judge: &Judge, line: &[u8]) -> Judged {
    let Ok(line) = str::from_utf8(line) else {
        return refuse(Verdict::BadJson, "not UTF-8");
    };
    let mut line: Json<'_> = serde_json::from_str(line).map_err(bad_json)?;
    let Json::Text(kind) = line.take("type") else {
        return refuse(Verdict::NoType, "not an object with a string `type`");
    };
    if kind != "auth" && kind != "user" {
        return refuse(Verdict::UnknownType, "`type` is neither `auth` nor `user`");
    }
    let token = line.take_text("token")?;
    let mut message = line.take("message");
    if !matches!(message, Json::Null | Json::Object(_)) {
        return refuse(Verdict::BadContent, "`message` is not an object");
    }
    let (role, content) = (message.take_text("role")?, message.take_text("content")?);
    match &*kind {
        "auth" if token.is_empty() => refuse(Verdict::BadContent, "it has no `token`"),
        "auth" => Ok(judge.auth(Some(token.into_owned()))),
        _ if role != "user" => refuse(Verdict::BadContent, "`message.role` is not `user`"),
        _ => Ok(Seen::Frame(content.into_owned())),
    }
}

/// As much of a JSON value as the rules need. Unlike `serde_json::Value` it refuses repeated keys.
#[derive(Default)]
enum Json<'a> {
    #[default]
    Null,
    Text(Cow<'a, str>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
    Other,
}

impl<'a> Json<'a> {
    fn take(&mut self, name: &str) -> Self {
        let Self::Object(fields) = self else {
            return Self::Null;
        };
        let field = fields.iter_mut().find(|(key, _)| key == name);
        field
            .map(|(_, value)| std::mem::take(value))
            .unwrap_or_default()
    }

    fn take_text(&mut self, name: &str) -> Result<Cow<'a, str>, (Verdict, String)> {
        match self.take(name) {
            Self::Null => Ok("".into()),
            Self::Text(text) => Ok(text),
            _ => refuse(Verdict::BadContent, format!("`{name}` is not a string")),
        }
    }
}

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

macro_rules! other_scalars {
    ($($method:ident($scalar:ty)),*) => {
        $(fn $method<E>(self, _: $scalar) -> Result<Json<'de>, E> { Ok(Json::Other) })*
    };
}

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    other_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64)
    );

    fn visit_unit<E>(self) -> Result<Json<'de>, E> {
        Ok(Json::Null)
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Json<'de>, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'de>, E> {
        Ok(Json::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json<'de>, A::Error> {
        while items.next_element::<Json<'de>>()?.is_some() {}
        Ok(Json::Other)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json<'de>, A::Error> {
        let mut fields = Vec::new();
        while let Some((Json::Text(key), value)) = entries.next_entry()? {
            fields.push((key, value));
        }
        fields.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        match fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(de::Error::custom(format!(
                "the key {:?} comes twice",
                pair[0].0
            ))),
            None => Ok(Json::Object(fields)),
        }
    }
}
