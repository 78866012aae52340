//! Which programs a shell line runs, told without running it.

mod tree;
mod word;

use rable::{Node, NodeKind};
pub(crate) use tree::{children, parse, redirects};
pub(crate) use word::{Piece, pieces};

/// One word, with its quotes removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    /// With the known variables filled in.
    pub text: String,
    /// Some of it is known only when it runs.
    pub is_uncertain: bool,
    /// A known variable in it stands outside quotes.
    pub is_unquoted: bool,
}

/// The simple commands of `line`, without their redirections, and none if it does not parse. Each
/// `[[` and `case` counts as a command `[` or `case`. `value_of` knows some variables.
pub fn commands(line: &str, value_of: impl Fn(&str) -> Option<String>) -> Vec<Vec<Word>> {
    let nodes = parse(line).and_then(Result::ok).unwrap_or_default();
    let (mut commands, mut functions) = (Vec::new(), Vec::new());
    let mut left = Vec::from_iter(nodes.iter().rev());
    let keyword = |text: &str| {
        vec![Word {
            text: text.into(),
            ..Word::default()
        }]
    };
    while let Some(node) = left.pop() {
        match &node.kind {
            NodeKind::Command {
                assignments, words, ..
            } => {
                let all = assignments.iter().chain(words);
                let all = Vec::from_iter(all.map(|it| filled(it, &value_of)));
                let program = all.get(assignments.len());
                if !all.is_empty() && program.is_none_or(|it| !functions.contains(&&it.text)) {
                    commands.push(all);
                }
            }
            NodeKind::ConditionalExpr { .. } => commands.push(keyword("[")),
            NodeKind::Case { .. } => commands.push(keyword("case")),
            NodeKind::Function { name, .. } => functions.push(name),
            _ => {}
        }
        left.extend(children(node).into_iter().rev());
    }
    commands
}

/// Why no shell can read `line`, if that is sure.
pub fn syntax_error(line: &str) -> Option<String> {
    parse(line)?.err()
}

fn filled(node: &Node, value_of: impl Fn(&str) -> Option<String>) -> Word {
    let mut word = Word::default();
    for piece in pieces(node) {
        match piece {
            Piece::Text(text, is_quoted) => {
                word.is_uncertain |= !is_quoted && text.contains(['*', '?', '~']);
                word.text += &text;
            }
            Piece::Variable(name, is_quoted) => match value_of(name) {
                Some(value) => {
                    word.text += &value;
                    word.is_unquoted |= !is_quoted;
                }
                None => word.is_uncertain = true,
            },
            Piece::Output(..) | Piece::Other(_) => word.is_uncertain = true,
        }
    }
    word
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn a_line_is_cut_as_the_shell_cuts_it() {
        for (line, expected) in [
            (r#"a "$R/b c" '$R' ${R}/d\ e"#, "a,/r/b c,$R,/r/d e"),
            ("a 2>&1 >>log b && c|d; (e)", "a,b; c; d; e"),
            ("a $(b; (c)) `d` $X/y *.rs ${R:-x}", "a,?,?,?,?,/r"),
            ("a # b\nc <<E\nd\nE\ne", "a; c; e"),
            ("if [[ -f a ]]; then A=$R b; fi", "[; A=/r,b"),
            ("f() { a; }; for x in y; do f; done", "a"),
            (r#"a "é\"\b$R'" '' "`b "$R"`""#, r#"a,é"\b/r',,?"#),
            ("a \"${", ""),
        ] {
            let commands = super::commands(line, |name| (name == "R").then(|| "/r".into()));
            let shown = |word: &super::Word| {
                if word.is_uncertain {
                    "?".to_owned()
                } else {
                    word.text.clone()
                }
            };
            let commands = commands
                .iter()
                .map(|words| Vec::from_iter(words.iter().map(shown)));
            let commands = Vec::from_iter(commands.map(|words| words.join(",")));
            assert_eq!(commands.join("; "), expected, "{line}");
        }
    }

    #[test]
    fn a_syntax_error_is_one_for_bash_too() {
        for (line, is_wrong) in [
            ("a \"b", true),
            ("a 'b", true),
            ("a $(b", true),
            ("a )", true),
            ("a &&", true),
            ("if a; b; fi", true),
            ("a ${user_config.b} ${/} \"${c:-\"d\"}\"", false),
            ("case $(a) in (b|c) d ;; *) ;; esac", false),
            ("a <<-E\n\t'\n\tE\nb", false),
            ("[[ $a =~ ^(b|c)$ ]] && d >&2 || ! e", false),
            ("a | while read -r b; do c \"$b\" & done; wait", false),
            ("", false),
        ] {
            let bash = Command::new("bash").args(["-n", "-c", line]).output();
            assert_eq!(!bash.unwrap().status.success(), is_wrong, "{line}");
            assert_eq!(super::syntax_error(line).is_some(), is_wrong, "{line}");
        }
    }

    #[test]
    fn a_line_that_nests_without_end_is_not_judged() {
        for (open, close) in [("( ", " )"), ("if a; then ", "; fi"), ("a $(", ")")] {
            let line = format!("{}a{}", open.repeat(5000), close.repeat(5000));
            assert_eq!(super::syntax_error(&line), None, "{open}");
            assert!(super::commands(&line, |_| None).is_empty());
        }
    }
}
