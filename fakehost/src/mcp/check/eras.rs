//! The order of the probes in each era, and those that only one era has.

use std::sync::Arc;

use rehearsal_wire::jsonrpc::INVALID_PARAMS;
use rehearsal_wire::mcp::{CAPABILITIES, LEGACY, UNSUPPORTED_VERSION, VERSION};
use serde_json::{Value, json};

use super::probe::{Miss, Probe, Step, fence, refused};
use super::{base, calls, lists, reads};
use crate::base::{HostError, HostErrorKind, Rule, Run, endings, ensure, excerpt};
use crate::mcp::opening::DISCOVER;
use crate::mcp::requests::cancelled;
use crate::mcp::session::Session;
use crate::mcp::watch::WATCHED;
use crate::mcp::{Tool, rules};

const NO_SUCH_VERSION: &str = "1900-01-01";

pub(super) const LEGACY_ONLY: [&Rule; 3] =
    [&rules::VERSION_OFFER, &rules::PING, &rules::EARLY_REQUEST];
const MODERN_ONLY: [&Rule; 5] = [
    &rules::STATELESS,
    &rules::UNKNOWN_VERSION,
    &rules::MISSING_META,
    &rules::STABLE_TOOLS,
    &rules::SUBSCRIPTION,
];

pub(super) async fn legacy(mut probe: Probe<'_>) -> Option<Vec<Tool>> {
    probe.run.pass_all(WATCHED[1]);
    base::ping(&mut probe).await;
    let tools = shared(&mut probe).await;
    close(&mut probe).await;
    let second = probe.first_line(&rules::VERSION_OFFER, version_offer).await;
    terminate(probe.run, second).await;
    tools
}

/// `error` is what came of `server/discover`.
pub(super) fn legacy_only(run: &Run, error: &HostError) {
    match error.kind {
        HostErrorKind::Plugin => run.pass(&rules::PROBE),
        _ => run.fail(&rules::PROBE, error.brief()),
    }
    let modern = [&MODERN_ONLY, WATCHED[2]].concat();
    run.skip_unjudged(&modern, "it is a legacy server");
}

pub(super) async fn modern(mut probe: Probe<'_>) -> Option<Vec<Tool>> {
    let run = probe.run;
    run.pass_all(WATCHED[2]);
    let listed = shared(&mut probe).await;
    let tools = listed.as_deref().filter(|tools| !tools.is_empty());
    // A request that every server has, and that is not the opening one where there is a choice.
    let method = tools.map_or(DISCOVER, |_| "tools/list");
    if let Some(tools) = tools {
        let step = async |it: &Session| {
            lists::same_set(tools, &lists::tools(it).await?, "after the calls")
        };
        probe.step(&rules::STABLE_TOOLS, step).await;
    }
    let late = async |it: &Session| unknown_version(it, method, "after a good request").await;
    probe.step(&rules::UNKNOWN_VERSION, late).await;
    let bare = async |it: &Session| missing_meta(it, method).await;
    probe.step(&rules::MISSING_META, bare).await;
    let changes = ["tools", "prompts", "resources"].map(|kind| {
        let declared = &probe.server["capabilities"][kind]["listChanged"];
        (declared == true).then(|| format!("{kind}ListChanged"))
    });
    if let Some(key) = changes.into_iter().flatten().next() {
        let subscribe = async |it: &Session| listen(it, key).await;
        probe.step(&rules::SUBSCRIPTION, subscribe).await;
    } else {
        run.skip(&rules::SUBSCRIPTION, "it declares no list that changes");
    }
    close(&mut probe).await;

    let early = async |it: &Session| unknown_version(it, method, "as the first request").await;
    terminate(run, probe.first_line(&rules::UNKNOWN_VERSION, early).await).await;
    if let Some(tools) = tools {
        let unopened = async |it: &Session| stateless(run, it, tools).await;
        probe.first_line(&rules::STATELESS, unopened).await;
    } else {
        run.skip(&rules::STATELESS, "it has no tools to list");
    }
    listed
}

