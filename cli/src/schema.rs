//! `rehearsal schema`.

use std::process::ExitCode;

use rehearsal_scenario::internal::{SCRIPT_SCHEMA, scenario_schema};
use rehearsal_support::Error;

use crate::output::print_line;

const EXAMPLES: &str = "\
Examples:
  rehearsal schema scenario > tests/rehearsal.schema.json
  rehearsal schema script";

/// Print the JSON Schema of scenario files, or of the model's scripts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The kind of file
    #[arg(value_parser = ["scenario", "script"])]
    kind: String,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let schema = if self.kind == "script" {
            SCRIPT_SCHEMA.into()
        } else {
            scenario_schema()
        };
        print_line(schema.trim_end()).map(|()| ExitCode::SUCCESS)
    }
}
