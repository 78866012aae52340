//! A case: one that somebody wrote, or one of the two that every plugin has.

use std::sync::Arc;
use std::time::Duration;

use rehearsal_fakehost::Rule;
use rehearsal_vendors::plugins;
use rehearsal_wire::yaml::read::{
    Read, entries, expected, fields, json, mistake, nearest, one_or_more, text,
};
use rehearsal_wire::yaml::{Node, Value};

use super::{Action, Settings, Source, Step, settings, settings_of, some_items};
use crate::expect::flag;
use crate::placeholders::{NAMES, Row, Values, variable};

const KEYS: [&str; 3] = ["name", "steps", "each"];

#[derive(Debug)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    /// The file whose settings it has.
    pub(crate) source: Option<Arc<Source>>,
    /// Its byte there, if it is written.
    pub(crate) at: Option<usize>,
    pub(crate) row: Vec<(String, Node)>,
    /// With made-up values for the placeholders that are not known until it runs.
    pub(crate) outline: Settings,
    /// The file's settings, and its own.
    layers: [Arc<Node>; 2],
}

#[derive(Debug)]
pub(crate) enum Kind {
    Check(CheckOptions),
    Loads,
    /// Its steps as they are written, and with made-up values.
    Written(Arc<[Node]>, Vec<Step>),
}

#[derive(Debug, Default)]
pub(crate) struct CheckOptions {
    pub(crate) is_strict: bool,
    pub(crate) known: Vec<String>,
    pub(crate) calls: Vec<(String, serde_json::Value)>,
    pub(crate) timeout: Option<Duration>,
}

impl Case {
    /// The two cases of a plugin that has no file.
    pub(crate) fn built_in() -> [Arc<Self>; 2] {
        [Self::check, Self::loads].map(|read| {
            let case = read(None, &no_settings(), None);
            case.expect("there is nothing to get wrong").into()
        })
    }

    pub(super) fn check(
        source: Option<&Arc<Source>>,
        shared: &Arc<Node>,
        node: Option<&Node>,
    ) -> Read<Self> {
        let options = node.map(CheckOptions::read).transpose()?;
        let kind = Kind::Check(options.unwrap_or_default());
        Self::new(
            ("check".into(), kind),
            source,
            node,
            Vec::new(),
            [shared.clone(), no_settings()],
        )
    }

    pub(super) fn loads(
        source: Option<&Arc<Source>>,
        shared: &Arc<Node>,
        node: Option<&Node>,
    ) -> Read<Self> {
        let own =
            node.map(|it| Ok(settings_of(it, &fields(it, "`loads`", &settings::KEYS)?).into()));
        let layers = [shared.clone(), own.transpose()?.unwrap_or_else(no_settings)];
        Self::new(
            ("loads".into(), Kind::Loads),
            source,
            node,
            Vec::new(),
            layers,
        )
    }

    /// One for each row of its `each`.
    pub(super) fn written(
        source: &Arc<Source>,
        shared: &Arc<Node>,
        node: &Node,
    ) -> Read<Vec<Self>> {
        let entries = fields(node, "a case", &[&KEYS[..], &settings::KEYS].concat())?;
        let find = |key| entries.iter().find(|it| it.name == key).map(|it| it.value);
        let needed = |key| find(key).ok_or_else(|| mistake(node, format!("a case needs `{key}`")));
        let name = needed("name")?;
        let steps = Arc::<[Node]>::from(some_items(needed("steps")?, "a list of steps")?);
        let rows = find("each").map_or(Ok(vec![Vec::new()]), |each| rows(each, node))?;
        let layers = [shared.clone(), settings_of(node, &entries).into()];
        let case = |row: Vec<_>| {
            let values = Values::made_up(&row);
            let outline = steps
                .iter()
                .map(|it| Step::read(it, values))
                .collect::<Read<Vec<_>>>()?;
            Step::check_order(&outline)?;
            let named = (
                case_name(name, &row)?,
                Kind::Written(steps.clone(), outline),
            );
            Self::new(named, Some(source), Some(node), row, layers.clone())
        };
        rows.into_iter().map(case).collect()
    }

    fn new(
        (name, kind): (String, Kind),
        source: Option<&Arc<Source>>,
        node: Option<&Node>,
        row: Vec<(String, Node)>,
        layers: [Arc<Node>; 2],
    ) -> Read<Self> {
        let mut case = Self {
            name,
            kind,
            source: source.cloned(),
            at: node.map(|it| it.span.start),
            row,
            outline: Settings::default(),
            layers,
        };
        case.outline = case.settings(Values::made_up(&case.row))?;
        let asks = |step: &&Step| {
            matches!(
                step.action,
                Action::Turn {
                    answer: Some(_),
                    ..
                }
            )
        };
        match case.steps().iter().find(asks) {
            Some(step) if case.outline.terminal == Some(false) => {
                Err(step.mistake("`answer` needs a terminal, but `terminal` is false"))
            }
            _ => Ok(case),
        }
    }

