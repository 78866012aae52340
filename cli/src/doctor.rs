//! `rehearsal doctor`.

use std::process::{Command, ExitCode};

use rehearsal_agents::{Agent, Output, RealAgent};
use rehearsal_support::{Error, wait};

use crate::output::print_line;
use crate::progress;
use crate::style::{BAD, DOUBTFUL, FAINT, GOOD, Stream, complain};

/// Show which agents are installed, whether those versions are tested, and how to get the rest
///
/// Each agent is asked for its version in a scratch home, without your variables.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rehearsal doctor")]
pub(crate) struct Args {}

/// A program, its flag for the version, and what depends on it.
const TOOLS: [[&str; 3]; 2] = [
    ["git", "--version", "workspaces need it"],
    ["tmux", "-V", "terminals use the embedded PTY instead"],
];

const MARKS: [(&str, anstyle::Style); 6] = [
    ("tested", GOOD),
    ("built in", GOOD),
    ("found", GOOD),
    ("untested", DOUBTFUL),
    ("broken", BAD),
    ("not installed", FAINT),
];

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let row = |name: &str, version: &str, status: &str| {
            let paint = |text: &str| Stream::Stdout.paint_marks(&MARKS, text);
            let padded = format!("{version:<14} ");
            print_line(format!("{name:<17}{}{}", paint(&padded), paint(status)))
        };
        // All are asked at once, since some take seconds.
        let ask = |agent: &RealAgent| agent.is_installed().then(|| agent.version().fallible());
        let asked: Vec<_> = RealAgent::ALL.iter().map(ask).collect();
        for (agent, version) in RealAgent::ALL.iter().zip(asked) {
            let (name, install) = (agent.name(), agent.install_command());
            let label = format!("asking {name} for its version");
            let version = version.map(|version| progress::showing(&label, || version.block()));
            match (version, agent.tested_version()) {
                (None, _) => row(name, "not installed", &format!("get it with: {install}")),
                (Some(Ok(found)), Some(tested)) if found == tested => row(name, &found, "tested"),
                (Some(Ok(found)), Some(tested)) => row(
                    name,
                    &found,
                    &format!("untested; get {tested} with: {install}"),
                ),
                (Some(Ok(found)), None) => row(
                    name,
                    &found,
                    "untested; it needs a login, and runs only live",
                ),
                (Some(Err(error)), _) => {
                    complain(format!("{name}: {error}"));
                    row(name, "broken", &format!("get it again with: {install}"))
                }
            }?;
        }
        for name in ["vogon", "roger-roger"] {
            row(name, env!("CARGO_PKG_VERSION"), "built in")?;
        }
        for [name, flag, without] in TOOLS {
            let asked = Output::of(Command::new(name).arg(flag), "", wait::DEFAULT_LIMIT);
            let output = asked
                .fallible()
                .block()
                .ok()
                .filter(Output::success)
                .unwrap_or_default();
            match output
                .stdout
                .split_whitespace()
                .find(|word| word.contains('.'))
            {
                Some(version) => row(name, version, "found"),
                None => row(
                    name,
                    "not installed",
                    &format!("{without}; get it from your package manager"),
                ),
            }?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
