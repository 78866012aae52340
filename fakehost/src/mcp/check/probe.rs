//! Putting a server through one step after another, on a new process or session if a step loses it.

use std::sync::Arc;

use rehearsal_support::lock;
use rehearsal_wire::mcp::MODERN;
use serde_json::Value;

use crate::base::{HostError, HostErrorKind, Rule, Run, answered, ensure};
use crate::mcp::builder::Options;
use crate::mcp::session::Session;
use crate::mcp::transport::Address;
use crate::mcp::transport::http::TOO_MANY;
use crate::mcp::{Era, opening, rules};

pub(super) const NO_SUCH_VERSION: &str = "1900-01-01";
/// After this many in one era, further steps would only say the same.
const LOSSES: usize = 2;

/// Why a step did not pass.
pub(super) enum Miss {
    Broke(String),
    /// A breach that is only likely, or of a rule's lesser half.
    Doubt(String),
    Untried(String),
    Failed(HostError),
}

impl From<HostError> for Miss {
    fn from(error: HostError) -> Self {
        Self::Failed(error)
    }
}

pub(super) type Step = Result<(), Miss>;

pub(super) struct Probe<'a> {
    pub(super) run: &'a Run,
    pub(super) address: Address<'a>,
    era: Era,
    options: Options,
    /// The result of the request that opened it.
    pub(super) server: Value,
    /// `None` once it has been given up.
    pub(super) session: Option<Arc<Session>>,
    /// Whether a tool that the user named has been called.
    pub(super) has_called: bool,
    losses: usize,
}

impl<'a> Probe<'a> {
    pub(super) async fn open(
        run: &'a Run,
        address: Address<'a>,
        era: Era,
    ) -> Result<Self, HostError> {
        let options = Options {
            timeout: run.terms.timeout,
            grace: run.terms.grace,
            // Low ids stay free for the probe of ids.
            first_id: 100,
            ..Options::default()
        };
        let (session, server) = opening::open(&run.new_context(), address, &options, era).await?;
        run.pass(&rules::STARTS);
        Ok(Self {
            run,
            address,
            era,
            options,
            server,
            session: Some(session),
            has_called: false,
            losses: 0,
        })
    }

    pub(super) fn declares(&self, capability: &str) -> bool {
        self.server["capabilities"][capability].is_object()
    }

    /// Judges `rule` by `step`, and gives the step's value if it passed.
    pub(super) async fn step<T>(
        &mut self,
        rule: &'static Rule,
        step: impl AsyncFnOnce(&Session) -> Result<T, Miss>,
    ) -> Option<T> {
        let session = self.session.clone()?;
        let outcome = step(&session).await;
        let is_stuck =
            matches!(&outcome, Err(Miss::Failed(it)) if it.kind == HostErrorKind::TimedOut);
        let is_lost = is_stuck || session.replies.closed().is_some();
        let value = self.judge(&session, rule, outcome);
        if is_lost {
            // Its own probe shows that an unknown method is all that it cannot take.
            self.losses += usize::from(*rule != rules::UNKNOWN_METHOD);
            self.give_up().await;
            if self.losses < LOSSES {
                self.reopen(self.options.fence).await;
            }
        }
        value
    }

    pub(super) async fn give_up(&mut self) {
        if let Some(session) = self.session.take() {
            session.abort().await;
        }
    }

    /// Goes on with a new process, and with `fence` as the legacy era's harmless request.
    pub(super) async fn reopen(&mut self, fence: &'static str) {
        self.options.fence = fence;
        let opened = opening::open(
            &self.run.new_context(),
            self.address,
            &self.options,
            self.era,
        )
        .await;
        let evidence = |error: HostError| error.during("at a later start").brief();
        let opened = opened.map(|(session, _)| self.session = Some(session));
        self.run.judge(&rules::STARTS, opened.map_err(evidence));
    }

    /// Judges `rule` on a process to which nothing has been said, and gives that process if it
    /// still answers.
    pub(super) async fn first_line(
        &self,
        rule: &'static Rule,
        step: impl AsyncFnOnce(&Session) -> Step,
    ) -> Option<Arc<Session>> {
        let launched = Session::launch(&self.run.new_context(), self.address, &self.options).await;
        let session = launched
            .map_err(|error| self.run.fail(&rules::STARTS, error.brief()))
            .ok()?;
        if self.era == Era::Modern {
            lock(&session.watch).version = MODERN;
        }
        let outcome = step(&session).await;
        let answers =
            !matches!(&outcome, Err(Miss::Failed(it)) if it.kind != HostErrorKind::Plugin);
        self.judge(&session, rule, outcome);
        answers.then_some(session)
    }

    pub(super) fn judge<T>(
        &self,
        session: &Session,
        rule: &'static Rule,
        outcome: Result<T, Miss>,
    ) -> Option<T> {
        match outcome {
            Ok(value) => {
                self.run.pass(rule);
                return Some(value);
            }
            Err(Miss::Broke(evidence)) => self.run.fail(rule, evidence),
            // The check asks faster than any client, so that is not held against the server.
            Err(Miss::Failed(error)) if error.status == Some(TOO_MANY) => {
                self.run.skip(rule, error.message)
            }
            // An error that is a violation by itself is one finding.
            Err(Miss::Failed(error)) => {
                (self.run).fail_unless(error.rule.as_slice(), rule, &session.cx.evidence(&error));
            }
            Err(Miss::Doubt(evidence)) => self.run.warn(rule, evidence),
            Err(Miss::Untried(why)) => self.run.skip(rule, why),
        }
        None
    }
}

/// A request with no effect, which every server of its era knows.
pub(super) fn harmless(session: &Session) -> (&'static str, Value) {
    let method = if session.is_modern() {
        opening::DISCOVER
    } else {
        session.options.fence
    };
    (method, session.in_era(Value::Null))
}

/// Ends once the server has read all that was sent before.
pub(super) async fn fence(session: &Session) -> Step {
    let (method, params) = harmless(session);
    Ok(answered(session.exchange(method, params).await).map(drop)?)
}

/// Wants the error `code`. `what` names the request.
pub(super) fn refused(
    what: &str,
    code: i64,
    outcome: Result<Value, HostError>,
) -> Result<Value, Miss> {
    let Err(error) = answered(outcome)? else {
        return Err(Miss::Broke(format!("{what} was served")));
    };
    let evidence = || Miss::Broke(format!("{what} did not get {code}: {}", error.message));
    ensure(error.code() == Some(code), evidence)?;
    Ok(error.reply.map(|it| it.data).unwrap_or_default())
}
