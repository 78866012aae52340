//! A real agent's headless turn, against the same command run by hand. See `scripts/bench`.

#[allow(dead_code, reason = "the workspace's benchmarks use the rest")]
#[path = "../../../../benches/ratios/measure.rs"]
mod measure;
#[allow(unused, reason = "the tests use the rest")]
#[path = "../tests/real/pinned.rs"]
mod pinned;
#[path = "../../../../benches/ratios/table.rs"]
mod table;

use std::process::{Command, ExitCode, Stdio};

use measure::{Outcome, Target, ratio, time};
use pinned::{GUARD, Mode};
use rehearsal::agents;
use rehearsal::fakemodel::Reply;

const PROMPT: &str = "Save the key";

/// The guard scenario in Claude Code, so that ours pays for recording a hook. Each side has a fresh
/// home, which is made before the clock starts.
fn headless_turn() -> Outcome {
    let session = || {
        let model = pinned::model();
        model.add([
            Reply::write_file(".env", "KEY=1"),
            Reply::text("I could not."),
        ]);
        let builder = pinned::offline(agents::claude(), Mode::Headless, &model);
        (builder.plugin(GUARD).start(), model)
    };
    let mut ours = || {
        let (session, _model) = session();
        time(|| assert!(session.prompt(PROMPT).block().tools[0].denied))
    };
    let mut by_hand = || {
        let (session, model) = session();
        let mut claude = Command::new(pinned::bin().join("claude"));
        claude.args([
            "-p",
            PROMPT,
            "--dangerously-skip-permissions",
            "--plugin-dir",
            GUARD,
        ]);
        claude
            .current_dir(session.dir())
            .stdin(Stdio::null())
            .env_clear();
        claude.envs(["HOME", "TMPDIR", "XDG_RUNTIME_DIR"].map(|name| (name, session.home())));
        claude.env("PATH", pinned::path()).envs([
            ("LANG", "C.UTF-8"),
            ("ANTHROPIC_BASE_URL", model.url()),
            ("ANTHROPIC_AUTH_TOKEN", model.key()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
            ("CLAUDE_CODE_DISABLE_TERMINAL_TITLE", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("ENABLE_TOOL_SEARCH", "false"),
            ("IS_SANDBOX", "1"),
        ]);
        let taken = time(|| assert!(claude.output().unwrap().status.success()));
        assert!(model.saw("secrets stay out of the repository"));
        taken
    };
    // The agent's own time varies by more than the margin from one run to the next.
    ratio((81, 1), [("ours", &mut ours), ("by hand", &mut by_hand)])
}

fn main() -> ExitCode {
    table::run(&[(
        "real agent's turn: ours / by hand",
        headless_turn,
        Target::AtMost(1.1),
    )])
}
