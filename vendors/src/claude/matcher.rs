//! Which events a hook is for.

use regress::Regex;
use serde_json::Value;

use super::{EventKind, condition};
use crate::base::plugin::Hook;

/// The `matcher` of a group of hooks.
#[derive(Clone, Debug)]
pub struct Matcher(Form);

#[derive(Clone, Debug)]
enum Form {
    Any,
    Names(Vec<String>),
    /// In JavaScript's dialect, and not anchored.
    Pattern(Box<Regex>),
}

/// Whether `text` is a regular expression in JavaScript's dialect.
pub fn is_a_pattern(text: &str) -> bool {
    Regex::new(text).is_ok()
}

impl Matcher {
    /// The error says why it is no regular expression. Claude Code lets such a one match nothing.
    pub fn new(text: &str) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-|, ".contains(c);
        Ok(Self(match text {
            "" | "*" => Form::Any,
            _ if text.chars().all(is_plain) => {
                let names = text.split(['|', ',']).map(str::trim);
                Form::Names(names.filter(|it| !it.is_empty()).map(Into::into).collect())
            }
            _ => Form::Pattern(Box::new(Regex::new(text).map_err(|it| it.to_string())?)),
        }))
    }

    /// Whether it lets `value` through.
    pub fn matches(&self, value: &str) -> bool {
        match &self.0 {
            Form::Any => true,
            Form::Names(names) => names.iter().any(|name| name == value),
            Form::Pattern(pattern) => pattern.find(value).is_some(),
        }
    }

    /// The values that it lists, if it is no pattern.
    pub fn names(&self) -> &[String] {
        match &self.0 {
            Form::Names(names) => names,
            Form::Any | Form::Pattern(_) => &[],
        }
    }
}

impl Hook {
    /// Whether it runs for this payload of its event. The error says why not.
    pub fn applies(&self, payload: &Value) -> Result<(), String> {
        let (kind, matcher) = (EventKind::of(&self.event), &self.matcher);
        if let Some(field) = kind.matched_field
            && let Some(value) = payload[field].as_str()
        {
            let value = match field {
                "file_path" => value.rsplit('/').next().unwrap_or(value),
                _ => value,
            };
            let parsed = Matcher::new(matcher)
                .map_err(|why| format!("its matcher {matcher:?} is not a valid pattern: {why}"))?;
            if !parsed.matches(value) {
                return Err(format!("its matcher {matcher:?} does not match {value:?}"));
            }
        }
        match &self.condition {
            Some(rule) if !kind.is_about_a_tool() || !condition::holds(rule, payload) => {
                Err(format!("its `if`, {rule}, does not hold"))
            }
            _ => Ok(()),
        }
    }
}
