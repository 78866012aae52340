//! The registry, gates and retries, with an agent of a user's own.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rehearsal_agents::{self as agents, Agent, Options, Output, Session, Terminal};
use rehearsal_support::{Error, ErrorKind, Scratch, Wait};

use crate::{alone, assert_says, stand_in};

/// Its prompts are shell commands.
struct Shell(String);

impl Shell {
    /// Gates hold across processes, so each test has a name of its own.
    fn new() -> Self {
        Self(format!(
            "shell-{}",
            rehearsal_support::random_hex(8).unwrap()
        ))
    }
}

impl Agent for Shell {
    fn name(&self) -> &str {
        &self.0
    }

    fn binary(&self) -> &str {
        "sh"
    }

    fn prompt_pattern(&self) -> &str {
        "ready> "
    }

    fn run_prompt(&self, dir: &Path, prompt: &str, options: &Options) -> Wait<Output> {
        if let Err(refusal) = options.refuse_all_but_timeout(self.name()) {
            return Err(refusal).into();
        }
        let limit = options.prompt_timeout.unwrap_or(Duration::from_secs(10));
        Output::of(Command::new("sh").current_dir(dir), prompt, limit)
    }

    fn try_start_session(&self, dir: &Path, _: &Options) -> Result<Box<dyn Session>, Error> {
        let terminal = Terminal::command("sh")
            .env("PS1", "ready> ")
            .dir(dir)
            .try_start()?;
        terminal.wait_for("ready> ").fallible().block()?;
        Ok(Box::new(terminal))
    }

    fn is_transient_error(&self, output: &Output) -> bool {
        output.stderr.contains("overloaded")
    }
}

fn names(agents: Vec<std::sync::Arc<dyn Agent>>) -> Vec<String> {
    agents.iter().map(|agent| agent.name().to_owned()).collect()
}

#[test]
fn a_users_agent_runs_headless_and_in_a_terminal() {
    let (agent, dir) = (Shell::new(), Scratch::new("work"));
    let output = agent
        .run_prompt(dir.path(), "pwd; echo oops >&2; exit 3", &Options::new())
        .block();
    assert_eq!(
        (output.stdout.trim(), &*output.stderr, output.exit_code),
        (dir.path().to_str().unwrap(), "oops\n", 3)
    );
    assert_eq!(output.command, "sh");
    let refused = agent.run_prompt(dir.path(), "true", &Options::new().model("big"));
    assert_says(
        refused.fallible().block(),
        &["cannot honour the model \"big\""],
    );

    let session = agent.start_session(dir.path(), &Options::new());
    session.send("echo $((6 * 7))");
    assert!(
        session
            .wait_for(agent.prompt_pattern())
            .block()
            .contains("42")
    );
    session.close();
    assert!(session.capture().contains("42"));
}

#[test]
fn a_run_ends_at_its_timeout_by_a_signal_or_despite_a_child() {
    let run = |script: &str, limit| {
        Output::of(Command::new("sh").args(["-c", script]), "", limit).block()
    };
    let late = run("sleep 600", Duration::from_millis(50));
    assert_eq!((late.timed_out, late.exit_code), (true, -1));
    let killed = run("kill -9 $$", Duration::from_secs(10));
    assert_eq!((killed.timed_out, killed.exit_code), (false, -1));
    assert_eq!(
        run("sleep 600 & echo left", Duration::from_secs(10)).stdout,
        "left\n"
    );

    let mut cleared = Command::new("/usr/bin/env");
    assert_eq!(
        Output::of(
            cleared.env_clear().env("A", "1"),
            "",
            Duration::from_secs(10)
        )
        .block()
        .stdout,
        "A=1\n"
    );
}

