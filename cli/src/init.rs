//! `rehearsal init`.

use std::path::PathBuf;
use std::process::ExitCode;

use rehearsal_scenario::internal::init;
use rehearsal_support::Error;

use crate::output::print_line;
use crate::progress;

const EXAMPLES: &str = "\
Examples:
  rehearsal init
  rehearsal init plugins/guard";

/// Write a first scenario file for a plugin
///
/// It writes tests/plugin.rehearsal.yaml, with a case for each kind of part that the plugin has, and
/// a schema for editors beside it. It prints their paths, and overwrites nothing.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The plugin's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let written = progress::showing("reading the plugin", || init(&self.dir))?;
        written.iter().try_for_each(print_line)?;
        Ok(ExitCode::SUCCESS)
    }
}
