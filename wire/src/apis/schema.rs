//! Looking through a tool's JSON Schema. The model does this for each request, in every build, so
//! it needs no validator.

use std::fmt;

use serde_json::{Map, Value};

const TYPES: [&str; 7] = [
    "array", "boolean", "integer", "null", "number", "object", "string",
];
/// The keywords that offer a choice of schemas, or join them.
pub const COMBINATORS: [&str; 3] = ["oneOf", "anyOf", "allOf"];

/// What the value of a keyword has to be in JSON Schema 2020-12.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Schema,
    Schemas,
    NamedSchemas,
    Text,
    Flag,
    Number,
    Positive,
    Count,
    List,
    Names,
    NamedNames,
    Type,
    Any,
}

impl Kind {
    fn of(keyword: &str) -> Self {
        match keyword {
            "type" => Self::Type,
            "items"
            | "contains"
            | "additionalProperties"
            | "propertyNames"
            | "if"
            | "then"
            | "else"
            | "not"
            | "unevaluatedItems"
            | "unevaluatedProperties"
            | "contentSchema" => Self::Schema,
            "prefixItems" | "allOf" | "anyOf" | "oneOf" => Self::Schemas,
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                Self::NamedSchemas
            }
            "$id" | "$schema" | "$ref" | "$anchor" | "$dynamicRef" | "$dynamicAnchor"
            | "$comment" | "title" | "description" | "format" | "pattern" | "contentEncoding"
            | "contentMediaType" => Self::Text,
            "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => Self::Flag,
            "maximum" | "exclusiveMaximum" | "minimum" | "exclusiveMinimum" => Self::Number,
            "multipleOf" => Self::Positive,
            "maxLength" | "minLength" | "maxItems" | "minItems" | "maxContains" | "minContains"
            | "maxProperties" | "minProperties" => Self::Count,
            "enum" | "examples" => Self::List,
            "required" => Self::Names,
            "dependentRequired" => Self::NamedNames,
            _ => Self::Any,
        }
    }

    /// What `value` should have been, if it does not fit.
    fn lack(self, value: &Value) -> Option<&'static str> {
        let is_schema = |it: &Value| it.is_object() || it.is_boolean();
        let is_type = |it: &Value| it.as_str().is_some_and(|name| TYPES.contains(&name));
        let is_names = |it: &Value| is_set_of(it, Value::is_string);
        let each = |fits: &dyn Fn(&Value) -> bool| {
            (value.as_object()).is_some_and(|members| members.values().all(fits))
        };
        let is_some = value.get(0).is_some();
        let number = |fits: fn(f64) -> bool| value.as_f64().is_some_and(fits);
        let (fits, wanted) = match self {
            Self::Schema => (is_schema(value), "one schema"),
            Self::Schemas => (
                is_some && items(value).iter().all(is_schema),
                "a list of one or more schemas",
            ),
            Self::NamedSchemas => (each(&is_schema), "an object of schemas"),
            Self::Text => (value.is_string(), "a string"),
            Self::Flag => (value.is_boolean(), "true or false"),
            Self::Number => (value.is_number(), "a number"),
            Self::Positive => (number(|it| it > 0.0), "a number above 0"),
            Self::Count => (
                number(|it| it >= 0.0 && it.fract() == 0.0),
                "a whole number from 0",
            ),
            Self::List => (value.is_array(), "a list"),
            Self::Names => (is_names(value), "a list of different names"),
            Self::NamedNames => (each(&is_names), "an object of lists of names"),
            Self::Type => (
                is_type(value) || is_some && is_set_of(value, is_type),
                "one or more of JSON's types",
            ),
            Self::Any => return None,
        };
        (!fits).then_some(wanted)
    }
}

/// The items of a list, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn is_set_of(value: &Value, fits: impl Fn(&Value) -> bool) -> bool {
    let mut seen = std::collections::BTreeSet::new();
    value.is_array() && (items(value).iter()).all(|it| fits(it) && seen.insert(it.as_str()))
}

/// A schema that is an object, within another.
#[derive(Debug)]
pub struct Node<'a> {
    /// Its keywords.
    pub members: &'a Map<String, Value>,
    /// The keys that lead to it from the root.
    pub path: &'a [Step<'a>],
}

