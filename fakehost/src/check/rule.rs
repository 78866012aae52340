//! What a check holds a plugin to.

use serde::Serialize;

use super::FORMATS;

/// What one conformance check holds a plugin to.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rule {
    /// Its stable name, such as `mcp.reply_id`.
    pub id: &'static str,
    /// What breaking it means.
    pub severity: Severity,
    /// The rule, and whose it is.
    pub text: &'static str,
    /// How to mend a plugin that breaks it.
    pub hint: &'static str,
}

/// What it means to break a [`Rule`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The check fails.
    Must,
    /// The check warns.
    Should,
}

/// Defines a constant for each rule, and `ALL` in their order.
macro_rules! rules {
    ($($name:ident $severity:ident $id:literal $text:literal $hint:literal;)*) => {
        $(pub(crate) const $name: Rule = Rule::$severity($id, $text, $hint);)*
        pub(super) const ALL: &[&Rule] = &[$(&$name),*];
    };
}
pub(crate) use rules;

pub(super) const IN_TIME: Rule = Rule::must(
    "check.in_time",
    "The whole check ends within its deadline.",
    "Mend the calls that timed out, or raise the deadline if the plugin is only slow.",
);

pub(super) const CALLS_USED: Rule = Rule::must(
    "check.named_tools",
    "Each tool that the check was told to call is offered, and gets called.",
    "Check the tool's name against those that the plugin lists, and mend what the check warns of.",
);

impl Rule {
    /// Every rule, in the order of the reports.
    pub fn all() -> Vec<&'static Rule> {
        let of_formats = FORMATS.iter().flat_map(|format| format.rules).copied();
        of_formats.chain([&CALLS_USED, &IN_TIME]).collect()
    }

    pub(crate) const fn must(id: &'static str, text: &'static str, hint: &'static str) -> Self {
        let severity = Severity::Must;
        Self {
            id,
            severity,
            text,
            hint,
        }
    }

    pub(crate) const fn should(id: &'static str, text: &'static str, hint: &'static str) -> Self {
        Self {
            severity: Severity::Should,
            ..Self::must(id, text, hint)
        }
    }
}
