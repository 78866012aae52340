//! Replacing `${{ name }}` in values that have been parsed already, so that no value can change the
//! form of the file.

use rehearsal_wire::yaml::read::{Read, mistake, nearest};
use rehearsal_wire::yaml::{Node, Value};

pub(crate) const OPEN: &str = "${{";
const CLOSE: &str = "}}";
/// As in GitHub Actions, this stands for the opening itself.
const ESCAPE: &str = "'${{'";

/// Those that every case has.
pub(crate) const NAMES: [&str; 6] = ["work", "home", "plugin", "data", "session", "agent"];

/// One row of `each`.
pub(crate) type Row = [(String, Node)];

/// What the placeholders of a case stand for.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    row: &'a Row,
    /// The value of one of [`NAMES`], or why it has none yet.
    own: &'a dyn Fn(&str) -> Result<String, String>,
    has_patterns: bool,
}

impl<'a> Values<'a> {
    pub(crate) fn new(row: &'a Row, own: &'a dyn Fn(&str) -> Result<String, String>) -> Self {
        Self {
            row,
            own,
            has_patterns: false,
        }
    }

    /// For reading a case before it has a workspace.
    pub(crate) fn made_up(row: &'a Row) -> Self {
        Self::new(row, &|name| {
            Ok(match name {
                "session" | "agent" => name.into(),
                folder => format!("/{folder}"),
            })
        })
    }

    /// For expectations, where a value within the pattern of `matches` stands for itself.
    pub(crate) fn with_patterns(self) -> Self {
        Self {
            has_patterns: true,
            ..self
        }
    }

    /// A copy of `node` with each placeholder replaced.
    pub(crate) fn fill(self, node: &Node) -> Read<Node> {
        self.fill_in(node, false)
    }

    fn fill_in(self, node: &Node, is_pattern: bool) -> Read<Node> {
        let value = match &node.value {
            Value::Scalar { text, plain } if text.contains(OPEN) => {
                let name = (text.strip_prefix(OPEN)).and_then(|it| it.strip_suffix(CLOSE));
                match name.and_then(|it| self.of_row(it.trim())).transpose()? {
                    // Without quotes, it is as if the row's value were written here.
                    Some(value) if *plain => return Ok(value),
                    whole => Value::Scalar {
                        text: self.text(node, text, is_pattern && whole.is_none())?,
                        plain: false,
                    },
                }
            }
            Value::Scalar { .. } => node.value.clone(),
            Value::Sequence(items) => {
                Value::Sequence(items.iter().map(|it| self.fill(it)).collect::<Read<_>>()?)
            }
            Value::Mapping(entries) => {
                let entry = |(key, value): &(Node, Node)| {
                    let is_pattern = self.has_patterns && key.as_str() == Some("matches");
                    Ok((self.fill(key)?, self.fill_in(value, is_pattern)?))
                };
                Value::Mapping(entries.iter().map(entry).collect::<Read<_>>()?)
            }
        };
        let (tag, span) = (node.tag.clone(), node.span.clone());
        Ok(Node { value, tag, span })
    }

    /// A row's own values may hold the placeholders that every case has.
    pub(crate) fn of_row(self, name: &str) -> Option<Read<Node>> {
        let (_, value) = self.row.iter().find(|it| it.0 == name)?;
        Some(Self { row: &[], ..self }.fill(value))
    }

    fn text(self, node: &Node, mut rest: &str, is_pattern: bool) -> Read<String> {
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once(OPEN) {
            let unclosed = || mistake(node, format!("`{OPEN}` has no `{CLOSE}` after it"));
            let (name, after) = after.split_once(CLOSE).ok_or_else(unclosed)?;
            let value = self.text_of(node, name.trim())?;
            text += before;
            text += &if is_pattern {
                regex::escape(&value)
            } else {
                value
            };
            rest = after;
        }
        Ok(text + rest)
    }

    fn text_of(self, node: &Node, name: &str) -> Read<String> {
        match self.of_row(name).transpose()?.map(|it| it.value) {
            Some(Value::Scalar { text, .. }) => Ok(text),
            Some(_) => Err(mistake(
                node,
                format!(
                    "`{name}` is a list or a mapping, so it has to stand alone, without quotes"
                ),
            )),
            None if name == ESCAPE => Ok(OPEN.into()),
            None if NAMES.contains(&name) => (self.own)(name).map_err(|why| mistake(node, why)),
            None => {
                let names = Vec::from_iter(self.row.iter().map(|it| &*it.0).chain(NAMES));
                let (all, near) = (names.join(", "), nearest(name, names));
                Err(mistake(
                    node,
                    format!(
                        "`{OPEN} {name} {CLOSE}` is not known; the names are {all}, \
                        and `{OPEN} {ESCAPE} {CLOSE}` is the opening itself{near}"
                    ),
                ))
            }
        }
    }
}

/// The variable that holds this key of `each` for a shell command.
pub(crate) fn variable(key: &str) -> String {
    let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("EACH_{}", name.to_ascii_uppercase())
}
