//! The conformance checks of a Synaps plugin.

mod conversation;
mod files;
mod process;
mod subject;

use std::path::Path;

use rehearsal_support::child::Program;

use self::subject::Subject;
use super::builder::{lacking_config, lacking_permissions};
use super::folder::Folder;
use super::shared::Plan;
use super::{HostBuilder, rules};
use crate::base::Run;

pub(crate) async fn program(run: &Run, program: &Program) {
    run.plan(rules::ALL);
    run.skip_all(rules::OF_THE_MANIFEST, "there is no manifest");
    probe(run, builder(run).plan(program.clone()), None).await;
}

pub(crate) async fn folder(run: &Run, path: &Path) {
    run.plan(rules::ALL);
    let folder = match Folder::read(path) {
        Ok(folder) => folder,
        Err(why) => {
            run.fail(&rules::MANIFEST, why);
            return run.skip_rest("Synaps would not load it");
        }
    };
    files::check(run, &folder);
    if folder.manifest.extension.is_none() {
        return run.skip_rest("the manifest has no `extension`");
    }
    match builder(run).plan_folder(&folder, &run.home) {
        Ok(plan) => {
            run.pass(&rules::CONFIG);
            probe(run, plan, Some(&folder)).await;
        }
        Err(why) => {
            run.fail(&rules::CONFIG, why);
            run.skip_rest("Synaps would not load it");
        }
    }
}

fn builder(run: &Run) -> HostBuilder {
    let mut builder = HostBuilder::default().envs(&run.terms.env);
    (builder.settings).change_timeouts(|own| own.min(run.terms.timeout));
    // Synaps has none for the first handshake, and there is no other in a check.
    builder.method_timeout("initialize", run.terms.timeout)
}

/// A plugin that behaves is launched three times, once for each way of ending.
async fn probe(run: &Run, plan: Plan, folder: Option<&Folder>) {
    let Some(mut subject) = Subject::start(run, plan).await else {
        return run.skip_rest("it did not start");
    };
    if let Some(folder) = folder {
        let (shared, declared) = (subject.shared(), &subject.declared);
        run.judge_all(&rules::PERMISSIONS, lacking_permissions(shared, declared));
        run.judge_all(&rules::CONFIG, lacking_config(shared, declared));
        files::compare_deferred(run, folder, declared);
    }
    let probes = async {
        conversation::check(&mut subject, folder).await?;
        process::check(&mut subject).await
    };
    match probes.await {
        Ok(()) => run.pass_all(rules::WATCHED),
        Err(why) => run.skip_rest(why),
    }
    run.skip_rest("it does not apply");
}
