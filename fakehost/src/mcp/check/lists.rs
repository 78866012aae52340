//! The probes of a server's list of tools, and of the tools in it.

use std::collections::{BTreeSet, HashSet};

use rehearsal_wire::jsonrpc::INVALID_PARAMS;
use serde_json::json;

use super::probe::{Miss, Probe, Step, refused};
use crate::base::{HostError, HostErrorKind, Rule, Run, ensure};
use crate::mcp::session::Session;
use crate::mcp::{Tool, rules};

const OF_TOOLS: [&Rule; 5] = [
    &rules::BAD_CURSOR,
    &rules::TOOL_SCHEMAS,
    &rules::TOOL_NAMES,
    &rules::TOOL_ORDER,
    &rules::STABLE_TOOLS,
];

pub(super) async fn tools(session: &Session) -> Result<Vec<Tool>, HostError> {
    let listed = session.list("tools/list", "tools").await?;
    Ok(listed.into_iter().map(Tool::read).collect())
}

/// Gives the tools, if they could be listed.
pub(super) async fn all(probe: &mut Probe<'_>) -> Option<Vec<Tool>> {
    let run = probe.run;
    probe.session.as_ref()?;
    let is_declared = probe.declares("tools");
    let list = async |session: &Session| match tools(session).await {
        Err(error) if !is_declared && error.kind == HostErrorKind::Plugin => Ok(Vec::new()),
        listed => paged(run, listed),
    };
    let Some(listed) = probe.step(&rules::LISTS, list).await else {
        run.skip_all(&OF_TOOLS, "its tools could not be listed");
        return None;
    };
    if listed.is_empty() {
        run.skip_all(&OF_TOOLS, "it has no tools");
        run.skip(&rules::PAGING, "it has no lists");
        return Some(listed);
    } else if !is_declared {
        let evidence = "it lists tools, but `capabilities` has no `tools`";
        run.fail(&rules::LISTS, evidence);
    }
    judge_names(run, &listed);
    judge_schemas(run, &listed);
    probe.step(&rules::BAD_CURSOR, bad_cursor).await;
    let again = async |session: &Session| same_order(&listed, &tools(session).await?);
    probe.step(&rules::TOOL_ORDER, again).await;
    Some(listed)
}

pub(super) fn paged<T>(run: &Run, listed: Result<T, HostError>) -> Result<T, Miss> {
    // A violation has the evidence.
    if listed.is_err() && run.has_failed(&rules::PAGING) {
        return Err(Miss::Untried("its pages never end".into()));
    }
    Ok(listed.inspect(|_| run.pass(&rules::PAGING))?)
}

async fn bad_cursor(session: &Session) -> Step {
    let outcome = session.request("tools/list", json!({"cursor": "made up"}));
    let what = "`tools/list` with a made-up cursor";
    refused(what, INVALID_PARAMS, outcome.await).map(drop)
}

fn judge_names(run: &Run, tools: &[Tool]) {
    let mut seen = HashSet::new();
    run.pass(&rules::TOOL_NAMES);
    for Tool { name, .. } in tools {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        if !(1..=128).contains(&name.len()) || !name.bytes().all(is_allowed) {
            run.fail(&rules::TOOL_NAMES, format!("a tool is named {name:.140?}"));
        } else if !seen.insert(name) {
            run.fail(&rules::TOOL_NAMES, format!("two tools are named {name:?}"));
        }
    }
}

fn judge_schemas(run: &Run, tools: &[Tool]) {
    for tool in tools {
        for key in ["inputSchema", "outputSchema"] {
            if let Some(schema) = tool.json.get(key).filter(|it| it.is_object()) {
                let about = format!("the {key} of `{}`,", tool.name);
                run.judge_schema(&rules::TOOL_SCHEMAS, &about, schema);
            }
        }
    }
}

fn names(tools: &[Tool]) -> impl Iterator<Item = &str> {
    tools.iter().map(|tool| &*tool.name)
}

/// Tools that came or went are another rule's matter.
pub(super) fn same_order(first: &[Tool], second: &[Tool]) -> Step {
    let moved = names(first).zip(names(second)).find(|it| it.0 != it.1);
    let Some((one, other)) = moved else {
        return Ok(());
    };
    let evidence = || Miss::Broke(format!("`{other}` stands where `{one}` stood before"));
    ensure(same_set(first, second, "").is_err(), evidence)
}

/// `when` completes "the tools differ …".
pub(super) fn same_set(first: &[Tool], second: &[Tool], when: &str) -> Step {
    let [first, second] = [first, second].map(|tools| BTreeSet::from_iter(names(tools)));
    match Vec::from_iter(first.symmetric_difference(&second).take(10)) {
        none if none.is_empty() => Ok(()),
        some => Err(Miss::Broke(format!("the tools differ {when}, in {some:?}"))),
    }
}
