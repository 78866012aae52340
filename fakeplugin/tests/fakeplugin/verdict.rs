//! What a failing test is told.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use rehearsal_fakeplugin::lip::{FakeBackend, Mode, Reply};
use rehearsal_support::ErrorKind;

use crate::execute;

fn panic_on_drop(backend: FakeBackend) -> Option<String> {
    catch_unwind(AssertUnwindSafe(|| drop(backend)))
        .err()
        .map(|panic| *panic.downcast().unwrap())
}

/// Failure text without the time that starts each line of a journal.
fn timeless(text: &str) -> Vec<&str> {
    text.lines()
        .map(|line| {
            line.split_once("ms ")
                .filter(|_| line.starts_with(' '))
                .map_or(line, |(_, rest)| rest)
        })
        .collect()
}

#[test]
fn a_fault_that_never_fired_fails_the_test_and_names_the_line_that_started_the_fake() {
    let (backend, line) = (FakeBackend::start(Mode::Oversize), line!());
    let text = panic_on_drop(backend).unwrap();
    assert!(
        text.starts_with(&format!(
            "LIP backend `fake` (started at {}:{line}:",
            file!()
        )),
        "{text}"
    );
    assert!(
        text.ends_with(
            "the fault `oversize` never fired\n  Nothing arrived.\n  It is in the mode `oversize`."
        ),
        "{text}"
    );
}

#[test]
fn a_reply_that_was_never_used_fails_the_test_when_the_last_clone_goes() {
    let backend = FakeBackend::builder()
        .reply(Reply::text("a"))
        .reply(Reply::text("b"))
        .start();
    execute(&backend, "");
    assert_eq!(panic_on_drop(backend.clone()), None);
    let text = panic_on_drop(backend).unwrap();
    assert!(
        text.contains("): reply 2 of 2 was never reached\n"),
        "{text}"
    );
}

#[test]
fn both_checks_can_be_waived() {
    let backend = FakeBackend::builder()
        .mode(Mode::Oversize)
        .reply(Reply::new())
        .allow_unreached()
        .start();
    assert_eq!(panic_on_drop(backend), None);
}

#[test]
fn the_handle_can_make_the_check_early_or_waive_it() {
    let backend = FakeBackend::start(Mode::Oversize);
    let text = backend.try_verify().unwrap_err().to_string();
    assert!(text.contains("the fault `oversize` never fired"), "{text}");
    assert_eq!(panic_on_drop(backend), None);

    let backend = FakeBackend::start(Mode::Oversize);
    backend.allow_unreached();
    backend.verify();
}

#[test]
fn a_timeout_shows_the_whole_conversation_without_its_secrets() {
    let backend = FakeBackend::start(Mode::SecretTerminal);
    execute(&backend, "api_key: hunter2hunter2");
    let error = backend
        .wait_executes(2)
        .within(Duration::ZERO)
        .fallible()
        .block()
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    let expected = [
        "LIP backend `fake`: wanted 2 accepted invocations within 0ns, got 1",
        "#1 Negotiate called",
        r#"#1 agreed on 1.3 with ["count_tokens", "exact_openresponses_fields", "finalize_billing", "ordered_items"]"#,
        "#1 Negotiate succeeded",
        "#2 Configure called",
        r#"#2 asks for instance "in-process" of kind "fake" with config "api_key: [masked]""#,
        "#2 Configure succeeded",
        "#3 Execute called",
        r#"#3 instance "in-process" took request "r1" for model "fake-model": 1 message, ending [Text("hi")]"#,
        "#3 fires the fault `secret_terminal`",
        "#3 sent 0: Accepted",
        "#3 sent 1: Terminal { status: Failure, error: Some(PluginError { code: Unavailable, message: \"provider \
         rejected api_key=[masked] Authorization: Bearer [masked] [masked]\", retryable: false, output_committed: false }) }",
        "#3 Execute succeeded",
        "  It is in the mode `secret_terminal`.",
    ];
    assert_eq!(timeless(&error.to_string()), expected);
}

#[test]
fn a_wait_fails_at_once_when_its_fake_is_dropped() {
    let wait = FakeBackend::start(Mode::Valid).wait_launches(1);
    let error = wait.fallible().block().unwrap_err();
    assert_eq!(
        timeless(&error.to_string())[0],
        "LIP backend `fake`: wanted 1 launch, got 0, but the fake was dropped"
    );
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (builder, problem) in [
        (
            FakeBackend::builder().feature("ordered_items"),
            "backendplugin: duplicate feature name: ordered_items",
        ),
        (
            FakeBackend::builder().required_feature(" "),
            "backendplugin: empty feature name",
        ),
        (
            FakeBackend::builder()
                .mode(Mode::Shutdown)
                .reply(Reply::new()),
            "the mode `shutdown` fails Configure, so no reply can be reached",
        ),
    ] {
        assert_eq!(
            builder.try_start().unwrap_err().to_string(),
            format!("LIP backend `fake`: {problem}")
        );
    }
}
