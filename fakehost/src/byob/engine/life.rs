//! Starting, crashing, starting again, and stopping.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rehearsal_support::child::Program;
use rehearsal_support::{Ending, lock};
use rehearsal_wire::framing::Framing;
use serde_json::json;

use super::{Engine, Link, STDERR_BYTES, State};
use crate::base::{EXIT, Frames, HostError, HostErrorKind, Process, Replies, Tail, Wiring};
use crate::byob::plugin::{Factory, Start};
use crate::byob::rules::{EXITS_ON_SHUTDOWN, STAYS_UP};
use crate::byob::{Out, Outbox, Phase, dispatch};

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

fn stopped() -> HostError {
    HostErrorKind::Stopped.because("the backend was stopped")
}

fn cannot_start(cause: impl Into<String>) -> HostError {
    HostErrorKind::Spawn.because(cause)
}

impl Engine {
    /// Starts it if it is down, or says why it never will.
    pub(super) fn rouse(self: &Arc<Self>, state: &mut State) -> Result<(), HostError> {
        match state.phase {
            Phase::Starting | Phase::Running => {}
            Phase::Failed | Phase::Stopped => return state.replies.closed().map_or(Ok(()), Err),
            Phase::Idle | Phase::Crashed => {
                state.phase = Phase::Starting;
                state.generation += 1;
                state.lives += 1;
                let latest =
                    std::mem::replace(&mut *lock(&self.cx.stderr), Tail::new(STDERR_BYTES));
                state.earlier_stderr.push(latest.text().as_bytes());
                self.runtime.spawn(self.clone().live(state.generation));
            }
        }
        Ok(())
    }

    pub(in crate::byob) async fn start(self: &Arc<Self>) -> Result<(), HostError> {
        let wanted = self.change(|state| {
            self.rouse(state)?;
            Ok::<_, HostError>(state.starts + u32::from(state.phase == Phase::Starting))
        })?;
        let has_started = |state: &State| (state.starts >= wanted).then_some(Ok(()));
        let outcome =
            |state: &State| has_started(state).or_else(|| state.replies.closed().map(Err));
        self.until(outcome).await
    }

    /// One start, to the end of all that it made.
    async fn live(self: Arc<Self>, generation: u64) {
        let lived = async {
            self.prepare().await?;
            match &self.plugin.start {
                _ if lock(&self.state).phase != Phase::Starting => Ok(()),
                Start::Process(program) => self.live_as_process(generation, program).await,
                Start::Native(factory) => self.live_as_thread(generation, factory.clone()).await,
                Start::Unregistered(id) => Err(cannot_start(format!(
                    "no native backend is registered as {id:?}"
                ))),
            }
        };
        let lived = lived.await;
        self.change(|state| {
            state.lives -= 1;
            if let (Err(error), Phase::Starting) = (lived, state.phase) {
                self.go_down(state, Phase::Failed, error);
            }
        });
    }

    async fn prepare(&self) -> Result<(), HostError> {
        let Some(work) = self.options.prepare.clone() else {
            return Ok(());
        };
        let prepared = self.workers.run(move || (work.0)()).await;
        let panicked = |text| Err(format!("preparing the backend panicked: {text}"));
        prepared.unwrap_or_else(panicked).map_err(cannot_start)
    }

    /// The error is a failure to start.
    async fn live_as_process(
        self: &Arc<Self>,
        generation: u64,
        program: &Program,
    ) -> Result<(), HostError> {
        let (process, output) = Process::spawn(&self.cx, program, Wiring::default()).await?;
        let process = Arc::new(process);
        if !self.connect(Link::to_process(process.clone())) {
            process.kill().await;
            return Ok(());
        }
        let cap = self.options.line_limit.saturating_add(1);
        let frames = Frames::new(output, Framing::Lines, cap, &self.cx);
        self.read(generation, frames).await;
        let overflow = self.cx.journal.failure();
        let grace = (overflow.as_ref()).map_or(self.options.close_grace, |_| Duration::ZERO);
        let ending = process.ended_within(EXIT, grace).await;
        // Once it is stopped, whoever stopped it sees it off.
        if lock(&self.state).phase == Phase::Running {
            let how = match ending {
                Some(Ending::Exited(code)) => format!("exit code {code}"),
                _ => "killed by a signal".into(),
            };
            let mut message = format!("the backend exited ({how})");
            if let Some(overflow) = overflow {
                message += &format!(": {overflow}");
            } else if ending.is_none() {
                self.cx
                    .violation(&STAYS_UP, "it closed its stdout, and ran on");
                message += ": it had closed its stdout";
            }
            process.kill().await;
            self.crash(process.blame(HostErrorKind::Exited.because(message)));
        }
        process.gone().await;
        Ok(())
    }

