//! Results on stdout, and the file that `--report` names.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use serde::Serialize;

use crate::style::Stream;

/// Prints a line at once and byte for byte. A reader that has left, as `head` does, is no error.
pub(crate) fn print_line(line: impl AsRef<OsStr>) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(&[line.as_ref().as_bytes(), b"\n"].concat());
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context(|| "cannot write to stdout"),
    }
}

/// Prints text for a person.
pub(crate) fn tell(stream: Stream, text: &str) -> Result<(), Error> {
    match stream {
        Stream::Stdout => return print_line(text),
        Stream::Stderr => eprintln!("{text}"),
    }
    Ok(())
}

/// The `--report` flag.
#[derive(Default, clap::Args)]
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
        Report::create(self.report)
    }

    /// The same for a command whose stdout is its own, so that `-` can name that. It also gives
    /// where the text for a person then goes.
    pub(crate) fn open_or_take_stdout(self) -> Result<(Report, Stream), Error> {
        match self.report {
            Some(path) if path.as_os_str() == "-" => {
                let stdout = io::stdout().as_fd().try_clone_to_owned();
                let stdout = stdout.context(|| cannot_write(&path))?;
                Ok((Report(Some((path, stdout.into()))), Stream::Stderr))
            }
            path => Ok((Report::create(path)?, Stream::Stdout)),
        }
    }
}

impl Report {
    pub(crate) fn create(path: Option<PathBuf>) -> Result<Self, Error> {
        let open = |path: PathBuf| {
            if path.as_os_str() == "-" {
                return Err(setup(
                    "stdout is in use, so `-` cannot name it; give a file",
                ));
            }
            let file = File::create(&path).context(|| cannot_write(&path))?;
            Ok((path, file))
        };
        path.map(open).transpose().map(Self)
    }

    pub(crate) fn write_text(self, text: &str) -> Result<(), Error> {
        let Some((path, mut file)) = self.0 else {
            return Ok(());
        };
        file.write_all(text.as_bytes())
            .context(|| cannot_write(&path))
    }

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

/// A report of one list, which is whole JSON after each entry, so that it survives SIGKILL.
pub(crate) struct ListReport {
    report: Report,
    separator: &'static str,
    outcome: Result<(), Error>,
}

const LIST_END: &str = "\n]}\n";

impl Report {
    /// Starts the report `{"<key>": []}`.
    pub(crate) fn into_list(self, key: &str) -> ListReport {
        let mut list = ListReport {
            report: self,
            separator: "\n",
            outcome: Ok(()),
        };
        list.append(Ok(format!("{{{key:?}: [")));
        list
    }
}

impl ListReport {
    pub(crate) fn is_wanted(&self) -> bool {
        self.report.0.is_some()
    }

    /// A failure to write is kept for [`finish`](Self::finish).
    pub(crate) fn push(&mut self, entry: &impl Serialize) {
        if self.is_wanted() {
            let separator = std::mem::replace(&mut self.separator, ",\n");
            self.append(serde_json::to_string(entry).map(|json| format!("{separator}{json}")));
        }
    }

    /// Ends the list. Later entries are ignored.
    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.outcome.clone()?;
        let Some((path, mut file)) = self.report.0.take() else {
            return Ok(());
        };
        file.write_all(LIST_END.as_bytes())
            .context(|| cannot_write(&path))
    }

    fn append(&mut self, text: serde_json::Result<String>) {
        let (Some((path, file)), Ok(())) = (&mut self.report.0, &self.outcome) else {
            return;
        };
        let write = || {
            // A pipe cannot take the end back, nor can a stdout that appends. They get it from `finish`.
            if path.as_os_str() == "-" || !file.metadata()?.is_file() {
                return file.write_all(text?.as_bytes());
            }
            file.write_all((text? + LIST_END).as_bytes())?;
            file.seek_relative(-(LIST_END.len() as i64))
        };
        self.outcome = write().context(|| cannot_write(path));
    }
}

fn cannot_write(path: &std::path::Path) -> String {
    format!("cannot write the report {}", path.display())
}
