//! Words and variables as a shell has them.

/// One word for a POSIX shell.
pub fn quoted(word: &str) -> String {
    let quoted = shlex::Quoter::new().allow_nul(true).quote(word);
    quoted.expect("only a NUL is refused").into_owned()
}

/// Replaces each `${NAME}` and `${NAME:-default}`. One that has no value stays as it is.
pub fn expand(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inner, after)) = after.split_once('}')
    {
        let value = match inner.split_once(":-") {
            Some((name, default)) => value_of(name).or(Some(default.into())),
            None => value_of(inner),
        };
        expanded += before;
        expanded += &value.unwrap_or_else(|| format!("${{{inner}}}"));
        rest = after;
    }
    expanded + rest
}
