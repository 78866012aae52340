//! Which events a hook is for.

use regress::Regex;

use crate::base::hooks::Subject;
use crate::base::plugin::Hook;

/// The `matcher` of a group of hooks.
#[derive(Clone, Debug)]
pub(in crate::claude) struct Matcher(Form);

#[derive(Clone, Debug)]
enum Form {
    Any,
    Names(Vec<String>),
    /// In JavaScript's dialect, and not anchored.
    Pattern(Box<Regex>),
}

impl Matcher {
    /// The error says why it is no regular expression. Claude Code lets such a one match nothing.
    pub(in crate::claude) fn new(text: &str) -> Result<Self, String> {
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
    pub(in crate::claude) fn matches(&self, value: &str) -> bool {
        match &self.0 {
            Form::Any => true,
            Form::Names(names) => names.iter().any(|name| name == value),
            Form::Pattern(pattern) => pattern.find(value).is_some(),
        }
    }

    /// The values that it lists, if it is no pattern.
    pub(in crate::claude) fn names(&self) -> &[String] {
        match &self.0 {
            Form::Names(names) => names,
            Form::Any | Form::Pattern(_) => &[],
        }
    }
}

/// A matcher may have a tool under its old name too.
pub(super) fn matches(hook: &Hook, subject: &Subject<'_>) -> Result<bool, String> {
    let (matcher, value) = (Matcher::new(&hook.matcher)?, subject.value);
    Ok(match subject.kind.matched_field {
        Some("file_path") => matcher.matches(value.rsplit('/').next().unwrap_or(value)),
        Some("tool_name") => names_of(value).any(|name| matcher.matches(name)),
        _ => matcher.matches(value),
    })
}

/// A tool's name, and the one that it used to have.
pub(super) fn names_of(tool: &str) -> impl Iterator<Item = &str> {
    std::iter::once(tool).chain((tool == "Agent").then_some("Task"))
}
