//! What a parsed tree does not say about its text: aliases, anchors, punctuation and comments.

use std::ops::Range;

use rehearsal_wire::yaml::{Node, Value};

const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];
const BREAKS: [char; 2] = ['\r', '\n'];

/// A text that has been parsed, and so is well formed.
#[derive(Clone, Copy)]
pub(super) struct Source<'t>(pub(super) &'t str);

impl<'t> Source<'t> {
    /// The name in `*name`, if that is how the node was written.
    pub(super) fn alias(self, node: &Node) -> Option<&'t str> {
        let name = self.0.get(node.span.clone())?.strip_prefix('*')?;
        // A block mapping whose first key is an alias starts with `*` too.
        (!name.contains(BLANKS)).then_some(name)
    }

    /// The name in `&name` where the node starts.
    pub(super) fn anchor(self, node: &Node) -> Option<&'t str> {
        let (properties, _) = self.properties(node);
        properties
            .into_iter()
            .find_map(|word| word.strip_prefix('&'))
    }

    /// The offset of a mapping's `{`, if it has one.
    pub(super) fn brace(self, mapping: &Node) -> Option<usize> {
        let (_, content) = self.properties(mapping);
        self.0[content..].starts_with('{').then_some(content)
    }

    /// The offset just past the `:` that follows a key. `{key}` has none.
    pub(super) fn after_colon(self, key: &Node) -> Option<usize> {
        let next = self.skip_blanks(self.scalar_end(key));
        self.0[next..].starts_with(':').then_some(next + 1)
    }

    /// Calls `visit` on the node and on all that is written inside it, in the order of the text.
    pub(super) fn walk<'n>(self, node: &'n Node, visit: &mut impl FnMut(&'n Node)) {
        visit(node);
        match &node.value {
            _ if self.alias(node).is_some() => {}
            Value::Scalar { .. } => {}
            Value::Sequence(items) => items.iter().for_each(|item| self.walk(item, visit)),
            Value::Mapping(entries) => {
                for (key, value) in entries {
                    self.walk(key, visit);
                    self.walk(value, visit);
                }
            }
        }
    }

    /// What is left of `region` once `value`, which lies in it, is gone: its comments, each on the
    /// line that it had, and the white space that leads up to whatever comes next.
    pub(super) fn leftovers(self, region: Range<usize>, value: &Node) -> String {
        let mut gaps = Vec::new();
        let mut from = region.start;
        self.walk(value, &mut |node| {
            // Only a scalar that is quoted or a block can hold what looks like a comment.
            if matches!(node.value, Value::Scalar { plain: false, .. })
                && self.alias(node).is_none()
            {
                let (_, content) = self.properties(node);
                let is_block = self.0[content..].starts_with(['|', '>']);
                gaps.push(
                    from..if is_block {
                        self.line_end(content)
                    } else {
                        content
                    },
                );
                from = self.scalar_end(node).max(gaps[gaps.len() - 1].end);
            }
        });
        gaps.push(from..region.end);

        let mut kept = String::new();
        for comment in gaps.into_iter().flat_map(|gap| self.comments(gap)) {
            let before = &self.0[region.start..comment.start];
            let blanks = &before[before.trim_end_matches(BLANKS).len()..];
            if blanks.contains(BREAKS) {
                kept.push_str(blanks);
            } else if self.line_start(comment.start) > region.start {
                kept.extend([self.newline(), self.indent(comment.start)]);
            } else {
                kept.push(' ');
            }
            kept.push_str(&self.0[comment]);
        }
        let text = &self.0[region.clone()];
        let tail = &text[text.trim_end_matches(BLANKS).len()..];
        let rest_of_line = &self.0[region.end..self.line_end(region.end)];
        if !kept.is_empty() && !tail.contains(BREAKS) && !rest_of_line.is_empty() {
            kept.extend([self.newline(), self.indent(region.end), " "]);
        }
        kept + tail
    }

    /// The start of the line that holds `at`, or of the comment lines directly above it.
    pub(super) fn above_comments(self, at: usize) -> usize {
        let mut start = self.line_start(at);
        while let Some(above) = self.0[..start].strip_suffix(self.newline()) {
            let line = self.line_start(above.len());
            if !above[line..].trim_start().starts_with('#') {
                break;
            }
            start = line;
        }
        start
    }

    /// The spaces that start the line which holds `at`.
    pub(super) fn indent(self, at: usize) -> &'t str {
        let line = &self.0[self.line_start(at)..];
        &line[..line.len() - line.trim_start_matches(' ').len()]
    }

    /// The line ending that the text uses first.
    pub(super) fn newline(self) -> &'static str {
        match self.0.as_bytes()[self.line_end(0)..] {
            [b'\r', b'\n', ..] => "\r\n",
            [b'\r', ..] => "\r",
            _ => "\n",
        }
    }

    /// The parser's span of a quoted scalar runs on over the comment after it.
    pub(super) fn scalar_end(self, scalar: &Node) -> usize {
        let (_, content) = self.properties(scalar);
        let bytes = &self.0.as_bytes()[..scalar.span.end];
        if let Some(&quote @ (b'"' | b'\'')) = bytes.get(content) {
            let mut at = content + 1;
            while let Some(rest) = bytes.get(at..) {
                match (quote, rest) {
                    (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => at += 2,
                    (_, [byte, ..]) if *byte == quote => return at + 1,
                    _ => at += 1,
                }
            }
        }
        self.0[..scalar.span.end].trim_end_matches(BLANKS).len()
    }

    /// A node's anchor and tag, and the offset of what follows them.
    fn properties(self, node: &Node) -> (Vec<&'t str>, usize) {
        let (mut words, mut at) = (Vec::new(), node.span.start);
        while at < node.span.end && self.0[at..].starts_with(['&', '!']) {
            let rest = &self.0[at..node.span.end];
            let word = rest.split(BLANKS).next().unwrap_or(rest);
            // An anchor may touch the bracket that follows it; a tag may hold one.
            let word = match word.find(['[', '{']) {
                Some(bracket) if word.starts_with('&') => &word[..bracket],
                _ => word,
            };
            words.push(word);
            at = self.skip_blanks(at + word.len());
        }
        (words, at)
    }

    fn comments(self, gap: Range<usize>) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for (distance, _) in self.0.get(gap.clone()).unwrap_or("").match_indices('#') {
            let at = gap.start + distance;
            if self.0[..at].ends_with(BLANKS) && found.last().is_none_or(|last| last.end <= at) {
                found.push(at..self.0[..self.line_end(at)].trim_end_matches(BLANKS).len());
            }
        }
        found
    }

    fn skip_blanks(self, mut at: usize) -> usize {
        loop {
            at = self.0.len() - self.0[at..].trim_start_matches(BLANKS).len();
            if !self.0[at..].starts_with('#') {
                return at;
            }
            at = self.line_end(at);
        }
    }

    fn line_start(self, at: usize) -> usize {
        let after_bom = self.0.len() - self.0.trim_start_matches('\u{feff}').len();
        self.0[..at]
            .rfind(BREAKS)
            .map_or(after_bom.min(at), |end| end + 1)
    }

    fn line_end(self, at: usize) -> usize {
        self.0[at..]
            .find(BREAKS)
            .map_or(self.0.len(), |length| at + length)
    }
}
