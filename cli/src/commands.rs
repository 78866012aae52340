//! The list of commands.

use std::process::ExitCode;

use clap::Parser;
use rehearsal_staging::internal::StagedFake;
use rehearsal_support::{Error, settings};

/// Fakes and fixtures for testing coding-agent plugins and their hosts
#[derive(Parser)]
#[command(name = "rehearsal", version)]
enum Command {
    Inbox(crate::inbox::Args),
    Plugin(crate::plugin::Args),
    Stage(crate::stage::Args),
    Check(crate::check::Args),
    Model(crate::model::Args),
    Hook(crate::hook::Args),
    Agent(crate::agent::Args),
    Doctor(crate::doctor::Args),
}

/// An error is wrong usage or set-up. A failure of the thing under test is an exit code.
pub(crate) fn run() -> Result<ExitCode, Error> {
    // A staged copy of this program is a plugin, whatever its arguments.
    if let Some(fake) = StagedFake::current()? {
        return fake.serve().map(ExitCode::from);
    }
    let command = Command::parse();
    settings::get()?;
    match command {
        Command::Inbox(args) => args.run(),
        Command::Plugin(args) => args.run(),
        Command::Stage(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Model(args) => args.run(),
        Command::Hook(args) => args.run(),
        Command::Agent(args) => args.run(),
        Command::Doctor(args) => args.run(),
    }
}
