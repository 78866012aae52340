//! What the engine makes of each named mode, and that our host makes the same of it. Dropping a
//! fake fails the test if one of its mode's faults never fired.

use std::pin::pin;
use std::time::Duration;

use rehearsal::Ending;
use rehearsal::fakeplugin::{FakePlugin, Fault, Mode, Protocol};

use crate::clock::{Frozen, assert_pending, expire, run_until};
use crate::engine::{Engine, ID, TOOL_TIMEOUT};
use crate::parity;
use crate::reaction::Reaction::*;
use crate::reaction::assert_reaction;

macro_rules! modes {
    ($($name:ident: $reaction:expr;)+) => {
        const IN_THE_TABLE: &[&str] = &[$(stringify!($name)),+];
        $(
            #[tokio::test]
            async fn $name() {
                let mode = Mode::named(Protocol::Synaps, stringify!($name)).unwrap();
                let fake = FakePlugin::synaps().mode(mode);
                let plugin = fake.clone().start();
                assert_reaction(&plugin, $reaction).await;
                assert_eq!(plugin.fired().is_empty(), mode == Mode::Valid);
                parity::assert_same_reaction(fake, $reaction).await;
            }
        )+
    };
}

modes! {
    valid: Served;
    banner: Served;
    bom: Fatal("missing Content-Length header");
    bare_lf: Served;
    split_write: Served;
    drip: Served;
    invalid_utf8: Fatal("Parse frame error: invalid unicode code point");
    malformed_frame: Fatal("Parse frame error: key must be a string");
    cut_frame: Fatal("Read body error");
    wrong_length: Fatal("Parse frame error: EOF while parsing");
    missing_length: Fatal("missing Content-Length header");
    unframed: Unanswered;
    large_reply: Served;
    at_limit: Served;
    oversize: Fatal("frame too large");
    endless_line: Fatal("header line too long");
    error: Refused("Extension error: fake:error");
    no_reply: Unanswered;
    slow_output: Served;
    duplicate_reply: Served;
    wrong_id: Unanswered;
    retyped_id: Unanswered;
    wrong_version: NotLoaded("unsupported protocol_version");
    early_notification: Served;
    notification_flood: Served;
    slow_start: Served;
    process_exit: Fatal("transport closed: EOF");
    crash_once: Retried;
    exit_when_idle: LostAfterwards;
    killed: Fatal("transport closed: EOF");
    closed_stdout: Fatal("transport closed: EOF");
    stderr_flood: Served;
    ignores_eof: Served;
    ignores_shutdown: Served;
    ignores_sigterm: Served;
}

/// Those with a test of their own: here, in `faults` or in `hazards`.
const APART: [Mode; 4] = [
    Mode::Reorder,
    Mode::CrashLoop,
    Mode::StopsReading,
    Mode::LeavesChild,
];

#[test]
fn every_mode_has_a_test() {
    let is_tested = |mode: &Mode| IN_THE_TABLE.contains(&mode.name()) || APART.contains(mode);
    let untested = Mode::all(Protocol::Synaps)
        .into_iter()
        .filter(|mode| !is_tested(mode));
    assert_eq!(Vec::from_iter(untested), []);
}

#[tokio::test]
async fn crash_loop() {
    let plugin = FakePlugin::synaps().mode(Mode::CrashLoop).start();
    let (loaded, reasons) = Engine::staging(&plugin).discover().await;
    assert_eq!(loaded.len(), 0);
    // The exit races the engine's first write.
    let is_lost = |words| reasons[0].starts_with(words);
    assert!(
        is_lost("transport closed") || is_lost("Write error"),
        "{reasons:?}"
    );
    assert_eq!(plugin.wait_gone(1).await, [Ending::Exited(3)]);
    assert_eq!(plugin.fired(), [Fault::Exit(3)]);
}

#[tokio::test]
async fn stops_reading() {
    let plugin = FakePlugin::synaps().mode(Mode::StopsReading).start();
    let mut engine = Engine::staging(&plugin);
    // The engine sends `info.get` in the same step in which it takes the reply to `initialize`.
    let tools = engine.manager.tools_shared().unwrap();
    let registered = async {
        while tools.read().await.get("fake:echo").is_none() {
            tokio::task::yield_now().await;
        }
    };
    assert_eq!(expire(5, engine.discover(), registered).await.0, [ID]);
    assert_eq!(
        expire(120, engine.echo("first"), async {}).await,
        Err(TOOL_TIMEOUT.into())
    );
    assert_eq!(plugin.fired(), [Fault::StopReading]);
    assert_eq!(plugin.calls("echo"), []);
}

#[tokio::test]
async fn a_plugin_that_ignores_shutdown_is_killed_after_two_half_seconds() {
    let plugin = FakePlugin::synaps().mode(Mode::IgnoresShutdown).start();
    let mut engine = Engine::load(&plugin).await;
    let (clock, mut shutdown) = (Frozen::new(), pin!(engine.manager.shutdown_all()));
    run_until(shutdown.as_mut(), plugin.wait_calls("shutdown", 1)).await;
    for _ in 0..2 {
        assert_pending(shutdown.as_mut()).await;
        clock.advance(Duration::from_millis(505)).await;
    }
    shutdown.await;
    assert_eq!(plugin.wait_gone(1).await, [Ending::Killed]);
}
