//! The files that a plugin runs and that its repository leaves out, as it often does a built one.

use std::path::{Path, PathBuf};
use std::process::Command;

use rehearsal_support::captured::Captured;

use crate::base::{Run, exists};

/// Those of `files` that git ignores. Outside a repository, or without git, there are none.
pub(super) async fn among(run: &Run, base: &Path, files: &[&PathBuf]) -> Vec<PathBuf> {
    // One that ignores the whole folder, as a folder of builds, is not what the plugin ships from.
    let is_in_a_repository = base.ancestors().any(|it| exists(&it.join(".git")));
    if files.is_empty() || !is_in_a_repository {
        return Vec::new();
    }
    let paths = [base]
        .into_iter()
        .chain(files.iter().map(|it| it.as_path()));
    let input = String::from_iter(paths.map(|it| format!("{}\0", it.display())));
    let mut git = Command::new("git");
    git.args([
        "-c",
        "core.fsmonitor=false",
        "check-ignore",
        "--stdin",
        "-z",
    ]);
    let program = run.program(git.current_dir(base), |name| !name.starts_with("GIT_"));
    let Ok(running) = Captured::start(&program, &input) else {
        return Vec::new();
    };
    running.child.ended().await;
    let ignored = Vec::from_iter(
        running.printed()[0]
            .split_terminator('\0')
            .map(PathBuf::from),
    );
    if ignored.iter().any(|it| it == base) {
        Vec::new()
    } else {
        ignored
    }
}
