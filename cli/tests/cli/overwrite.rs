//! What `--report` and `--junit` may replace.

use std::fs::{self, File};

use rehearsal_support::Scratch;

use crate::rehearsal;

fn run(dir: &Scratch, line: &str) -> (Option<i32>, String) {
    let mut command = rehearsal();
    let output = command.current_dir(dir).args(line.split(' ')).output();
    let output = output.unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    (output.status.code(), stderr)
}

#[test]
fn no_command_replaces_what_it_may_read() {
    let dir = Scratch::new("cli");
    fs::create_dir(dir.path().join("plugin")).unwrap();
    let files = [
        ("script.yaml", "- text: precious"),
        ("known.json", "[]"),
        ("plugin/hooks.json", r#"{"hooks": {}}"#),
        ("server.py", "print()"),
    ];
    for (name, text) in files {
        fs::write(dir.path().join(name), text).unwrap();
    }
    std::os::unix::fs::symlink("script.yaml", dir.path().join("link")).unwrap();
    let (named, other) = ("an input of this run", "something other than a report");
    for (line, why) in [
        ("model --script script.yaml --report link -- true", named),
        ("model --script absent --report ./absent -- true", named),
        (
            "agent claude --script link --prompt Go --report script.yaml",
            named,
        ),
        (
            "check plugin --known-failures known.json --junit known.json",
            named,
        ),
        ("check plugin --report plugin/hooks.json", other),
        (
            "check --protocol mcp --junit server.py -- python3 -m server",
            other,
        ),
        (
            "hook Stop --plugin plugin --report plugin/hooks.json",
            other,
        ),
        ("inbox --report server.py -- python3 server.py", other),
        ("plugin --protocol mcp --report known.json", other),
        (
            "check plugin --junit both --report ./both",
            "another output",
        ),
    ] {
        let (code, stderr) = run(&dir, line);
        assert!(code == Some(2) && stderr.contains(why), "{line}: {stderr}");
    }
    for (name, text) in files {
        assert_eq!(fs::read_to_string(dir.path().join(name)).unwrap(), text);
    }
    assert!(!dir.path().join("absent").exists());
}

#[test]
fn any_report_replaces_an_earlier_one_even_if_that_was_cut_short() {
    let dir = Scratch::new("cli");
    let path = dir.path().join("out");
    let mut earlier = r#"{"error": null, "requests": [{"bo"#.to_owned();
    fs::write(&path, &earlier).unwrap();
    fs::write(dir.path().join("script.yaml"), "[]").unwrap();
    for line in [
        "inbox --report out -- true",
        "model --script script.yaml --report out -- true",
        "hook Stop --report out -- true",
        "plugin --protocol mcp --report out",
        "check absent --report out",
        "check absent --junit out",
        "agent nobody --prompt Go --report out",
        "inbox --report out -- true",
    ] {
        let (_, stderr) = run(&dir, line);
        let now = fs::read_to_string(&path).unwrap();
        assert_ne!(now, earlier, "{line}: {stderr}");
        earlier = now;
    }
}

#[test]
fn a_report_to_an_inherited_fd_follows_what_is_there() {
    let dir = Scratch::new("cli");
    let path = dir.path().join("log");
    fs::write(&path, "earlier\n").unwrap();
    let mut command = rehearsal();
    command.args(["inbox", "--report", "/dev/stderr", "--", "true"]);
    command.stderr(File::options().append(true).open(&path).unwrap());
    assert!(command.status().unwrap().success());
    let log = fs::read_to_string(&path).unwrap();
    assert!(
        log.starts_with("earlier\n{") && log.contains("frames"),
        "{log}"
    );
}
