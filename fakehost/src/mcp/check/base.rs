//! The probes of JSON-RPC itself.

use rehearsal_wire::jsonrpc::METHOD_NOT_FOUND;
use serde_json::{Value, json};

use super::probe::{Miss, Probe, Step, fence, harmless};
use crate::base::{HostErrorKind, answered};
use crate::mcp::rules;
use crate::mcp::session::Session;

/// What can stand in for `ping`, by the capability that promises it.
const LISTS: [(&str, &str); 3] = [
    ("tools", "tools/list"),
    ("resources", "resources/list"),
    ("prompts", "prompts/list"),
];

/// The later probes are followed up with `ping`, so its loss must not be laid to them. Nor must a
/// loss in the handshake's notification be laid to it.
pub(super) async fn ping(probe: &mut Probe<'_>) {
    let Some(session) = probe.session.clone() else {
        return;
    };
    let outcome = match answered(session.request("ping", Value::Null).await) {
        // The watch judges the result.
        Ok(Ok(_)) => Ok(()),
        Ok(Err(refusal)) => Err(refusal.into()),
        Err(loss) => {
            probe.give_up().await;
            if let Some((_, list)) = LISTS.iter().find(|(kind, _)| probe.declares(kind)) {
                probe.reopen(list).await;
            }
            if let Some(session) = probe.session.clone()
                && let Err(Miss::Failed(error)) = fence(&session).await
            {
                let error = error.during("after `notifications/initialized` it answered nothing");
                probe.run.fail(&rules::NOTIFICATIONS, error.brief());
                return probe.give_up().await;
            }
            Err(loss.into())
        }
    };
    probe.judge(&session, &rules::PING, outcome);
}

pub(super) async fn ids(session: &Session) -> Step {
    for id in [json!(0), json!("a"), json!("1"), json!(1)] {
        let (method, params) = harmless(session);
        let sent = session.send(id.clone(), method, params)?;
        match answered(session.reply(sent).await) {
            // The watch has the evidence.
            Err(error) if error.kind == HostErrorKind::Protocol => {}
            answer => drop(answer.map_err(|it| it.during(format!("with the id {id}")))?),
        }
        // Some SDKs keep a stream under the text of its id, until it has ended.
        if let Some(http) = session.transport.http() {
            http.settle().await;
        }
    }
    Ok(())
}

pub(super) async fn unknown_method(session: &Session) -> Step {
    match answered(session.request("rehearsal/unknown", Value::Null).await)? {
        Ok(_) => Err(Miss::Broke("`rehearsal/unknown` got a result".into())),
        Err(error) if error.code() == Some(METHOD_NOT_FOUND) => Ok(()),
        Err(error) => Err(Miss::Doubt(error.message)),
    }
}

/// The watch sees any reply.
pub(super) async fn notifications(session: &Session) -> Step {
    session.notify("notifications/rehearsal/unknown", Value::Null);
    let unknown = json!({"requestId": "never-sent"});
    session.notify("notifications/cancelled", unknown);
    fence(session).await
}

pub(super) async fn bad_input(session: &Session) -> Step {
    session.write(b"nope\n");
    fence(session).await.map_err(|miss| match miss {
        Miss::Failed(error) => error.during("after the line `nope`").into(),
        other => other,
    })
}
