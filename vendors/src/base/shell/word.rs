//! A word's pieces. The parser finds its expansions, but leaves the quotes in the text between them.

use rable::{Node, NodeKind};

use super::parse;

/// A piece of a word. Each flag says whether it is in quotes.
pub(crate) enum Piece<'n> {
    Text(String, bool),
    /// A variable, perhaps with a default.
    Variable(&'n str, bool),
    /// What these commands print.
    Output(Vec<Node>, bool),
    /// Any other expansion.
    Other(&'n NodeKind),
}

pub(crate) fn pieces(word: &Node) -> Vec<Piece<'_>> {
    let NodeKind::Word { parts, .. } = &word.kind else {
        return vec![Piece::Other(&word.kind)];
    };
    let (mut pieces, mut quote) = (Vec::new(), None);
    for Node { kind, .. } in parts {
        match kind {
            NodeKind::WordLiteral { value } => {
                if unquote(value, &mut quote, &mut pieces).is_none() {
                    pieces.push(Piece::Other(kind));
                    break;
                }
            }
            NodeKind::ParamExpansion { param, op, .. }
                if op.as_ref().is_none_or(|it| it == ":-") =>
            {
                pieces.push(Piece::Variable(param, quote.is_some()));
            }
            NodeKind::CommandSubstitution { command, .. } => {
                pieces.push(Piece::Output(vec![(**command).clone()], quote.is_some()));
            }
            other => pieces.push(Piece::Other(other)),
        }
    }
    pieces
}

/// Gives up at a substitution that it cannot read.
fn unquote(text: &str, quote: &mut Option<char>, pieces: &mut Vec<Piece<'_>>) -> Option<()> {
    let mut rest = text.chars();
    while let Some(next) = rest.next() {
        let (literal, is_quoted) = match (next, *quote) {
            (_, Some(open)) if next == open => {
                *quote = None;
                continue;
            }
            (_, Some('\'')) => (next, true),
            ('\'' | '"', None) => {
                *quote = Some(next);
                continue;
            }
            ('\\', Some(_)) if !rest.as_str().starts_with(['$', '`', '"', '\\', '\n']) => {
                (next, true)
            }
            ('\\', _) => match rest.next() {
                Some('\n') | None => continue,
                Some(escaped) => (escaped, true),
            },
            ('`', _) => {
                let (inner, after) = rest.as_str().split_once('`')?;
                pieces.push(Piece::Output(parse(inner)?.ok()?, quote.is_some()));
                rest = after.chars();
                continue;
            }
            // The parser leaves one as text if it is deep inside others.
            ('$', _) if rest.as_str().starts_with('(') => return None,
            _ => (next, quote.is_some()),
        };
        match pieces.last_mut() {
            Some(Piece::Text(text, was_quoted)) if *was_quoted == is_quoted => text.push(literal),
            _ => pieces.push(Piece::Text(literal.into(), is_quoted)),
        }
    }
    Some(())
}
