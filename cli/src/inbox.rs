//! `rehearsal inbox`.

use std::ffi::OsString;
use std::process::ExitCode;

use rehearsal_fakesock::{Inbox, Profile};
use rehearsal_support::Error;
use serde_json::json;

use crate::output::ReportArgs;
use crate::overwrite::FilesInUse;
use crate::serve::serve;

const EXAMPLES: &str = "\
Examples:
  rehearsal inbox --report inbox.json -- ./my-hook
  rehearsal inbox --stall -- timeout 5 ./my-hook";

/// Serve a fake Claude Code inbox socket
///
/// With a command, runs it with CLAUDE_CODE_MESSAGING_SOCKET and CLAUDE_CODE_MESSAGING_TOKEN set,
/// and exits with its status. Without one, prints them as NAME=value lines and serves until SIGINT
/// or SIGTERM.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Whose rules judge each line
    #[arg(long, value_enum, default_value_t = ProfileName::Strict)]
    profile: ProfileName,
    /// Accept connections, and never read them
    #[arg(long, group = "fault")]
    stall: bool,
    /// Close each connection before reading anything
    #[arg(long, group = "fault")]
    close_at_once: bool,
    /// Leave the socket's file with nobody listening
    #[arg(long, group = "fault")]
    abandon: bool,
    #[command(flatten)]
    report: ReportArgs,
    /// The command to run against the inbox
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ProfileName {
    /// Anything but a clean auth or user line is invalid
    Strict,
    /// What Claude Code takes and drops
    Claude,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let report = self.report.open(&mut FilesInUse::default())?;
        let profile = match self.profile {
            ProfileName::Strict => Profile::Strict,
            ProfileName::Claude => Profile::Claude,
        };
        let inbox = match Inbox::builder().profile(profile).try_start() {
            Ok(inbox) => inbox,
            Err(error) => {
                report.write(&json!({"frames": [], "connections": []}))?;
                return Err(error);
            }
        };
        if self.stall {
            inbox.stall(true);
        } else if self.close_at_once {
            inbox.close_at_once(true);
        } else if self.abandon {
            inbox.abandon();
        }

        let code = serve(inbox.env(), &self.command);
        inbox.close();
        let verdict = inbox.try_verify();
        report.write(&json!({"frames": inbox.frames(), "connections": inbox.connections()}))?;
        match verdict {
            Ok(()) => code,
            Err(error) => {
                eprintln!("{error}");
                code.map(|_| ExitCode::FAILURE)
            }
        }
    }
}
