//! `rehearsal install` with a stand-in for npm, and the commands that then find its agents. The peers
//! get the real ones through it.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};

use rehearsal_agents::pi;
use rehearsal_support::{Scratch, StandIn, eventually};
use serde_json::json;

struct Machine {
    dir: Scratch,
    npm: StandIn,
    node: StandIn,
    /// While it is held, a download does not end.
    download: Arc<Mutex<()>>,
    has_begun: mpsc::Receiver<()>,
}

impl Machine {
    /// Its registry has every version of Pi below 9, which needs Node 22.19.
    fn with_node(version: &'static str) -> Self {
        let (download, (begin, has_begun)) = (Arc::new(Mutex::new(())), mpsc::channel());
        let held = download.clone();
        let npm = StandIn::start("npm", move |process| {
            let launch = process.launch();
            if launch.args().contains(&"time".into()) {
                let times = json!({"0.9.0": "2026-01-02T23:00:00Z", "0.10.0-rc.1": "2026-01-01", "1.0.0": "2026-01-03"});
                return write!(process.stdout(), "{times}").map(|()| 0);
            }
            let package = launch.args().iter().find(|it| it.contains('@')).unwrap();
            let version = package
                .rsplit('@')
                .next()
                .unwrap()
                .replace("latest", "8.0.0");
            if launch.args()[0] == "view" {
                let told = json!({"version": version, "engines": {"node": ">=22.19.0"}});
                let told = if version.starts_with('9') {
                    String::new()
                } else {
                    told.to_string()
                };
                return write!(process.stdout(), "{told}").map(|()| 0);
            }
            let bin = launch.dir.join("node_modules/.bin");
            fs::create_dir_all(&bin)?;
            let script = format!("#!/bin/sh\necho {version}\n");
            rehearsal_support::executable::write(&bin.join("pi"), script.as_bytes()).unwrap();
            let _ = begin.send(());
            drop(held.lock());
            Ok(0)
        });
        let node = StandIn::start("node", move |it| {
            writeln!(it.stdout(), "{version}").map(|()| 0)
        });
        let dir = Scratch::new("machine");
        Self {
            dir,
            npm,
            node,
            download,
            has_begun,
        }
    }

    fn command(&self, line: &str) -> Command {
        let folders = [&self.npm, &self.node].map(|it| it.path().parent().unwrap());
        let mut command = crate::rehearsal();
        command.args(line.split(' ')).current_dir(&self.dir);
        command.env("PATH", std::env::join_paths(folders).unwrap());
        command.env("HOME", self.dir.path()).stdout(Stdio::piped());
        command
    }

    /// Its status, and all that it printed with single spaces.
    fn run(&self, line: &str) -> (i32, String) {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let words = Vec::from_iter(text.split(' ').filter(|it| !it.is_empty()));
        (output.status.code().unwrap(), words.join(" "))
    }

    #[track_caller]
    fn assert(&self, line: &str, code: i32, words: &str) {
        let (status, text) = self.run(line);
        assert!(
            status == code && text.contains(words),
            "{line}: {status}, {text}"
        );
    }

    fn downloads(&self) -> usize {
        let launches = self.npm.launches();
        launches
            .iter()
            .filter(|it| it.args()[0] == "install")
            .count()
    }
}

const NODE: &str = "v22.19.0";

#[test]
fn it_fetches_each_version_once_and_doctor_shows_them() {
    let (machine, tested) = (Machine::with_node(NODE), pi().tested_version().unwrap());
    let (code, text) = machine.run("install pi@2026-01-02 pi pi@latest");
    let cache = machine.dir.path().join(".cache/rehearsal/agents/pi");
    let line = |it| format!("pi@{it} {}/{it}/bin/pi\n", cache.display());
    assert_eq!(
        (code, text),
        (0, ["0.9.0", tested, "8.0.0"].map(line).concat())
    );
    assert!(
        machine.npm.launches()[2]
            .args()
            .contains(&"--ignore-scripts".into())
    );

    let asked = machine.npm.launches().len();
    machine.assert("install pi pi@8.0.0", 0, "pi@8.0.0");
    assert_eq!(machine.npm.launches().len(), asked);
    let rows = format!("pi {tested} tested, in the cache\npi 8.0.0 untested, in the cache;");
    machine.assert("doctor", 0, &rows);
}

#[test]
fn what_cannot_be_installed_is_named_and_leaves_nothing() {
    let machine = Machine::with_node("v22.9.1");
    for (agent, words) in [
        (
            "pi",
            "needs Node.js 22.19.0 or later, and the one on PATH is 22.9.1",
        ),
        (
            "pi@9.0.0",
            "npm has no @earendil-works/pi-coding-agent@9.0.0",
        ),
        ("pi@2025-12-31", "had no release by 2025-12-31"),
        ("pi@1.2", "\"1.2\" is no version"),
        ("pi@../1.2.3", "is no version"),
        ("clod", "expected one of claude, "),
        ("cursor", "its installer is `curl "),
    ] {
        machine.assert(&format!("install {agent}"), 2, words);
    }
    assert_eq!(machine.downloads(), 0);
    machine.assert("doctor", 0, "pi not installed");
}

#[test]
fn two_at_once_share_one_download_and_an_interrupted_one_is_never_used() {
    let machine = Machine::with_node(NODE);
    let held = machine.download.lock().unwrap();
    let mut killed = machine.command("install pi@1.0.0").spawn().unwrap();
    machine.has_begun.recv().unwrap();
    killed.kill().unwrap();
    killed.wait().unwrap();
    machine.assert("doctor", 0, "pi not installed");

    let both = [(); 2].map(|()| machine.command("install pi@1.0.0").spawn().unwrap());
    machine.has_begun.recv().unwrap();
    drop(held);
    for install in both {
        assert!(install.wait_with_output().unwrap().status.success());
    }
    assert_eq!(machine.downloads(), 2);
    let partial = machine
        .dir
        .path()
        .join(".cache/rehearsal/agents/pi/.1.0.0.partial");
    eventually("no partial copy", move || !Path::new(&partial).exists()).block();
}

#[test]
fn a_scenario_runs_on_each_version_that_it_names_and_nothing_is_fetched_unasked() {
    let machine = Machine::with_node(NODE);
    let write = |name, text| fs::write(machine.dir.path().join(name), text).unwrap();
    write("package.json", r#"{"name": "a", "pi": {}}"#);
    write(
        "a.rehearsal.yaml",
        "agents: [pi@1.0.0, pi@2.0.0, pi@3.0.0]\nloads: {skip: {pi@3.0.0: not yet}}",
    );
    let cells = |flags: &str| {
        let (_, text) = machine.run(format!("test --list {flags}").trim());
        Vec::from_iter(
            text.lines()
                .filter_map(|it| Some(it.split_once("--agent ")?.1)),
        )
        .join(" ")
    };
    assert_eq!(cells(""), "pi@1.0.0 pi@2.0.0 pi@3.0.0");
    assert_eq!(cells("--agent pi"), cells(""));
    assert_eq!(cells("--agent pi@2.0.0"), "pi@2.0.0");

    let lack = "pi@2.0.0 is not in the cache; `rehearsal install pi@2.0.0`";
    machine.assert("test", 2, lack);
    write("replies.yaml", "[]");
    machine.assert("agent pi@2.0.0 --script replies.yaml --prompt go", 2, lack);
    assert_eq!(machine.npm.launches().len(), 0);

    machine.assert("install --for .", 0, "pi@1.0.0 ");
    assert_eq!(machine.downloads(), 2);
}
