//! Hiding secrets in text that ends up in CI logs. Written out by hand, because `regex` would
//! double the build time of the smallest feature.

const MASKED: &str = "[masked]";
const KEY_PREFIXES: [&str; 8] = [
    "sk-",
    "ghp_",
    "gho_",
    "github_pat_",
    "AKIA",
    "ASIA",
    "AIza",
    "eyJ",
];
const SHORTEST_KEY: usize = 16;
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
const SCHEMES: [&str; 2] = ["bearer", "basic"];
/// Shorter values are flags and counts far more often than secrets.
const SHORTEST_VALUE: usize = 6;

/// Replaces each of `secrets`, each word shaped like a vendor's key, and each value that follows a
/// label such as `token=` or `"api_key": `.
pub(super) fn mask(text: &str, secrets: &[String]) -> String {
    let known = secrets.iter().filter(|secret| !secret.is_empty());
    let text = known.fold(text.to_owned(), |text, secret| hide(&text, secret));

    let mut masked = String::with_capacity(text.len());
    let mut rest = text.as_str();
    let mut previous = "";
    while let Some(start) = rest.find(is_word_char) {
        let (gap, from_word) = rest.split_at(start);
        // The `n` of an escaped newline belongs to the gap.
        let escape = usize::from(gap.ends_with('\\'));
        let (gap, from_word) = rest.split_at(rest.len() - from_word.len() + escape);
        let mut len = from_word
            .find(|c| !is_word_char(c))
            .unwrap_or(from_word.len());
        let word = &from_word[..len];
        let labelled = is_label(previous, gap) && !is_scheme(word);
        let value_len = || from_word.find(ends_value).unwrap_or(from_word.len());
        masked.push_str(gap);
        if labelled && value_len() >= SHORTEST_VALUE {
            len = value_len();
            masked.push_str(MASKED);
        } else if len >= SHORTEST_KEY && KEY_PREFIXES.iter().any(|key| word.starts_with(key)) {
            masked.push_str(MASKED);
        } else {
            masked.push_str(word);
        }
        (previous, rest) = from_word.split_at(len);
    }
    masked + rest
}

/// A short secret is hidden only where it stands alone: it is part of too many other words.
fn hide(text: &str, secret: &str) -> String {
    let (mut hidden, mut from) = (String::with_capacity(text.len()), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let is_in_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= SHORTEST_VALUE || !is_in_word {
            hidden.extend([&text[from..start], MASKED]);
            from = end;
        }
    }
    hidden + &text[from..]
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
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
    assigns && names_a_secret(word)
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    LABELS.iter().any(|label| name.ends_with(label))
}

pub(super) fn is_secret(name: &str, value: &str) -> bool {
    value.len() >= SHORTEST_VALUE && names_a_secret(name)
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn secrets_go_and_the_rest_stays() {
        let secrets = ["hunter2".to_owned(), String::new()];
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
            assert_eq!(mask(text, &secrets), expected);
        }
    }

    #[test]
    fn text_without_a_label_or_key_is_unchanged() {
        let pieces = [
            "\\", "n", "é", " ", "=", ":", "\"", "abcdefgh", ".", "😀", "\n",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let text: String = (0..12).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert_eq!(mask(&text, &[]), text);
        }
    }
}
