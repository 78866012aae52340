//! What an invocation can hold, and what the host refuses to send.

use rehearsal_fakehost::lip::Host;
use rehearsal_fakeplugin::lip::FakeBackend;
use rehearsal_wire::lip::{
    Dialect, Extension, Invocation, Item, ItemBody, KnownFeature, Message, Part, Reasoning, Role,
    Tool,
};

use super::puppet::Puppet;
use super::{assert_has, spawn};

fn extension(type_name: &str, direction: &str) -> Extension {
    let mut extension = Extension::default();
    (extension.namespace, extension.type_name) = ("acme".into(), type_name.into());
    (extension.implementor, extension.direction) = ("acme".into(), direction.into());
    extension.data = Some(format!(r#"{{"type":"{type_name}"}}"#));
    extension
}

fn thought() -> Reasoning {
    let mut thought = Reasoning::default();
    (thought.dialect, thought.text) = ("d.v1".into(), "hm".into());
    (thought.opaque, thought.encrypted_content) = (Some("1".into()), Some("null".into()));
    (thought.summary, thought.content) = (Some("[1]".into()), Some("[2]".into()));
    thought
}

fn with_messages(mut invocation: Invocation) -> Invocation {
    let (text, none) = (str::to_owned, String::new);
    let parts = [
        Part::Json(text("[]")),
        Part::Image {
            reference: text("i"),
            mime: none(),
        },
        Part::File {
            reference: text("f"),
            data: none(),
            mime: none(),
            name: none(),
        },
        Part::ToolResult {
            call_id: text("c"),
            name: text("t"),
            content: text("{}"),
        },
        Part::Reasoning(thought()),
    ];
    invocation.instructions = vec![Message::new(Role::System, [Part::Text(text("be brief"))])];
    invocation
        .messages
        .push(Message::new(Role::Assistant, parts));
    let mut tool = Tool::default();
    (tool.name, tool.description, tool.parameters) = (text("t"), text("a tool"), Some(text("{}")));
    (invocation.tools, invocation.tool_choice) = (vec![tool], Some(text("required:t")));
    (
        invocation.options.temperature,
        invocation.options.max_output_tokens,
    ) = (Some(0.7), Some(9));
    invocation
        .safe_metadata
        .insert(text("route.param.a"), text("b"));
    invocation.proxy_owned_session_id = text("s1");
    invocation.semantic_extensions = vec![extension("note", "request")];
    invocation
}

fn with_items(mut invocation: Invocation) -> Invocation {
    let text = str::to_owned;
    let parts = [
        Part::Text(text("a")),
        Part::Image {
            reference: text("i"),
            mime: text("image/png"),
        },
        Part::Video {
            reference: text("v"),
            mime: text("video/mp4"),
        },
        Part::File {
            reference: text(""),
            data: text("AA=="),
            mime: text("text/plain"),
            name: text("n"),
        },
        Part::Reasoning(thought()),
        Part::Refusal(text("no")),
        Part::Summary(text("so")),
        Part::Annotation {
            type_name: text("cite"),
            data: Some(text("{}")),
        },
        Part::AssistantRef(text("r")),
        Part::Extension(extension("acme:note", "")),
    ];
    let bodies = [
        ItemBody::Message(Message::new(Role::Assistant, parts)),
        ItemBody::ToolCall {
            call_id: text("c"),
            name: text("t"),
            arguments: Some(text("{}")),
        },
        ItemBody::ToolResult {
            call_id: text("c"),
            name: text("t"),
            output: text("ok"),
            parts: vec![],
        },
        ItemBody::Reference(text("0")),
        ItemBody::Reasoning(thought()),
        ItemBody::Compaction {
            dialect: text("compact.v1"),
            implementor: text("acme"),
            encapsulated_id: text("e"),
            encrypted_content: text("x"),
            opaque: Some(text("{}")),
        },
        ItemBody::Extension(extension("acme:note", "request")),
    ];
    let items = bodies.into_iter().enumerate();
    invocation.items = items
        .map(|(id, body)| Item::new(id.to_string(), body))
        .collect();
    invocation.messages.clear();
    let mut dialect = Dialect::default();
    (dialect.kind, dialect.name) = (text("compaction"), text("compact.v1"));
    invocation.requirements.dialects = vec![dialect];
    invocation.requirements.capabilities = vec![text("ordered_items")];
    invocation
}

#[test]
fn every_kind_of_content_arrives_as_it_was_given() {
    let builder = FakeBackend::builder().protocol_minor(7);
    let features = [
        KnownFeature::ProxyOwnedSessionId,
        KnownFeature::SemanticExtensions,
    ];
    let backend = features
        .into_iter()
        .fold(builder, |builder, it| builder.feature(it.name()))
        .start();
    let host = spawn(&backend);
    for fill in [with_messages, with_items] {
        let invocation = fill(host.invocation("m", "hi"));
        host.execute(invocation.clone()).block().unwrap();
        assert_eq!(backend.last_invocation(), Some(invocation));
    }
}

#[test]
fn what_the_real_host_would_not_send_is_refused_with_the_cause() {
    let puppet = Puppet::start();
    let host = puppet.host();
    let invocation = |prompt: &str| host.invocation("m", prompt);
    for (invocation, code, cause) in [
        (
            invocation(""),
            "invalid_invocation",
            "messages[0].parts[0].text must not be empty",
        ),
        (
            with_items(invocation("hi")),
            "invalid_invocation",
            "the feature ordered_items",
        ),
        (
            with_messages(invocation("hi")),
            "invalid_invocation",
            "the feature semantic_extensions_v1",
        ),
        (
            invocation(&"x".repeat(1 << 20)),
            "oversized_frame",
            "bytes of 1048576",
        ),
    ] {
        let failure = host.execute(invocation).block().unwrap_err();
        assert_eq!(
            (&*failure.code, failure.retryable, failure.killed),
            (code, false, false)
        );
        assert_has(failure, cause);
    }
    assert_eq!(puppet.requests().len(), 3);

    let too_long = Host::builder()
        .config("#".repeat((1 << 20) + 1))
        .spawn(puppet.command());
    assert_has(
        too_long.block().unwrap_err().message,
        "config_yaml has 1048577 bytes",
    );
}
