//! A real agent's headless turn, against the same command run by hand. See `scripts/bench`.

#[allow(dead_code, reason = "the workspace's benchmarks use the rest")]
#[path = "../../../../benches/ratios/measure.rs"]
mod measure;
#[allow(unused, reason = "the tests use the rest")]
#[path = "../tests/real/pinned.rs"]
mod pinned;
#[path = "../../../../benches/ratios/table.rs"]
mod table;

use std::cell::RefCell;
use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use measure::{Outcome, Target, ratio, time};
use pinned::{GUARD, Mode};
use rehearsal::agents::{self, Agent, AgentSession, RealAgent};
use rehearsal::fakemodel::{FakeModel, Reply, Request};
use rehearsal::scenario::Suite;
use rehearsal::staging::agents::{Event, Plugin};
use rehearsal_staging::agents::copy_folder;
use serde_json::json;

const PROMPT: &str = "Save the key";
const REASON: &str = "secrets stay out of the repository";

/// What the clock is around, on our side.
#[derive(Clone, Copy)]
enum Ours {
    Turn,
    /// A whole run of a scenario file: reading it, the set-up, the turn and the clean-up.
    Cell,
}

/// The README's scenario. Ours is confined, and records the hook. By hand, the fresh home with the
/// plugin in it is made before the clock starts.
fn beside_by_hand(agent: RealAgent, timed: Ours, turns: usize) -> Outcome {
    let guard = format!("! grep -q KEY=1 || {{ echo {REASON} >&2; exit 2; }}");
    let guard = Plugin::new("guard").hook_command(Event::BeforeTool, guard);
    let staged = guard.stage(agent.binary().parse().unwrap());
    let (plugin, file) = match agent.binary() {
        "claude" => (Path::new(GUARD), ".env"),
        // Gemini refuses `.env` before any hook is asked.
        _ => (staged.path(), "secret.txt"),
    };
    let builder = || {
        let model = pinned::model();
        model.add([
            Reply::write_file(file, "KEY=1"),
            Reply::text("I could not."),
        ]);
        (pinned::offline(agent, Mode::Headless, &model), model)
    };
    let mut turn = || {
        let (builder, _model) = builder();
        let session = builder.plugin(plugin).start();
        time(|| assert!(session.prompt(PROMPT).block().tools[0].denied))
    };
    let dir = rehearsal::Scratch::new("bench");
    let replies =
        json!([{"write_file": {"path": file, "content": "KEY=1"}}, {"text": "I could not."}]);
    let step = json!({"prompt": PROMPT, "model": replies, "expect": {"tools": [{"denied": true}]}});
    let scenario = json!({"plugin": plugin, "cases": [{"name": "guard", "steps": [step]}]});
    fs::write(dir.path().join("file"), scenario.to_string()).unwrap();
    let suite = Suite::new()
        .env("PATH", pinned::path())
        .file(dir.path().join("file"))
        .filter("guard");
    let mut cell = || time(|| suite.clone().run().assert_passed());
    let mut by_hand = || {
        let (builder, model) = builder();
        let session = builder.setup("env -0 > \"$HOME/variables\"").start();
        let mut command = plain_command(agent, &session, plugin);
        let taken = time(|| assert!(command.output().unwrap().status.success()));
        assert!(model.requests().len() == 2 && !session.dir().join(file).exists());
        taken
    };
    let ours: &mut dyn FnMut() -> _ = match timed {
        Ours::Turn => &mut turn,
        Ours::Cell => &mut cell,
    };
    pinned::isolate();
    ratio((turns, 1), [("ours", ours), ("by hand", &mut by_hand)])
}

/// Validation cannot be turned off. So this is all that a model does for a turn's requests, which is
/// more. Claude Code has the shortest turn and the longest tools.
fn share_of_the_model() -> Outcome {
    let requests = RefCell::new(Vec::new());
    let script = || [Reply::shell("true"), Reply::text("Done.")];
    let mut turn = || {
        let model = pinned::model();
        model.add(script());
        let session = pinned::offline(agents::claude(), Mode::Headless, &model).start();
        let taken = time(|| session.prompt(PROMPT).block());
        requests.replace(model.requests());
        taken
    };
    let mut again = || {
        let (model, requests) = (FakeModel::start(script()), requests.borrow());
        time(|| {
            for Request { path, raw, .. } in requests.iter() {
                let mut socket = TcpStream::connect(model.address()).unwrap();
                let head = format!("POST {path} HTTP/1.0\r\ncontent-length: {}", raw.len());
                (socket.write_all(format!("{head}\r\n\r\n{raw}").as_bytes())).unwrap();
                assert!(std::io::read_to_string(socket).unwrap().contains(" 200 "));
            }
        })
    };
    turn();
    ratio((21, 1), [("model", &mut again), ("turn", &mut turn)])
}

