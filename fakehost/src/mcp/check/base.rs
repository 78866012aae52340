//! The probes of JSON-RPC itself.

use rehearsal_wire::jsonrpc::METHOD_NOT_FOUND;
use serde_json::{Value, json};

use super::probe::{Miss, Step, answer, fence, harmless};
use crate::mcp::session::Session;

pub(super) async fn ids(session: &Session) -> Step {
    for id in [json!(0), json!("a"), json!("1"), json!(1)] {
        let (method, params) = harmless(session);
        let outcome = session
            .reply(session.send(id.clone(), method, params)?)
            .await;
        match outcome {
            // The watch has the evidence.
            Err(error) if error.kind == crate::HostErrorKind::Protocol => {}
            outcome => drop(answer(
                outcome.map_err(|it| it.during(format!("with the id {id}"))),
            )?),
        }
    }
    Ok(())
}

pub(super) async fn unknown_method(session: &Session) -> Step {
    match answer(session.request("rehearsal/unknown", Value::Null).await)? {
        Ok(_) => Err(Miss::Broke("`rehearsal/unknown` got a result".into())),
        Err(error) if error.code() == Some(METHOD_NOT_FOUND) => Ok(()),
        Err(error) => Err(Miss::Doubt(error.message)),
    }
}

/// The watch sees any reply.
pub(super) async fn notifications(session: &Session) -> Step {
    session.notify("notifications/rehearsal/unknown", Value::Null);
    session.notify(
        "notifications/cancelled",
        json!({"requestId": "never-sent"}),
    );
    fence(session).await
}

pub(super) async fn bad_input(session: &Session) -> Step {
    session.write(b"nope\n");
    fence(session).await.map_err(|miss| match miss {
        Miss::Failed(error) => error.during("after the line `nope`").into(),
        other => other,
    })
}
