//! A report for a terminal.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use rehearsal_wire::markup::printable;

use super::Report;
use super::grid::{Grid, Section};
use crate::record::{CaseResult, Outcome, Part, PartState};

/// A longer label pushes its own row to the right, and not all the others.
const WIDEST_LABEL: usize = 60;
const MOST_NAMED: usize = 4;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut text, sections) = (String::new(), self.sections());
        let has_several = sections.len() > 1;
        for case in self.failures() {
            let plugin = if has_several {
                format!("{}: ", case.plugin)
            } else {
                String::new()
            };
            writeln!(text, "FAIL {plugin}{}", case.title())?;
            for line in case.failure.iter().flat_map(|it| it.lines()) {
                writeln!(text, "{}", format!("  {line}").trim_end())?;
            }
            writeln!(text, "  to run it again: {}\n", case.rerun)?;
        }
        for section in &sections {
            section.write(&mut text, has_several)?;
        }
        self.error
            .iter()
            .try_for_each(|it| writeln!(text, "FAIL {it}"))?;
        write!(f, "{}{}", printable(&text), self.totals())
    }
}

impl Section<'_> {
    fn write(&self, text: &mut String, is_named: bool) -> fmt::Result {
        let corner = if is_named { self.plugin } else { "" };
        let (cases, parts) = (
            table(&self.cases, corner, outcome),
            table(&self.parts, "parts", state),
        );
        let labels = cases.iter().chain(&parts).map(|row| row[0].chars().count());
        let label = labels.filter(|it| *it <= WIDEST_LABEL).max().unwrap_or(0);
        write_table(text, &cases, label, |_| String::new())?;
        if !self.parts.rows.is_empty() {
            write_table(text, &parts, label, |row| {
                why_missing(&self.parts.rows[row].1)
            })?;
        }
        let notes = self.notes();
        notes.iter().try_for_each(|it| writeln!(text, "{it}"))?;
        text.extend((!notes.is_empty()).then_some('\n'));
        Ok(())
    }

    /// All that has not simply passed or failed, a line for each reason.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::<(String, Vec<String>)>::new();
        let mut places = BTreeMap::new();
        let mut add = |note: String, about: String| {
            let place = *places.entry(note.clone()).or_insert(notes.len());
            if place == notes.len() {
                notes.push((note, Vec::new()));
            }
            notes[place].1.push(about);
        };
        for (_, case) in self.cases.rows.iter().flat_map(|it| it.1.iter().flatten()) {
            let word = if case.outcome == Outcome::Skip {
                "not run"
            } else {
                "known to fail"
            };
            // A case may fail for another cause than the one that is known.
            let cause = case
                .failure
                .iter()
                .flat_map(|it| it.lines().next())
                .map(|it| format!("; {it}"));
            let cause = String::from_iter(cause);
            let reason = case
                .reason
                .iter()
                .map(|why| format!("{word}: {why}{cause}"));
            reason
                .chain(case.notes.iter().cloned())
                .for_each(|it| add(it, case.title()));
        }
        let line = |(note, mut about): (String, Vec<String>)| {
            about.dedup();
            let more = about.drain(MOST_NAMED.min(about.len())..).count();
            about.extend((more > 0).then(|| format!("and {more} more")));
            format!("{note} ({})", about.join(", "))
        };
        notes.into_iter().map(line).collect()
    }
}

/// The heading, and then the rows. Each starts with its label.
fn table<T>(
    grid: &Grid<'_, T>,
    corner: &str,
    cell: fn(&[(usize, &T)]) -> String,
) -> Vec<Vec<String>> {
    let heading = [corner].into_iter().chain(grid.columns.iter().copied());
    let rows = grid.rows.iter().map(|(label, cells)| {
        Vec::from_iter(
            [label.clone()]
                .into_iter()
                .chain(cells.iter().map(|it| cell(it))),
        )
    });
    [heading.map(Into::into).collect()]
        .into_iter()
        .chain(rows)
        .collect()
}

fn write_table(
    text: &mut String,
    rows: &[Vec<String>],
    label: usize,
    end: impl Fn(usize) -> String,
) -> fmt::Result {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths = Vec::from_iter([label].into_iter().chain((1..rows[0].len()).map(width)));
    for (number, row) in rows.iter().enumerate() {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("{cell:width$}  "));
        let end = number.checked_sub(1).map(&end).unwrap_or_default();
        writeln!(text, "{}{end}", String::from_iter(cells).trim_end())?;
    }
    writeln!(text)
}

/// A lone case has one cell for all its agents, which names those that failed.
pub(super) fn outcome(cases: &[(usize, &CaseResult)]) -> String {
    let Some(worst) = cases.iter().map(|it| it.1.outcome).max() else {
        return String::new();
    };
    let worse = cases.iter().filter(|it| it.1.outcome == worst);
    let agents = Vec::from_iter(worse.filter_map(|it| it.1.agent.as_deref()));
    if worst > Outcome::Pass && cases.len() > 1 && agents.len() < cases.len() {
        return format!("{worst} in {}", agents.join(", "));
    }
    worst.to_string()
}

fn state(parts: &[(usize, &Part)]) -> String {
    parts
        .first()
        .map(|it| it.1.state.to_string())
        .unwrap_or_default()
}

/// The end of a row. It follows its cell directly if that is the last.
fn why_missing(cells: &[Vec<(usize, &Part)>]) -> String {
    let parts = Vec::from_iter(cells.iter().flatten().map(|it| it.1));
    let reason = |part: &Part| {
        part.reason
            .as_deref()
            .unwrap_or_default()
            .replace('\n', " ")
    };
    match Vec::from_iter(parts.iter().filter(|it| it.state == PartState::Missing))[..] {
        [only] if parts.last() == Some(only) => format!(": {}", reason(only)),
        ref missing => missing
            .iter()
            .map(|it| format!("  {}: {}", it.agent, reason(it)))
            .collect(),
    }
}
