//! `rehearsal completions`.

use std::process::ExitCode;

use clap_complete::Shell;
use rehearsal_support::Error;

use crate::output::print_line;

const EXAMPLES: &str = "\
Examples:
  rehearsal completions bash > ~/.local/share/bash-completion/completions/rehearsal
  rehearsal completions zsh > ~/.zfunc/_rehearsal
  rehearsal completions fish > ~/.config/fish/completions/rehearsal.fish";

/// Print a script that makes a shell complete these commands
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self, mut commands: clap::Command) -> Result<ExitCode, Error> {
        // Given stdout itself, it would panic once the reader has left.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut commands, "rehearsal", &mut script);
        print_line(String::from_utf8_lossy(&script).trim_end()).map(|()| ExitCode::SUCCESS)
    }
}
