use rehearsal_support::Scratch;

use super::*;
use crate::samples::{damaged, text};

const WORDS: &[&str] = &[
    "hooks", "command", "args", "type", "bash", "exec", "url", "Stop", "Stpo", "é",
];

#[test]
fn whatever_a_config_holds_it_is_rewired_or_has_a_problem_that_the_check_finds_too() {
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
    let (site, _kept) = builder.prepare(None, None).unwrap();
    let mut rewired = 0;
    for &layout in Layout::ALL.iter().cycle().take(700) {
        let given = [&events, &servers].map(|whole| damaged(&mut rng, WORDS, whole));
        let [(checked, found), (changed, problems)] =
            [None, Some((&site, "/record".into()))].map(|target| {
                let (mut rewiring, mut values) = (Rewiring::new(layout, target), given.clone());
                rewiring.events(&mut values[0]);
                rewiring.servers(&mut values[1]);
                (values, rewiring.problems)
            });
        assert_eq!((&checked, found), (&given, problems), "{layout}: {given:?}");
        let count = |values: &[Value; 2], word| json!(values).to_string().matches(word).count();
        assert_eq!(
            count(&changed, "mine"),
            count(&given, "mine"),
            "{layout}: {given:?}"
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
