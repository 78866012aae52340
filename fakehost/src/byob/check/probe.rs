//! The probes of a running backend. Nothing answers `init` or an event, so each probe is followed
//! by a fence: a request of a method that no backend has.

use std::sync::Arc;

use rehearsal_support::error::or_panic;
use rehearsal_support::{Ending, Scratch};
use rehearsal_wire::byob::manifest::{self, Manifest};
use rehearsal_wire::framing::Framing;
use serde_json::{Value, json};

use crate::base::{HostError, HostErrorKind, Process, Rule, Run, answered, endings};
use crate::byob::engine::{Engine, Options};
use crate::byob::plugin::Plugin;
use crate::byob::rules::{self, ANSWERS, NAMED_CALLS, RESULTS, STARTS, STAYS_UP, VIEWS};

const FENCE: &str = "rehearsal_ping";
const TOGETHER: usize = 50;
/// 150 kB, over twice what a pipe holds, of a character that reads will cut in two.
const LARGE_CHARS: usize = 50_000;
const WATCHERS: [&Rule; 6] = [
    &STARTS,
    &rules::CLEAN_STDOUT,
    &rules::LINE_LIMIT,
    &rules::REPLY_ID,
    &rules::SUBSCRIPTIONS,
    &rules::MESSAGES,
];

/// A request that the plugin has declared, or that the user has named.
enum Call {
    View(String),
    Tool(String, Value),
}

struct Probe<'a> {
    run: &'a Run,
    plugin: &'a Plugin,
    workspace: Scratch,
    /// The backend, while it is known to answer.
    engine: Option<Arc<Engine>>,
}

pub(super) async fn all(run: &Run, plugin: &Plugin, named: Vec<(String, Value)>) {
    let views = plugin.manifest.iter().flat_map(|it| &it.views);
    // A card and an artifact's view are asked for only with their subject.
    let views = views.filter(|it| it.html.is_none() && it.site != "card" && it.site != "artifact");
    let mut calls = Vec::from_iter(views.map(|view| Call::View(view.id.clone())));
    if calls.is_empty() {
        run.skip(&VIEWS, "it declares none that stands alone");
    }
    if named.is_empty() {
        run.skip(&NAMED_CALLS, "no tool was named");
    }
    calls.extend(named.into_iter().map(|(name, args)| Call::Tool(name, args)));
    if calls.is_empty() {
        run.skip(&RESULTS, "it has no view, and no tool was named");
    }
    let mut probe = Probe {
        run,
        plugin,
        workspace: Scratch::new("workspace"),
        engine: None,
    };
    let why = probe.all(&calls).await.err();
    probe.discard().await;
    let why = why.unwrap_or("it failed before this could be tried");
    run.skip_unjudged(rules::OF_THE_BACKEND, why);
}

/// Any reply will do, and an error is the right one.
fn fence(
    engine: &Arc<Engine>,
    params: Value,
) -> impl Future<Output = Result<(), HostError>> + use<> {
    let reply = engine.request(FENCE, params, engine.options.timeout);
    async { answered(reply.await).map(drop) }
}

fn is_an_answer(outcome: &Result<Value, HostError>) -> bool {
    let kind = outcome.as_ref().err().map(|error| error.kind);
    matches!(
        kind,
        None | Some(HostErrorKind::Plugin | HostErrorKind::Protocol)
    )
}

fn takes_requests(manifest: &Manifest) -> bool {
    (manifest.tools.iter()).any(|tool| tool.run == manifest::Run::Backend)
        || manifest.hooks.iter().any(|hook| hook.native.is_none())
        || !manifest.views.is_empty()
}

impl Call {
    async fn make(&self, engine: &Arc<Engine>) -> Result<Value, HostError> {
        match self {
            Self::View(id) => engine.view(id).await,
            Self::Tool(name, args) => engine.call_tool(name, args.clone()).await,
        }
    }

