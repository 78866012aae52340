//! The conformance checks of a root or a bare command.

mod invalid_requests;
mod named;
mod trial;

use std::path::Path;

use rehearsal_support::child::Program;
use rehearsal_wire::lip::manifest::FILE_SUFFIX;

use self::trial::try_out;
use super::Entry;
use super::catalog::{Found, Scan};
use super::launch::Target;
use super::rules::{self, CATALOG, MANIFEST, TRUSTED};
use crate::base::{Rule, Run, ensure, resolved};

/// Those that need no process.
const OF_FILES: [&Rule; 3] = [&MANIFEST, &TRUSTED, &CATALOG];

pub(crate) async fn program(run: &Run, program: &Program) {
    let is_planned = |rule: &&Rule| !OF_FILES.contains(rule) && **rule != rules::MATCHES_MANIFEST;
    run.plan(&Vec::from_iter(
        rules::ALL.iter().copied().filter(is_planned),
    ));
    try_out(run, &Target::bare(program.clone()), None).await;
}

pub(crate) async fn root(run: &Run, root: &Path) {
    let is_a_link = root.is_symlink();
    // On another thread, since hashing a huge executable must not outlast the deadline.
    let root = resolved(root);
    let scan = tokio::task::spawn_blocking(move || Scan::of(&root, &[])).await;
    let scan = scan.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
    for found in &scan.found {
        let name = found.id.rsplit('/').next().unwrap_or_default();
        if run
            .terms
            .file
            .as_deref()
            .is_some_and(|file| !file.ends_with(name))
        {
            continue;
        }
        let run = match scan.found.len() {
            1 => run.clone(),
            _ => run.about(name.trim_end_matches(FILE_SUFFIX)),
        };
        run.plan(rules::ALL);
        if is_a_link {
            let evidence = "the real host passes over a root that is given as a symlink";
            run.warn(&MANIFEST, evidence);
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
            if !run.judge(rule, ensure(passed, || entry.to_string())) {
                break;
            }
        }
    }
    // A plugin that loses a conflict can still be run, but one that is not trusted never is.
    let (Some(manifest), Some(target)) = (found.manifest(), found.target()) else {
        return run.skip_rest("the host would not launch it");
    };
    try_out(run, &target, Some(manifest)).await;
}
