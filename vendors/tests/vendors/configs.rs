//! Reading and editing config files, and the agents' names.

use std::fs;

use rehearsal_support::Scratch;
use rehearsal_vendors::config::Config;
use rehearsal_vendors::{ALL, Layout, named, vendor};
use serde_json::{Value, json};

use crate::samples::{pick, value};

const WORDS: &[&str] = &["a", "model", "http://é/*", "*/", "\\", "\"//", ",]"];

fn read(name: &str, text: impl AsRef<[u8]>) -> Result<Config, String> {
    let dir = Scratch::new("config");
    fs::write(dir.path().join(name), text).unwrap();
    let read = Config::read(&dir.path().join(name));
    read.map(Option::unwrap).map_err(|error| error.to_string())
}

fn edited(name: &str, text: &str, change: impl FnOnce(&mut Value)) -> String {
    let mut config = read(name, text).unwrap();
    change(&mut config.value);
    let text = config.text(name.as_ref(), None).unwrap();
    assert_eq!(read(name, &text).unwrap().value, config.value, "{text}");
    text
}

#[test]
fn an_edit_keeps_the_order_the_comments_and_the_byte_order_mark() {
    let rules =
        r#""permission":{"git status":"allow", /* why */ "git *":"deny"},"agent":[{"z":1,"a":2}]"#;
    let text = format!("\u{feff}// mine\r\n{{{rules},}}");
    let text = edited("opencode.jsonc", &text, |it| it["added"] = true.into());
    let bare = |text: &str| text.replace(char::is_whitespace, "");
    let start = format!("\u{feff}// mine\r\n{{{rules},\"added\":true");
    assert!(bare(&text).starts_with(&bare(&start)), "{text}");
}

#[test]
fn an_edit_of_toml_keeps_its_comments_and_leaves_new_tables_open() {
    let text = "# mine\nz = 1\n[[hooks.Stop]]\ncommand = 'a' # why\n";
    let text = edited("config.toml", text, |it| {
        it["hooks"]["Stop"][0]["command"] = "b".into();
        it["projects"] = json!({"/a b": {"trust": true}});
        it["a"] = 2.into();
    });
    assert!(
        text.starts_with("# mine\nz = 1\na = 2\n") && text.contains("\"b\" # why"),
        "{text}"
    );
    read("config.toml", text + "[projects.other]\n").unwrap();
}

#[test]
fn comments_and_last_commas_change_no_value_and_any_value_can_be_added() {
    let mut rng = fastrand::Rng::with_seed(2);
    let comments = ["", " // \"é */", " /* // \" */", "/*\n,]*/", "\r"];
    for _ in 0..200 {
        let [old, new] = [(); 2].map(|()| value(&mut rng, WORDS, 3));
        let wanted = json!({"old": old});
        let line = |line: &str| {
            let comma = line.starts_with(' ') && !line.ends_with([',', '[', '{']);
            let comma = if comma { "," } else { "" };
            format!("{line}{comma}{}\n", pick(&mut rng, &comments))
        };
        let text: String = format!("{wanted:#}").lines().map(line).collect();
        assert_eq!(
            read("opencode.json", &text).unwrap().value,
            wanted,
            "{text}"
        );
        edited("opencode.json", &text, |it| it["new"] = new);
    }
}

#[test]
fn a_file_that_its_agent_would_not_read_gets_the_cause() {
    for (name, text, cause) in [
        ("hooks.json", &b"{\n// mine\n}"[..], "JSON has no comments"),
        ("hooks.json", b"{\"a\": 1,}", "trailing comma"),
        ("settings.json", b"{\"a\": 1,}", "Trailing commas"),
        ("settings.json", b"\xff\xfe{\0}\0", "UTF-16"),
        ("settings.json", b"[]", "not hold an object"),
    ] {
        let error = read(name, text).unwrap_err();
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
}

#[test]
fn every_name_of_an_agent_leads_to_it_and_to_its_layout() {
    for agent in ALL {
        for name in agent.names() {
            assert_eq!(named(name).unwrap().name, agent.name);
            let layout = name.parse::<Layout>().ok();
            assert_eq!(layout.is_some(), agent.name != "cursor-cli");
            assert!(layout.is_none_or(|layout| vendor(layout).name == agent.name));
        }
    }
}
