//! The conformance of a byob plugin. It runs no hook and sends no real event, which may have effects.

mod folder;
mod probe;

use std::path::Path;

use rehearsal_support::child::Program;
use rehearsal_wire::byob::manifest::FILE;

use super::plugin::{OLD_FILE, Plugin, Settings, Start};
use super::rules;
use crate::check::{Format, Probing, Run, holding};

pub(crate) const FORMAT: Format = Format {
    name: "a byob plugin",
    mark: FILE,
    recognises: |dir| {
        [FILE, OLD_FILE]
            .iter()
            .any(|it| dir.join(it).symlink_metadata().is_ok())
    },
    folder_of: |file| {
        let has_no_other = |dir: &&Path| !dir.join(FILE).exists();
        holding(file, FILE).or(holding(file, OLD_FILE).filter(has_no_other))
    },
    check: |run, dir| Box::pin(folder::check(run, dir)),
    rules: rules::ALL,
};

pub(crate) fn program<'a>(run: &'a Run, program: &'a Program) -> Probing<'a> {
    Box::pin(async move {
        run.plan(rules::OF_THE_BACKEND);
        let plugin = Plugin::bare(Start::Process(program.clone()), Settings::new());
        // A backend cannot be asked for its tools.
        probe::all(run, &plugin, run.calls(run.named_tools())).await;
    })
}
