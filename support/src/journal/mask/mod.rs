//! Hiding secrets in text that ends up in CI logs. Written out by hand, because `regex` would
//! double the build time of the smallest feature.

mod escaped;
mod shapes;

use std::ffi::OsStr;

/// What stands in place of a secret.
pub const MASKED: &str = "[masked]";
const LABELS: [&str; 9] = [
    "token",
    "secret",
    "password",
    "apikey",
    "api_key",
    "api-key",
    "access_key",
    "private_key",
    "authorization",
];
/// A variable is secret if a word of its name ends in one of these.
const NAME_ENDINGS: [&str; 15] = [
    "KEY",
    "KEYS",
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASS",
    "PASSWD",
    "PASSWORD",
    "PASSPHRASE",
    "PAT",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
];
const SCHEMES: [&str; 2] = ["bearer", "basic"];
/// Shorter values are flags and counts far more often than secrets.
const SHORTEST_VALUE: usize = 6;
/// A line of a secret that is shorter than this is mostly punctuation.
const SHORTEST_LINE: usize = 16;

/// Values that are known to be secret. The longest come first, since one may hold another.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Those in this process's variables.
    pub fn of_environment() -> Self {
        let mut secrets = Self::default();
        secrets.add_variables(std::env::vars_os());
        secrets
    }

    /// Adds one value. Its longer lines count on their own too, since output is often cut at lines.
    pub fn add(&mut self, secret: impl Into<String>) {
        let secret = secret.into();
        let lines = secret.lines().map(str::trim);
        let lines = lines.filter(|line| line.len() >= SHORTEST_LINE);
        for part in [secret.trim()].into_iter().chain(lines) {
            if !part.is_empty() && !self.0.iter().any(|known| known == part) {
                let place = self.0.partition_point(|other| other.len() > part.len());
                self.0.insert(place, part.to_owned());
            }
        }
    }

    /// Adds the values of those variables whose names say that they are secret.
    pub fn add_variables(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) {
        for (name, value) in variables {
            let (name, value) = (name.as_ref(), value.as_ref());
            if value.len() >= SHORTEST_VALUE && is_secret_name(&name.to_string_lossy()) {
                self.add(value.to_string_lossy());
            }
        }
    }

    /// `text` without these values, however they are escaped, and without tokens of well-known
    /// shapes, private keys and the passwords of URLs.
    pub fn hidden(&self, text: &str) -> String {
        let hide = |text: String, secret: &String| {
            if secret.len() < SHORTEST_VALUE {
                hide_word(&text, secret)
            } else {
                hide_cut(escaped::hide(&text, secret).unwrap_or(text), secret)
            }
        };
        shapes::hide(self.0.iter().fold(text.to_owned(), hide))
    }

    /// As [`hidden`](Self::hidden), and also without each value that follows a label such as
    /// `token=` or `"api_key": `.
    pub fn masked(&self, text: &str) -> String {
        hide_labelled(&self.hidden(text))
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Secrets({})", self.0.len())
    }
}

/// Whether a variable of this name is taken to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| NAME_ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

fn hide_labelled(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let (mut previous, mut rest) = ("", text);
    loop {
        let start = run_len(rest, false);
        if start == rest.len() {
            return masked + rest;
        }
        // The `n` of an escaped newline belongs to the gap.
        let escape = usize::from(rest[..start].ends_with('\\'));
        let (gap, from_word) = rest.split_at(start + escape);
        let mut len = run_len(from_word, true);
        let word = &from_word[..len];
        let labelled = is_label(previous, gap) && !is_scheme(word);
        let value_len = || from_word.find(ends_value).unwrap_or(from_word.len());
        masked.push_str(gap);
        if labelled && value_len() >= SHORTEST_VALUE {
            len = value_len();
            masked.push_str(MASKED);
        } else {
            masked.push_str(word);
        }
        (previous, rest) = from_word.split_at(len);
    }
}

/// How many bytes at the start of `text` are part of a word, or are not. It is a bare loop because
/// users build this unoptimised, where each layer of an iterator is a call.
fn run_len(text: &str, of_word: bool) -> usize {
    let (bytes, end, mut len) = (text.as_bytes(), text.len(), 0);
    while len < end
        && of_word
            == matches!(bytes[len], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'.')
    {
        len += 1;
    }
    len
}

/// Hides the start of a secret that an excerpt has cut short.
fn hide_cut(text: String, secret: &str) -> String {
    if !text.contains('…') {
        return text;
    }
    let hide = |piece: &str| {
        // A quoted excerpt closes its quotes before the mark.
        let kept = piece.strip_suffix('…')?.trim_end_matches('"');
        let mut starts = (SHORTEST_VALUE..secret.len())
            .rev()
            .filter_map(|len| secret.get(..len));
        let before = starts.find_map(|start| kept.strip_suffix(start))?;
        Some([before, MASKED, &piece[kept.len()..]].concat())
    };
    (text.split_inclusive('…'))
        .map(|piece| hide(piece).unwrap_or_else(|| piece.into()))
        .collect()
}

/// A short secret is hidden only where it stands alone: it is part of too many other words.
fn hide_word(text: &str, secret: &str) -> String {
    let (mut hidden, mut from) = (String::with_capacity(text.len()), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let is_in_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if !is_in_word {
            hidden.extend([&text[from..start], MASKED]);
            from = end;
        }
    }
    hidden + &text[from..]
}