    pub(crate) fn settings(&self, values: Values<'_>) -> Read<Settings> {
        let mut settings = Settings::default();
        settings.add(&self.layers[0], values)?;
        if !matches!(self.kind, Kind::Written(..)) {
            // A file's reasons are about the cases that are written in it.
            (settings.skip, settings.known) = Default::default();
        }
        settings.add(&self.layers[1], values)?;
        Ok(settings)
    }

    pub(crate) fn steps(&self) -> &[Step] {
        match &self.kind {
            Kind::Written(_, steps) => steps,
            _ => &[],
        }
    }

    /// Whether it runs without an agent being started.
    pub(crate) fn is_lone(&self) -> bool {
        !matches!(self.kind, Kind::Loads) && self.steps().iter().all(|it| it.action.is_lone())
    }
}

fn no_settings() -> Arc<Node> {
    let (value, tag, span) = (Value::Mapping(Vec::new()), None, 0..0);
    Node { value, tag, span }.into()
}

fn case_name(node: &Node, row: &Row) -> Read<String> {
    let refuse = |name: &str| {
        Err(format!(
            "a name can hold only the keys of `each`, and not `{name}`"
        ))
    };
    let filled = Values::new(row, &refuse).fill(node)?;
    let name = Vec::from_iter(text(&filled)?.lines().map(str::trim)).join(" ");
    Some(name)
        .filter(|it| !it.trim().is_empty())
        .ok_or_else(|| expected(node, "a name"))
}

fn rows(each: &Node, case: &Node) -> Read<Vec<Vec<(String, Node)>>> {
    let rows = some_items(each, "a list of rows, such as `- command: ls`")?;
    let size = rows
        .len()
        .saturating_mul(case.span.len().saturating_sub(each.span.len()));
    let limits = plugins::limits().map_err(|why| mistake(each, why.to_string()))?;
    (limits.check_size(size, "`each` makes its case longer than"))
        .map_err(|why| mistake(each, why))?;
    let row = |node| {
        let mut row = Vec::<(String, Node)>::new();
        for entry in entries(node, "a row, such as `command: ls`")? {
            let (name, shell) = (entry.name, variable(entry.name));
            if NAMES.contains(&name) || row.iter().any(|it| variable(&it.0) == shell) {
                return Err(mistake(
                    entry.key,
                    format!("the name `{name}` is taken; choose another"),
                ));
            }
            Values::made_up(&[]).fill(entry.value)?;
            row.push((name.into(), entry.value.clone()));
        }
        Ok(row)
    };
    rows.iter().map(row).collect()
}

impl CheckOptions {
    fn read(node: &Node) -> Read<Self> {
        let mut options = Self::default();
        for entry in fields(node, "`check`", &["strict", "known", "call", "timeout"])? {
            match entry.name {
                "strict" => options.is_strict = flag(entry.value)?,
                "timeout" => options.timeout = Some(settings::timeout(entry.value)?),
                "known" => {
                    let ids = match entries(entry.value, "") {
                        Ok(reasons) => Vec::from_iter(reasons.iter().map(|it| it.key)),
                        Err(_) => Vec::from_iter(one_or_more(entry.value)),
                    };
                    options.known = ids.into_iter().map(check_id).collect::<Read<_>>()?;
                }
                _ => {
                    for node in one_or_more(entry.value) {
                        for call in entries(node, "a mapping of tools to their arguments")? {
                            options
                                .calls
                                .push((call.name.into(), arguments(Some(call.value))?));
                        }
                    }
                }
            }
        }
        Ok(options)
    }
}

/// A mapping as JSON. Nothing at all is an empty one.
pub(super) fn arguments(node: Option<&Node>) -> Read<serde_json::Value> {
    match node.filter(|it| !it.is_null()) {
        Some(node) => entries(node, "a mapping").and_then(|_| json(node)),
        None => Ok(serde_json::json!({})),
    }
}

/// An id, which a subject in brackets may follow.
fn check_id(node: &Node) -> Read<String> {
    let (whole, ids) = (
        text(node)?,
        Vec::from_iter(Rule::all().iter().map(|it| it.id)),
    );
    let id = whole.split_whitespace().next().unwrap_or_default();
    if ids.contains(&id) {
        return Ok(whole.into());
    }
    let near = nearest(id, ids);
    Err(mistake(
        node,
        format!("no check is called {id:?}; `rehearsal check --list` has them all{near}"),
    ))
}
