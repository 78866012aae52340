//! The life of a plugin across its processes: turns, timeouts, restarts and shutdown.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use rehearsal_support::{Ending, lock};
use rehearsal_wire::synaps::handshake;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

use super::link::{Link, Reply};
use super::shared::{Plan, Shared};
use super::{Declarations, Health, Lifecycle, rules};
use crate::base::HostErrorKind::{Exited, Plugin, Protocol, Refused, Stopped, TimedOut};
use crate::base::{HostContext, HostError, Rule, ensure, excerpt};

/// What a call does about a process that is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IfGone {
    /// It restarts the plugin, and is sent once more.
    Restart,
    Fail,
}

#[derive(Debug)]
pub(super) struct Extension {
    pub(super) shared: Arc<Shared>,
    /// Synaps has one request open at a time.
    turn: tokio::sync::Mutex<()>,
    /// A change fails every call that has begun.
    interruption: watch::Sender<&'static str>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    link: Arc<Link>,
    launches: u64,
    /// Whether the host has killed the latest process.
    is_vacant: bool,
    is_stopped: bool,
    restarts_in_a_row: u32,
    restarts: usize,
    config: Value,
    declared: Declarations,
}

impl Extension {
    pub(super) async fn launch(plan: Plan, cx: HostContext) -> Result<Arc<Self>, HostError> {
        let shared = Arc::new(Shared::new(plan, cx));
        let state = State {
            link: Link::start(&shared).await?,
            launches: 1,
            is_vacant: false,
            is_stopped: false,
            restarts_in_a_row: 0,
            restarts: 0,
            config: shared.plan.config.clone(),
            declared: Declarations::default(),
        };
        Ok(Arc::new(Self {
            shared,
            turn: Default::default(),
            interruption: watch::Sender::new(""),
            state: state.into(),
        }))
    }

    /// That of the latest process.
    pub(super) fn link(&self) -> Arc<Link> {
        lock(&self.state).link.clone()
    }

    pub(super) fn declarations(&self) -> Declarations {
        lock(&self.state).declared.clone()
    }

    pub(super) fn restarts(&self) -> usize {
        lock(&self.state).restarts
    }

    pub(super) fn health(&self) -> Health {
        let state = lock(&self.state);
        let most = self.shared.settings().restart_policy.max_attempts;
        match (state.restarts, state.is_vacant) {
            (0, _) => Health::Running,
            _ if state.restarts_in_a_row >= most => Health::Failed,
            (_, true) => Health::Restarting,
            (_, false) => Health::Degraded,
        }
    }

    pub(super) fn lifecycle(&self) -> Lifecycle {
        let state = lock(&self.state);
        let link = &state.link;
        let is_lost = link.loss().is_some() || link.process.ending().is_some();
        let has_failed = is_lost || link.is_rejected.load(SeqCst);
        Lifecycle {
            generation: 2 * state.launches + u64::from(has_failed),
            health: match (link.is_initialized.load(SeqCst), state.restarts) {
                _ if has_failed => Health::Failed,
                (false, _) => Health::Loaded,
                (true, 0) => Health::Running,
                (true, _) => Health::Degraded,
            },
        }
    }

    /// A handshake that the test asked for, which restarts repeat.
    pub(super) async fn initialize(
        &self,
        root: Option<&Path>,
        config: Value,
    ) -> Result<Declarations, HostError> {
        let declared = self.in_turn("initialize", async {
            lock(&self.state).config = config;
            let link = match self.running() {
                Some(link) => link,
                None => self.relaunch().await?,
            };
            let declared = self.shake_hands(&link, root).await?;
            lock(&self.state).declared = declared.clone();
            Ok(declared)
        });
        (declared.await).inspect_err(|_| self.link().is_rejected.store(true, SeqCst))
    }

    pub(super) async fn call(
        &self,
        method: &str,
        params: &Value,
        if_gone: IfGone,
    ) -> Result<Reply, HostError> {
        let exchange = async {
            match (self.running(), if_gone) {
                (Some(link), IfGone::Fail) => link.request(method, params).await,
                (None, IfGone::Fail) => Err(Refused.because("the plugin is not running")),
                (link, IfGone::Restart) => self.exchange(link, method, params).await,
            }
        };
        self.in_turn(method, exchange).await
    }

