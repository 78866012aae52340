//! The conformance of a byob plugin. It runs no hook and sends no real event, which may have effects.

mod folder;
mod probe;

use rehearsal_support::child::Program;

pub(crate) use self::folder::check as folder;
use super::plugin::{Plugin, Settings, Start};
use super::rules;
use crate::base::Run;

pub(crate) async fn program(run: &Run, program: &Program) {
    run.plan(rules::OF_THE_BACKEND);
    let plugin = Plugin::bare(Start::Process(program.clone()), Settings::new());
    // A backend cannot be asked for its tools.
    let named = run.terms.calls.iter().map(|(tool, _)| tool);
    probe::all(run, &plugin, run.calls(named)).await;
}
