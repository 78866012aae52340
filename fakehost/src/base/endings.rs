//! The probes of a process that all protocols share. Each protocol has its own rule for them, since
//! the severity is its own. A plugin that behaves costs no waiting.

use nix::sys::signal::Signal;

use super::{Process, Rule, Run};

/// Closes its stdin. Says whether it ended.
pub(crate) async fn exits_on_eof(run: &Run, rule: &'static Rule, process: &Process) -> bool {
    process.close_input();
    exits(run, rule, process, "its stdin was closed").await
}

/// Sends SIGTERM. Says whether it ended.
pub(crate) async fn exits_on_sigterm(run: &Run, rule: &'static Rule, process: &Process) -> bool {
    process.signal(Signal::SIGTERM);
    exits(run, rule, process, "SIGTERM").await
}

/// `cue` completes "it still ran 2s after …".
pub(crate) async fn exits(run: &Run, rule: &'static Rule, process: &Process, cue: &str) -> bool {
    let grace = run.terms.grace;
    let ended = process.ended_within(rule.id, grace).await.map(drop);
    let outcome = ended.ok_or_else(|| format!("it still ran {grace:?} after {cue}"));
    run.judge(rule, outcome)
}

/// For a process that has ended by itself. One wait for its children is evidence enough.
pub(crate) async fn leaves_no_child(run: &Run, rule: &'static Rule, process: &Process) {
    if run.has_failed(rule) {
        return;
    }
    let grace = run.terms.grace;
    let gone = process.cx.within(rule.id, grace, process.gone()).await;
    if gone.is_some() && !process.sees_every_descendant() {
        let why = "it left nothing in its process group, and this system cannot show a process that has left the group";
        return run.skip(rule, why);
    }
    let evidence = || format!("a process that it started still ran {grace:?} after its own end");
    run.judge(rule, gone.ok_or_else(evidence));
}