    async fn live_as_thread(
        self: &Arc<Self>,
        generation: u64,
        factory: Factory,
    ) -> Result<(), HostError> {
        let made = self.workers.run(move || (factory.0)()).await;
        let mut backend =
            made.map_err(|text| cannot_start(format!("making the backend panicked: {text}")))?;
        let (link, messages) = Link::to_thread();
        // If it was stopped meanwhile, the link is dropped and no message comes.
        self.connect(link);
        let engine = Arc::downgrade(self);
        let out = Outbox::new(move |message| {
            if let Some(engine) = engine.upgrade() {
                engine.take_native(generation, message);
            }
        });
        let served = self.workers.run(move || {
            for message in messages {
                if !dispatch(&mut *backend, &message, &out) {
                    break;
                }
            }
        });
        let Err(text) = served.await else {
            self.crash(HostErrorKind::Exited.because("the backend exited (it shut down)"));
            return Ok(());
        };
        let text = text.replace("(not a string)", "(no message)");
        self.remark("panic", &text);
        self.change(|state| self.fault(state, &format!("the native backend panicked: {text}")));
        let message = format!("the backend exited (it panicked: {text})");
        self.crash(self.with_stderr(HostErrorKind::Panicked.because(message)));
        Ok(())
    }

    /// Sends `init` and all that has waited for it. Says whether it is still wanted.
    fn connect(&self, mut link: Link) -> bool {
        self.change(|state| {
            if state.phase != Phase::Starting {
                return false;
            }
            let mut init = self.plugin.init.clone();
            init["restart"] = state.starts.into();
            let text = init.to_string();
            for (message, text) in [(init, text)].into_iter().chain(state.queue.drain(..)) {
                link.send(&self.cx, message, &text);
            }
            (state.phase, state.link, state.error) = (Phase::Running, Some(link), None);
            (state.starts, state.started_at) = (state.starts + 1, Instant::now());
            state.sink.push(Out::Started);
            true
        })
    }

    fn crash(self: &Arc<Self>, mut error: HostError) {
        self.change(|state| {
            if state.phase != Phase::Running {
                return;
            }
            // With no request to fail, the test would never hear of it. A check has its own probes.
            if !state.replies.has_open() && !self.cx.is_in_a_check() {
                self.cx.violation(&STAYS_UP, error.brief());
            }
            let was_stable = state.started_at.elapsed() >= self.options.stable_after;
            state.crashes = if was_stable { 1 } else { state.crashes + 1 };
            if state.crashes >= self.options.crash_limit {
                if state.crashes > 1 {
                    error.message += &format!(", {} times in a row", state.crashes);
                }
                return self.go_down(state, Phase::Failed, error);
            }
            self.go_down(state, Phase::Crashed, error);
            state.replies = Replies::new();
            let first = self.options.backoff;
            let pause = first.saturating_mul(2_u32.saturating_pow(state.crashes - 1));
            let pause = pause.min(LONGEST_BACKOFF.max(first));
            self.cx
                .note(format!("it starts again in {pause:?}, or when it is used"));
            let (engine, generation) = (Arc::downgrade(self), state.generation);
            self.runtime.spawn(async move {
                tokio::time::sleep(pause).await;
                let engine = engine.upgrade()?;
                engine.change(|it| (it.generation == generation).then(|| engine.rouse(it)))
            });
        });
    }

    fn go_down(&self, state: &mut State, phase: Phase, error: HostError) {
        self.cx.note(&error.message);
        (state.phase, state.link) = (phase, None);
        state.queue.clear();
        state.unanswered.clear();
        state.sink.push(Out::Exited(error.brief()));
        state.replies.close(error.clone());
        state.error = Some(error);
    }

    /// Fails all requests for good, and gives up the backend without telling it.
    fn let_go(&self) -> Option<Link> {
        self.change(|state| {
            if state.phase == Phase::Failed {
                // They are closed already, for another reason.
                state.replies = Replies::new();
            }
            state.replies.close(stopped());
            state.phase = Phase::Stopped;
            state.queue.clear();
            state.link.take()
        })
    }

    /// For a check, which sees the process off in its own way.
    pub(in crate::byob) fn take_process(&self) -> Option<Arc<Process>> {
        self.let_go()?.process().cloned()
    }

    pub(in crate::byob) fn stop(&self) {
        let Some(mut link) = self.let_go() else {
            return;
        };
        let message = json!({"type": "shutdown"});
        link.send(&self.cx, message.clone(), &message.to_string());
        let Some(process) = link.process().cloned() else {
            return;
        };
        process.close_input();
        let (cx, grace) = (self.cx.clone(), self.options.stop_grace);
        self.runtime.spawn(async move {
            let ending = process.ended_within(EXITS_ON_SHUTDOWN.id, grace).await;
            if ending.is_none() {
                let evidence = format!("it still ran {grace:?} after shutdown, and was killed");
                cx.violation(&EXITS_ON_SHUTDOWN, evidence);
            }
            process.kill().await;
        });
    }

    /// Ends when no process or thread of it is left.
    pub(in crate::byob) async fn gone(&self) {
        self.until(|state| (state.lives == 0).then_some(())).await;
    }
}
