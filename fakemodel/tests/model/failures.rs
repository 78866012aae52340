//! How the model fails a test, and what it says.

use std::time::Duration;

use rehearsal_fakemodel::{FakeModel, Reply, Stop, When, internal};
use rehearsal_support::{ErrorKind, runtime};

use crate::client::{Post, ask};
use crate::{APIS, assert_has, panic_text};

const NEVER: Duration = Duration::from_secs(3600);

#[test]
fn a_request_without_a_reply_fails_every_wait_at_once_and_is_shown() {
    for api in APIS {
        let model = FakeModel::start([Reply::text("only")]);
        let (turns, failed) = (model.wait_turns(2), internal::failed(&model));
        let matched = model.wait_request(When::says("never"));
        ask(&model, "first");
        let response = Post::new(api, true, "one too many").send(&model);
        assert_eq!(
            (response.status, &*response.headers["x-should-retry"]),
            (400, "false")
        );
        assert_eq!(
            response.error(),
            "rehearsal: request 2 has no reply: the script is used up after 1 step"
        );

        let error = turns.within(NEVER).fallible().block().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Impossible);
        assert_has(
            &error.to_string(),
            &[
                "wanted 2 finished turns, but request 2",
                "\"one too many\"",
                "#1 got \"only\"",
            ],
        );
        assert_has(
            &panic_text(|| drop(matched.within(NEVER).block())),
            &["says \"never\", but request 2"],
        );
        assert_has(
            &runtime::block_on(failed).unwrap(),
            &["request 2 has no reply"],
        );
        assert_has(
            &panic_text(|| drop(model)),
            &[file!(), "request 2 has no reply"],
        );
    }
}

#[test]
fn retries_of_a_refused_request_are_one_failure_and_take_no_reply() {
    let model = FakeModel::start([Reply::shell("ls"), Reply::text("next")]);
    assert_eq!(
        [(); 3].map(|()| Post::say("go").send(&model).status),
        [400; 3]
    );
    assert_eq!(model.remaining(), 1);
    let text = panic_text(|| drop(model));
    assert_eq!(
        text.lines().next().unwrap().matches("has no reply").count(),
        1,
        "{text}"
    );
}

#[test]
fn a_failure_names_the_replies_that_are_for_others() {
    let model = FakeModel::builder().replies([Reply::text("rain").when(When::says("weather"))]);
    let model = model.allow_unreached().start();
    Post::say("wether").send(&model);
    let left = "reply 1 (text \"rain\" for a request that says \"weather\")";
    assert_has(
        &panic_text(|| model.verify()),
        &[left, "\"wether\", for the model \"m\""],
    );
}

#[test]
fn an_unknown_path_fails_the_test() {
    let model = FakeModel::start([]);
    let response = Post::to("/v1/v1/messages", serde_json::json!({})).send(&model);
    assert_eq!(
        (response.status, &*response.headers["x-should-retry"]),
        (404, "false")
    );
    assert_has(
        &panic_text(|| drop(model)),
        &[
            "unknown path, POST /v1/v1/messages",
            "known are POST /v1/messages",
        ],
    );
}

#[test]
fn replies_and_holds_that_were_never_reached_fail_on_drop() {
    let model = FakeModel::start([Reply::text("a").times(2), Reply::write_file(".env", "")]);
    model.hold(When::subagent()).release();
    ask(&model, "hi");
    assert_has(
        &panic_text(|| drop(model)),
        &[
            "reply 1 (text \"a\") was given fewer than 2 times",
            "reply 2 (write_file \".env\") was never given",
            "the hold for a request from a subagent never held anything",
        ],
    );

    let waived = FakeModel::start([Reply::text("spare")]);
    waived.allow_unreached();
    assert_eq!(waived.try_verify(), Ok(()));
}

#[test]
fn a_test_that_is_already_failing_keeps_its_own_message() {
    let text = panic_text(|| {
        let _model = FakeModel::start([Reply::text("unused")]);
        panic!("my own");
    });
    assert_eq!(text, "my own");
}

#[test]
fn a_closure_that_panics_or_errs_fails_the_test() {
    for (reply, expected) in [
        (
            Reply::from_fn(|_| panic!("oops")),
            "the reply's closure panicked: oops",
        ),
        (
            Reply::text("").when(When::from_fn(|_| panic!("oops"))),
            "a matcher panicked: oops",
        ),
        (Reply::from_fn(|_| Reply::status(7)), "7 is not a status"),
        (
            Reply::from_fn(|_| Reply::text("").always()),
            "belong on `Reply::from_fn`",
        ),
    ] {
        let model = FakeModel::start([reply]);
        assert_eq!(Post::say("hi").send(&model).status, 400);
        assert_has(&panic_text(|| drop(model)), &[expected]);
    }
}

#[test]
fn a_script_that_makes_no_sense_is_refused_whole() {
    let text = || Reply::text("a");
    let model = FakeModel::start([]);
    for (replies, expected) in [
        ([text(), text().times(0)], "given 0 times"),
        (
            [text(), text().and(text().chunk(0))],
            "at least 1 character",
        ),
        ([text(), Reply::status(42)], "42 is not a status"),
        (
            [text(), Reply::status(500).and(text())],
            "only text, thinking and tool calls join",
        ),
        (
            [text(), Reply::status(500).stop(Stop::Refusal)],
            "no stop reason",
        ),
        (
            [text(), text().header("a", "b\r\nc: d")],
            "not a valid header",
        ),
        ([text().always(), text()], "never be given"),
    ] {
        let error = model.try_add(replies).unwrap_err();
        assert_has(&error.to_string(), &["model: reply 2: ", expected]);
        assert_eq!((error.kind(), model.remaining()), (ErrorKind::Setup, 0));
    }
}

#[test]
fn keys_are_masked_in_failures() {
    const KEY: &str = "an-ordinary-looking-key";
    let model = FakeModel::start([]);
    let prompt = format!(
        "{KEY} and sk-ant-api03-ABCDEFGHIJKLMNOP {} {KEY}",
        "x".repeat(128)
    );
    let mut post = Post::say(&prompt).header("authorization", &format!("Bearer {KEY}"));
    post.path += "?key=short";
    post.send(&model);
    let text = panic_text(|| drop(model));
    assert_has(&text, &["?key=[masked]", "\"[masked] and [masked] xxx"]);
    assert!(
        !text.contains("an-ord") && !text.contains("ABCDEF"),
        "{text}"
    );
}

#[test]
fn a_wait_that_times_out_shows_what_came() {
    let model = FakeModel::start([]);
    let text = panic_text(|| drop(model.wait_requests(1).within(Duration::ZERO).block()));
    assert_eq!(
        text,
        "model: wanted 1 request within 0ns, got 0\n  Nothing arrived."
    );
    let text = panic_text(|| {
        drop(
            model
                .wait_request(When::subagent())
                .within(Duration::ZERO)
                .block(),
        )
    });
    assert_has(&text, &["wanted a request from a subagent within 0ns"]);
    model.close();
    assert_has(
        &panic_text(|| drop(model.wait_turns(1).within(NEVER).block())),
        &["the model is closed"],
    );
}
