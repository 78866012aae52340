//! The conformance checks of a root or a bare command.

mod invalid_requests;
mod named;
mod trial;

use std::path::Path;

use rehearsal_support::child::Program;
use rehearsal_wire::lip::manifest::{FILE_SUFFIX, Manifest};
use tokio::task::JoinSet;

use self::trial::Trial;
use super::Entry;
use super::catalog::{Found, Scan};
use super::launch::Target;
use super::rules::{self, CATALOG, MANIFEST, TRUSTED};
use crate::base::{Rule, Run, resolved};

/// Those that need no process.
const OF_FILES: [&Rule; 3] = [&MANIFEST, &TRUSTED, &CATALOG];

pub(crate) async fn program(run: &Run, program: &Program) {
    let is_planned = |rule: &&Rule| !OF_FILES.contains(rule) && **rule != rules::MATCHES_MANIFEST;
    run.plan(&Vec::from_iter(
        rules::ALL.iter().copied().filter(is_planned),
    ));
    try_out(run.clone(), Target::bare(program.clone()), None).await;
}

pub(crate) async fn root(run: &Run, root: &Path) {
    let is_a_link = root.is_symlink();
    // On another thread, since hashing a huge executable must not outlast the deadline.
    let root = resolved(root);
    let scan = tokio::task::spawn_blocking(move || Scan::of(&root, &[])).await;
    let scan = scan.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
    for found in &scan.found {
        let name = found.id.rsplit('/').next().unwrap_or_default();
        if run.file().is_some_and(|file| !file.ends_with(name)) {
            continue;
        }
        let run = match scan.found.len() {
            1 => run.clone(),
            _ => run.about(name.trim_end_matches(FILE_SUFFIX)),
        };
        run.plan(rules::ALL);
        if is_a_link {
            run.warn(
                &MANIFEST,
                "the real host passes over a root that is given as a symlink",
            );
        }
        check_plugin(&run, found, &scan.entries(found)).await;
    }
}

async fn check_plugin(run: &Run, found: &Found, entries: &[Entry]) {
    for entry in entries {
        let passed = [
            entry.discovery.1 == "ok",
            entry.trust == Some("ok"),
            entry.is_usable(),
        ];
        for (rule, passed) in OF_FILES.into_iter().zip(passed) {
            if !run.judge(rule, passed.then_some(()).ok_or_else(|| entry.to_string())) {
                break;
            }
        }
    }
    // A plugin that loses a conflict can still be run, but one that is not trusted never is.
    let (Some(manifest), Some(target)) = (found.manifest(), found.target()) else {
        return run.skip_rest("the host would not launch it");
    };
    try_out(run.clone(), target, Some(manifest.clone())).await;
}

/// One task on the connection's thread makes all the calls, in place of a task for each.
async fn try_out(run: Run, target: Target, manifest: Option<Manifest>) {
    let exports = manifest.iter().flat_map(|it| &it.exports);
    let kinds = exports.map(|export| export.kind.clone()).collect();
    let mut ends_with_the_run = JoinSet::new();
    ends_with_the_run.spawn(async move {
        let trial = Trial::new(&run, &target, manifest.as_ref());
        trial.of_kinds(kinds).await;
    });
    ends_with_the_run.join_all().await;
}