/// A key or an index.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// Of an object.
    Key(&'a str),
    /// Of a list.
    Index(usize),
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => f.write_str(key),
            Self::Index(index) => index.fmt(f),
        }
    }
}

impl Node<'_> {
    /// The value of a keyword, or null.
    pub fn get(&self, keyword: &str) -> &Value {
        self.members.get(keyword).unwrap_or(&Value::Null)
    }

    /// Whether this is its type, or one of them. Gemini has them in capitals too.
    pub fn has_type(&self, name: &str) -> bool {
        let is_it = |it: &Value| it.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name));
        is_it(self.get("type")) || items(self.get("type")).iter().any(is_it)
    }

    /// Whether it is for an array, and does not say of what.
    pub fn lacks_items(&self) -> bool {
        self.has_type("array") && !self.members.contains_key("items")
    }

    /// The names and schemas of its properties.
    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.get("properties").as_object().into_iter().flatten()
    }

    /// The properties that are not required.
    pub fn optional(&self) -> impl Iterator<Item = &String> {
        let (names, required) = (self.properties().map(|it| it.0), self.get("required"));
        names.filter(|name| !items(required).iter().any(|it| it == *name))
    }

    /// Where it is, for a person: "at `properties/a`" or "at its root".
    pub fn place(&self) -> String {
        match self.path {
            [] => "at its root".into(),
            _ => format!("at `{}`", self.steps().join("/")),
        }
    }

    /// Its path, as text.
    pub fn steps(&self) -> Vec<String> {
        self.path.iter().map(Step::to_string).collect()
    }

    /// The first way in which it is not valid as JSON Schema 2020-12.
    pub fn flaw(&self) -> Option<String> {
        self.members.iter().find_map(|(keyword, value)| {
            let (wanted, place) = (Kind::of(keyword).lack(value)?, self.place());
            let value = value.to_string();
            Some(format!(
                "has `{keyword}: {value:.60}` {place}, where JSON Schema 2020-12 wants {wanted}"
            ))
        })
    }
}

/// The first thing that `look` finds in `root` or in a schema within it.
pub fn find<T>(root: &Value, mut look: impl FnMut(&Node<'_>) -> Option<T>) -> Option<T> {
    find_below(root, &mut Vec::new(), &mut look)
}

fn find_below<'a, T>(
    schema: &'a Value,
    path: &mut Vec<Step<'a>>,
    look: &mut dyn FnMut(&Node<'_>) -> Option<T>,
) -> Option<T> {
    let members = schema.as_object()?;
    if let Some(found) = look(&Node { members, path }) {
        return Some(found);
    }
    members.iter().find_map(|(keyword, value)| {
        let mut enter = |step: Option<Step<'a>>, inner: &'a Value| {
            let depth = path.len();
            path.extend([Step::Key(keyword)].into_iter().chain(step));
            let found = find_below(inner, path, look);
            path.truncate(depth);
            found
        };
        match (Kind::of(keyword), value) {
            (Kind::Schema | Kind::Schemas, Value::Array(list)) => {
                (list.iter().enumerate()).find_map(|(at, it)| enter(Some(Step::Index(at)), it))
            }
            (Kind::Schema, _) => enter(None, value),
            (Kind::NamedSchemas, Value::Object(named)) => {
                (named.iter()).find_map(|(name, it)| enter(Some(Step::Key(name)), it))
            }
            _ => None,
        }
    })
}

/// Lets `change` alter `schema`, and then each schema within it.
pub fn change_each(schema: &mut Value, change: &mut dyn FnMut(&mut Map<String, Value>)) {
    let Value::Object(members) = schema else {
        return;
    };
    change(members);
    for (keyword, value) in members {
        match (Kind::of(keyword), value) {
            (Kind::Schema | Kind::Schemas, Value::Array(list)) => {
                list.iter_mut().for_each(|it| change_each(it, change));
            }
            (Kind::Schema, inner) => change_each(inner, change),
            (Kind::NamedSchemas, Value::Object(named)) => {
                named.values_mut().for_each(|it| change_each(it, change));
            }
            _ => {}
        }
    }
}

/// Whether JSON Schema 2020-12 allows this value for this keyword.
pub fn allows(keyword: &str, value: &Value) -> bool {
    Kind::of(keyword).lack(value).is_none()
}
