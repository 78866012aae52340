//! Prompts, against what the original programs made of them; and where we differ on purpose.

use std::collections::BTreeMap;

use rehearsal_agents::{Agent, roger_roger, vogon};
use rehearsal_support::{Scratch, executable};
use serde_json::{Value, json};

use crate::{Repo, fixture, json_lines};

/// A folder for `PATH` that has git and no host, so that hooks cost no process.
fn only_git() -> Scratch {
    let (bin, path) = (Scratch::new("bin"), std::env::var_os("PATH").unwrap());
    let git = executable::on_path("git".as_ref(), &path, ".".as_ref()).next();
    std::os::unix::fs::symlink(git.unwrap(), bin.path().join("git")).unwrap();
    bin
}

/// In the form of the vectors.
fn turn(agent: &dyn Agent, start: &Repo, prompt: &str) -> Value {
    let repo = start.copy();
    let before = repo.files();
    let stdout = repo.run(agent, prompt).stdout;
    let after = repo.files();
    let changed = (before.keys().chain(after.keys()))
        .filter(|path| before.get(*path) != after.get(*path))
        .map(|path| (path, after.get(path)));
    let mut lines = stdout.lines().map(|line| line.trim_start_matches("> "));
    json!({
        "prompt": prompt,
        "reply": lines.rfind(|line| !line.is_empty()),
        "files": BTreeMap::from_iter(changed),
        "commits": repo.commits(),
    })
}

fn replay(agent: &dyn Agent, count: usize) {
    let vectors = json_lines(fixture(&format!("{}.jsonl", agent.name())));
    let start = Repo::new();
    let difference = |theirs: &Value| {
        let ours = turn(agent, &start, theirs["prompt"].as_str().unwrap());
        (ours != *theirs).then(|| format!("theirs {theirs}\nours   {ours}\n"))
    };
    let differences: String = vectors.iter().filter_map(difference).collect();
    assert!(differences.is_empty(), "{differences}");
    assert_eq!(vectors.len(), count);
}

#[test]
fn vogon_does_what_the_original_did() {
    let bin = only_git();
    replay(&vogon().env("PATH", bin.path()), 72);
}

#[test]
fn roger_roger_does_what_the_original_did() {
    let bin = only_git();
    replay(&roger_roger().env("PATH", bin.path()), 11);
}

#[test]
fn a_path_is_read_whole_and_without_its_quotes() {
    let (bin, start) = (only_git(), Repo::new());
    let (vogon, roger) = (
        vogon().env("PATH", bin.path()),
        roger_roger().env("PATH", bin.path()),
    );
    let cases: [(&dyn Agent, &str, &[&str]); _] = [
        (&vogon, "create a file at data.json", &["data.json"]),
        (&vogon, "create a file at view.tsx", &[]),
        (&vogon, "create a file called `a.md`", &["a.md"]),
        (&vogon, "modify 'old.txt'", &["old.txt"]),
        (
            &vogon,
            "create two files: a.md about ants. README.md about bees.",
            &["README.md", "a.md"],
        ),
        (&roger, "create a file called \"a.md\"", &["a.md"]),
    ];
    for (agent, prompt, expected) in cases {
        let turn = turn(agent, &start, prompt);
        let paths = Vec::from_iter(turn["files"].as_object().unwrap().keys());
        assert_eq!(paths, expected, "{prompt}");
    }
}

#[test]
fn nothing_is_changed_outside_the_workspace() {
    let (repo, outside) = (Repo::new(), Scratch::new("outside"));
    let (vogon, roger) = (vogon().host("true"), roger_roger().host("true"));
    let file = outside.path().join("keep.md");
    std::fs::write(&file, "mine").unwrap();
    let folder = outside.path().file_name().unwrap().display();
    for path in [format!("../{folder}/keep.md"), file.display().to_string()] {
        for (agent, verb) in [
            (&vogon as &dyn Agent, "create a file at"),
            (&vogon, "modify"),
            (&vogon, "delete"),
            (&roger, "create a file at"),
        ] {
            let stderr = repo.run(agent, &format!("{verb} {path}")).stderr;
            assert_eq!(
                stderr,
                format!("{path} is outside {}\n", repo.dir().display())
            );
        }
    }
    assert_eq!(std::fs::read_to_string(file).unwrap(), "mine");

    let inside = repo.path("src/../in.md");
    repo.run(
        &vogon,
        &format!("create a file at {}, commit", inside.display()),
    );
    assert_eq!(repo.commits(), [["in.md"]]);
}
