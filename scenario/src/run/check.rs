//! The case `check`.

use std::path::Path;

use rehearsal_fakehost::{Checker, Outcome};

use super::Shared;
use super::place::Place;
use super::verdict::{Failure, Told};
use crate::file::CheckOptions;
use crate::matrix::{Cell, Subject};
use crate::placeholders::Values;

pub(super) fn run(
    cell: &Cell,
    options: &CheckOptions,
    shared: &Shared<'_>,
    told: &mut Told,
) -> Result<(), Failure> {
    let (subject, mut place) = (&cell.subject, Place::new(None)?);
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let own = |name: &str| {
        Ok(text(if name == "plugin" {
            &subject.root
        } else {
            place.scratch.path()
        }))
    };
    let settings = cell.case.settings(Values::new(&[], &own))?;
    let dir = cell
        .case
        .source
        .as_ref()
        .map_or(&subject.root, |it| &it.dir);
    place.set_variables(shared, &settings, dir)?;

    let mut checker = Checker::new().envs(&place.given);
    checker = options.known.iter().fold(checker, Checker::known_failure);
    checker = options.timeout.into_iter().fold(checker, Checker::timeout);
    checker = (options.calls.iter().cloned()).fold(checker, |it, (tool, json)| it.call(tool, json));
    checker = (settings.options.iter()).fold(checker, |it, (key, value)| it.setting(key, &value.0));
    if options.is_strict {
        checker = checker.strict();
    }
    if settings.allowed.network {
        checker = checker.allow_network();
    }
    // What was found before a build may lack the files that it has made.
    let target = if subject.builds.is_empty() {
        subject.target.clone()
    } else {
        Subject::at(&subject.root)?.target
    };
    let report = told
        .check
        .insert(checker.target(target).fallible().block()?);
    if !report.passed() {
        let failed = report
            .checks
            .iter()
            .filter(|it| it.outcome == Outcome::Fail);
        let texts = failed.map(|it| {
            let subject = it
                .subject
                .as_ref()
                .map(|it| format!(" [{it}]"))
                .unwrap_or_default();
            format!(
                "{}{subject}: {}\nrule: {}\nhint: {}",
                it.id, it.detail, it.rule, it.hint
            )
        });
        // Its findings have places of their own.
        return Err(Failure {
            causes: Vec::new(),
            evidence: Vec::from_iter(texts).join("\n"),
        });
    }
    for check in report
        .checks
        .iter()
        .filter(|it| it.outcome == Outcome::Warn)
    {
        let (first, more) = (
            check.detail.lines().next().unwrap_or_default(),
            check.findings.len().saturating_sub(1),
        );
        let more = if more > 0 {
            format!(", and {more} more")
        } else {
            String::new()
        };
        told.notes
            .push(format!("warning {}: {first}{more}", check.id));
    }
    told.notes.extend(
        report
            .not_checked
            .iter()
            .map(|it| format!("not checked: {it}")),
    );
    Ok(())
}
