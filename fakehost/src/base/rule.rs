//! What a check holds a plugin to.

use serde::Serialize;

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
        $(pub(crate) const $name: Rule = Rule {
            id: $id,
            severity: $crate::base::Severity::$severity,
            text: $text,
            hint: $hint,
        };)*
        pub(crate) const ALL: &[&Rule] = &[$(&$name),*];
    };
}
pub(crate) use rules;

rules! {
    CALLS_USED Must "check.named_tools"
        "Each tool that the check was told to call is offered, and gets called."
        "Check the tool's name against those that the plugin lists, and mend what the check warns of.";
    IN_TIME Must "check.in_time"
        "The whole check ends within its deadline."
        "Mend the calls that timed out, or raise the deadline if the plugin is only slow.";
}
