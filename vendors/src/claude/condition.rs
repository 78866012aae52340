//! A hook's `if`: one permission rule, held to a tool call. Like Claude Code, it lets the hook run
//! when it cannot tell.

use regress::{Regex, escape};
use serde_json::Value;

pub(super) fn holds(rule: &str, payload: &Value) -> bool {
    let text = |pointer| payload.pointer(pointer).and_then(Value::as_str);
    let inner = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
    let (tool, pattern) = inner.unwrap_or((rule, "*"));
    let called = text("/tool_name").unwrap_or_default();
    let is_its_server = tool.starts_with("mcp__") && called.starts_with(&format!("{tool}__"));
    if !is_its_server && !is_match(&wildcards(tool, ".*"), called) {
        return false;
    }
    match (text("/tool_input/command"), text("/tool_input/file_path")) {
        _ if matches!(pattern, "" | "*") => true,
        (Some(line), _) if tool == "Bash" => runs(pattern, line),
        (_, Some(path)) => covers(pattern, path, text("/cwd").unwrap_or_default()),
        _ => true,
    }
}

/// Whether any command of a shell line fits.
fn runs(pattern: &str, line: &str) -> bool {
    let prefix = (pattern.strip_suffix(" *")).or(pattern.strip_suffix(":*"));
    let expression = match prefix {
        Some(prefix) => wildcards(prefix, ".*") + "( .*)?",
        None => wildcards(pattern, ".*"),
    };
    let has_arguments = prefix.unwrap_or(pattern).contains(' ');
    if has_arguments && line.contains(['$', '`']) {
        return true;
    }
    let line = line.replace("$(", "(");
    let mut commands = line.split([';', '&', '|', '\n', '(', ')', '`']);
    commands.any(|command| {
        let words = command.split_whitespace();
        let words: Vec<_> = words.skip_while(|word| word.contains('=')).collect();
        let is_unknown = words.first().is_some_and(|name| name.contains('$'));
        is_unknown || is_match(&expression, &words.join(" "))
    })
}

/// Whether a pattern like those of `.gitignore` fits a file.
fn covers(pattern: &str, path: &str, cwd: &str) -> bool {
    let (base, pattern) = match pattern {
        _ if pattern.starts_with("~/") => return true,
        _ if pattern.starts_with("//") => ("/".into(), &pattern[2..]),
        _ if pattern.trim_end_matches('/').contains('/') => {
            let relative = pattern.strip_prefix("./").or(pattern.strip_prefix('/'));
            (escape(cwd) + "/", relative.unwrap_or(pattern))
        }
        _ => (escape(cwd) + "/(.*/)?", pattern),
    };
    let steps = pattern.trim_end_matches('/').split_inclusive('/');
    let steps = steps.map(|step| match step {
        "**/" => "(.*/)?".into(),
        step => wildcards(step, "[^/]*"),
    });
    is_match(&format!("{base}{}(/.*)?", String::from_iter(steps)), path)
}

/// A regular expression in which each `*` of `pattern` is `star`.
fn wildcards(pattern: &str, star: &str) -> String {
    let literals: Vec<_> = pattern.split('*').map(escape).collect();
    literals.join(star)
}

fn is_match(expression: &str, text: &str) -> bool {
    Regex::new(&format!("^{expression}$")).is_ok_and(|whole| whole.find(text).is_some())
}
