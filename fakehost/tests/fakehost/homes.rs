//! Whatever a host or a check starts has a scratch home, unless the test names another.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rehearsal_fakehost::{Checker, byob, hooks, mcp, synaps};
use serde_json::json;

use crate::claude::folder::Folder;

/// It fails to start, once it has noted its home, which has to be a directory.
const SCRIPT: &str = r#"test -d "$HOME" && printf %s "$HOME" >"$0""#;

fn real_home() -> PathBuf {
    std::env::var_os("HOME").unwrap().into()
}

/// A plugin of one format, and a bare command, that both run [`SCRIPT`].
struct Subject {
    notes: Folder,
}

impl Subject {
    fn args(&self) -> [String; 3] {
        let note = self.notes.as_ref().join("home");
        ["-c", SCRIPT, note.to_str().unwrap()].map(Into::into)
    }

    fn command(&self, home: Option<PathBuf>) -> Command {
        let mut command = Command::new("sh");
        command.args(self.args()).envs(home.map(|it| ("HOME", it)));
        command
    }

    fn folder(&self, kind: &str) -> Folder {
        let run = json!({"command": "sh", "args": self.args()});
        let servers = json!({"mcpServers": {"a": run}}).to_string();
        let byob = |key: &str, value| {
            let manifest = json!({"id": "a", "name": "A", key: value});
            Folder::empty().file("byob-plugin.json", manifest.to_string())
        };
        match kind {
            "hooks" => Folder::claude().hooks("Stop", "", json!([run])),
            "claude" => Folder::claude().file(".mcp.json", servers),
            "mcp" => Folder::empty().file(".mcp.json", servers),
            "byob" => byob("backend", run),
            "connector" => byob("mcpServers", json!({"a": run})),
            _ => {
                let extension = json!({
                    "runtime": "process", "command": "sh", "args": self.args(),
                    "permissions": ["tools.register"],
                });
                let manifest = json!({"name": "a", "extension": extension});
                Folder::empty().file(".synaps-plugin/plugin.json", manifest.to_string())
            }
        }
    }
}

/// `start` runs the subject to its end, with the home that it is given, if any.
#[track_caller]
fn assert_has_a_scratch_home(what: &str, start: impl Fn(&Subject, Option<PathBuf>)) {
    let seen = |given| {
        let subject = Subject {
            notes: Folder::empty(),
        };
        start(&subject, given);
        PathBuf::from(fs::read_to_string(&subject.args()[2]).expect(what))
    };
    let scratch = seen(None);
    assert_ne!(scratch, real_home(), "{what}");
    eventually_gone(scratch);
    assert_eq!(seen(Some(real_home())), real_home(), "{what}");
}

/// A host that failed to start has no `Drop` to wait for its last task.
fn eventually_gone(dir: PathBuf) {
    rehearsal_support::eventually("the home to be removed", move || !dir.exists()).block();
}

fn home(given: Option<PathBuf>) -> Option<(&'static str, PathBuf)> {
    given.map(|it| ("HOME", it))
}

#[test]
fn of_each_host() {
    assert_has_a_scratch_home("a bare hook", |it, given| {
        let host = hooks::Host::spawn(it.command(given)).block().unwrap();
        host.fire("Stop").block();
    });
    assert_has_a_scratch_home("a plugin's hook", |it, given| {
        let host = hooks::Host::builder()
            .envs(home(given))
            .load(it.folder("hooks"));
        host.block().unwrap().fire("Stop").block();
    });
    assert_has_a_scratch_home("MCP", |it, given| {
        mcp::Host::spawn(it.command(given)).block().unwrap_err();
    });
    assert_has_a_scratch_home("bare Synaps", |it, given| {
        synaps::Host::spawn(it.command(given)).block().unwrap_err();
    });
    assert_has_a_scratch_home("Synaps", |it, given| {
        let (builder, folder) = (
            synaps::Host::builder().envs(home(given)),
            it.folder("synaps"),
        );
        builder.load(&folder).block().unwrap_err();
    });
    assert_has_a_scratch_home("bare byob", |it, given| {
        let host = byob::Host::builder()
            .crash_limit(1)
            .spawn(it.command(given));
        host.block()
            .unwrap()
            .request("a", json!({}))
            .block()
            .unwrap_err();
    });
    assert_has_a_scratch_home("byob", |it, given| {
        let (builder, folder) = (byob::Host::builder().envs(home(given)), it.folder("byob"));
        let host = builder.crash_limit(1).load(&folder).block().unwrap();
        host.request("a", json!({})).block().unwrap_err();
    });
}

#[test]
fn of_each_check() {
    for kind in ["claude", "mcp", "byob", "connector", "synaps"] {
        assert_has_a_scratch_home(kind, |it, given| {
            let folder = it.folder(kind);
            assert!(
                !Checker::new()
                    .envs(home(given))
                    .path(&folder)
                    .block()
                    .passed()
            );
        });
    }
    for check in [Checker::mcp, Checker::synaps, Checker::byob] {
        assert_has_a_scratch_home("a bare command", |it, given| {
            assert!(
                !check(Checker::new().envs(home(given)), it.command(None))
                    .block()
                    .passed()
            );
        });
    }
}

#[test]
fn a_program_behind_a_version_manager_still_runs() {
    let version = Command::new("rustc").arg("-V").output().unwrap().stdout;
    let host = hooks::Host::spawn(&*Command::new("rustc").arg("-V"))
        .block()
        .unwrap();
    assert_eq!(
        host.fire("Stop").block().hooks[0].stdout.as_bytes(),
        version
    );
}
