//! The commands that Claude Code sees in a shell line, when it holds an `if` to it.

use std::collections::BTreeMap;

use rable::{ListItem, ListOperator, Node, NodeKind};

use super::wrappers::{is_a_wrapper, wrapped};
use crate::base::shell::{Piece, children, parse, pieces, redirects};

/// Stands for text that is known only when the line runs. No pattern has it.
const LATER: &str = "\0";
/// It trusts the values of these, inside a longer string.
const TRUSTED: &str = "HOME PWD OLDPWD USER LOGNAME SHELL PATH HOSTNAME UID EUID PPID RANDOM \
    SECONDS LINENO TMPDIR ? $ ! # 0 -";

/// These may run an argument, so their name alone says too little.
const EVALUATORS: &str =
    ". [ bash declare eval export local printf read readonly sh source test trap typeset zsh";

pub(super) enum Reading {
    /// Each command, with spaces between its words. One behind a wrapper is here without it too.
    Commands(Vec<String>),
    /// Only the programs are certain.
    Names(Vec<String>),
    Unknown,
}

pub(super) fn read(line: &str) -> Reading {
    let Some(Ok(nodes)) = parse(line) else {
        return Reading::Unknown;
    };
    let (mut walk, mut names) = (Walk::default(), Vec::new());
    if walk.all(&nodes).is_some() {
        let layers = |words| std::iter::successors(Some(words), |it: &Vec<_>| wrapped(it));
        let commands = walk.commands.into_iter().flat_map(layers);
        Reading::Commands(commands.map(|words| words.join(" ")).collect())
    } else if programs(&nodes, &mut names).is_some() {
        Reading::Names(names)
    } else {
        Reading::Unknown
    }
}

/// Follows a line. Each method gives `None` for what Claude Code finds too complex.
#[derive(Default)]
struct Walk {
    commands: Vec<Vec<String>>,
    /// The variables that the line has surely set.
    values: BTreeMap<String, String>,
}

impl Walk {
    fn all<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) -> Option<()> {
        nodes.into_iter().try_for_each(|node| self.node(node))
    }

    /// For what may not run, or runs in a shell of its own.
    fn aside<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) -> Option<()> {
        let before = self.values.clone();
        self.all(nodes)?;
        self.values.retain(|name, it| before.get(name) == Some(it));
        Some(())
    }

    fn node(&mut self, node: &Node) -> Option<()> {
        (redirects(node).iter()).try_for_each(|it| self.redirect(it))?;
        match &node.kind {
            NodeKind::Command {
                assignments, words, ..
            } => self.command(assignments, words),
            NodeKind::List { items } => self.list(items),
            NodeKind::For {
                var, words, body, ..
            } => {
                for word in words.iter().flatten() {
                    self.text(word, true)?;
                }
                self.values.remove(var);
                self.aside([&**body])
            }
            NodeKind::Pipeline { .. }
            | NodeKind::Subshell { .. }
            | NodeKind::If { .. }
            | NodeKind::While { .. }
            | NodeKind::Until { .. } => self.aside(children(node)),
            NodeKind::Negation { .. } | NodeKind::Time { .. } => self.all(children(node)),
            NodeKind::ConditionalExpr { body, .. } => self.test(body),
            NodeKind::Empty | NodeKind::Comment { .. } => Some(()),
            _ => None,
        }
    }

    fn list(&mut self, items: &[ListItem]) -> Option<()> {
        for chain in items.split_inclusive(|it| it.operator != Some(ListOperator::And)) {
            self.node(&chain[0].command)?;
            self.aside(chain[1..].iter().map(|it| &it.command))?;
        }
        Some(())
    }

    fn command(&mut self, assignments: &[Node], words: &[Node]) -> Option<()> {
        let texts = assignments.iter().map(|it| self.text(it, true));
        let assigned: Vec<_> = texts.collect::<Option<_>>()?;
        let declares = words
            .first()
            .and_then(literal)
            .is_some_and(|program| ["export", "local", "declare", "readonly"].contains(&&*program));
        let texts = words.iter().map(|it| self.text(it, declares));
        let words: Vec<_> = texts.collect::<Option<_>>()?;
        match words.split_first() {
            None => assigned.iter().for_each(|it| self.assign(it)),
            Some((_, args)) if declares => args.iter().for_each(|it| self.assign(it)),
            Some((program, names)) if program == "read" => {
                (self.values).extend(names.iter().map(|it| (it.clone(), LATER.into())));
            }
            Some(_) => {}
        }
        self.commands.extend((!words.is_empty()).then_some(words));
        Some(())
    }

    fn assign(&mut self, assignment: &str) {
        if let Some((name, value)) = assignment.split_once('=') {
            self.values.insert(name.into(), value.into());
        }
    }

    fn redirect(&mut self, redirect: &Node) -> Option<()> {
        match &redirect.kind {
            NodeKind::Redirect { target, .. } => self.text(target, false).map(drop),
            NodeKind::HereDoc { quoted: true, .. } => Some(()),
            _ => None,
        }
    }

    /// The inside of `[[ ]]`. The parser leaves its words as they are written.
    fn test(&mut self, node: &Node) -> Option<()> {
        let NodeKind::CondTerm { value, .. } = &node.kind else {
            return children(node).into_iter().try_for_each(|it| self.test(it));
        };
        if value.contains(['$', '`']) {
            let nodes = parse(&format!(": {value}"))?.ok()?;
            self.text(words_of(&nodes)?.last()?, false)?;
        }
        Some(())
    }

    /// A word's text. What is known only later has to be in quotes beside other text, unless the
    /// word `is_a_value`, which the shell does not split.
    fn text(&mut self, word: &Node, is_a_value: bool) -> Option<String> {
        let NodeKind::Word { value: raw, .. } = &word.kind else {
            return None;
        };
        let (pieces, mut text) = (pieces(word), String::new());
        let is_quoted_text = |it: &Piece<'_>| matches!(it, Piece::Text(_, true));
        let is_in_a_string = pieces.iter().any(is_quoted_text);
        if raw.contains("\\ ") && !raw.contains(['"', '\'']) {
            return None;
        }
        for piece in &pieces {
            let (value, is_quoted) = match piece {
                Piece::Text(literal, _) => {
                    text += literal;
                    continue;
                }
                Piece::Variable(name, _) if raw.contains(&format!("${{{name}")) => return None,
                Piece::Variable("HOME", _) => ("~".into(), true),
                Piece::Variable(name, is_quoted) => (self.value(name)?, *is_quoted),
                Piece::Output(nodes, is_quoted) => match here_document(nodes) {
                    Some(content) if *is_quoted => (content.into(), true),
                    _ => self.aside(nodes).map(|()| (LATER.into(), *is_quoted))?,
                },
                Piece::Other(NodeKind::ArithmeticExpansion { .. }) if is_a_sum(raw) => {
                    (raw.clone(), true)
                }
                Piece::Other(_) => return None,
            };
            let is_safe = if value.contains(LATER) {
                is_quoted && is_in_a_string
            } else {
                is_quoted || !(value.is_empty() || value.contains([' ', '\t', '\n', '*', '?', '[']))
            };
            text += &(is_safe || is_a_value).then_some(value)?;
        }
        Some(text)
    }

    fn value(&self, name: &str) -> Option<String> {
        let is_trusted = TRUSTED.split_whitespace().any(|it| it == name);
        (self.values.get(name).cloned()).or(is_trusted.then(|| LATER.into()))
    }
}

