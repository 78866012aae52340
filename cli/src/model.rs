//! `rehearsal model`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use rehearsal_fakemodel::{FakeModel, internal};
use rehearsal_support::journal::Secrets;
use rehearsal_support::{Error, runtime};
use serde_json::json;

use crate::masking::{mask_keys, masked};
use crate::output::ReportArgs;
use crate::overwrite::FilesInUse;
use crate::serve::serve;

const EXAMPLES: &str = "\
A script is a list of replies:
  - write_file: {path: .env, content: \"KEY=1\"}
  - tool: {name: get_time, input: {zone: UTC}}
  - status: 429
  - text: I could not.

Examples:
  rehearsal model --script replies.yaml --report model.json -- pytest";

/// Serve a scripted model
///
/// With a command, runs it with ANTHROPIC_BASE_URL, OPENAI_BASE_URL, GOOGLE_GEMINI_BASE_URL and
/// made-up keys set, and passes on its failure status. Without one, prints them as NAME=value lines
/// and serves until SIGINT or SIGTERM. Exits 1 if a request had no reply, or a reply no request.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The replies, as JSON or YAML
    #[arg(long, value_name = "FILE")]
    script: PathBuf,
    /// Pass although a reply was never given
    #[arg(long)]
    allow_unreached: bool,
    #[command(flatten)]
    report: ReportArgs,
    /// The command to run against the model
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let report = self.report.open(&mut FilesInUse::inputs([&self.script]))?;
        let model = match FakeModel::builder().file(&self.script).try_start() {
            Ok(model) => model,
            Err(error) => {
                report.write(&json!({"requests": []}))?;
                return Err(error);
            }
        };
        if self.allow_unreached {
            model.allow_unreached();
        }
        if self.command.is_empty() {
            // The verdict may be hours away.
            let failed = internal::failed(&model);
            std::thread::spawn(|| runtime::block_on(failed).map(|why| eprintln!("model: {why}")));
        }

        let code = serve(model.env(), &self.command);
        model.close();
        let verdict = model.try_verify();
        let secrets = Secrets::of_environment();
        let mut requests = masked(&secrets, &model.all_requests());
        mask_keys(&model, &mut requests);
        report.write(&json!({"requests": requests}))?;

        let code = code?;
        let tell = |text: String| eprintln!("{}", secrets.hidden(&internal::masked(&model, &text)));
        for violation in model.violations() {
            tell(format!("model: violation in {violation}"));
        }
        let Err(error) = verdict else {
            return Ok(code);
        };
        tell(error.to_string());
        Ok(match code == ExitCode::SUCCESS {
            true => ExitCode::FAILURE,
            false => code,
        })
    }
}