    /// The error for a result that Synaps cannot read.
    pub(super) fn unreadable(&self, rule: &'static Rule, method: &str, why: &str) -> HostError {
        let error = Protocol.because(format!("the result is invalid: {why}"));
        (self.shared).violation(rule, format!("in the result of {method}, {why}"));
        self.link().process.blame(error)
    }

    /// Asks it to exit, and kills it if it does not. No call is served after this.
    pub(super) async fn shutdown(&self) -> Ending {
        let link = self.link();
        lock(&self.state).is_stopped = true;
        let was_well = !link.is_rejected.swap(true, SeqCst) && link.loss().is_none();
        let _ = self.call("shutdown", &Value::Null, IfGone::Fail).await;
        let patience = self.shared.settings().timeout("shutdown");
        let ending = link
            .process
            .ended_within(rules::SHUTDOWN.id, patience)
            .await;
        if ending.is_none() && was_well && link.was_told_to_stop.load(SeqCst) {
            let evidence = "it still ran after `shutdown`, and had to be killed";
            self.shared.violation(&rules::SHUTDOWN, evidence);
        }
        self.interrupt("the plugin was shut down").await
    }

    /// Fails every call and kills the process, now. The future ends when that is gone.
    pub(super) fn interrupt(&self, why: &'static str) -> impl Future<Output = Ending> + use<> {
        let ending = self.vacate(Stopped.because(why));
        self.interruption.send_replace(why);
        ending
    }

    pub(super) fn abandon(&self) {
        lock(&self.state).is_stopped = true;
        drop(self.interrupt("the host was dropped"));
    }

    fn running(&self) -> Option<Arc<Link>> {
        let state = lock(&self.state);
        (!state.is_vacant).then(|| state.link.clone())
    }

    fn vacate(&self, why: HostError) -> impl Future<Output = Ending> + use<> {
        let mut state = lock(&self.state);
        state.is_vacant = true;
        state.link.kill(why)
    }

    /// Runs `work` once earlier calls are over, within the method's timeout.
    async fn in_turn<T>(
        &self,
        method: &str,
        work: impl Future<Output = Result<T, HostError>>,
    ) -> Result<T, HostError> {
        let mut interruption = self.interruption.subscribe();
        let (limit, mut had_turn) = (self.shared.settings().timeout(method), false);
        let timed = async {
            // In Synaps a hook's time runs out behind a slow tool, and it passes unasked.
            let early_turn = match method {
                "hook.handle" => Some(self.turn.lock().await),
                _ => None,
            };
            let in_turn = async {
                let _turn = match early_turn {
                    Some(turn) => turn,
                    None => self.turn.lock().await,
                };
                had_turn = true;
                if method != "shutdown" {
                    self.refuse_if_stopped()?;
                }
                work.await
            };
            self.shared.cx.within(method, limit, in_turn).await
        };
        let outcome = tokio::select! {
            biased;
            _ = interruption.changed() => None,
            outcome = timed => Some(outcome),
        };
        let error = match outcome {
            Some(Some(outcome)) => return outcome,
            None => Stopped.because(*interruption.borrow()),
            Some(None) if had_turn => {
                let problem = self
                    .link()
                    .with_progress(format!("timed out after {limit:?}"));
                if !["initialize", "shutdown"].contains(&method) {
                    let evidence = format!("{} {problem}", excerpt(method));
                    self.shared.violation(&rules::ANSWERS, evidence);
                }
                TimedOut.because(problem)
            }
            Some(None) => TimedOut.because(format!(
                "timed out after {limit:?} behind an earlier call, and was never sent"
            )),
        };
        Err(self.link().process.blame(error))
    }

    fn refuse_if_stopped(&self) -> Result<(), HostError> {
        let stopped = || Stopped.because("the plugin was shut down; not respawning it");
        ensure(!lock(&self.state).is_stopped, stopped)
    }

