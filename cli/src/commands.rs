//! The list of commands.

use std::process::ExitCode;

use clap::Parser;
use rehearsal_support::{Error, settings};

/// Fakes and fixtures for testing coding-agent plugins and their hosts
#[derive(Parser)]
#[command(name = "rehearsal", version)]
enum Command {
    Inbox(crate::inbox::Args),
}

/// An error is wrong usage or set-up. A failure of the thing under test is an exit code.
pub(crate) fn run() -> Result<ExitCode, Error> {
    let command = Command::parse();
    settings::get()?;
    match command {
        Command::Inbox(args) => args.run(),
    }
}
