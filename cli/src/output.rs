//! Results on stdout, and the file that `--report` names.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::overwrite::FilesInUse;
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
        // Its reader may be a suite that has been killed.
        Stream::Stderr => drop(writeln!(io::stderr(), "{text}")),
    }
    Ok(())
}

/// Under GitHub Actions, prints the lines that `of` gives for the workspace.
pub(crate) fn annotate(stream: Stream, of: impl FnOnce(&Path) -> Vec<String>) -> Result<(), Error> {
    if std::env::var_os("GITHUB_ACTIONS").is_none_or(|it| it != "true") {
        return Ok(());
    }
    let workspace = std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
    let workspace = workspace.or_else(|| std::env::current_dir().ok());
    (of(&workspace.unwrap_or_default()).iter()).try_for_each(|line| tell(stream, line))
}

/// The `--report` flag.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct ReportArgs {
    /// Write what was recorded to this file as JSON, however the run ends
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

/// The report's file, if one was asked for.
pub(crate) struct Report(Option<Target>);

struct Target {
    path: PathBuf,
    file: File,
    /// Whether what was written can be taken back. That of a pipe or an inherited fd cannot.
    is_rewritable: bool,
}

impl Target {
    fn failure(&self) -> String {
        cannot_write(&self.path)
    }
}

impl ReportArgs {
    pub(crate) fn path(&self) -> Option<&PathBuf> {
        self.report.as_ref()
    }

    /// Call it before the run: a bad path should cost no work, and an earlier run's report must
    /// not pass for this one's.
    pub(crate) fn open(self, files: &mut FilesInUse) -> Result<Report, Error> {
        Report::create(self.report, files)
    }

    /// The same for a command whose stdout is its own, so that `-` can name that. It also gives
    /// where the text for a person then goes.
    pub(crate) fn open_or_take_stdout(
        self,
        files: &mut FilesInUse,
    ) -> Result<(Report, Stream), Error> {
        match self.report {
            Some(path) if path.as_os_str() == "-" => {
                let stdout = io::stdout().as_fd().try_clone_to_owned();
                let target = Target {
                    file: stdout.context(|| cannot_write(&path))?.into(),
                    path,
                    is_rewritable: false,
                };
                Ok((Report(Some(target)), Stream::Stderr))
            }
            path => Ok((Report::create(path, files)?, Stream::Stdout)),
        }
    }
}

impl Report {
    pub(crate) fn create(path: Option<PathBuf>, files: &mut FilesInUse) -> Result<Self, Error> {
        let open = |path: PathBuf| {
            if path.as_os_str() == "-" {
                return Err(setup(
                    "stdout is in use, so `-` cannot name it; give a file",
                ));
            }
            let (file, is_rewritable) = files.open_output(&path).context(|| cannot_write(&path))?;
            Ok(Target {
                path,
                file,
                is_rewritable,
            })
        };
        path.map(open).transpose().map(Self)
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn write_text(self, text: &str) -> Result<(), Error> {
        let Some(target) = self.0 else {
            return Ok(());
        };
        (&target.file)
            .write_all(text.as_bytes())
            .context(|| target.failure())
    }

    /// It makes the text only if that is wanted.
    pub(crate) fn write_with(self, text: impl FnOnce() -> String) -> Result<(), Error> {
        if !self.is_wanted() {
            return Ok(());
        }
        self.write_text(&text())
    }

    pub(crate) fn write(self, report: &impl Serialize) -> Result<(), Error> {
        let Some(target) = &self.0 else {
            return Ok(());
        };
        let json = serde_json::to_string_pretty(report).context(|| target.failure())?;
        self.write_text(&(json + "\n"))
    }

    /// Starts the report `{"<key>": []}`.
    pub(crate) fn into_list(self, key: &str) -> ListReport {
        let mut list = ListReport {
            report: self,
            separator: "\n",
            last_keys: Map::new(),
            outcome: Ok(()),
        };
        list.append(Ok(format!("{{{key:?}: [")));
        list
    }
}

/// A report of one list, which is whole JSON after each change, so that it survives SIGKILL.
/// A failure to write is kept for [`finish`](Self::finish).
pub(crate) struct ListReport {
    report: Report,
    separator: &'static str,
    last_keys: Map<String, Value>,
    outcome: Result<(), Error>,
}

impl ListReport {
    pub(crate) fn is_wanted(&self) -> bool {
        self.report.is_wanted()
    }

    pub(crate) fn push(&mut self, entry: &impl Serialize) {
        if self.is_wanted() {
            let separator = std::mem::replace(&mut self.separator, ",\n");
            self.append(serde_json::to_string(entry).map(|json| format!("{separator}{json}")));
        }
    }

    /// Adds or replaces a key that follows the list, such as `error`. Entries may still be pushed.
    pub(crate) fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.last_keys.insert(key.into(), value.into());
        self.append(Ok(String::new()));
    }

    /// Takes back a key that [`set`](Self::set) added.
    pub(crate) fn remove(&mut self, key: &str) {
        self.last_keys.remove(key);
        self.append(Ok(String::new()));
    }

    /// Ends the report. Later changes are ignored.
    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.outcome.clone()?;
        Report(self.report.0.take()).write_text(&self.ending())
    }

    fn ending(&self) -> String {
        let member = |(key, value)| format!(",\n{key:?}: {value}");
        let members = String::from_iter(self.last_keys.iter().map(member));
        format!("\n]{members}}}\n")
    }

    fn append(&mut self, text: serde_json::Result<String>) {
        let (Some(target), Ok(())) = (&self.report.0, &self.outcome) else {
            return;
        };
        let write = || {
            let mut file = &target.file;
            if !target.is_rewritable {
                // It gets its ending from `finish`.
                return file.write_all(text?.as_bytes());
            }
            let ending = self.ending();
            file.write_all((text? + &ending).as_bytes())?;
            // The ending may have become shorter.
            let length = file.stream_position()?;
            file.set_len(length)?;
            file.seek_relative(-(ending.len() as i64))
        };
        self.outcome = write().context(|| target.failure());
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the report {}", path.display())
}

#[cfg(test)]
mod tests {
    use rehearsal_support::Scratch;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_is_whole_json_after_each_change() {
        let dir = Scratch::new("list");
        let path = dir.path().join("report.json");
        let read = || serde_json::from_slice::<Value>(&std::fs::read(&path).unwrap()).unwrap();
        let report = Report::create(Some(path.clone()), &mut FilesInUse::default());
        let mut list = report.unwrap().into_list("turns");
        list.set("error", "a long \"text\"");
        assert_eq!(read(), json!({"turns": [], "error": "a long \"text\""}));
        list.push(&1);
        list.set("error", "short");
        assert_eq!(read(), json!({"turns": [1], "error": "short"}));
        list.push(&2);
        list.finish().unwrap();
        assert_eq!(read(), json!({"turns": [1, 2], "error": "short"}));
    }
}