    fn judge(&self, run: &Run, engine: &Engine, outcome: &Result<Value, HostError>) {
        let (rule, name) = match self {
            Self::View(id) => (&VIEWS, id),
            Self::Tool(name, arguments) => {
                run.mark_judged(name);
                run.keep_result(name, arguments, outcome);
                (&NAMED_CALLS, name)
            }
        };
        match outcome {
            // A result of the wrong shape has failed a rule of its own.
            Err(error) if error.kind != HostErrorKind::Protocol => {
                run.fail(rule, format!("{name}: {}", engine.cx.evidence(error)));
            }
            _ => run.pass_all(&[rule, &RESULTS]),
        }
    }
}

impl Probe<'_> {
    /// The error says why the rest is skipped.
    async fn all(&mut self, calls: &[Call]) -> Result<(), &'static str> {
        let engine = self.launch().await;
        match fence(&engine, json!({})).await {
            Ok(()) => self.run.pass_all(&[&WATCHERS[..], &[&ANSWERS]].concat()),
            Err(error) if error.kind == HostErrorKind::TimedOut => {
                return self.without_a_fence(&engine, calls, &error).await;
            }
            Err(error) if self.lives_unasked(&error).await => {
                let engine = self.launch().await;
                return self.without_a_fence(&engine, calls, &error).await;
            }
            Err(error) => {
                self.run.fail(&STARTS, error.brief());
                return Err("it never started");
            }
        }
        if !self.stays_up("its first reply").await? {
            return Err("it does not stay up");
        }
        for call in calls {
            let engine = self.live().await?;
            let outcome = call.make(&engine).await;
            call.judge(self.run, &engine, &outcome);
            if is_an_answer(&outcome) {
                self.stays_up("a call").await?;
            } else {
                self.discard().await;
            }
        }
        self.wire().await?;
        self.endings().await
    }

    async fn stays_up(&mut self, cue: &str) -> Result<bool, &'static str> {
        self.step(&STAYS_UP, cue, |it| fence(it, json!({}))).await
    }

    /// Whether it was the fence that caused `crash`, and not the start.
    async fn lives_unasked(&mut self, crash: &HostError) -> bool {
        if !matches!(crash.ending, Some(Ending::Exited(1..))) {
            return false;
        }
        self.discard().await;
        let (engine, patience) = (self.launch().await, self.run.terms.timeout);
        let mut ending = None;
        if engine.start().await.is_ok() {
            self.end(async |process| {
                process.send(Framing::Lines, &json!({"type": "shutdown"}));
                process.close_input();
                ending = process.ended_within(STARTS.id, patience).await;
                false
            })
            .await;
        }
        ending == Some(Ending::Exited(0))
    }

    async fn wire(&mut self) -> Result<(), &'static str> {
        let unknown = |engine: &Arc<Engine>| {
            for message in [
                json!({"type": "rehearsal_news"}),
                json!({"type": "event", "event": "rehearsal_news"}),
                json!({"type": "cancel", "id": 1, "rehearsal_news": true}),
            ] {
                // If it is down, the fence says why.
                let _ = engine.send(message);
            }
            fence(engine, json!({}))
        };
        let cue = "an unknown type, an unknown event and a late cancel";
        self.step(&rules::UNKNOWN_INPUT, cue, unknown).await?;

        let large = |it: &Arc<Engine>| fence(it, json!({"text": "€".repeat(LARGE_CHARS)}));
        self.step(&rules::LARGE_INPUT, "a request of 150 kB", large)
            .await?;

        let many = |engine: &Arc<Engine>| {
            let fences = Vec::from_iter((0..TOGETHER).map(|_| fence(engine, json!({}))));
            async {
                for fence in fences {
                    fence.await?;
                }
                Ok(())
            }
        };
        let cue = format!("{TOGETHER} requests at once");
        self.step(&rules::MANY_REQUESTS, &cue, many).await?;

        let bad = |engine: &Arc<Engine>| {
            engine.write(b"nope\n\n[]\n");
            fence(engine, json!({}))
        };
        let cue = r#"the lines "nope", "" and "[]""#;
        self.step(&rules::BAD_INPUT, cue, bad).await.map(drop)
    }

    async fn endings(&mut self) -> Result<(), &'static str> {
        let run = self.run;
        self.live().await?;
        self.shutdown().await;
        self.live().await?;
        self.end(async |it| endings::exits_on_eof(run, &rules::EXITS_ON_EOF, it).await)
            .await;
        self.live().await?;
        self.end(async |it| endings::exits_on_sigterm(run, &rules::EXITS_ON_SIGTERM, it).await)
            .await;
        Ok(())
    }

    async fn shutdown(&mut self) {
        let run = self.run;
        self.end(async |process| {
            process.send(Framing::Lines, &json!({"type": "shutdown"}));
            process.close_input();
            endings::exits(run, &rules::EXITS_ON_SHUTDOWN, process, "shutdown").await
        })
        .await;
    }

    /// For a backend that has left the fence unanswered. It may yet answer all that byob asks.
    async fn without_a_fence(
        &mut self,
        engine: &Arc<Engine>,
        calls: &[Call],
        silence: &HostError,
    ) -> Result<(), &'static str> {
        let evidence = format!("a request of the method {FENCE}: {}", silence.brief());
        let mut is_usable = (self.plugin.manifest.as_ref()).is_some_and(|it| !takes_requests(it));
        for call in calls {
            let outcome = call.make(engine).await;
            is_usable |= is_an_answer(&outcome);
            if !is_usable {
                break;
            }
            call.judge(self.run, engine, &outcome);
        }
        if !is_usable {
            self.run.fail(&ANSWERS, evidence);
            return Err("it never answered");
        }
        self.run.warn(&ANSWERS, evidence);
        self.run.pass_all(&WATCHERS);
        self.shutdown().await;
        Err("it does not answer unknown methods, which is how a probe is followed up")
    }

    async fn launch(&mut self) -> Arc<Engine> {
        let usual = Options::default();
        let options = Options {
            timeout: usual.timeout.min(self.run.terms.timeout),
            view_timeout: usual.view_timeout.min(self.run.terms.timeout),
            crash_limit: 1,
            close_grace: self.run.terms.grace,
            workspace: Some(self.workspace.path().into()),
            ..usual
        };
        let engine = or_panic(Engine::new(
            self.run.new_context(),
            self.plugin.clone(),
            options,
        ));
        // The time that this takes is not the plugin's. If it fails, so does the first fence.
        let _ = engine.start().await;
        self.engine.insert(engine).clone()
    }

    /// The backend, started again if a probe has ended it.
    async fn live(&mut self) -> Result<Arc<Engine>, &'static str> {
        if let Some(engine) = &self.engine {
            return Ok(engine.clone());
        }
        let engine = self.launch().await;
        let started = fence(&engine, json!({})).await;
        let started = started.map_err(|error| format!("at a later start: {}", error.brief()));
        let has_started = self.run.judge(&STARTS, started);
        has_started
            .then_some(engine)
            .ok_or("it did not start again")
    }

    /// Says whether it passed. `cue` completes "after …".
    async fn step<F: Future<Output = Result<(), HostError>>>(
        &mut self,
        rule: &'static Rule,
        cue: &str,
        probe: impl FnOnce(&Arc<Engine>) -> F,
    ) -> Result<bool, &'static str> {
        let engine = self.live().await?;
        let evidence = |error| format!("after {cue}, {}", engine.cx.evidence(&error));
        let outcome = probe(&engine).await.map_err(evidence);
        let has_passed = self.run.judge(rule, outcome);
        if !has_passed {
            self.discard().await;
        }
        Ok(has_passed)
    }

    /// `ending` says whether it ended by itself.
    async fn end(&mut self, ending: impl AsyncFnOnce(&Process) -> bool) {
        let Some(engine) = self.engine.take() else {
            return;
        };
        if let Some(process) = engine.take_process() {
            if ending(&process).await {
                endings::leaves_no_child(self.run, &rules::LEAVES_NO_CHILD, &process).await;
            }
            process.kill().await;
        }
        // Its last words are judged too.
        engine.gone().await;
    }

    async fn discard(&mut self) {
        self.end(async |_| false).await;
    }
}
