//! Turning wanted values into the fewest changes of the text.

use std::collections::HashSet;
use std::ops::Range;

use rehearsal_wire::yaml::{Node, Value};

use super::lex::Source;
use super::{entries, is_mapping, limits, parse_leniently, render, unplaced};

/// Sets the values of `changes` in `text`, whose tree is the mapping `root`. Mappings are merged
/// key by key; any other value is replaced. The result is parsed again to prove it right.
pub(crate) fn apply(text: &str, root: &Node, changes: &Node) -> Result<String, String> {
    let mut plan = Plan {
        source: Source(text),
        splices: Vec::new(),
        changed_anchors: HashSet::new(),
    };
    plan.merge_into(root, changes);
    plan.write_out_aliases(root);
    let mut edited = plan.splice().unwrap_or_default();
    limits()?.check_size(edited.len(), "it would grow longer than")?;
    match parse_leniently(&mut edited) {
        Ok(found) if same(&found, &merged(Some(root), changes)) => Ok(edited),
        _ => Err(format!(
            "setting {} would change more than that; write those keys as `key: value`",
            render::flow(changes)
        )),
    }
}

struct Plan<'t> {
    source: Source<'t>,
    splices: Vec<(Range<usize>, String)>,
    /// An alias to one of these would change its meaning, or lose its anchor.
    changed_anchors: HashSet<&'t str>,
}

impl Plan<'_> {
    fn merge_into(&mut self, mapping: &Node, changes: &Node) {
        self.changed_anchors.extend(self.source.anchor(mapping));
        for (name, change) in entries(changes) {
            let Some((key, old)) = own_entry(mapping, name) else {
                continue;
            };
            let new = merged(Some(old), change);
            if same(old, &new) {
                continue;
            }
            if is_mapping(old) && is_mapping(change) && self.source.alias(old).is_none() {
                self.merge_into(old, change);
            } else {
                self.replace(key, old, &new);
            }
        }
        let added = additions(mapping, changes);
        if !added.is_empty() {
            self.prepend(mapping, &added);
        }
    }

    fn replace(&mut self, key: &Node, old: &Node, new: &Node) {
        let source = self.source;
        source.walk(old, &mut |node| {
            self.changed_anchors.extend(source.anchor(node))
        });
        let new = render::flow(new);
        self.splices.push(match source.after_colon(key) {
            Some(start) => {
                let region = start..old.span.end.max(start);
                let leftovers = source.leftovers(region.clone(), old);
                (region, format!(" {new}{leftovers}"))
            }
            None => {
                let end = source.scalar_end(key);
                (end..end, format!(": {new}"))
            }
        });
    }

    fn prepend(&mut self, mapping: &Node, added: &[(Node, Node)]) {
        let source = self.source;
        let first_key = entries(mapping).first().map(|(key, _)| key.span.start);
        let (at, text) = match (source.brace(mapping), first_key) {
            (None, Some(key)) => {
                let lines = render::block(added, source.indent(key), source.newline());
                (source.above_comments(key), lines)
            }
            (brace, _) => {
                let comma = if first_key.is_some() { ", " } else { "" };
                let inside = brace.unwrap_or(mapping.span.start) + 1;
                (inside, render::flow_entries(added) + comma)
            }
        };
        self.splices.push((at..at, text));
    }

    fn write_out_aliases(&mut self, root: &Node) {
        let source = self.source;
        let replaced: Vec<_> = self.splices.iter().map(|(span, _)| span.clone()).collect();
        source.walk(root, &mut |node| {
            let is_stale = source
                .alias(node)
                .is_some_and(|name| self.changed_anchors.contains(name));
            if is_stale && !replaced.iter().any(|span| span.contains(&node.span.start)) {
                self.splices.push((node.span.clone(), render::flow(node)));
            }
        });
    }

    fn splice(mut self) -> Option<String> {
        self.splices.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut edited, mut from) = (String::new(), 0);
        for (span, text) in &self.splices {
            edited.extend([self.source.0.get(from..span.start)?, text]);
            from = span.end;
        }
        Some(edited + self.source.0.get(from..)?)
    }
}

/// An entry written in the mapping itself, not brought in by `<<`.
fn own_entry<'n>(mapping: &'n Node, name: &Node) -> Option<&'n (Node, Node)> {
    entries(mapping)
        .iter()
        .find(|(key, _)| key.as_str() == name.as_str())
}

/// The entries that a mapping lacks. A value that it only inherits is copied, then changed.
fn additions(mapping: &Node, changes: &Node) -> Vec<(Node, Node)> {
    let lacking = entries(changes)
        .iter()
        .filter(|(name, _)| own_entry(mapping, name).is_none());
    let inherited = |name: &Node| mapping.get(name.as_str()?);
    lacking
        .map(|(name, change)| (name.clone(), merged(inherited(name), change)))
        .collect()
}

fn merged(old: Option<&Node>, change: &Node) -> Node {
    let Some(old) = old.filter(|old| is_mapping(old) && is_mapping(change)) else {
        return change.clone();
    };
    let mut all = additions(old, change);
    all.extend(
        entries(old)
            .iter()
            .map(|(key, value)| match own_entry(change, key) {
                Some((_, change)) => (key.clone(), merged(Some(value), change)),
                None => (key.clone(), value.clone()),
            }),
    );
    Node {
        tag: old.tag.clone(),
        ..unplaced(Value::Mapping(all))
    }
}

/// Whether two nodes mean the same, wherever and however they were written.
fn same(a: &Node, b: &Node) -> bool {
    let same_entry = |((key_a, a), (key_b, b)): (&(Node, Node), &(Node, Node))| {
        let same_name = key_a.as_str().is_some() && key_a.as_str() == key_b.as_str();
        (same_name || same(key_a, key_b)) && same(a, b)
    };
    a.tag == b.tag
        && match (&a.value, &b.value) {
            (Value::Scalar { .. }, Value::Scalar { .. }) => {
                a.as_str() == b.as_str()
                    && (a.is_null() || render::is_bare(a) == render::is_bare(b))
            }
            (Value::Sequence(a), Value::Sequence(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
            }
            (Value::Mapping(a), Value::Mapping(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(same_entry)
            }
            _ => false,
        }
}
