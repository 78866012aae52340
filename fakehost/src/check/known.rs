//! Lists of known failures.

use std::path::{Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use rehearsal_wire::yaml::{self, Document, Limits, Node, Value};

use crate::base::{Check, Outcome, Rule, yaml_limits};

/// One entry: `id`, or `id [subject]`.
#[derive(Debug, PartialEq)]
pub(super) struct Known {
    id: String,
    subject: Option<String>,
}

impl Known {
    /// A plugin's name covers its servers too, whose subjects are `plugin, server`.
    fn covers(&self, check: &Check) -> bool {
        let is_about = |name: &String| {
            let rest = check.subject.as_ref().and_then(|it| it.strip_prefix(name));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(", "))
        };
        self.id == check.id && self.subject.as_ref().is_none_or(is_about)
    }
}

/// The entries that were given and those in the files. Each is a rule's.
pub(super) fn gather(given: &[String], files: &[PathBuf]) -> Result<Vec<Known>, Error> {
    let mut known = Vec::new();
    for text in given {
        known.extend(entries(text).map_err(setup)?);
    }
    let limits = yaml_limits()?;
    for file in files {
        let action = || format!("cannot read the known failures in {}", file.display());
        known.extend(read(file, limits).context(action)?);
    }
    Ok(known)
}

/// To YAML, entries typed a line each are one long text.
fn entries(text: &str) -> Result<Vec<Known>, String> {
    let (mut rest, mut entries) = (text.trim(), Vec::new());
    while !rest.is_empty() {
        let end = rest.find(|c: char| c.is_whitespace() || c == '[');
        let (id, after) = rest.split_at(end.unwrap_or(rest.len()));
        exists(id)?;
        rest = after.trim_start();
        let mut subject = None;
        if let Some(inner) = rest.strip_prefix('[') {
            let unclosed = || format!("the `[` after {id} is never closed");
            let mut splits = inner
                .match_indices(']')
                .map(|(at, _)| (&inner[..at], &inner[at + 1..]));
            let is_last = |after: &str| after.chars().next().is_none_or(char::is_whitespace);
            let (name, after) = splits.find(|it| is_last(it.1)).ok_or_else(unclosed)?;
            (subject, rest) = (Some(name.trim().to_owned()), after.trim_start());
        }
        entries.push(Known {
            id: id.into(),
            subject,
        });
    }
    Ok(entries)
}

fn exists(id: &str) -> Result<(), String> {
    let all = Rule::all();
    if all.iter().any(|rule| rule.id == id) {
        return Ok(());
    }
    let family = |id: &str| id.split('.').next().map(str::to_owned);
    let lacks_its_family = |rule: &Rule| rule.id.split_once('.').is_some_and(|it| it.1 == id);
    let kin = (all.iter()).filter(|rule| family(rule.id) == family(id) || lacks_its_family(rule));
    Err(match kin.map(|rule| rule.id).collect::<Vec<_>>() {
        kin if kin.is_empty() => {
            format!("no check is named {id:?}; `rehearsal check --list` has all")
        }
        kin => format!("no check is named {id:?}; there are {}", kin.join(", ")),
    })
}

fn read(file: &Path, limits: Limits) -> Result<Vec<Known>, String> {
    let Document { text: source, root } = yaml::load(file, limits)?;
    let nodes: Vec<&Node> = match &root.value {
        _ if root.is_null() => Vec::new(),
        Value::Sequence(items) => items.iter().flat_map(keys_or_itself).collect(),
        _ => keys_or_itself(&root),
    };
    let mut known = Vec::new();
    for node in nodes {
        let line = source[..node.span.start].matches('\n').count() + 1;
        let at = |problem| format!("line {line}: {problem}");
        let text = node.as_str().ok_or("expected a check's id".into());
        known.extend(text.and_then(entries).map_err(at)?);
    }
    Ok(known)
}

fn keys_or_itself(node: &Node) -> Vec<&Node> {
    match &node.value {
        Value::Mapping(entries) => entries.iter().map(|(id, _reason)| id).collect(),
        _ => vec![node],
    }
}

pub(super) fn is_unwaived_failure(known: &[Known], check: &Check) -> bool {
    check.outcome == Outcome::Fail && !known.iter().any(|entry| entry.covers(check))
}

/// A known failure warns. An entry that covers a check that passes, and none that fails, is out of
/// date.
pub(super) fn apply(known: &[Known], checks: &mut [Check]) {
    let is_broken = |check: &Check| matches!(check.outcome, Outcome::Fail | Outcome::Warn);
    let is_stale = |entry: &&Known| !checks.iter().any(|it| entry.covers(it) && is_broken(it));
    let stale = Vec::from_iter(known.iter().filter(is_stale));
    for check in checks {
        if is_broken(check) && known.iter().any(|entry| entry.covers(check)) {
            (check.outcome, check.known) = (Outcome::Warn, true);
        } else if check.outcome == Outcome::Pass && stale.iter().any(|entry| entry.covers(check)) {
            (check.outcome, check.known) = (Outcome::Fail, true);
            check.detail = "it is listed as a known failure, but passes".into();
            check.hint = "Take it off the list.";
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::damage::{each, soup};

    #[test]
    fn any_list_reads_the_same_with_a_byte_order_mark_and_crlf() {
        let limits = Limits {
            bytes: 1 << 10,
            depth: 8,
        };
        let dir = rehearsal_support::Scratch::new("known");
        let parse = |text: String| {
            std::fs::write(dir.path().join("list"), text).unwrap();
            read(&dir.path().join("list"), limits)
        };
        let pieces = "mcp.ping mcp.ping\n -␣ :␣ ␣[a] ␣[é␣b] [ ] { } , \" # \n ␣";
        each(
            400,
            |rng| soup(rng, pieces, 5),
            |text| {
                let read = parse(text.clone()).ok();
                let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
                assert_eq!(parse(from_windows).ok(), read);
                read.is_some_and(|known| !known.is_empty())
            },
        );
    }
}
