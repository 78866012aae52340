//! Lists of known failures.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, settings};
use rehearsal_wire::yaml::{self, Limits, Node, Value};

use super::{Check, Outcome, Rule};

/// The ids that were given and those in the files. Each is a rule's.
pub(super) fn gather(mut ids: Vec<String>, files: &[PathBuf]) -> Result<Vec<String>, Error> {
    ids.iter().try_for_each(|id| exists(id)).map_err(setup)?;
    let settings = settings::get()?;
    let limits = Limits {
        bytes: settings.file_limit,
        depth: settings.nesting_limit,
    };
    for file in files {
        let action = || format!("cannot read the known failures in {}", file.display());
        ids.extend(read(file, limits).context(action)?);
    }
    Ok(ids)
}

fn exists(id: &str) -> Result<(), String> {
    let all = Rule::all();
    if all.iter().any(|rule| rule.id == id) {
        return Ok(());
    }
    let family = |id: &str| id.split('.').next().map(str::to_owned);
    let kin = all.iter().filter(|rule| family(rule.id) == family(id));
    Err(match kin.map(|rule| rule.id).collect::<Vec<_>>() {
        kin if kin.is_empty() => {
            format!("no check is named {id:?}; `rehearsal check --list` has all")
        }
        kin => format!("no check is named {id:?}; there are {}", kin.join(", ")),
    })
}

fn read(file: &Path, limits: Limits) -> Result<Vec<String>, String> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|file| file.take(limits.bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| cause.to_string())?;
    limits.check_size(bytes.len(), "it is over")?;
    let source = String::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it as that")?;
    // JSON may write an emoji as two escapes, which YAML refuses.
    let source = match serde_json::from_str::<serde_json::Value>(&source) {
        Ok(json) if yaml::parse(&source, limits).is_err() => format!("{json:#}"),
        _ => source,
    };
    let document = yaml::parse(&source, limits).map_err(|cause| cause.to_string())?;
    let nodes: Vec<&Node> = match &document.value {
        _ if document.is_null() => Vec::new(),
        Value::Sequence(items) => items.iter().flat_map(keys_or_itself).collect(),
        _ => keys_or_itself(&document),
    };
    let mut ids = Vec::new();
    for node in nodes {
        let line = source[..node.span.start].matches('\n').count() + 1;
        let at = |problem| format!("line {line}: {problem}");
        let text = node
            .as_str()
            .ok_or_else(|| at("expected a check's id".into()))?;
        // To YAML, ids typed a line each are one long text.
        for id in text.split_whitespace() {
            exists(id).map_err(at)?;
            ids.push(id.to_owned());
        }
    }
    Ok(ids)
}

fn keys_or_itself(node: &Node) -> Vec<&Node> {
    match &node.value {
        Value::Mapping(entries) => entries.iter().map(|(id, _reason)| id).collect(),
        _ => vec![node],
    }
}

/// A known failure warns. If it fails for no subject and passes for one, the list is out of date.
pub(super) fn apply(known: &[String], checks: &mut [Check]) {
    let is_broken = |check: &Check| matches!(check.outcome, Outcome::Fail | Outcome::Warn);
    let broken: Vec<_> = checks
        .iter()
        .filter(|it| is_broken(it))
        .map(|it| it.id)
        .collect();
    for check in checks {
        if !known.iter().any(|id| id == check.id) {
            continue;
        }
        if is_broken(check) {
            (check.outcome, check.known) = (Outcome::Warn, true);
        } else if check.outcome == Outcome::Pass && !broken.contains(&check.id) {
            (check.outcome, check.known) = (Outcome::Fail, true);
            check.detail = "it is listed as a known failure, but passes".into();
            check.hint = "Take it off the list.";
        }
    }
}
