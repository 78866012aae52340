//! `rehearsal stage`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgMatches, Command};
use rehearsal_fakeplugin::lip::Connector;
use rehearsal_staging::persistent::{
    Program, stage_agent, stage_byob, stage_lip, stage_lip_config, stage_mcp, stage_synaps,
};
use rehearsal_support::Error;
use rehearsal_vendors::{Layout, Vendor, vendor};

use crate::output::print_line;
use crate::style::complain;

const EXAMPLES: &str = "\
Examples:
  rehearsal stage lip fake --mode commit_then_fail --into plugins
  rehearsal stage mcp fake --into project";

/// Lay out a plugin or a config for a host to find, and print its path
///
/// What is staged stays until you remove it. A file that rehearsal did not write is never
/// replaced, and running the same command again is fine.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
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
        after_help = "Examples:\n  rehearsal stage lip fake --mode commit_then_fail --into plugins"
    )]
    Lip {
        /// Whose id, file name and exports it has
        #[arg(value_parser = connector())]
        connector: Connector,
        #[command(flatten)]
        options: Options,
    },
    /// Add the plugin `fake` to a Synaps root, which is what SYNAPS_BASE_DIR names
    #[command(
        after_help = "Examples:\n  SYNAPS_BASE_DIR=$(rehearsal stage synaps fake --into base)"
    )]
    Synaps(Fake),
    /// Add the plugin `fake` to a byob root, which is what BYOB_HOME names
    #[command(after_help = "Examples:\n  BYOB_HOME=$(rehearsal stage byob fake --into home)")]
    Byob(Fake),
    /// Write an MCP server, and an .mcp.json that calls it `fake`
    ///
    /// The path that is printed is that of .mcp.json. It names the server by its absolute path.
    #[command(after_help = "Examples:\n  rehearsal stage mcp fake --mode no_reply --into project")]
    Mcp(Fake),
    #[command(flatten)]
    Agent(ForAgent),
    /// Write a LIP config that discovers a staged local-stub
    ///
    /// If SOURCE has no backend of the kind local-stub, nothing is written, and the path that is
    /// printed is its own.
    #[command(after_help = "Examples:\n  rehearsal stage config config/example.yaml --into run")]
    Config {
        /// The YAML or JSON config to copy; without one, a whole config that needs no provider
        source: Option<PathBuf>,
        /// Where the config and its root go; it is made if it is not there
        #[arg(long, value_name = "DIR")]
        into: PathBuf,
    },
}

#[derive(clap::Args)]
struct Fake {
    /// What to stage; it has one tool, `echo`
    #[arg(value_parser = ["fake"])]
    plugin: String,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
struct Options {
    /// How the fake behaves; `rehearsal plugin --protocol PROTOCOL --list` describes the modes
    #[arg(long, value_name = "NAME", default_value = "valid")]
    mode: String,
    /// Stage a copy of this executable instead of a fake
    #[arg(long, value_name = "PATH", conflicts_with = "mode")]
    exe: Option<PathBuf>,
    /// Where it goes; it is made if it is not there
    #[arg(long, value_name = "DIR")]
    into: PathBuf,
}

/// A subcommand for each layout.
struct ForAgent(Layout, Fake);

impl clap::FromArgMatches for ForAgent {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (name, matches) = matches.subcommand().expect("clap has found one");
        let layout = name.parse().expect("it is one of these");
        Ok(Self(layout, Fake::from_arg_matches(matches)?))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl clap::Subcommand for ForAgent {
    fn augment_subcommands(stage: Command) -> Command {
        stage.subcommands(Layout::ALL.iter().map(|&layout| {
            let Vendor { name, title, .. } = *vendor(layout);
            <Fake as clap::Args>::augment_args(Command::new(layout.name()))
                .visible_aliases((name != layout.name()).then_some(name))
                .about(format!(
                    "Lay out the plugin `fake` for {title}: a skill and an MCP server"
                ))
                .after_help(format!(
                    "Examples:\n  rehearsal stage {layout} fake --into plugin"
                ))
        }))
    }

    fn augment_subcommands_for_update(stage: Command) -> Command {
        Self::augment_subcommands(stage)
    }

    fn has_subcommand(name: &str) -> bool {
        name.parse::<Layout>().is_ok()
    }
}

impl Options {
    fn program(&self) -> Program<'_> {
        let exe = self.exe.as_deref();
        exe.map_or(Program::Fake(&self.mode), Program::Executable)
    }
}

fn connector() -> impl TypedValueParser<Value = Connector> {
    let names = Connector::ALL.iter().map(|connector| connector.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let path = match self.what {
            What::Lip { connector, options } => {
                stage_lip(connector, options.program(), &options.into)?
            }
            What::Synaps(Fake { options, .. }) => stage_synaps(options.program(), &options.into)?,
            What::Byob(Fake { options, .. }) => stage_byob(options.program(), &options.into)?,
            What::Mcp(Fake { options, .. }) => stage_mcp(options.program(), &options.into)?,
            What::Agent(ForAgent(layout, Fake { options, .. })) => {
                stage_agent(layout, options.program(), &options.into)?
            }
            What::Config { source, into } => stage_lip_config(source.as_deref(), &into)?
                .unwrap_or_else(|| {
                    let source = source.unwrap_or_default();
                    let name = source.display();
                    complain(format!(
                        "{name} has no local-stub backend, so nothing was staged"
                    ));
                    source
                }),
        };
        print_line(path).map(|()| ExitCode::SUCCESS)
    }
}
