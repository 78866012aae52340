//! `rehearsal model`.

use std::process::ExitCode;

use rehearsal_support::Error;
use rehearsal_support::error::setup;

#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        Err(setup("this command is not built yet"))
    }
}
