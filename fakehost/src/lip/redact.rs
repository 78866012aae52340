//! What the real host does to the text of a plugin's errors and warnings.

use std::sync::LazyLock;

use regex::Regex;

const MARKER: &str = "[redacted]";
const MAX_BYTES: usize = 256;

/// Each shape has one of these, in some case. Compiling the shapes is slow in a debug build, and
/// holds up every host of the process.
const CUES: &str =
    "key github_pat_ ghp_ sk- akia asia eyj bearer secret password token authorization";

/// The order matters: a later shape may swallow the marker of an earlier one.
static SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let (word, alnum, edge) = ("[[:word:]-]", "[[:alnum:]]", r"(?-u:\b)");
    let (space, solid) = (r"[ \t\r\n]", r"[^ \t\r\n]");
    let pem = |end: &str| format!("-----{end} ((RSA|EC|OPENSSH) )?PRIVATE KEY-----");
    let labels =
        "(api|(secret[-_]?)?access)[-_]?key|client[-_]?secret|password|token|authorization";
    let shapes = [
        format!("(?is){}.*?{}", pem("BEGIN"), pem("END")),
        "(?i)github_pat_[[:word:]]{20,}".to_owned(),
        format!("(?i)ghp_{alnum}{{20,}}"),
        format!("(?i)sk-or-{word}{{8,}}"),
        format!("(?i)sk-ant-{word}{{8,}}"),
        format!("(?i)sk-(live|proj|test)-{word}{{8,}}"),
        format!("(?i){edge}sk-{alnum}{{20,}}"),
        format!("{edge}A[KS]IA[[:upper:][:digit:]]{{16}}{edge}"),
        format!(r"(eyJ{word}+\.){{2}}{word}+"),
        format!("(?i)bearer{space}+[[:word:].~+/-]+=*"),
        format!("(?i)({labels}){space}*[:=]{space}*{solid}+"),
    ];
    let compile = |shape: &String| Regex::new(shape).expect("the shapes are valid");
    shapes.iter().map(compile).collect()
});

/// Also says whether it held anything shaped like a secret.
pub(super) fn redact(text: &str) -> (String, bool) {
    let is_dropped = |c: char| c.is_ascii_control() && !matches!(c, '\t' | '\r' | '\n');
    let (mut text, mut had_secret) = (text.replace(is_dropped, ""), false);
    let lower = text.to_ascii_lowercase();
    let may_have_one = !text.is_ascii() || CUES.split(' ').any(|cue| lower.contains(cue));
    for shape in if may_have_one { &SHAPES[..] } else { &[] } {
        had_secret |= shape.is_match(&text);
        text = shape.replace_all(&text, MARKER).into_owned();
    }
    text.truncate(text.floor_char_boundary(MAX_BYTES));
    (text, had_secret)
}
