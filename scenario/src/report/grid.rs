//! A report as rows and columns, for the terminal and for the page alike.

use std::collections::BTreeMap;

use rehearsal_vendors::Layout;

use super::Report;
use crate::record::{CaseResult, Part};

pub(super) const LONE: &str = "lone";

/// Each with its place in the report.
type Records<'a, T> = Vec<(usize, &'a T)>;

pub(super) struct Grid<'a, T> {
    pub(super) columns: Vec<&'a str>,
    /// A label, and a cell for each column.
    pub(super) rows: Vec<(String, Vec<Records<'a, T>>)>,
}

/// The two grids of one plugin.
pub(super) struct Section<'a> {
    pub(super) plugin: &'a str,
    pub(super) cases: Grid<'a, CaseResult>,
    pub(super) parts: Grid<'a, Part>,
}

impl<'a, T> Grid<'a, T> {
    /// `place` gives what tells a record's row from the others, that row's label, and its column.
    fn of(
        records: Vec<(usize, &'a T)>,
        place: impl Fn(&'a T) -> (&'a str, String, &'a str),
    ) -> Self {
        let mut columns = Vec::from_iter(records.iter().map(|it| place(it.1).2));
        columns.sort_by_key(|it| (it.parse::<Layout>().ok().map(|it| it as usize), *it));
        columns.dedup();
        let (mut rows, mut numbers) = (Vec::new(), BTreeMap::new());
        for record in records {
            let (group, label, column) = place(record.1);
            let number = *numbers.entry((group, label.clone())).or_insert(rows.len());
            if number == rows.len() {
                rows.push((label, vec![Vec::new(); columns.len()]));
            }
            rows[number].1[columns.iter().position(|it| *it == column).unwrap_or(0)].push(record);
        }
        Self { columns, rows }
    }
}

impl Report {
    pub(super) fn sections(&self) -> Vec<Section<'_>> {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for part in self.parts.iter().enumerate().filter(|_| !self.is_partial) {
            parts.entry(&*part.1.plugin).or_default().push(part);
        }
        let cases = Vec::from_iter(self.cases.iter().enumerate());
        let mut sections = Vec::new();
        for cases in cases.chunk_by(|a, b| a.1.plugin == b.1.plugin) {
            let plugin = &*cases[0].1.plugin;
            let mut parts = parts.remove(plugin).unwrap_or_default();
            let first = |kind| {
                KINDS
                    .iter()
                    .position(|it| it.0 == kind)
                    .unwrap_or(KINDS.len())
            };
            parts.sort_by_key(|it| first(&it.1.kind));
            sections.push(Section {
                plugin,
                cases: Grid::of(cases.into(), |case| {
                    let file = case.file.as_deref().filter(|_| case.name != "loads");
                    let column = case.agent.as_deref().filter(|_| !case.lone);
                    (
                        file.unwrap_or_default(),
                        case.name.clone(),
                        column.unwrap_or(LONE),
                    )
                }),
                parts: Grid::of(parts, |part| ("", label(part), &part.agent)),
            });
        }
        sections
    }
}

/// In the order of their rows, with their words.
const KINDS: [(&str, &str); 8] = [
    ("hook", "hook"),
    ("module", "module"),
    ("skill", "skill"),
    ("command", "command"),
    ("subagent", "subagent"),
    ("context", "context"),
    ("mcp_server", "MCP server"),
    ("mcp_tool", "MCP tool"),
];

fn label(part: &Part) -> String {
    let known = KINDS.iter().find(|it| it.0 == part.kind);
    let kind = known.map_or(part.kind.replace('_', " "), |it| it.1.into());
    format!("{kind} {}", part.name)
}
