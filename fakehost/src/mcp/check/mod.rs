//! The conformance of an MCP server. Each era gets processes of its own, since some SDKs hold a
//! process to the era in which it was first used.

mod base;
mod calls;
mod eras;
mod lists;
mod probe;

use rehearsal_support::child::Program;

use self::probe::Probe;
use super::{Era, rules};
use crate::base::{HostError, HostErrorKind, Run};

pub(crate) async fn program(run: &Run, program: &Program) {
    run.plan(rules::ALL);
    let legacy = match Probe::open(run, program, Era::Legacy).await {
        Ok(probe) => {
            eras::legacy(probe).await;
            Ok(())
        }
        Err(error) if error.kind == HostErrorKind::Spawn => {
            return never_started(run, &error, &error.brief());
        }
        Err(error) => Err(error),
    };
    match (Probe::open(run, program, Era::Modern).await, legacy) {
        (Ok(probe), legacy) => {
            eras::modern(probe).await;
            if let Err(error) = legacy {
                let why = format!("it is not a legacy server: {}", error.message);
                run.skip_all(&eras::LEGACY_ONLY, &why);
            }
            run.skip(&rules::PROBE, "it is a modern server");
        }
        (Err(error), Ok(())) => eras::legacy_only(run, &error),
        (Err(modern), Err(legacy)) => {
            // A modern server's refusal of `initialize` is not the news.
            let evidence = if legacy.kind == HostErrorKind::Plugin && legacy.code() != modern.code()
            {
                format!("{}\n{}", legacy.message, modern.brief())
            } else {
                legacy.brief()
            };
            return never_started(run, &legacy, &evidence);
        }
    }
    run.skip_rest("the server stopped answering before this was tried");
}

fn never_started(run: &Run, error: &HostError, evidence: &str) {
    run.fail_unless(error.rule.as_slice(), &rules::STARTS, evidence);
    run.skip_rest("it never started");
}
