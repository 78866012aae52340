//! A small language for the shape of JSON, and how a value is held to one.

use rehearsal_wire::mcp::MODERN;
use serde_json::Value;

use crate::base::excerpt;

pub(super) enum Shape {
    /// What it is in words, and the test for that.
    Leaf(&'static str, fn(&Value) -> bool),
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    /// An object with any keys, whose values all have one shape.
    Map(&'static Shape),
    /// A name that ends in `?` is optional. Other members are allowed.
    Object(&'static [(&'static str, Shape)]),
    All(&'static [Shape]),
    /// An object by the value of one member. Each kind has the revision that brought it.
    Tagged(&'static str, &'static [(&'static str, &'static str, Shape)]),
    /// The first shape for a value that passes the test, and otherwise the second.
    Either(fn(&Value) -> bool, &'static Shape, &'static Shape),
    /// The legacy shape and the modern one.
    ByEra(&'static Shape, &'static Shape),
    /// What the specification asks for, and the official clients do not.
    Advised(&'static Shape),
}

/// The terms on which a value is judged.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub(super) version: &'a str,
    pub(super) heeds_advice: bool,
}

impl Shape {
    /// The error starts with the path from `value` down.
    pub(super) fn fit(&self, value: &Value, terms: Terms<'_>) -> Result<(), String> {
        let wanted = match (self, value) {
            (Self::Leaf(_, test), _) if test(value) => return Ok(()),
            (Self::OneOf(names), Value::String(name)) if names.contains(&&**name) => return Ok(()),
            (Self::List(shape), Value::Array(items)) => {
                return items.iter().enumerate().try_for_each(|(index, item)| {
                    (shape.fit(item, terms)).map_err(|flaw| format!("[{index}]{flaw}"))
                });
            }
            (Self::Map(shape), Value::Object(members)) => {
                return members.iter().try_for_each(|(key, member)| {
                    (shape.fit(member, terms)).map_err(|flaw| format!(".{}{flaw}", excerpt(key)))
                });
            }
            (Self::Object(members), Value::Object(_)) => {
                return (members.iter()).try_for_each(|(name, it)| it.member(value, name, terms));
            }
            (Self::All(shapes), _) => return shapes.iter().try_for_each(|it| it.fit(value, terms)),
            (Self::Tagged(key, kinds), Value::Object(_)) => {
                let known = kinds.iter().filter(|(_, since, _)| *since <= terms.version);
                return match known.clone().find(|(name, ..)| value[key] == *name) {
                    Some((.., shape)) => shape.fit(value, terms),
                    None => {
                        let names: Vec<_> = known.map(|(name, ..)| name).collect();
                        let kind = excerpt(&value[key]);
                        Err(format!(".{key} is {kind}, not one of {names:?}"))
                    }
                };
            }
            (Self::Either(test, shape, _), _) if test(value) => return shape.fit(value, terms),
            (Self::ByEra(shape, _), _) if terms.version < MODERN => return shape.fit(value, terms),
            (Self::Advised(_), _) if !terms.heeds_advice => return Ok(()),
            (Self::Either(.., shape) | Self::ByEra(_, shape) | Self::Advised(shape), _) => {
                return shape.fit(value, terms);
            }
            (Self::Leaf(words, _), _) => (*words).to_owned(),
            (Self::OneOf(names), _) => format!("one of {names:?}"),
            (Self::List(_), _) => "an array".into(),
            (Self::Map(_) | Self::Object(_) | Self::Tagged(..), _) => "an object".into(),
        };
        Err(format!(" is {}, not {wanted}", excerpt(value)))
    }

    fn member(&self, object: &Value, name: &str, terms: Terms<'_>) -> Result<(), String> {
        let bare = name.trim_end_matches('?');
        match object.get(bare) {
            Some(member) => (self.fit(member, terms)).map_err(|flaw| format!(".{bare}{flaw}")),
            None if bare == name => Err(format!(".{name} is missing")),
            None => Ok(()),
        }
    }
}