    async fn exchange(
        &self,
        link: Option<Arc<Link>>,
        method: &str,
        params: &Value,
    ) -> Result<Reply, HostError> {
        // As in Synaps, a call that starts the plugin has a lower id than the handshake before it.
        let id = self.shared.next_id();
        let link = match link {
            Some(link) => link,
            None => self.restart().await?,
        };
        let served = || lock(&self.state).restarts_in_a_row = 0;
        let first = match link.request_as(id, method, params).await {
            Err(error) if matches!(error.kind, Exited | Protocol) => error,
            Err(error) if error.kind != Plugin => return Err(error),
            answer => {
                served();
                return answer;
            }
        };
        let after = |step: &str, error: HostError| match error.kind {
            // No second process has anything to add.
            Refused => HostError {
                message: format!("{}; {}", first.message, error.message),
                ..first.clone()
            },
            _ => error.during(format!("{}; {step} failed", first.message)),
        };
        let link = (self.restart().await).map_err(|error| after("the restart", error))?;
        let retried = link.request(method, params).await.inspect(|_| served());
        retried.map_err(|error| after("retry after restart", error))
    }

    async fn restart(&self) -> Result<Arc<Link>, HostError> {
        self.refuse_if_stopped()?;
        let attempt = {
            let mut state = lock(&self.state);
            state.restarts += 1;
            state.restarts_in_a_row = state.restarts_in_a_row.saturating_add(1);
            state.restarts_in_a_row
        };
        self.vacate(Stopped.because("it is being restarted")).await;
        let policy = self.shared.settings().restart_policy;
        let Some(delay) = policy.delay(attempt) else {
            let why = format!("exceeded restart limit ({})", policy.max_attempts);
            return Err(self.link().process.blame(Refused.because(why)));
        };
        (self.shared.cx).note(format!("restart {attempt} in a row, in {delay:?}"));
        sleep(delay).await;

        let link = Unproven(self.relaunch().await?);
        let limit = self.shared.settings().timeout("initialize");
        let late = || {
            let error = TimedOut.because(format!("timed out after {limit:?}"));
            Err(link.0.process.blame(error))
        };
        let shaken = (self.shared.cx)
            .within("initialize", limit, self.shake_hands(&link.0, None))
            .await;
        (shaken.unwrap_or_else(late)).map_err(|error| error.during("initialize"))?;
        Ok(link.0.clone())
    }

    async fn relaunch(&self) -> Result<Arc<Link>, HostError> {
        let link = Link::start(&self.shared).await?;
        let mut state = lock(&self.state);
        let old = std::mem::replace(&mut state.link, link.clone());
        (state.launches, state.is_vacant) = (state.launches + 1, false);
        // Dropping a process may wait for the runtime, which may be waiting for this lock.
        drop(state);
        drop(old);
        Ok(link)
    }

    pub(super) fn handshake_params(&self, root: Option<&Path>) -> Value {
        let plan = &self.shared.plan;
        json!({
            "synaps_version": plan.settings.version,
            "extension_protocol_version": 1,
            "plugin_id": plan.id,
            "plugin_root": root.or(plan.program.dir.as_deref()).map(Path::to_string_lossy),
            "config": lock(&self.state).config,
        })
    }

    async fn shake_hands(
        &self,
        link: &Link,
        root: Option<&Path>,
    ) -> Result<Declarations, HostError> {
        let params = self.handshake_params(root);
        let reply = link.request("initialize", &params).await?;
        let declared = handshake::read(&reply.result)
            .map_err(|why| self.unreadable(&rules::INITIALIZE, "initialize", &why))?;
        link.is_initialized.store(true, SeqCst);
        Ok(declared)
    }
}

/// A restarted process, which serves no call unless its handshake ends well. Synaps keeps it anyway.
struct Unproven(Arc<Link>);

impl Drop for Unproven {
    fn drop(&mut self) {
        if !self.0.is_initialized.load(SeqCst) {
            let why = "the plugin's handshake failed at its last restart";
            drop(self.0.kill(Protocol.because(why)));
        }
    }
}
