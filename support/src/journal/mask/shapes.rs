//! Secrets that nobody named, but whose shape gives them away.

use std::ops::Range;

use super::{MASKED, run_len};

const SHORTEST_KEY: usize = 16;
/// Ordinary words hold these too, so they count only at the start of one.
const WORD_STARTS: [&str; 4] = ["sk-", "AKIA", "ASIA", "eyJ"];
/// These count anywhere, as after a colour code or `%20`.
const PREFIXES: [&str; 21] = [
    "sk-ant-",
    "sk-proj-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghr_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xapp-",
    "AIza",
    "GOCSPX-",
    "ya29.",
    "pypi-AgE",
];
/// These also start the names of variables and functions. In a token, only letters and digits
/// follow them.
const AMBIGUOUS_STARTS: [&str; 4] = ["npm_", "hf_", "gsk_", "xai-"];
const SHORTEST_AMBIGUOUS: usize = 30;

/// `text` without tokens of well-known shapes, private keys, and the passwords of URLs.
pub(super) fn hide(text: String) -> String {
    [token, private_key, url_password]
        .into_iter()
        .fold(text, |text, next| {
            let (mut hidden, mut rest) = (String::new(), &*text);
            while let Some(secret) = next(rest) {
                hidden.extend([&rest[..secret.start], MASKED]);
                rest = &rest[secret.end..];
            }
            hidden + rest
        })
}

fn token(text: &str) -> Option<Range<usize>> {
    let mut end = 0;
    while end < text.len() {
        let start = end + run_len(&text[end..], false);
        end = start + run_len(&text[start..], true);
        if end - start >= SHORTEST_KEY {
            // The `n` of an escaped newline belongs to the gap.
            let start = start + usize::from(text[..start].ends_with('\\'));
            if let Some(at) = token_start(&text[start..end]) {
                return Some(start + at..end);
            }
        }
    }
    None
}

fn token_start(word: &str) -> Option<usize> {
    let is_random = |rest: &str| {
        rest.bytes().take_while(u8::is_ascii_alphanumeric).count() >= SHORTEST_AMBIGUOUS
    };
    if WORD_STARTS.iter().any(|start| word.starts_with(start))
        || (AMBIGUOUS_STARTS.iter()).any(|start| word.strip_prefix(start).is_some_and(is_random))
    {
        return Some(0);
    }
    // `highs_` and `task_test_` hold a prefix. The `m` of a colour code follows a digit.
    let ends_a_word = |before: &str| match before.as_bytes() {
        [.., b'0'..=b'9', b'm' | b'A'..=b'F'] => false,
        [.., last] => last.is_ascii_alphabetic(),
        [] => false,
    };
    let starts = PREFIXES.iter().filter_map(|prefix| word.find(prefix));
    starts
        .filter(|&at| word.len() - at >= SHORTEST_KEY && !ends_a_word(&word[..at]))
        .min()
}

fn private_key(text: &str) -> Option<Range<usize>> {
    const LABEL_END: &str = "PRIVATE KEY-----";
    const FOOTER: &str = "-----END ";
    text.match_indices(LABEL_END).find_map(|(at, _)| {
        let (before, start) = (&text[..at], at + LABEL_END.len());
        let (_, label) = before.rsplit_once("-----")?;
        label.strip_prefix("BEGIN ")?;
        Some(start..start + text[start..].find(FOOTER)?)
    })
}

fn url_password(text: &str) -> Option<Range<usize>> {
    text.match_indices(':').find_map(|(at, _)| {
        // Some writers of JSON escape each slash.
        let mut rest = &text[at + 1..];
        for _ in 0..2 {
            rest = rest.trim_start_matches('\\').strip_prefix('/')?;
        }
        let ends_authority = |c: char| c.is_whitespace() || "/\\\"<>".contains(c);
        let (credentials, _) = rest.split(ends_authority).next()?.rsplit_once('@')?;
        let (user, password) = credentials.split_once(':')?;
        let start = text.len() - rest.len() + user.len() + 1;
        (!password.is_empty()).then(|| start..start + password.len())
    })
}