#[test]
fn the_registry_lists_all_and_tells_which_are_installed() {
    alone(&[], || {
        let real = "claude-code codex copilot-cli cursor-cli factoryai-droid gemini-cli goose kimi-code opencode pi qwen-code";
        assert_eq!(
            names(agents::all()).join(" "),
            format!("{real} vogon roger-roger")
        );
        assert_eq!(names(agents::installed()), ["vogon", "roger-roger"]);

        let pi = stand_in(agents::pi(), |_| Ok(0));
        let bin = std::env::var("PATH").unwrap();
        std::os::unix::fs::symlink(pi.path(), Path::new(&bin).join("pi")).unwrap();
        agents::register(Shell("mine".into()));
        agents::register(Shell("mine".into()));
        assert_eq!(
            names(agents::installed()),
            ["pi", "vogon", "roger-roger", "mine"]
        );
        assert_eq!(agents::pi().version().block(), "9.9.9");
        assert_says(
            agents::try_named("nobody"),
            &["\"nobody\"", "codex", "mine"],
        );
    });
}

#[test]
fn e2e_agent_chooses_one_or_is_an_error() {
    alone(&[("E2E_AGENT", "codex")], || {
        assert_eq!(names(agents::all()), ["codex"]);
        assert_says(
            agents::try_installed(),
            &["E2E_AGENT names codex", "not on PATH"],
        );
    });
    alone(&[("E2E_AGENT", "clod")], || {
        assert_says(agents::try_all(), &["E2E_AGENT is \"clod\"", "claude-code"])
    });
}

#[test]
fn a_gate_holds_across_processes_until_its_slot_is_dropped() {
    let is_full = |agent: &Shell| {
        let slot = agents::acquire_slot(agent)
            .within(Duration::from_millis(50))
            .fallible()
            .block();
        slot.err().map(|error| error.kind()) == Some(ErrorKind::TimedOut)
    };
    let agent = Shell(std::env::var("GATED").unwrap_or_else(|_| Shell::new().0));
    agents::register_gate(agent.name(), 1);
    let slot = std::env::var_os("GATED")
        .is_none()
        .then(|| agents::acquire_slot(&agent).block());
    alone(&[("GATED", agent.name())], || assert!(is_full(&agent)));
    alone(
        &[("GATED", agent.name()), ("E2E_CONCURRENT_TEST_LIMIT", "2")],
        || {
            let _second = agents::acquire_slot(&agent).block().unwrap();
            assert!(is_full(&agent));
            assert!(agents::acquire_slot(&Shell::new()).block().is_none());
        },
    );
    alone(
        &[("GATED", agent.name()), ("E2E_CONCURRENT_TEST_LIMIT", "0")],
        || {
            assert_says(
                agents::acquire_slot(&agent).fallible().block(),
                &["E2E_CONCURRENT_TEST_LIMIT is \"0\""],
            );
        },
    );
    if let Some(slot) = slot {
        drop(slot);
        assert!(agents::acquire_slot(&agent).block().is_some());
    }
}

#[test]
fn a_scenario_starts_over_only_after_a_transient_failure() {
    let agent = Shell::new();
    let scenario = |scripts: [&str; 3]| {
        agents::try_retry(&agent, |attempt| {
            let script = format!(
                "test ! -e old && touch old && git log --format=%s || exit 9; {}",
                scripts[attempt.number() - 1]
            );
            let output = attempt.check(
                agent
                    .run_prompt(attempt.dir(), &script, &Options::new())
                    .block(),
            )?;
            Ok((attempt.number(), output.exit_code, output.stdout))
        })
    };
    let busy = "echo overloaded >&2; exit 1";
    assert_eq!(
        scenario([busy, busy, "true"]).unwrap(),
        (3, 0, "Start\n".into())
    );
    assert_eq!(scenario(["exit 1", "", ""]).unwrap().0, 1);
    assert_eq!(scenario(["echo overloaded >&2", "", ""]).unwrap().0, 1);
    assert_says(
        scenario([busy; 3]),
        &[
            "all 3 attempts failed",
            "attempt 3: `sh` exited with 1",
            "stderr: overloaded",
        ],
    );
}

#[test]
fn an_agent_answers_to_each_of_its_names() {
    for name in ["claude-code", "claude"] {
        assert_eq!(agents::named(name).name(), "claude-code");
    }
    alone(&[("E2E_AGENT", "cursor")], || {
        let names = Vec::from_iter(agents::all().iter().map(|agent| agent.name().to_owned()));
        assert_eq!(names, ["cursor-cli"]);
    });
}
