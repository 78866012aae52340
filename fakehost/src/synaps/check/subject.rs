//! The plugin under check. A probe that loses its process costs the next probe only a launch.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;

use crate::base::{HostError, HostErrorKind, Rule, Run, answered, endings};
use crate::synaps::extension::{Extension, IfGone};
use crate::synaps::link::Link;
use crate::synaps::shared::{Plan, Shared};
use crate::synaps::{Declarations, rules};

/// The error is why no more can be checked.
pub(super) type Probed<T = ()> = Result<T, &'static str>;

/// No plugin knows it.
pub(super) const UNKNOWN: &str = "rehearsal.unknown";

pub(super) struct Subject<'r> {
    pub(super) run: &'r Run,
    pub(super) declared: Declarations,
    /// Whether it answers [`UNKNOWN`], which then shows that all before has been read.
    pub(super) has_fence: bool,
    extension: Arc<Extension>,
    /// Its process may be stuck, or has been told to end.
    is_spent: bool,
}

impl<'r> Subject<'r> {
    pub(super) async fn start(run: &'r Run, plan: Plan) -> Option<Self> {
        let extension = launch(run, plan).await?;
        Some(Self {
            run,
            declared: extension.declarations(),
            has_fence: false,
            extension,
            is_spent: false,
        })
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.extension.shared
    }

    pub(super) fn handshake_params(&self) -> Value {
        self.extension.handshake_params(None)
    }

    pub(super) fn is_fit(&self) -> bool {
        !self.is_spent && self.extension.link().loss().is_none()
    }

    /// A process that has had its handshake, and is fit for more.
    pub(super) async fn ready(&mut self) -> Probed<Arc<Link>> {
        let link = self.extension.link();
        if self.is_fit() {
            return Ok(link);
        }
        if !self.is_spent && link.process.ending().is_some() {
            endings::leaves_no_child(self.run, &rules::LEAVES_NO_CHILD, &link.process).await;
        }
        self.extension.interrupt("the probe is over").await;
        let launched = launch(self.run, self.shared().plan.clone()).await;
        (self.extension, self.is_spent) = (launched.ok_or("it did not start again")?, false);
        Ok(self.extension.link())
    }

    pub(super) fn spend(&mut self) {
        self.is_spent = true;
    }

    /// From now on, nothing that this process does is a violation.
    pub(super) fn provoke(&self) {
        self.shared().is_provoked.store(true, SeqCst);
    }

    /// A call that Synaps would make. Any fault but an error reply is a violation by itself.
    pub(super) async fn call(
        &mut self,
        method: &str,
        params: &Value,
    ) -> Probed<Result<Value, HostError>> {
        self.ready().await?;
        let reply = self.extension.call(method, params, IfGone::Fail).await;
        self.is_spent = matches!(&reply, Err(error) if error.kind == HostErrorKind::TimedOut);
        Ok(reply.map(|reply| reply.result))
    }

    /// Waits for a reply for as long as Synaps would for one to `info.get`. Silence is the probe's
    /// to judge.
    pub(super) async fn patiently<T>(
        &self,
        what: &str,
        reply: impl Future<Output = Result<T, HostError>>,
    ) -> Result<T, HostError> {
        let limit = self.shared().settings().timeout("info.get");
        (self.shared().cx.within(what, limit, reply).await).unwrap_or_else(|| {
            let link = self.extension.link();
            let why = link.with_progress(format!("no reply came within {limit:?}"));
            Err(link.process.blame(HostErrorKind::TimedOut.because(why)))
        })
    }

    /// Makes sure that all which the process wrote for earlier calls has been judged.
    pub(super) async fn fence(&self) -> Result<(), HostError> {
        let link = self.extension.link();
        let reply = self.patiently(UNKNOWN, link.request(UNKNOWN, &Value::Null));
        answered(reply.await).map(drop)
    }
}

/// Being killed at the end of the run is no fault of the plugin's.
impl Drop for Subject<'_> {
    fn drop(&mut self) {
        self.extension.abandon();
    }
}

/// Fails `rule`, unless the host has recorded the loss of the process under a rule of its own.
pub(super) fn blame(run: &Run, rule: &'static Rule, error: HostError) {
    let causes: &[&Rule] = match error.kind {
        HostErrorKind::Protocol => &[&rules::FRAMING, &rules::FRAME_SIZE],
        HostErrorKind::Exited if *rule != rules::STARTS => &[&rules::STAYS_UP],
        HostErrorKind::TimedOut if *rule == rules::NAMED_CALLS => &[&rules::ANSWERS],
        _ => &[],
    };
    run.fail_unless(causes, rule, &error.brief());
}

async fn launch(run: &Run, plan: Plan) -> Option<Arc<Extension>> {
    let config = plan.config.clone();
    let launched = Extension::launch(plan, run.new_context()).await;
    let extension = (launched.inspect_err(|error| run.fail(&rules::STARTS, error.brief()))).ok()?;
    let Err(error) = extension.initialize(None, config).await else {
        run.pass_all(&[&rules::STARTS, &rules::INITIALIZE]);
        return Some(extension);
    };
    // An invalid result is a violation by itself.
    if error.kind == HostErrorKind::Protocol && extension.link().loss().is_none() {
        run.pass(&rules::STARTS);
    } else {
        blame(run, &rules::STARTS, error.during("initialize"));
    }
    extension.interrupt("it did not start").await;
    None
}
