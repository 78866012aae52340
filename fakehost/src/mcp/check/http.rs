//! The probes of Streamable HTTP. Most send a harmless request with one header spoilt.

use rehearsal_wire::jsonrpc;
use rehearsal_wire::mcp::HEADER_MISMATCH;
use rehearsal_wire::mcp::http::{
    FIRST_WITH_VERSION_HEADER, METHOD_HEADER, NAME_HEADER, SESSION_HEADER, VERSION_HEADER,
};
use serde_json::{Value, json};

use super::probe::{Miss, NO_SUCH_VERSION, Probe, Step, harmless};
use crate::base::{DOES_NOT_APPLY, Rule, ensure};
use crate::mcp::rules;
use crate::mcp::session::Session;
use crate::mcp::transport::http::{Answer, Headers, Http, TOO_MANY};

const FOREIGN_ORIGIN: &str = "http://rehearsal.invalid";
const NO_SUCH_NAME: &str = "rehearsal://no-such-thing";

/// Those that are judged by watching, in both eras and then in each alone.
pub(super) const WATCHED: [&[&Rule]; 3] = [
    &[
        &rules::HTTP_RESPONSE,
        &rules::HTTP_ACCEPTED,
        &rules::HTTP_STREAM_ENDS,
    ],
    &[],
    &[&rules::HTTP_STATUS, &rules::HTTP_PARAMS],
];

/// A request that is made beside a session.
struct Trial<'a> {
    http: &'a Http,
    message: Value,
    headers: Headers,
}

impl<'a> Trial<'a> {
    fn of(session: &'a Session, (method, params): (&str, Value)) -> Result<Self, Miss> {
        let http = (session.transport.http()).ok_or(Miss::Untried(DOES_NOT_APPLY.into()))?;
        let message = jsonrpc::call(Some(session.new_id()), method, params);
        let headers = http.headers(&message, session.version());
        Ok(Self {
            http,
            message,
            headers,
        })
    }

    fn harmless(session: &'a Session) -> Result<Self, Miss> {
        Self::of(session, harmless(session))
    }

    fn with(mut self, name: &str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.headers.set(name, value),
            None => self.headers.remove(name),
        }
        self
    }

    /// Wants the status `wanted`. Any other refusal is only doubtful. `what` names the request.
    async fn refused(self, what: &str, wanted: u16) -> Result<Answer, Miss> {
        let answer = self.http.try_post(&self.headers, &self.message).await;
        let answer = answer.map_err(|error| error.during(what))?;
        let evidence = format!("{what} got HTTP {}, not {wanted}", answer.status);
        match answer.status {
            status if status == wanted => Ok(answer),
            TOO_MANY => Err(Miss::Untried(evidence)),
            400.. => Err(Miss::Doubt(evidence)),
            _ => Err(Miss::Broke(evidence)),
        }
    }
}

/// These come last, since they end the session.
pub(super) async fn all(probe: &mut Probe<'_>, is_modern: bool) {
    probe.step(&rules::HTTP_ORIGIN, origin).await;
    if is_modern {
        return mirrored(probe).await;
    }
    probe.step(&rules::HTTP_GET, get).await;
    probe.step(&rules::HTTP_VERSION, unknown_version).await;
    probe.step(&rules::HTTP_SESSION, no_session).await;
    probe.step(&rules::HTTP_SESSION, ended_session).await;
}

async fn origin(session: &Session) -> Step {
    let trial = Trial::harmless(session)?.with("origin", Some(FOREIGN_ORIGIN));
    let (is_local, what) = (
        trial.http.is_on_loopback(),
        format!("a request from {FOREIGN_ORIGIN}"),
    );
    match trial.refused(&what, 403).await {
        // A server on the web may well mean to serve every page.
        Err(Miss::Broke(evidence)) if !is_local => Err(Miss::Doubt(evidence)),
        outcome => outcome.map(drop),
    }
}

/// The transport has judged the response, if one has come.
async fn get(session: &Session) -> Step {
    let has_answered = session.transport.http().is_some_and(Http::has_answered_get);
    ensure(has_answered, || {
        Miss::Untried("GET has had no response to judge".into())
    })
}

async fn unknown_version(session: &Session) -> Step {
    if session.version() < FIRST_WITH_VERSION_HEADER {
        return Err(Miss::Untried(DOES_NOT_APPLY.into()));
    }
    let trial = Trial::harmless(session)?.with(VERSION_HEADER, Some(NO_SUCH_VERSION));
    let what = format!("a request with the version {NO_SUCH_VERSION} in its header");
    trial.refused(&what, 400).await.map(drop)
}

fn in_a_session(session: &Session) -> Result<Trial<'_>, Miss> {
    let trial = Trial::harmless(session)?;
    if !trial.http.has_a_session() {
        return Err(Miss::Untried(DOES_NOT_APPLY.into()));
    }
    Ok(trial)
}

async fn no_session(session: &Session) -> Step {
    let trial = in_a_session(session)?.with(SESSION_HEADER, None);
    match trial
        .refused("a request without the session's id", 400)
        .await
    {
        // It need not require one.
        Err(Miss::Broke(_)) => Ok(()),
        outcome => outcome.map(drop),
    }
}

async fn ended_session(session: &Session) -> Step {
    let trial = in_a_session(session)?;
    trial.http.settle().await;
    let deleted = trial.http.delete(session.version()).await.transpose();
    match deleted.map(|it| it.map(|answer| answer.status)) {
        Ok(None | Some(405)) => Ok(()),
        Ok(Some(200..300)) => trial.refused("a request after DELETE", 404).await.map(drop),
        Ok(Some(status)) => Err(Miss::Doubt(format!("DELETE got HTTP {status}"))),
        Err(error) => Err(Miss::Doubt(error.during("DELETE").message)),
    }
}

async fn mirrored(probe: &mut Probe<'_>) {
    let spoilt = [
        (METHOD_HEADER, None),
        (METHOD_HEADER, Some("prompts/list")),
        (VERSION_HEADER, Some(NO_SUCH_VERSION)),
    ];
    for (name, value) in spoilt {
        let step = async |it: &Session| mismatch(Trial::harmless(it)?, name, value).await;
        probe.step(&rules::HTTP_HEADERS, step).await;
    }
    // A server with one tool may run it whatever the name, so none is called unless one was named.
    let named = [
        ("resources/read", "uri", probe.declares("resources")),
        ("prompts/get", "name", probe.declares("prompts")),
        ("tools/call", "name", probe.has_called),
    ];
    if let Some((method, key, _)) = named.into_iter().find(|(.., is_served)| *is_served) {
        let step = async |it: &Session| {
            let trial = Trial::of(it, (method, it.with_meta(json!({key: NO_SUCH_NAME}))))?;
            mismatch(trial, NAME_HEADER, Some("another")).await
        };
        probe.step(&rules::HTTP_HEADERS, step).await;
    }
}

async fn mismatch(trial: Trial<'_>, name: &str, value: Option<&str>) -> Step {
    let method = trial.message["method"].as_str().unwrap_or_default();
    let what = match value {
        Some(value) => format!("`{method}` with `{name}: {value}`"),
        None => format!("`{method}` without `{name}`"),
    };
    match trial.with(name, value).refused(&what, 400).await?.code {
        Some(HEADER_MISMATCH) => Ok(()),
        _ => Err(Miss::Doubt(format!(
            "{what} was refused, but not with {HEADER_MISMATCH}"
        ))),
    }
}
