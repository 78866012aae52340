use std::panic::{AssertUnwindSafe, catch_unwind};

use rehearsal_fakeplugin::lip::{Connector, FakeBackend};
use rehearsal_wire::grpc::{Code, Status};
use rehearsal_wire::lip::{Event, Frame, Invocation, Usage};

use crate::execute;

fn localstub() -> FakeBackend {
    FakeBackend::builder()
        .connector(Connector::LocalStub)
        .start()
}

#[test]
fn a_config_that_says_nothing_gives_the_defaults() {
    for config in [
        "",
        "null",
        "{}",
        "# none\n",
        "text: '  '\nother: [1]",
        "input_tokens:\ntool_args: unused",
    ] {
        let expected = [
            Event::ResponseStarted,
            Event::MessageStarted,
            Event::TextDelta("[local-stub] deterministic assistant text".into()),
            Event::UsageDelta(Usage::new(0, 0)),
            Event::ResponseFinished,
        ];
        assert_eq!(
            execute(&localstub(), config).events(),
            expected,
            "{config:?}"
        );
    }
}

#[test]
fn text_and_tool_name_are_trimmed_and_the_arguments_are_not() {
    let config = r#"{"text": " 12 ", tool_name: " t ", tool_args: " {broken", input_tokens: 0x10, output_tokens: 1}"#;
    let id = || "stub-tool-1".to_owned();
    let expected = [
        Event::TextDelta("12".into()),
        Event::ToolCallStarted {
            id: id(),
            name: "t".into(),
        },
        Event::ToolCallArgsDelta {
            id: id(),
            delta: " {broken".into(),
        },
        Event::ToolCallFinished { id: id() },
        Event::UsageDelta(Usage::new(16, 1)),
    ];
    assert_eq!(execute(&localstub(), config).events()[2..7], expected);
}

#[test]
fn it_can_fail_right_after_its_text() {
    let outcome = execute(
        &localstub(),
        "text: 7\ntool_name: t\nstream_error_after_text_delta: true",
    );
    assert_eq!(
        outcome.frames[3..],
        [Frame::Event(Event::TextDelta("7".into()))]
    );
    let failure = Status::new(
        Code::Unknown,
        "local-stub: simulated stream failure after text delta",
    );
    assert_eq!(outcome.error, Some(failure));
}

#[test]
fn a_bad_kind_or_config_fails_configure() {
    let backend = localstub();
    let with_args = |length| format!("tool_name: t\ntool_args: {}", "x".repeat(length));
    assert!(backend.configure("local-stub", &with_args(65_536)).is_ok());
    for (kind, config, problem) in [
        ("fake", "", "unexpected factory kind \"fake\""),
        (
            "local-stub",
            "- a",
            "config decode: the config must be a mapping",
        ),
        (
            "local-stub",
            "text: a\ntext: b",
            "config yaml: line 2, column 1: the key \"text\" appears twice",
        ),
        (
            "local-stub",
            "text: [a]",
            "config decode: text must be a string",
        ),
        (
            "local-stub",
            "input_tokens: '3'",
            "config decode: input_tokens must be an integer",
        ),
        (
            "local-stub",
            "output_tokens: -1",
            "output_tokens must be non-negative",
        ),
        (
            "local-stub",
            &with_args(65_537),
            "tool_args exceeds 65536 bytes",
        ),
    ] {
        let expected = Status::new(Code::Unknown, format!("local-stub: {problem}"));
        assert_eq!(backend.configure(kind, config).unwrap_err(), expected);
    }
}

#[test]
fn any_config_is_played_or_refused() {
    let keys = [
        "text",
        "tool_name",
        "tool_args",
        "input_tokens",
        "output_tokens",
        "stream_error_after_text_delta",
        "<<",
    ];
    let values = [
        "",
        "~",
        "7",
        "-1",
        "9223372036854775807",
        "9223372036854775808",
        "0x",
        "1e9",
        "yes",
        "é",
        "\"\\0\"",
        "[a]",
        "{text: a}",
        "&a 1",
        "*a",
        "!!int a",
        "|\n a",
        "'",
    ];
    let (backend, mut played) = (localstub(), 0);
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut line = |_| {
            format!(
                "{}: {}\n",
                random.choice(keys).unwrap(),
                random.choice(values).unwrap()
            )
        };
        let config: String = (0..=seed % 3).map(&mut line).collect();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            match backend.configure("local-stub", &config) {
                Ok(instance) => {
                    assert!(
                        !instance
                            .execute(Invocation::prompt("hi"))
                            .block()
                            .text()
                            .is_empty()
                    );
                    played += 1;
                }
                Err(status) => assert!(status.message.starts_with("local-stub: "), "{status}"),
            }
        }));
        assert!(outcome.is_ok(), "on {config:?}");
    }
    assert!(played > 15, "only {played} were played");
}

#[test]
fn counts_of_tokens_may_be_as_large_as_their_type() {
    let config = format!("input_tokens: {0}\noutput_tokens: {0}", i64::MAX);
    let events = execute(&localstub(), &config).events();
    assert!(
        matches!(events[3], Event::UsageDelta(usage) if usage.output_tokens == Some(i64::MAX)),
        "{events:?}"
    );
}
