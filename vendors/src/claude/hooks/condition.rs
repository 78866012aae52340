//! A hook's `if`: one permission rule, held to a tool call.

use regress::{Regex, escape};

use super::commands::{self, Reading};
use super::matcher::names_of;
use super::payload::FILE_TOOLS;
use crate::base::hooks::Subject;

pub(super) fn holds(rule: &str, subject: &Subject<'_>) -> bool {
    if rule.is_empty() {
        return true;
    }
    let inner = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
    let (tool, pattern) = inner.unwrap_or((rule, ""));
    if !subject.kind.is_about_a_tool() || names_of(subject.value).all(|name| name != tool) {
        return false;
    }
    let input = |key| subject.payload["tool_input"][key].as_str();
    let pattern = pattern.replace(r"\(", "(").replace(r"\)", ")");
    match tool {
        _ if pattern.is_empty() || pattern == "*" => true,
        "Bash" => input("command").is_none_or(|line| runs(&pattern, line)),
        _ if FILE_TOOLS.contains(&tool) => {
            input("file_path").is_none_or(|path| covers(&pattern, path, subject))
        }
        // A permission can have a pattern for another tool, but a hook's `if` never fits it.
        _ => false,
    }
}

/// Whether any command of a shell line fits. Where Claude Code cannot tell, the hook runs.
fn runs(pattern: &str, line: &str) -> bool {
    let pattern = pattern.trim();
    let prefix = (pattern.strip_suffix(" *")).or(pattern.strip_suffix(":*"));
    let prefix = prefix.filter(|it| !it.contains('*'));
    match commands::read(line) {
        Reading::Commands(all) => {
            let expression = match prefix {
                Some(prefix) => escape(prefix) + "( .*)?",
                None => wildcards(pattern),
            };
            all.iter().any(|it| is_match(&expression, "s", it))
        }
        Reading::Names(all) => {
            let name = prefix.filter(|it| !it.contains(' '));
            name.is_none_or(|name| all.iter().any(|it| it == name))
        }
        Reading::Unknown => true,
    }
}

/// Whether a pattern like those of `.gitignore` fits a file, in either letter case.
fn covers(pattern: &str, path: &str, subject: &Subject<'_>) -> bool {
    // Such a one is held to the whole path too, wherever that is.
    if pattern.starts_with('*') && is_match(&wildcards(pattern), "s", path) {
        return true;
    }
    let cwd = subject.payload["cwd"].as_str().unwrap_or_default();
    let home = subject.session.home.to_string_lossy();
    let (base, pattern) = match pattern {
        _ if pattern.starts_with("//") => ("", &pattern[1..]),
        _ if pattern.starts_with("~/") => (&*home, &pattern[1..]),
        _ => (cwd, pattern.strip_prefix("./").unwrap_or(pattern)),
    };
    let below = if pattern.ends_with('/') { "" } else { "?" };
    let pattern = pattern.trim_end_matches('/');
    let above = if pattern.contains('/') { "" } else { "(.*/)?" };
    let steps = pattern.trim_start_matches('/').split_inclusive('/');
    let steps = String::from_iter(steps.map(|step| match step {
        "**/" => "(.*/)?".into(),
        step => glob(step),
    }));
    let base = escape(base.trim_end_matches('/'));
    is_match(&format!("{base}/{above}{steps}(/.*){below}"), "is", path)
}

/// The regular expression for one step of a path.
fn glob(step: &str) -> String {
    let (mut expression, mut rest) = (String::new(), step.chars());
    while let Some(next) = rest.next() {
        expression += &match (next, rest.as_str().split_once(']')) {
            ('*', _) => "[^/]*".into(),
            ('?', _) => "[^/]".into(),
            ('[', Some((set, after))) => {
                rest = after.chars();
                format!("[{set}]")
            }
            ('\\', _) => escape(&String::from_iter(rest.next())),
            _ => escape(&next.to_string()),
        };
    }
    expression
}

/// A regular expression in which each `*` of `pattern` is any text, unless it is escaped.
fn wildcards(pattern: &str) -> String {
    let of_piece = |piece: &str| Vec::from_iter(piece.split('*').map(escape)).join(".*");
    Vec::from_iter(pattern.split(r"\*").map(of_piece)).join(r"\*")
}

fn is_match(expression: &str, flags: &str, text: &str) -> bool {
    let whole = Regex::with_flags(&format!("^{expression}$"), flags);
    whole.is_ok_and(|whole| whole.find(text).is_some())
}
