use std::time::Duration;

use rehearsal::fakemodel::{Api, Fault, Reply, When};
use serde_json::json;

use crate::driver::{Sdk, pick};

pub fn raises_for_each_status(sdk: &mut Sdk) {
    for (status, anthropic, openai) in [
        (400, "BadRequestError", "BadRequestError"),
        (401, "AuthenticationError", "AuthenticationError"),
        (403, "PermissionDeniedError", "PermissionDeniedError"),
        (404, "NotFoundError", "NotFoundError"),
        (429, "RateLimitError", "RateLimitError"),
        (500, "InternalServerError", "InternalServerError"),
        (503, "ServiceUnavailableError", "InternalServerError"),
        (529, "OverloadedError", "InternalServerError"),
    ] {
        let google = if status < 500 {
            "ClientError"
        } else {
            "ServerError"
        };
        for is_streamed in [false, true] {
            let reply = Reply::error(status, "Not today.").retry_after(Duration::from_secs(3));
            let outcome = sdk.ask(reply, is_streamed);
            let expected = pick(sdk.api, [anthropic, openai, openai, google]);
            let pause = match sdk.api {
                Api::Gemini => outcome["details"]["error"]["details"][0]["retryDelay"] == "3s",
                _ => outcome["retry_after"] == "3" && outcome["request_id"].is_string(),
            };
            assert!(outcome["error"] == expected && pause, "{outcome}");
            assert!(
                outcome["message"].as_str().unwrap().contains("Not today."),
                "{outcome}"
            );
        }
    }
}

/// Gemini has no rule on the window.
pub fn raises_for_a_refusal_and_earns_no_other(sdk: &mut Sdk) {
    assert_eq!([sdk.model.violations(), sdk.model.warnings()], [[""; 0]; 2]);
    if sdk.api != Api::Gemini {
        let outcome = sdk.run(json!({"do": "ask", "prompt": "word ".repeat(1 << 20)}));
        assert_eq!(outcome["error"], "BadRequestError", "{outcome}");
        let code = (sdk.api != Api::Anthropic).then_some("context_length_exceeded");
        assert_eq!(outcome["code"].as_str(), code, "{outcome}");
        assert!(sdk.model.violations()[0].ends_with(".window)"));
    }
}

pub fn raises_for_each_spoiled_reply(sdk: &mut Sdk) {
    /// The SDK raises nothing, and gives a reply without a stop reason.
    const UNFINISHED: &str = "unfinished";
    const NOT_JSON: &str = "JSONDecodeError";
    let lost = [
        "APIConnectionError",
        "APIConnectionError",
        "APIConnectionError",
        "RemoteProtocolError",
    ];
    let late = [
        "APITimeoutError",
        "APITimeoutError",
        "APITimeoutError",
        "ReadTimeout",
    ];
    let unreadable = [NOT_JSON; 4];
    let mut mismatches = Vec::new();
    for (fault, whole, streamed) in [
        (Fault::Disconnect, lost, lost),
        (Fault::CutAfter(5), lost, lost),
        (Fault::Stall, late, late),
        (Fault::StallAfter(5), late, late),
        (
            Fault::ErrorAfter(5),
            [
                "OverloadedError",
                "InternalServerError",
                "InternalServerError",
                "ServerError",
            ],
            ["APIStatusError", "APIError", "APIError", "ServerError"],
        ),
        (
            Fault::EndAfter(5),
            unreadable,
            [UNFINISHED, "RuntimeError", UNFINISHED, UNFINISHED],
        ),
        (
            Fault::Malformed,
            unreadable,
            [NOT_JSON, NOT_JSON, NOT_JSON, "UnknownApiResponseError"],
        ),
        (
            Fault::Empty,
            [NOT_JSON, NOT_JSON, NOT_JSON, UNFINISHED],
            [
                "AssertionError",
                "RuntimeError",
                "AssertionError",
                UNFINISHED,
            ],
        ),
    ] {
        for (is_streamed, expected) in [(false, whole), (true, streamed)] {
            sdk.model
                .add([Reply::text("Some of this is lost.").chunk(2).fault(fault)]);
            let earlier = sdk.model.requests().len();
            let timeout = if whole == late { 0.5 } else { 40.0 };
            let outcome = sdk.run(json!({"do": "ask", "stream": is_streamed, "timeout": timeout}));
            let unfinished = outcome["stop"].is_null().then_some(UNFINISHED);
            if outcome["error"].as_str().or(unfinished) != Some(pick(sdk.api, expected)) {
                mismatches.push(format!("{fault:?}, streamed {is_streamed}: {outcome}"));
            }
            // A client that times out has not heard that its request arrived.
            let model = sdk.model.clone();
            let fired = move || {
                model
                    .requests()
                    .get(earlier)
                    .and_then(|own| own.answer.as_ref()?.fault)
            };
            rehearsal::eventually(format!("the fault {fault:?}"), move || {
                fired() == Some(fault)
            })
            .block();
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

pub fn retries_until_the_fault_is_over(sdk: &mut Sdk) {
    let busy = Reply::status(503).retry_after(Duration::from_millis(1));
    let order = json!({"do": "ask", "retries": 3});
    let before = sdk.model.requests().len();
    sdk.model
        .add([busy.clone().times(3), Reply::text("At last.")]);
    assert_eq!(sdk.run(order.clone())["text"], "At last.");

    sdk.model.add([busy.for_turn(), Reply::text("Next turn.")]);
    assert!(
        sdk.run(order.clone())["message"]
            .as_str()
            .unwrap()
            .contains("503")
    );
    assert_eq!(sdk.model.requests().len(), before + 8);
    sdk.model.end_turn();

    let hold = sdk.model.hold(When::any());
    std::thread::scope(|scope| {
        scope.spawn(move || hold.wait_held(1).block());
        assert_eq!(sdk.run(order)["text"], "Next turn.");
    });
}

pub fn does_not_retry_a_request_without_a_reply(sdk: &mut Sdk) {
    let number = sdk.model.all_requests().len() + 1;
    let outcome = sdk.run(json!({"do": "ask", "retries": 3}));
    let expected = format!("request {number} has no reply");
    assert!(
        outcome["message"].as_str().unwrap().contains(&expected),
        "{outcome}"
    );
    assert_eq!(sdk.model.all_requests().len(), number);
    assert!(
        sdk.model
            .try_verify()
            .unwrap_err()
            .to_string()
            .contains(&expected)
    );
}