/// Whether it is arithmetic that names no variable.
fn is_a_sum(raw: &str) -> bool {
    !raw.contains(char::is_alphabetic) && raw.matches('$').count() == 1
}

fn literal(word: &Node) -> Option<String> {
    let text = |piece| match piece {
        Piece::Text(text, _) => Some(text),
        _ => None,
    };
    pieces(word).into_iter().map(text).collect()
}

/// The words of a line that is one simple command, with no assignment.
fn words_of(nodes: &[Node]) -> Option<&[Node]> {
    match nodes {
        [only] => match &only.kind {
            NodeKind::Command {
                assignments, words, ..
            } if assignments.is_empty() => Some(words),
            _ => None,
        },
        _ => None,
    }
}

/// The text of `cat <<'END'`, which is how a model passes a message of several lines.
fn here_document(nodes: &[Node]) -> Option<&str> {
    match (words_of(nodes)?, redirects(&nodes[0])) {
        ([program], [only]) if literal(program)? == "cat" => match &only.kind {
            NodeKind::HereDoc {
                content,
                quoted: true,
                ..
            } => Some(content.trim_end_matches('\n')),
            _ => None,
        },
        _ => None,
    }
}

/// Its second try, for one simple command whose arguments are bare variables or the output of such
/// commands.
fn programs(nodes: &[Node], names: &mut Vec<String>) -> Option<()> {
    let (program, args) = words_of(nodes)?.split_first()?;
    let is_plain =
        |name: &String| !is_a_wrapper(name) && EVALUATORS.split(' ').all(|it| it != name);
    names.push(literal(program).filter(|it| is_plain(it) && redirects(&nodes[0]).is_empty())?);
    for word in args {
        let is_braced = matches!(&word.kind, NodeKind::Word { value, .. } if value.contains("${"));
        match &*pieces(word) {
            [Piece::Variable(_, false)] if !is_braced => {}
            pieces if pieces.iter().any(|it| matches!(it, Piece::Output(..))) => {
                for piece in pieces {
                    match piece {
                        Piece::Output(inner, _) => programs(inner, names)?,
                        Piece::Text(..) => {}
                        _ => return None,
                    }
                }
            }
            _ => drop(Walk::default().text(word, false)?),
        }
    }
    Some(())
}
