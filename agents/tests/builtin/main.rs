//! Vogon and RogerRoger, with real git and a stand-in as their host.

#![cfg(unix)]

mod headless;
mod originals;
mod protocol;
mod terminal;

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rehearsal_agents::{Agent, Options, Output};
use rehearsal_support::{Process, Scratch, StandIn, executable};
use serde_json::Value;

/// Three committed files, and `stray.txt`, which is not. It names no author.
struct Repo(Scratch);

impl Repo {
    fn new() -> Self {
        let repo = Self(Scratch::new("repo"));
        fs::create_dir(repo.path("src")).unwrap();
        fs::write(repo.path("old.txt"), "old\n").unwrap();
        fs::write(repo.path("src/a.go"), "package a\n").unwrap();
        fs::write(repo.path("src/b.go"), "package b\n").unwrap();
        repo.git("init --template=");
        repo.git("add .");
        repo.git("-c maintenance.auto=false -c user.name=T -c user.email=t@example.invalid commit -m Start");
        fs::write(repo.path("stray.txt"), "stray\n").unwrap();
        repo
    }

    /// Quicker than a new one.
    fn copy(&self) -> Self {
        let copy = Self(Scratch::new("repo"));
        for (name, content) in tree(self.dir(), self.dir()) {
            fs::create_dir_all(copy.path(&name).parent().unwrap()).unwrap();
            fs::write(copy.path(&name), content).unwrap();
        }
        copy
    }

    fn dir(&self) -> &Path {
        self.0.path()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    fn git(&self, args: &str) -> String {
        let mut git = Command::new("git");
        git.args(args.split(' ')).current_dir(self.dir());
        git.env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        let output = git.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn git_hook(&self, name: &str, script: &str) {
        fs::create_dir_all(self.path(".git/hooks")).unwrap();
        let script = format!("#!/bin/sh\n{script}\n");
        executable::write(&self.path(".git/hooks").join(name), script.as_bytes()).unwrap();
    }

    /// The paths of each commit after the first.
    fn commits(&self) -> Vec<Vec<String>> {
        let log = self.git("log --reverse --no-renames --format=%x00 --name-only");
        let paths = |commit: &str| commit.split_whitespace().map(str::to_owned).collect();
        log.split('\0').skip(2).map(paths).collect()
    }

    fn files(&self) -> BTreeMap<String, String> {
        let files = tree(self.dir(), self.dir()).into_iter();
        let own = files.filter(|(name, _)| !name.starts_with(".git/"));
        own.map(|(name, content)| (name, String::from_utf8(content).unwrap()))
            .collect()
    }

    fn run(&self, agent: &dyn Agent, prompt: &str) -> Output {
        let output = agent.run_prompt(self.dir(), prompt, &Options::new());
        let output = output.block();
        assert!(output.success(), "{output}");
        output
    }
}

/// Each file below `dir`, by its path from `root`.
fn tree(root: &Path, dir: &Path) -> Vec<(String, Vec<u8>)> {
    let below = |path: PathBuf| {
        if path.is_dir() {
            tree(root, &path)
        } else {
            vec![(
                path.strip_prefix(root).unwrap().display().to_string(),
                fs::read(&path).unwrap(),
            )]
        }
    };
    (dir.read_dir().unwrap())
        .flat_map(|entry| below(entry.unwrap().path()))
        .collect()
}

/// A host command that keeps what its hooks were given.
struct Host {
    stand_in: StandIn,
    inputs: Arc<Mutex<Vec<Value>>>,
}

impl Host {
    fn start(name: &str) -> Self {
        Self::with(name, |_, _| Ok(0))
    }

    /// `then` gets the hook's name.
    fn with(
        name: &str,
        then: impl Fn(&str, &Process) -> std::io::Result<i32> + Send + Sync + 'static,
    ) -> Self {
        let inputs = Arc::new(Mutex::new(Vec::new()));
        let kept = inputs.clone();
        let stand_in = StandIn::start(name, move |process| {
            let mut input = String::new();
            process.stdin().read_to_string(&mut input)?;
            kept.lock().unwrap().push(serde_json::from_str(&input)?);
            then(&process.launch().args()[2], process)
        });
        Self { stand_in, inputs }
    }

    fn path(&self) -> &Path {
        self.stand_in.path()
    }

    fn inputs(&self) -> Vec<Value> {
        self.inputs.lock().unwrap().clone()
    }

    fn hooks(&self) -> Vec<String> {
        let launches = self.stand_in.launches();
        launches.iter().map(|run| run.args()[2].clone()).collect()
    }
}

const ONE_TURN: [&str; 4] = ["session-start", "user-prompt-submit", "stop", "session-end"];

fn json_lines(path: impl AsRef<Path>) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    (text.lines().map(|line| serde_json::from_str(line).unwrap())).collect()
}

fn fixture(name: &str) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/builtin")).join(name)
}

/// Removes the key, whose value has to be a time in RFC 3339.
#[track_caller]
fn take_time(object: &mut Value, key: &str) {
    let time = object.as_object_mut().unwrap().remove(key).unwrap();
    humantime::parse_rfc3339(time.as_str().unwrap()).unwrap();
}
