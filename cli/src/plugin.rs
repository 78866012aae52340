//! `rehearsal plugin`.

use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use rehearsal_fakeplugin::lip::Connector;
use rehearsal_fakeplugin::lip::internal::Standalone;
use rehearsal_fakeplugin::{Mode, Protocol, internal, lip};
use rehearsal_support::error::Context;
use rehearsal_support::journal::Secrets;
use rehearsal_support::{Error, lock, runtime};
use serde::Serialize;

use crate::masking::masked;
use crate::output::{ListReport, ReportArgs, print_line};
use crate::overwrite::FilesInUse;
use crate::serve::Interrupts;
use crate::values::protocols;

const EXAMPLES: &str = "\
Examples:
  rehearsal plugin --protocol mcp --list
  rehearsal plugin --protocol mcp --mode wrong_id --report plugin.json";

/// Be a fake plugin
///
/// A Synaps, byob or MCP plugin speaks on stdio and has one tool, echo. It serves until its input
/// ends or it is told to shut down.
///
/// A LIP backend serves the socket that LIP_PLUGIN_CHANNEL_FD names, until the host closes it.
/// Without that variable it listens on loopback and prints its address.
///
/// SIGINT or SIGTERM ends any of them with 0. A mode that crashes exits with 3.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The protocol to speak
    #[arg(long, value_parser = protocols())]
    protocol: Protocol,
    /// How to behave
    #[arg(long, value_name = "NAME", default_value = "valid")]
    mode: String,
    /// Print the protocol's modes, a line each, and exit
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    report: ReportArgs,
}

type SharedReport = Arc<Mutex<ListReport>>;

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let protocol = self.protocol;
        // A host ends its plugins with SIGKILL, so the report cannot wait for the end of the run.
        let report = self.report.open(&mut FilesInUse::default())?;
        let report = Arc::new(Mutex::new(report.into_list("journal")));
        let served = Mode::named(protocol, &self.mode).and_then(|mode| match protocol {
            _ if self.list => list_modes(protocol).map(|()| 0),
            Protocol::Lip => serve_lip(mode, &report),
            _ => serve_stdio(protocol, mode, &report),
        });
        let mut report = lock(&report);
        if let Err(error) = &served {
            report.set("error", error.to_string());
        }
        report.finish()?;
        served.map(ExitCode::from)
    }
}

fn list_modes(protocol: Protocol) -> Result<(), Error> {
    let line = |mode| format!("{mode:22} {}", internal::summary(protocol, mode));
    Mode::all(protocol)
        .into_iter()
        .map(line)
        .try_for_each(print_line)
}

fn serve_lip(mode: Mode, report: &SharedReport) -> Result<u8, Error> {
    lip::internal::serve(Standalone {
        on_listening: Some(Box::new(|address| print_line(address.to_string()))),
        on_record: recorder(report),
        stop: || {
            let mut interrupts = Interrupts::catch()?;
            Ok(Box::pin(async move { _ = interrupts.next().await }))
        },
        ..Standalone::new(Connector::Fake, mode)
    })
}

fn serve_stdio(protocol: Protocol, mode: Mode, report: &SharedReport) -> Result<u8, Error> {
    // Left to its default action, a signal could end us half way through an entry of the report.
    let (mut interrupts, recorder) = (Interrupts::catch()?, recorder(report));
    let _ours = runtime::handle()?.enter();
    let serving = tokio::task::spawn_blocking(move || internal::serve(protocol, mode, recorder));
    runtime::block_on(async {
        tokio::select! {
            biased;
            served = serving => served.context(|| "the fake stopped")?,
            _ = interrupts.next() => Ok(0),
        }
    })
}

type Recorder<R> = Box<dyn Fn(&R) + Send + Sync>;

/// `None` if no report was asked for.
fn recorder<R: Serialize>(report: &SharedReport) -> Option<Recorder<R>> {
    lock(report).is_wanted().then(|| {
        let (report, secrets) = (report.clone(), Secrets::of_environment());
        Box::new(move |record: &R| lock(&report).push(&masked(&secrets, record))) as Recorder<R>
    })
}
