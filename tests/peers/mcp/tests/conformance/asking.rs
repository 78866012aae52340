//! The tools that ask the client for something.

use rehearsal::fakeplugin::{Call, CallError, FakePluginBuilder, On};
use serde_json::{Value, json};

use crate::script::{messages, naming, text};

/// A method and its params.
type Question = (&'static str, Value);

fn form(properties: Value) -> Question {
    let schema = json!({"type": "object", "properties": properties});
    (
        "elicitation/create",
        json!({"message": "Fill this in", "requestedSchema": schema}),
    )
}

fn field(name: &str) -> Question {
    form(json!({name: {"type": "string"}}))
}

fn sample() -> Question {
    let mut params = messages([text("Say something")]);
    params["maxTokens"] = 10.into();
    ("sampling/createMessage", params)
}

fn roots() -> Question {
    ("roots/list", json!({}))
}

fn form_with_defaults() -> Question {
    form(json!({
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": true},
    }))
}

fn form_with_choices() -> Question {
    let plain = json!({"type": "string", "enum": ["option1", "option2"]});
    let titled = json!([{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}]);
    form(json!({
        "untitledSingle": plain,
        "titledSingle": {"type": "string", "oneOf": titled},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        "untitledMulti": {"type": "array", "items": plain},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    }))
}

/// These go through `Call::request`, which serves both eras.
pub fn by_the_fake(mut fake: FakePluginBuilder) -> FakePluginBuilder {
    for (tool, questions) in [
        ("test_sampling", vec![sample()]),
        ("test_elicitation", vec![field("username")]),
        (
            "test_elicitation_sep1034_defaults",
            vec![form_with_defaults()],
        ),
        ("test_elicitation_sep1330_enums", vec![form_with_choices()]),
        ("test_streaming_elicitation", vec![field("name")]),
        ("test_input_required_result_sampling", vec![sample()]),
        ("test_input_required_result_list_roots", vec![roots()]),
        (
            "test_input_required_result_request_state",
            vec![field("ok")],
        ),
        (
            "test_input_required_result_multi_round",
            vec![field("name"), field("color")],
        ),
        (
            "test_input_required_result_tampered_state",
            vec![field("ok")],
        ),
        ("test_input_required_result_capabilities", vec![sample()]),
    ] {
        fake = fake.answer_with(On::tool(tool), move |call| {
            let ask = |(method, params): &Question| call.request(method, params.clone());
            let answers = questions.iter().map(ask).collect::<Result<Value, _>>()?;
            Ok(format!("state-ok: {answers}").into())
        });
    }
    let prompt = naming("prompts/get", "name", "test_input_required_result_prompt");
    fake.answer_with(prompt, |call| {
        let (method, params) = field("context");
        Ok(messages([text(&call.request(method, params)?.to_string())]))
    })
}

/// `Call::request` asks one thing at a time, under a key of its own. These scenarios want otherwise.
pub fn by_hand(fake: FakePluginBuilder) -> FakePluginBuilder {
    let needs_sampling = CallError::new(-32021, "it needs sampling");
    let needs_sampling = needs_sampling.data(json!({"requiredCapabilities": {"sampling": {}}}));
    fake.tool("test_missing_capability", move |_| {
        Err(needs_sampling.clone())
    })
    .answer_with(On::tool("test_input_required_result_elicitation"), |call| {
        Ok(ask_all(call, &[("user_name", field("name"))]))
    })
    .answer_with(
        On::tool("test_input_required_result_multiple_inputs"),
        |call| {
            Ok(ask_all(
                call,
                &[
                    ("user_name", field("name")),
                    ("greeting", sample()),
                    ("client_roots", roots()),
                ],
            ))
        },
    )
}

fn ask_all(call: &Call, questions: &[(&str, Question)]) -> Value {
    let answers = &call.message().params["inputResponses"];
    if questions.iter().all(|(key, _)| answers[key].is_object()) {
        return "Thank you".into();
    }
    let request = |(key, (method, params)): &(&str, Question)| {
        (key.to_string(), json!({"method": method, "params": params}))
    };
    let requests = Value::from_iter(questions.iter().map(request));
    json!({"resultType": "input_required", "inputRequests": requests, "requestState": "asked"})
}
