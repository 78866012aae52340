//! The checks of every layout but Claude Code's. `tests/peers` holds the same rules to the agents.

mod claims;
mod codex;
mod copilot;
mod droid;
mod gemini;
mod opencode;
mod pi;
mod standards;
mod tools;

use crate::claude::{assert_clean, assert_warns};
use rehearsal_fakehost::{Checker, Outcome, Report, check};
use rehearsal_fakeplugin::FakePlugin;
use rehearsal_support::standin::Launch;
use rehearsal_vendors::{Layout, plugins};

use crate::claude::folder::Folder;

const SKILL: &str = "skills/a/SKILL.md";
const TEXT: &str = "---\nname: a\ndescription: A\n---\nText.\n";
const HOOKS: &str = "hooks/hooks.json";
const NAMED: &str = r#"{"name": "a", "version": "1.0.0", "description": "A"}"#;

/// Paths with their texts. A later file takes the place of an earlier one.
type Files<'f> = &'f [(&'f str, &'f str)];

fn folder(files: Files<'_>) -> Folder {
    (files.iter()).fold(Folder::empty(), |folder, (path, text)| {
        folder.file(path, text)
    })
}

fn checked(files: Files<'_>) -> Report {
    // The folder has to outlast the check.
    let folder = folder(files);
    check(&folder).block()
}

/// A file of hooks that has one, in a group.
fn grouped(event: &str, matcher: &str, command: &str) -> String {
    let hook = serde_json::json!({"type": "command", "command": command});
    serde_json::json!({"hooks": {event: [{"matcher": matcher, "hooks": [hook]}]}}).to_string()
}

/// As an editor on Windows may save it.
fn marked(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

/// Each document's kind and name, in brackets if it is hidden.
fn documents(layout: Layout, files: Files<'_>) -> Vec<String> {
    let plugin = plugins::read(layout, folder(files).as_ref()).unwrap();
    let shown = |it: plugins::Document| {
        let text = format!("{:?} {}", it.kind, it.name);
        if it.is_hidden {
            format!("({text})")
        } else {
            text
        }
    };
    Vec::from_iter(plugin.documents.into_iter().map(shown))
}

/// How the check starts the server whose program is `SERVER` in these files, with `GIVEN` set, and
/// the plugin's folder.
#[track_caller]
fn launched(files: Files<'_>) -> (Launch, String) {
    let server = FakePlugin::mcp().start();
    let program = server.path().to_str().unwrap();
    let folder = (files.iter()).fold(Folder::empty(), |folder, (path, text)| {
        folder.script(path, &text.replace("SERVER", program))
    });
    let report = Checker::new().env("GIVEN", "g").path(&folder).block();
    assert!(report.passed(), "{report}");
    (
        server.launches().remove(0),
        folder.as_ref().display().to_string(),
    )
}
