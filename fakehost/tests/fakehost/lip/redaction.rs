//! The text of errors and warnings. The keys here are made up.

use rehearsal_fakeplugin::lip::Reply;
use rehearsal_wire::lip::Event;

use super::{ask, replying, spawn};

fn cases() -> Vec<(String, String)> {
    let (long, short) = ("a1".repeat(10), "a1".repeat(9) + "a");
    let pem = |kind: &str| {
        format!("-----BEGIN {kind}PRIVATE KEY-----\nAA\n-----END {kind}PRIVATE KEY-----")
    };
    let secrets = [
        pem(""),
        pem("openssh "),
        format!("github_pat_{short}_"),
        format!("GHP_{long}"),
        "sk-or-ab_d-fgh".into(),
        "sk-ant-abcdefgh".into(),
        "sk-proj-abcdefgh".into(),
        format!("sk-{long}"),
        "ASIA0123456789ABCDEF".into(),
        "eyJa.eyJb.c-d".into(),
        "BEARER\ta-._~+/b==".into(),
        "Secret-Access_Key = a,b".into(),
        "clientsecret:\nx".into(),
        "pass\u{1b}word=x".into(),
    ];
    let harmless = [
        pem("DSA "),
        format!("ghp_{short}"),
        "sk-ant-abcdefg".into(),
        format!("task-{long}"),
        "AKIA0123456789ABCDEFG".into(),
        "akia0123456789abcdef".into(),
        "eyja.eyjb.c".into(),
        "tokens: 5\t\r\n\u{85}".into(),
    ];
    let mut cases = Vec::from(secrets.map(|text| (format!("a {text} b"), "a [redacted] b".into())));
    cases.extend(harmless.map(|text| (text.clone(), text)));
    let padding = "x".repeat(250);
    cases.extend([
        ("\0a\u{7f}b".into(), "ab".into()),
        ("é".repeat(129), "é".repeat(128)),
        (
            format!("a{}", "é".repeat(128)),
            format!("a{}", "é".repeat(127)),
        ),
        (format!("{padding} sk-{long}"), format!("{padding} [reda")),
    ]);
    cases
}

#[test]
fn secrets_and_control_characters_go_before_the_text_is_cut() {
    let (sent, shown): (Vec<_>, Vec<_>) = cases().into_iter().unzip();
    let backend = replying(Reply::new().events(sent.into_iter().map(Event::Warning)));
    let host = spawn(&backend);
    let events = ask(&host).unwrap().events;
    assert!(super::violated(&host).contains(&"lip.no_secrets"));
    assert_eq!(
        events,
        Vec::from_iter(shown.into_iter().map(Event::Warning))
    );
}
