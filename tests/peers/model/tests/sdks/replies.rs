use rehearsal::fakemodel::{Api, Part, Reply, Side, Stop};
use serde_json::{Value, json};

use crate::driver::{Sdk, pick};

pub fn reads_text_thinking_and_tool_calls(sdk: &mut Sdk) {
    let inputs = [json!({"zone": "Europe/Zürich \"CET\""}), json!({})];
    let calls = inputs.clone().map(|input| Reply::tool("get_time", input));
    let said = Reply::thinking("They want the time in two places.")
        .and(Reply::text("Let me look that up."));
    let reply = calls.into_iter().fold(said, Reply::and).usage(120, 30);
    for is_streamed in [false, true] {
        let deltas = ["Let me look that", " up."]
            .into_iter()
            .filter(|_| is_streamed);
        let expected = json!({
            "thinking": "They want the time in two places.",
            "text": "Let me look that up.",
            "deltas": Value::from_iter(deltas),
            "calls": [["get_time", inputs[0]], ["get_time", inputs[1]]],
            "stop": pick(sdk.api, ["tool_use", "completed", "tool_calls", "STOP"]),
            "usage": [120, 30],
        });
        assert_eq!(sdk.ask(reply.clone(), is_streamed), expected);

        sdk.model.add([Reply::text("It is noon.")]);
        let last = sdk.run(json!({"do": "go_on", "stream": is_streamed}));
        assert_eq!(last["text"], "It is noon.", "{last}");
        let request = sdk.last_request();
        assert_eq!((request.api, request.stream), (Some(sdk.api), is_streamed));
        assert_eq!(
            (request.caller, request.key()),
            (None, Some(sdk.model.key()))
        );
        let said = [
            &request.system,
            &request.tools[0].name,
            request.prompt().unwrap(),
        ];
        assert_eq!(said, ["Be brief.", "get_time", "What time is it?"]);
        assert!(request.tools[0].schema["properties"]["zone"].is_object());
        assert!(matches!(request.messages[1].parts[0], Part::Thinking(_)));
        assert_eq!(request.new_text(), "noon\nnoon");
    }
    let results = sdk
        .model
        .tool_uses()
        .into_iter()
        .map(|used| used.result.unwrap().text);
    assert_eq!(Vec::from_iter(results), ["noon"; 4]);
    assert_eq!(sdk.model.violations(), [""; 0]);
}

pub fn reads_stop_reasons(sdk: &mut Sdk) {
    for (stop, names, raised) in [
        (
            Stop::EndTurn,
            ["end_turn", "completed", "stop", "STOP"],
            None,
        ),
        (
            Stop::MaxTokens,
            ["max_tokens", "max_output_tokens", "length", "MAX_TOKENS"],
            Some("LengthFinishReasonError"),
        ),
        (
            Stop::Refusal,
            ["refusal", "content_filter", "content_filter", "SAFETY"],
            Some("ContentFilterFinishReasonError"),
        ),
    ] {
        for is_streamed in [false, true] {
            let outcome = sdk.ask(Reply::text("So").stop(stop), is_streamed);
            // This helper refuses to parse what may be half of a call.
            match raised.filter(|_| is_streamed && sdk.api == Api::Chat) {
                Some(raised) => assert_eq!(outcome["error"], raised, "{outcome}"),
                None => assert_eq!(outcome["stop"], pick(sdk.api, names), "{outcome}"),
            }
        }
    }
}

pub fn reads_awkward_text(sdk: &mut Sdk) {
    let awkward = "a\n\ndata: [DONE]\r\n\u{2028}\u{85}\0 😀 {\"error\":";
    let long = "é".repeat(100_000);
    for is_streamed in [false, true] {
        for (text, reply) in [
            (awkward, Reply::text(awkward).chunk(1)),
            (&long, Reply::text(&long)),
            ("", Reply::text("")),
            ("ab", Reply::text("a").and(Reply::text("b"))),
        ] {
            let outcome = sdk.ask(reply, is_streamed);
            assert_eq!(outcome["text"], text, "{}", outcome["message"]);
        }
    }
}

pub fn reads_custom_tool_calls(sdk: &mut Sdk) {
    // The SDK's type for a chunk of Chat Completions has no place for them.
    let modes: &[bool] = pick(sdk.api, [&[], &[false, true], &[false], &[]]);
    for &is_streamed in modes {
        let outcome = sdk.ask(
            Reply::tool("patch", "*** Begin Patch\n*** End"),
            is_streamed,
        );
        assert_eq!(
            outcome["calls"],
            json!([["patch", "*** Begin Patch\n*** End"]]),
            "{outcome}"
        );
    }
}

pub fn counts_tokens_and_lists_models(sdk: &mut Sdk) {
    let counted = sdk.run(json!({"do": "count"}));
    let request = sdk.model.all_requests().pop().unwrap();
    assert_eq!(counted, request.raw.len().div_ceil(4));
    assert_eq!(request.side, Some(Side::TokenCount));
    assert_eq!(sdk.run(json!({"do": "models"})), json!(["fake-model"]));
}
