//! The conformance of an MCP server. Each era gets processes or sessions of its own, since some SDKs
//! hold one to the era in which it was first used.

mod base;
mod calls;
mod eras;
mod http;
mod lists;
mod probe;
mod reads;

use std::sync::Arc;

use rehearsal_support::child::Program;

use self::probe::Probe;
use super::transport::Address;
use super::{Endpoint, Era, Tool, rules};
use crate::base::{HostError, HostErrorKind, Rule, Run};

const OF_STDIO: [&Rule; 5] = [
    &rules::CLEAN_STDOUT,
    &rules::FRAMING,
    &rules::EXITS_ON_EOF,
    &rules::EXITS_ON_SIGTERM,
    &rules::LEAVES_NO_CHILD,
];

/// Gives the tools that it listed in either era, if it could list them.
pub(crate) async fn program(run: &Run, program: &Program) -> Option<Vec<Tool>> {
    plan(run, |rule| !rule.id.starts_with("mcp.http_"));
    server(run, Address::Program(program), &[]).await
}

/// The same over HTTP. Each of `excuses` is a status, and why a server that opens no session for
/// that status is not to blame.
pub(crate) async fn url(
    run: &Run,
    endpoint: Endpoint,
    excuses: &[(u16, &str)],
) -> Option<Vec<Tool>> {
    plan(run, |rule| !OF_STDIO.contains(&rule));
    run.mask(endpoint.secrets());
    server(run, Address::Url(&Arc::new(endpoint)), excuses).await
}

/// The other transport's rules get no row.
fn plan(run: &Run, applies: impl Fn(&Rule) -> bool) {
    run.plan(&Vec::from_iter(
        rules::ALL.iter().copied().filter(|it| applies(it)),
    ));
}

async fn server(run: &Run, address: Address<'_>, excuses: &[(u16, &str)]) -> Option<Vec<Tool>> {
    let mut tools = None;
    let legacy = match Probe::open(run, address, Era::Legacy).await {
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
    match (Probe::open(run, address, Era::Modern).await, legacy) {
        (Ok(probe), legacy) => {
            if let Some(mut more) = eras::modern(probe).await {
                let tools = tools.get_or_insert_default();
                more.retain(|it| tools.iter().all(|known| known.name != it.name));
                tools.append(&mut more);
            }
            if let Err(error) = legacy {
                let why = format!("it is not a legacy server: {}", error.message);
                run.skip_unjudged(&eras::legacy_rules(address), &why);
            }
            run.skip(&rules::PROBE, "it is a modern server");
        }
        (Err(error), Ok(())) => eras::legacy_only(run, address, &error),
        (Err(_), Err(legacy))
            if let Some((_, why)) = excuses.iter().find(|it| legacy.status == Some(it.0)) =>
        {
            run.skip_rest(format!("{why} ({})", legacy.message));
            return None;
        }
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
