//! The conformance of an MCP server. Each era gets processes of its own, since some SDKs hold a
//! process to the era in which it was first used.

mod base;
mod calls;
mod eras;
mod lists;
mod probe;
mod reads;

use rehearsal_support::child::Program;

use self::probe::Probe;
use super::{Era, Tool, rules};
use crate::base::{HostError, HostErrorKind, Run};

/// Gives the tools that it listed in either era, if it could list them.
pub(crate) async fn program(run: &Run, program: &Program) -> Option<Vec<Tool>> {
    run.plan(rules::ALL);
    let mut tools = None;
    let legacy = match Probe::open(run, program, Era::Legacy).await {
        Ok(probe) => {
            tools = eras::legacy(probe).await;
            Ok(())
        }
        Err(error) if error.kind == HostErrorKind::Spawn => {
            never_started(run, &error, &error.brief());
            return None;
        }
        Err(error) => Err(error),
    };
    match (Probe::open(run, program, Era::Modern).await, legacy) {
        (Ok(probe), legacy) => {
            if let Some(mut more) = eras::modern(probe).await {
                let tools = tools.get_or_insert_default();
                more.retain(|it| tools.iter().all(|known| known.name != it.name));
                tools.append(&mut more);
            }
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
            never_started(run, &legacy, &evidence);
            return None;
        }
    }
    run.skip_rest("the server stopped answering before this was tried");
    tools
}

fn never_started(run: &Run, error: &HostError, evidence: &str) {
    run.fail_unless(error.rule.as_slice(), &rules::STARTS, evidence);
    run.skip_rest("it never started");
}
