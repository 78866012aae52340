use rehearsal_support::Scratch;

use super::*;
use crate::samples::{damaged, text};

const WORDS: &[&str] = &[
    "hooks", "command", "args", "type", "bash", "exec", "url", "Stop", "Stpo", "é",
];

#[test]
fn whatever_a_config_holds_rewiring_loses_no_command() {
    let mut rng = fastrand::Rng::with_seed(3);
    let hook = json!({"type": "command", "command": "mine"});
    let events = json!({"Stop": [{"hooks": [hook]}]});
    let servers = json!({"a": {"command": "mine", "args": ["x"]}, "b": {"command": ["mine"]}});
    let (dir, model) = (
        Scratch::new("work"),
        rehearsal_fakemodel::FakeModel::start([]),
    );
    let builder = crate::codex()
        .offline(&model)
        .executable("/bin/sh")
        .dir(&dir);
    let (mut launch, _kept) = builder.prepare(None, None).unwrap();
    let mut rewired = 0;
    for &layout in Layout::ALL.iter().cycle().take(700) {
        let [hooks, servers] = [&events, &servers].map(|it| damaged(&mut rng, WORDS, it));
        let given = json!({"hooks": hooks, "mcpServers": servers});
        let (path, mut changed) = (Path::new("settings.json"), given.clone());
        each_entry(rules(layout), path, &mut changed, |it| {
            rewire(&mut launch, it, "/record", true)
        });
        add_start_hook(rules(layout), &mut changed, "probe");
        let count = |value: &Value, word| value.to_string().matches(word).count();
        assert_eq!(
            count(&changed, "mine"),
            count(&given, "mine"),
            "{layout}: {given}"
        );
        rewired += count(&changed, "/record");
    }
    assert!(rewired > 700, "{rewired}");
}

#[test]
fn any_command_reaches_the_shell_as_it_was_written() {
    let mut rng = fastrand::Rng::with_seed(4);
    let pieces = [
        "a", " ", "$X", "$(", ")", "'", "\"", "`", "\\", "\n", "#", "é",
    ];
    // A shell ignores a command's last newlines, and so does its `$(…)`.
    let commands = Vec::from_iter((0..60).map(|_| text(&mut rng, &pieces, 8) + "."));
    let words = Vec::from_iter(commands.iter().map(|command| literal(command)));
    let script = format!("printf '%s\\0' {}", words.join(" "));
    let output = std::process::Command::new("sh")
        .args(["-c", &script])
        .output()
        .unwrap();
    let seen = String::from_utf8(output.stdout).unwrap();
    assert_eq!(Vec::from_iter(seen.split_terminator('\0')), commands);
}
