//! What the engine makes of each misbehaviour, and that our host makes the same of it.

use std::time::Duration;

use rehearsal::fakeplugin::Fault::*;
use rehearsal::fakeplugin::{FakePlugin, Fault, Mode, On};
use serde_json::{Value, json};

use crate::clock::expire;
use crate::engine::{Engine, TOOL_TIMEOUT, assert_says};
use crate::parity;
use crate::reaction::Reaction::{self, *};
use crate::reaction::{assert_reaction, distinct_fired};

/// After `initialize` and `info.get`.
const FIRST_CALL_ID: u8 = 3;

fn call() -> On {
    On::tool("echo")
}

fn header_line(bytes_with_ending: usize) -> Fault {
    Noise(("x".repeat(bytes_with_ending - 1) + "\n").into())
}

async fn check(faults: Vec<(On, Fault)>, reaction: Reaction) {
    let fake = (faults.iter().cloned()).fold(FakePlugin::synaps(), |fake, (on, fault)| {
        fake.fault(on, fault)
    });
    let plugin = fake.clone().start();
    assert_reaction(&plugin, reaction).await;
    let asked_for = faults.into_iter().map(|(_, fault)| fault);
    assert_eq!(distinct_fired(&plugin), Vec::from_iter(asked_for));
    parity::assert_same_reaction(fake, reaction).await;
}

macro_rules! rows {
    ($($name:ident: $($on:expr => $fault:expr),+; $reaction:expr;)+) => {$(
        #[tokio::test]
        async fn $name() {
            check(vec![$(($on, $fault)),+], $reaction).await;
        }
    )+};
}

rows! {
    body_that_is_not_json: call() => Body("nope".into()); Fatal("transport error: Parse frame error");
    body_of_length_zero: call() => Body(Vec::new()); Fatal("transport error: Parse frame error");
    no_length: call() => MissingLength; Fatal("missing Content-Length header");
    length_that_is_no_number: call() => Length("many".into()); Fatal("Invalid Content-Length value");
    header_line_at_the_limit: call() => header_line(1024); Served;
    header_line_over_the_limit: call() => header_line(1025); Fatal("header line too long");
    header_line_that_is_not_utf8: call() => Noise(b"\xff\n".into()); Fatal("Read header error");
    body_at_the_limit: call() => Size(4 << 20); Served;
    body_over_the_limit: call() => OverLimit; Fatal("frame too large: 4194305 bytes");
    newline_after_a_body: call().after_reply().once() => Noise("\n".into()); LostAfterwards;
    stray_line_before_a_header: call() => Noise("starting up\n".into()); Served;
    bare_json_line: call() => Unframed; Unanswered;

    exit_mid_body: call() => CutFrame, call().after_reply() => Exit(1); Fatal("Read body error");
    exit_mid_call: call() => Exit(7); Fatal("transport closed: EOF");
    exit_while_idle: call().after_reply().once() => Exit(0); LostAfterwards;
    hang: call() => NoReply; Unanswered;
    stderr_flood_in_lines: call() => StderrFlood { bytes: 1 << 20, newlines: true }; Served;
    stderr_flood_in_one_line: call() => StderrFlood { bytes: 1 << 20, newlines: false }; Served;
    pause_in_reading: call() => PauseReading(Duration::from_millis(20)); Served;

    duplicate_response: call() => Duplicate; Served;
    response_under_an_unknown_id: call() => WrongId; Unanswered;
    response_id_as_a_string: call() => RetypedId; Unanswered;
    response_id_as_a_float: call() => Set("/id".into(), json!(f64::from(FIRST_CALL_ID))); Unanswered;
    response_in_a_batch: call() => Batch; Unanswered;
    wrong_jsonrpc_version: call() => WrongVersion; Served;
    error_that_is_null: call() => Set("/error".into(), Value::Null);
        Refused("Extension error: unknown extension error");

    // A reply to one of these would be recorded as a violation.
    json_that_is_no_object: call() => Send(json!(42)); Served;
    unknown_notification: call() => Send(json!({"method": "nonsense"})); Served;
    request_with_an_object_id: call() => Send(json!({"id": {}, "method": "config.get"})); Served;

    wrong_version_in_the_first_handshake: On::handshake() => WrongVersion;
        NotLoaded("unsupported protocol_version 999");
    exit_in_the_first_handshake: On::handshake() => Exit(1); NotLoaded("transport closed: EOF");
    error_from_info_get: On::method("info.get") => Error(-32000, "no".into()); Served;
}

#[tokio::test]
async fn the_first_of_two_responses_wins() {
    let early = Send(json!({"id": FIRST_CALL_ID, "result": "early"}));
    let plugin = FakePlugin::synaps()
        .fault(call().once(), early.clone())
        .start();
    let engine = Engine::load(&plugin).await;
    assert_eq!(engine.echo("first").await, Ok(json!("early")));
    assert_eq!(engine.echo("second").await, Ok(json!("second")));
    assert_eq!(plugin.fired(), [early]);
}

#[tokio::test]
async fn a_late_response_is_dropped() {
    let plugin = FakePlugin::synaps().mode(Mode::Reorder).start();
    let engine = Engine::load(&plugin).await;
    let first = expire(120, engine.echo("first"), plugin.wait_fired(1)).await;
    assert_eq!(first, Err(TOOL_TIMEOUT.into()));
    // The first call's reply follows the second's.
    for input in ["second", "third"] {
        assert_eq!(engine.echo(input).await, Ok(json!(input)));
    }
    assert_eq!(plugin.fired(), [Reorder]);
    assert_eq!(plugin.launches().len(), 1);
}

#[tokio::test]
async fn a_response_without_a_result_is_null() {
    let fault = Remove("/result".into());
    let plugin = FakePlugin::synaps().fault(call(), fault.clone()).start();
    assert_eq!(
        Engine::load(&plugin).await.echo("first").await,
        Ok(Value::Null)
    );
    assert_eq!(plugin.fired(), [fault]);
}

#[tokio::test]
async fn a_plugin_that_keeps_crashing_is_given_up_and_its_exit_code_never_shown() {
    let plugin = FakePlugin::synaps().fault(call(), Exit(7)).start();
    let engine = Engine::load(&plugin).await;
    let twice = "transport closed: EOF; retry after restart failed: transport closed: EOF";
    assert_eq!(engine.echo("first").await, Err(twice.into()));
    for _ in 0..2 {
        assert_says(
            &engine.echo("again").await.unwrap_err(),
            "retry after restart failed",
        );
    }
    assert_says(
        &engine.echo("last").await.unwrap_err(),
        "exceeded restart limit (3)",
    );
    assert_eq!(engine.extension().health().await.as_str(), "failed");
    assert_eq!(plugin.fired(), vec![Exit(7); 4]);
}
