//! Enough of the shell's grammar to see which programs a line runs.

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

/// The simple commands of `line`, without their redirections. `value_of` knows some variables.
pub fn commands(line: &str, value_of: impl Fn(&str) -> Option<String>) -> Vec<Vec<Word>> {
    let mut split = Split::default();
    let (mut rest, mut quote) = (line, None);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match (next, quote) {
            (_, Some(open)) if next == open => quote = None,
            (_, Some('\'')) => split.word().text.push(next),
            ('\'' | '"', None) => {
                quote = Some(next);
                split.word();
            }
            ('\\', _) => {
                let escaped = rest.chars().next();
                rest = &rest[escaped.map_or(0, char::len_utf8)..];
                if let Some(escaped) = escaped.filter(|it| *it != '\n') {
                    split.word().text.push(escaped);
                }
            }
            ('$' | '`', _) => {
                let (name, after) = expansion(next, rest);
                let word = split.word();
                match name.and_then(&value_of) {
                    Some(value) => {
                        word.text += &value;
                        word.is_unquoted |= quote.is_none();
                    }
                    None => word.is_uncertain = true,
                }
                rest = after;
            }
            (_, Some(_)) => split.word().text.push(next),
            (' ' | '\t', None) => split.end_word(),
            (';' | '&' | '|' | '\n' | '(' | ')', None) => split.end_command(),
            ('#', None) if split.word.is_none() => rest = rest.trim_start_matches(|c| c != '\n'),
            // What follows a here-document's mark is not commands.
            ('<', None) if rest.starts_with('<') => break,
            ('<' | '>', None) => {
                rest = rest.trim_start_matches(['>', '&', '|']);
                split.word.take_if(|it| it.text.parse::<u8>().is_ok());
                split.end_word();
                split.is_redirecting = true;
            }
            (_, None) => {
                split.word().is_uncertain |= "*?~".contains(next);
                split.word().text.push(next);
            }
        }
    }
    split.end_command();
    split.commands
}

/// Reads past what follows a `$` or a backquote. Gives the variable's name, if that is all it is.
fn expansion(mark: char, rest: &str) -> (Option<&str>, &str) {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (open, close) = match rest.chars().next() {
        _ if mark == '`' => return (None, rest.split_once('`').unwrap_or_default().1),
        Some('{') => ('{', '}'),
        Some('(') => ('(', ')'),
        _ => {
            let (name, after) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
            return (Some(name), after);
        }
    };
    let mut depth = 0;
    let end = rest.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    });
    let Some(end) = end else { return (None, "") };
    let inner = &rest[1..end];
    let name = inner.split_once(":-").map_or(inner, |(name, _)| name);
    (Some(name).filter(|_| open == '{'), &rest[end + 1..])
}

#[derive(Default)]
struct Split {
    commands: Vec<Vec<Word>>,
    words: Vec<Word>,
    word: Option<Word>,
    is_redirecting: bool,
}

impl Split {
    fn word(&mut self) -> &mut Word {
        self.word.get_or_insert_default()
    }

    fn end_word(&mut self) {
        if let Some(word) = self.word.take()
            && !std::mem::take(&mut self.is_redirecting)
        {
            self.words.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.words.is_empty() {
            self.commands.push(std::mem::take(&mut self.words));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_is_cut_as_the_shell_cuts_it() {
        for (line, expected) in [
            (r#"a "$R/b c" '$R' ${R}/d\ e"#, "a,/r/b c,$R,/r/d e"),
            ("a 2>&1 >>log b && c|d; (e)", "a,b; c; d; e"),
            ("a $(b; (c)) `d` $X/y *.rs ${R:-x}", "a,?,?,?,?,/r"),
            ("a # b\nc <<E\nd\nE", "a; c"),
            ("a \"${", "a,?"),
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
}