/// What a turn leaves in its scratch directory, for the agent that leaves most.
fn most_written() -> Outcome {
    let megabytes = |agent: &RealAgent| {
        let model = pinned::model();
        model.add([Reply::shell("true"), Reply::text("Done.")]);
        let session = pinned::offline(*agent, Mode::Headless, &model).start();
        session.prompt(PROMPT).block();
        let mut du = Command::new("du");
        let size = du
            .arg("-sk")
            .arg(session.home().join(".."))
            .output()
            .unwrap()
            .stdout;
        let size = String::from_utf8(size).unwrap();
        size.split('\t').next().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    };
    let tested = RealAgent::ALL
        .iter()
        .filter(|it| it.tested_version().is_some());
    let sizes = Vec::from_iter(tested.map(|it| (it, megabytes(it))));
    Outcome {
        ratio: sizes.iter().map(|it| it.1 / 20.0).fold(0.0, f64::max),
        detail: Vec::from_iter(
            sizes
                .iter()
                .map(|(agent, size)| format!("{agent} {size:.1}")),
        )
        .join(", "),
    }
}

/// Of the session it takes only the home and the variables that lead to the model.
fn plain_command(agent: RealAgent, session: &AgentSession, plugin: &Path) -> Command {
    let mut command = Command::new(pinned::bin().join(agent.binary()));
    let variables = fs::read_to_string(session.home().join("variables")).unwrap();
    let variables = variables
        .split('\0')
        .filter_map(|pair| pair.split_once('='));
    command
        .env_clear()
        .current_dir(session.dir())
        .stdin(Stdio::null());
    let is_ours = |name: &str| {
        name.to_uppercase().ends_with("_PROXY")
            || ["COPILOT_CACHE_HOME", "GEMINI_CLI_NO_RELAUNCH"].contains(&name)
    };
    command.envs(variables.filter(|(name, _)| !is_ours(name)));

    let config = session.config_dir();
    let copy = |from, to| {
        fs::copy(plugin.join(from), config.join(to))
            .map(drop)
            .unwrap()
    };
    let args = match agent.binary() {
        "claude" => "--dangerously-skip-permissions --plugin-dir PLUGIN -p",
        "copilot" => "--allow-all --model claude-sonnet-5.5 --plugin-dir PLUGIN -p",
        "codex" => {
            copy("hooks/hooks.json", "hooks.json");
            "exec --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust"
        }
        "droid" => {
            copy("hooks/hooks.json", "hooks.json");
            "exec --skip-permissions-unsafe --model custom:fake-model"
        }
        "gemini" => {
            fs::create_dir(config.join("extensions")).unwrap();
            copy_folder(plugin, &config.join("extensions/guard")).unwrap();
            "-y -p"
        }
        "opencode" => {
            fs::remove_dir_all(config.join("plugins")).unwrap();
            copy_folder(plugin, &config.join("guard")).unwrap();
            std::os::unix::fs::symlink("guard/plugins", config.join("plugins")).unwrap();
            "run --model fake/fake-model"
        }
        _ => {
            fs::remove_dir_all(config.join("extensions")).unwrap();
            "--model fake/fake-model -e PLUGIN -p"
        }
    };
    let args = args
        .split(' ')
        .map(|arg| arg.replace("PLUGIN", plugin.to_str().unwrap()));
    command.args(args).arg(PROMPT);
    command
}

fn main() -> ExitCode {
    let target = Target::AtMost(1.15);
    // An agent's own time varies by more than the margin from one run to the next.
    table::run(&[
        (
            "Most written by a turn / 20 MB",
            most_written,
            Target::AtMost(1.0),
        ),
        (
            "Model, with validation / Claude Code",
            share_of_the_model,
            Target::AtMost(0.05),
        ),
        (
            "Claude Code's cell: ours / by hand",
            || beside_by_hand(agents::claude(), Ours::Cell, 41),
            Target::AtMost(1.2),
        ),
        (
            "Gemini's cell: ours / by hand",
            || beside_by_hand(agents::gemini(), Ours::Cell, 7),
            Target::AtMost(1.2),
        ),
        (
            "Claude Code's turn: ours / by hand",
            || beside_by_hand(agents::claude(), Ours::Turn, 81),
            target,
        ),
        (
            "Codex's turn: ours / by hand",
            || beside_by_hand(agents::codex(), Ours::Turn, 41),
            target,
        ),
        (
            "Copilot's turn: ours / by hand",
            || beside_by_hand(agents::copilot(), Ours::Turn, 21),
            Target::AtMost(0.8),
        ),
        (
            "Droid's turn: ours / by hand",
            || beside_by_hand(agents::droid(), Ours::Turn, 15),
            target,
        ),
        (
            "Gemini's turn: ours / by hand",
            || beside_by_hand(agents::gemini(), Ours::Turn, 15),
            Target::AtMost(0.8),
        ),
        (
            "OpenCode's turn: ours / by hand",
            || beside_by_hand(agents::opencode(), Ours::Turn, 15),
            target,
        ),
        (
            "Pi's turn: ours / by hand",
            || beside_by_hand(agents::pi(), Ours::Turn, 15),
            target,
        ),
    ])
}