fn ends_value(c: char) -> bool {
    c.is_whitespace() || "\"'\\,;&}".contains(c)
}

fn is_scheme(word: &str) -> bool {
    SCHEMES
        .iter()
        .any(|scheme| word.eq_ignore_ascii_case(scheme))
}

fn is_label(word: &str, gap: &str) -> bool {
    if gap == " " {
        return word.eq_ignore_ascii_case("bearer") || word == "Basic";
    }
    let assigns = matches!(gap.trim_matches([' ', '"', '\'', '\\']), ":" | "=");
    assigns && is_secret_label(word)
}

fn is_secret_label(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    LABELS.iter().any(|label| name.ends_with(label))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_rest_stays() {
        let mut secrets = Secrets::default();
        secrets.add("hunter2");
        secrets.add("");
        for (text, expected) in [
            (
                "said hunter2 twice: hunter2",
                "said [masked] twice: [masked]",
            ),
            ("key sk-ant-api03-ABCDEFGHIJKLMNOP!", "key [masked]!"),
            (r"a\nsk-ant-api03-ABCDEFGHIJKLMNOP", r"a\n[masked]"),
            ("MY_API_KEY=ab/cd+ef== next", "MY_API_KEY=[masked] next"),
            (r#"{"token": "0123456789"}"#, r#"{"token": "[masked]"}"#),
            (
                r#"{\"token\":\"0123456789\"}"#,
                r#"{\"token\":\"[masked]\"}"#,
            ),
            (
                "Authorization: Bearer abc.def.ghi",
                "Authorization: Bearer [masked]",
            ),
            (
                "input_tokens: 1234567, token: 7",
                "input_tokens: 1234567, token: 7",
            ),
            (
                "the token expired; sk-short; 日本語",
                "the token expired; sk-short; 日本語",
            ),
        ] {
            assert_eq!(secrets.masked(text), expected);
        }
    }

    #[test]
    fn a_shape_gives_a_secret_away_and_its_look_alikes_stay() {
        let random = "0aB".repeat(12);
        for (text, expected) in [
            (
                "postgres://u:p@ss@db/x y@z",
                "postgres://u:[masked]@db/x y@z",
            ),
            (r"redis:\/\/:pw@db", r"redis:\/\/:[masked]@db"),
            ("\x1b[31mghs_RANDOM\x1b[0m", "\x1b[31m[masked]\x1b[0m"),
            ("a%20glpat-RANDOM&b", "a%20[masked]&b"),
            ("npm_RANDOM xoxb-1-RANDOM", "[masked] [masked]"),
            (
                r"-----BEGIN EC PRIVATE KEY-----\nRANDOM\n-----END EC PRIVATE KEY-----",
                "-----BEGIN EC PRIVATE KEY-----[masked]-----END EC PRIVATE KEY-----",
            ),
        ] {
            let text = text.replace("RANDOM", &random);
            assert_eq!(Secrets::default().hidden(&text), expected);
        }
        let plain = "ssh://git@host:22/x http://host:80/a@b npm_config_user_agent_and_more_words \
            task_test_of_a_long_name highs_and_lows_of_the_day risk-assessment-of-the-year";
        assert_eq!(Secrets::default().hidden(plain), plain);
    }

    #[test]
    fn the_start_of_a_secret_that_was_cut_is_hidden_too() {
        let mut secrets = Secrets::default();
        secrets.add("open-sésame");
        let hidden = secrets.hidden("a open-sés… \"b open-s\"… open… open-sés");
        assert_eq!(hidden, "a [masked]… \"b [masked]\"… open… open-sés");
    }

    #[test]
    fn one_line_of_a_secret_is_hidden_too() {
        let mut secrets = Secrets::default();
        secrets.add("the first long line\nthe second long line\n}\n");
        assert_eq!(secrets.hidden("> the second long line }"), "> [masked] }");
    }

    #[test]
    fn text_without_a_label_or_key_is_unchanged() {
        let pieces = [
            "\\", "n", "é", " ", "=", ":", "\"", "abcdefgh", ".", "😀", "\n",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let text: String = (0..12).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert_eq!(Secrets::default().masked(&text), text);
        }
    }

    #[test]
    fn no_text_panics_or_keeps_a_known_secret() {
        let pieces = [
            "\\",
            "é",
            " ",
            "=",
            ":",
            "\"",
            "😀",
            "token",
            "Bearer",
            "sk-",
            "0123456789",
            "sésame",
            "sés",
            "ame",
        ];
        let mut secrets = Secrets::default();
        secrets.add("sésame");
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let text: String = (0..12).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            if !text.contains("sk-") {
                assert_eq!(secrets.hidden(&text), text.replace("sésame", MASKED));
            }
            assert!(!secrets.masked(&text).contains("sésame"), "{text:?}");
        }
    }

    #[test]
    fn a_value_or_key_one_byte_too_short_stays() {
        let mut secrets = Secrets::default();
        secrets.add_variables([
            ("STRIPE_KEY", "abcde"),
            ("db_pass_2", "uvwxyz"),
            ("PATH", "/usr/bin"),
        ]);
        assert_eq!(
            secrets.hidden("abcde uvwxyz /usr/bin"),
            "abcde [masked] /usr/bin"
        );
        assert_eq!(
            secrets.masked("token=12345 token=123456 sk-456789012345 sk-4567890123456"),
            "token=12345 token=[masked] sk-456789012345 [masked]"
        );
    }
}
