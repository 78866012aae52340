//! Results on stdout, and the file that `--report` names.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rehearsal_support::Error;
use rehearsal_support::error::Context;
use serde::Serialize;

/// Prints a line at once and byte for byte. A reader that has left, as `head` does, is no error.
pub(crate) fn print_line(line: impl AsRef<OsStr>) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(&[line.as_ref().as_bytes(), b"\n"].concat());
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context(|| "cannot write to stdout"),
    }
}

/// The `--report` flag.
#[derive(clap::Args)]
pub(crate) struct ReportArgs {
    /// Write what was recorded to this file as JSON, however the run ends
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

/// The report's file, if one was asked for.
pub(crate) struct Report(Option<(PathBuf, File)>);

impl ReportArgs {
    /// Call it before the run: a bad path should cost no work, and an earlier run's report must
    /// not pass for this one's.
    pub(crate) fn open(self) -> Result<Report, Error> {
        let open = |path: PathBuf| {
            let file = File::create(&path).context(|| cannot_write(&path))?;
            Ok((path, file))
        };
        self.report.map(open).transpose().map(Report)
    }
}

impl Report {
    pub(crate) fn write(self, report: &impl Serialize) -> Result<(), Error> {
        let Some((path, file)) = self.0 else {
            return Ok(());
        };
        let mut file = BufWriter::new(file);
        let written = serde_json::to_writer_pretty(&mut file, report).map_err(io::Error::from);
        let written = written.and_then(|()| file.write_all(b"\n"));
        written
            .and_then(|()| file.flush())
            .context(|| cannot_write(&path))
    }
}

fn cannot_write(path: &std::path::Path) -> String {
    format!("cannot write the report {}", path.display())
}
