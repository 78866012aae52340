//! `rehearsal plugin`.

use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use rehearsal_fakeplugin::lip::internal::{Standalone, serve, summary};
use rehearsal_fakeplugin::lip::{Connector, Mode};
use rehearsal_support::{Error, lock};

use crate::output::{ReportArgs, print_line};
use crate::serve::Interrupts;

/// Be a fake plugin
///
/// A LIP backend serves the socket that LIP_PLUGIN_CHANNEL_FD names, until the host closes it.
/// Without that variable it listens on loopback, prints its address, and serves until SIGINT or
/// SIGTERM. The mode process_exit exits with 3.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rehearsal plugin --protocol lip --mode commit_then_fail --report plugin.json"
)]
pub(crate) struct Args {
    /// The protocol to speak
    #[arg(long, value_enum)]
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    /// A backend plugin of the Go LLM interactive proxy
    Lip,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let Protocol::Lip = self.protocol;
        // A host ends its plugins with SIGKILL, so the report cannot wait for the end of the run.
        let report = Arc::new(Mutex::new(self.report.open()?.into_list("journal")));
        let recorder = report.clone();
        let served = self.mode.parse().and_then(|mode| {
            if self.list {
                return list_modes().map(|()| 0);
            }
            serve(Standalone {
                on_listening: Some(Box::new(|address| print_line(address.to_string()))),
                on_record: Some(Box::new(move |record| lock(&recorder).push(record))),
                stop: || {
                    let mut interrupts = Interrupts::catch()?;
                    Ok(Box::pin(async move { _ = interrupts.next().await }))
                },
                ..Standalone::new(Connector::Fake, mode)
            })
        });
        lock(&report).finish()?;
        served.map(ExitCode::from)
    }
}

fn list_modes() -> Result<(), Error> {
    Mode::ALL
        .iter()
        .try_for_each(|&mode| print_line(format!("{mode:22} {}", summary(mode))))
}
