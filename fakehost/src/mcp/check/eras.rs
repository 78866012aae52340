//! The order of the probes in each era, and those that only one era has.

use std::sync::Arc;

use rehearsal_wire::jsonrpc::INVALID_PARAMS;
use rehearsal_wire::mcp::{CAPABILITIES, LEGACY, UNSUPPORTED_VERSION, VERSION};
use serde_json::{Value, json};

use super::probe::{Miss, NO_SUCH_VERSION, Probe, Step, fence, refused};
use super::{base, calls, http, lists, reads};
use crate::base::{HostError, HostErrorKind, Process, Rule, Run, endings, ensure, excerpt};
use crate::mcp::opening::{DISCOVER, is_a_legacy_refusal};
use crate::mcp::requests::cancelled;
use crate::mcp::session::Session;
use crate::mcp::transport::Address;
use crate::mcp::watch::WATCHED;
use crate::mcp::{Tool, rules};

const LEGACY_ONLY: [&Rule; 3] = [&rules::VERSION_OFFER, &rules::PING, &rules::EARLY_REQUEST];
const MODERN_ONLY: [&Rule; 5] = [
    &rules::STATELESS,
    &rules::UNKNOWN_VERSION,
    &rules::MISSING_META,
    &rules::STABLE_TOOLS,
    &rules::SUBSCRIPTION,
];

/// The rules that are judged by watching. `index` is as in [`WATCHED`].
fn watched(address: Address<'_>, index: usize) -> Vec<&'static Rule> {
    let own: &[_] = match (address, index) {
        (Address::Url(_), _) => http::WATCHED[index],
        (Address::Program(_), 0) => &[&rules::CLEAN_STDOUT, &rules::FRAMING],
        _ => &[],
    };
    [WATCHED[index], own].concat()
}

pub(super) fn legacy_rules(address: Address<'_>) -> Vec<&'static Rule> {
    let mut all = [&LEGACY_ONLY[..], &watched(address, 1)].concat();
    if let Address::Url(_) = address {
        all.extend([&rules::HTTP_GET, &rules::HTTP_VERSION, &rules::HTTP_SESSION]);
    }
    all
}

pub(super) async fn legacy(mut probe: Probe<'_>) -> Option<Vec<Tool>> {
    probe.run.pass_all(&watched(probe.address, 1));
    base::ping(&mut probe).await;
    let tools = shared(&mut probe).await;
    close(&mut probe).await;
    let second = probe.first_line(&rules::VERSION_OFFER, version_offer).await;
    terminate(probe.run, second).await;
    tools
}

/// `error` is what came of `server/discover`.
pub(super) fn legacy_only(run: &Run, address: Address<'_>, error: &HostError) {
    if error.kind == HostErrorKind::Plugin || is_a_legacy_refusal(error) {
        run.pass(&rules::PROBE);
    } else {
        run.fail(&rules::PROBE, error.brief());
    }
    let mut modern = [&MODERN_ONLY[..], &watched(address, 2)].concat();
    if let Address::Url(_) = address {
        modern.push(&rules::HTTP_HEADERS);
    }
    run.skip_unjudged(&modern, "it is a legacy server");
}

pub(super) async fn modern(mut probe: Probe<'_>) -> Option<Vec<Tool>> {
    let run = probe.run;
    run.pass_all(&watched(probe.address, 2));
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
    probe.run.pass_all(&watched(probe.address, 0));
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
    if let (Address::Url(_), Some(session)) = (probe.address, probe.session.clone()) {
        http::all(probe, session.is_modern()).await;
    }
    let (run, Some(session)) = (probe.run, probe.session.take()) else {
        return;
    };
    let Some(process) = session.transport.process() else {
        return leave(&session).await;
    };
    // The other era would wait out the same grace.
    if !run.has_failed(&rules::EXITS_ON_EOF)
        && endings::exits_on_eof(run, &rules::EXITS_ON_EOF, process).await
    {
        ended(run, &session, process).await;
    }
}

async fn terminate(run: &Run, session: Option<Arc<Session>>) {
    let Some(session) = session else { return };
    let Some(process) = session.transport.process() else {
        return leave(&session).await;
    };
    if !run.has_failed(&rules::EXITS_ON_SIGTERM)
        && endings::exits_on_sigterm(run, &rules::EXITS_ON_SIGTERM, process).await
    {
        ended(run, &session, process).await;
    }
}

/// Ends a session over HTTP, once its streams have been judged.
async fn leave(session: &Session) {
    if let Some(http) = session.transport.http() {
        http.settle().await;
    }
    session.abort().await;
}

async fn ended(run: &Run, session: &Session, process: &Process) {
    session.drained().await;
    endings::leaves_no_child(run, &rules::LEAVES_NO_CHILD, process).await;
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
    let status = outcome.as_ref().err().and_then(|error| error.status);
    refused(&what, INVALID_PARAMS, outcome)?;
    if let Some(status) = status.filter(|it| *it != 400) {
        let evidence = format!("{what} got {INVALID_PARAMS} with HTTP {status}, not 400");
        session.cx.violation(&rules::HTTP_STATUS, evidence);
    }
    Ok(())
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
