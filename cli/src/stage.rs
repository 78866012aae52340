//! `rehearsal stage`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rehearsal_fakeplugin::lip::{Connector, Mode};
use rehearsal_staging::internal::{Program, stage_lip, stage_lip_config};
use rehearsal_support::Error;

use crate::output::print_line;

/// Lay out a plugin or a config for a host to find, and print its path
///
/// What is staged stays until you remove it. A file that rehearsal did not write is never
/// replaced, and running the same command again is fine.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Add a connector to a LIP discovery root
    ///
    /// Without --exe, a fake stands in. For local-stub it does all that the real connector does.
    /// For codex, opencode and openrouter it negotiates as they do, and gives a fixed reply.
    #[command(
        after_help = "Example:\n  rehearsal stage lip fake --mode commit_then_fail --into plugins"
    )]
    Lip {
        /// Whose id, file name and exports it has
        #[arg(value_parser = connector())]
        connector: Connector,
        /// How the fake behaves; `rehearsal plugin --protocol lip --list` describes the modes
        #[arg(long, value_name = "NAME", default_value_t = Mode::Valid)]
        mode: Mode,
        /// Stage a copy of this native executable instead of a fake
        #[arg(long, value_name = "PATH", conflicts_with = "mode")]
        exe: Option<PathBuf>,
        /// The root; it is made if it is not there
        #[arg(long, value_name = "DIR")]
        into: PathBuf,
    },
    /// Write a LIP config that discovers a staged local-stub
    ///
    /// If SOURCE has no backend of the kind local-stub, nothing is written, and the path that is
    /// printed is its own.
    #[command(after_help = "Example:\n  rehearsal stage config config/example.yaml --into run")]
    Config {
        /// The YAML or JSON config to copy; without one, a whole config that needs no provider
        source: Option<PathBuf>,
        /// Where the config and its root go; it is made if it is not there
        #[arg(long, value_name = "DIR")]
        into: PathBuf,
    },
}

fn connector() -> impl TypedValueParser<Value = Connector> {
    let names = Connector::ALL.iter().map(|connector| connector.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let path = match self.what {
            What::Lip {
                connector,
                mode,
                exe,
                into,
            } => {
                let program = exe
                    .as_deref()
                    .map_or(Program::Fake(mode), Program::Executable);
                stage_lip(connector, program, &into)?
            }
            What::Config { source, into } => stage_lip_config(source.as_deref(), &into)?
                .unwrap_or_else(|| {
                    let source = source.unwrap_or_default();
                    let name = source.display();
                    eprintln!("rehearsal: {name} has no local-stub backend, so nothing was staged");
                    source
                }),
        };
        print_line(path).map(|()| ExitCode::SUCCESS)
    }
}