/// Gives the tools, if they could be listed.
async fn shared(probe: &mut Probe<'_>) -> Option<Vec<Tool>> {
    probe.run.pass_all(WATCHED[0]);
    probe.step(&rules::NOTIFICATIONS, base::notifications).await;
    probe.step(&rules::REPLY_ID, base::ids).await;
    probe
        .step(&rules::UNKNOWN_METHOD, base::unknown_method)
        .await;
    reads::all(probe).await;
    let tools = lists::all(probe).await;
    calls::all(probe, tools.as_deref()?).await;
    tools
}

/// Bad input comes last, since after it an error with no id is no longer a violation.
async fn close(probe: &mut Probe<'_>) {
    probe.step(&rules::BAD_INPUT, base::bad_input).await;
    let (run, session) = (probe.run, probe.session.take());
    // The other era would wait out the same grace.
    let Some(session) = session.filter(|_| !run.has_failed(&rules::EXITS_ON_EOF)) else {
        return;
    };
    if endings::exits_on_eof(run, &rules::EXITS_ON_EOF, session.transport.process()).await {
        ended(run, &session).await;
    }
}

async fn terminate(run: &Run, session: Option<Arc<Session>>) {
    if let Some(session) = session.filter(|_| !run.has_failed(&rules::EXITS_ON_SIGTERM))
        && endings::exits_on_sigterm(run, &rules::EXITS_ON_SIGTERM, session.transport.process())
            .await
    {
        ended(run, &session).await;
    }
}

async fn ended(run: &Run, session: &Session) {
    session.drained().await;
    endings::leaves_no_child(run, &rules::LEAVES_NO_CHILD, session.transport.process()).await;
}

async fn version_offer(session: &Session) -> Step {
    let result = session.exchange("initialize", session.offer(NO_SUCH_VERSION));
    let offered = &result.await?["protocolVersion"];
    let evidence = || Miss::Broke(format!("asked for {NO_SUCH_VERSION}, it offered {offered}"));
    ensure(LEGACY.iter().any(|known| offered == known), evidence)
}

async fn unknown_version(session: &Session, method: &str, when: &str) -> Step {
    let what = format!("`{method}` with the version {NO_SUCH_VERSION}, {when},");
    let outcome = session.request(method, json!({"_meta": {VERSION: NO_SUCH_VERSION}}));
    let data = refused(&what, UNSUPPORTED_VERSION, outcome.await)?;
    let is_whole = data["supported"].is_array() && data["requested"] == NO_SUCH_VERSION;
    let evidence = || Miss::Broke(format!("{what} got the data {}", excerpt(&data)));
    ensure(is_whole, evidence)
}

/// The version stays, or a server of both eras would take the request for a legacy one.
async fn missing_meta(session: &Session, method: &str) -> Step {
    let mut params = session.with_meta(Value::Null);
    params["_meta"]
        .as_object_mut()
        .map(|it| it.remove(CAPABILITIES));
    let what = format!("`{method}` without the client's capabilities");
    let outcome = session.exchange(method, params).await;
    refused(&what, INVALID_PARAMS, outcome).map(drop)
}

/// The watch judges what comes on it.
async fn listen(session: &Session, key: String) -> Step {
    let sent = session.listen(json!({key: true})).await?;
    fence(session).await?;
    session.cancel(&sent.id, cancelled());
    Ok(())
}

async fn stateless(run: &Run, session: &Session, first: &[Tool]) -> Step {
    let second = lists::tools(session).await?;
    if let Err(Miss::Broke(evidence)) = lists::same_set(first, &second, "between two processes") {
        run.fail(&rules::STABLE_TOOLS, evidence);
    } else if let Err(Miss::Broke(evidence)) = lists::same_order(first, &second) {
        run.fail(&rules::TOOL_ORDER, evidence);
    }
    Ok(())
}
