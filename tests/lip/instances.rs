//! Tokens, instances, and the calls that a plugin refuses.

use rehearsal::fakeplugin::lip::FakeBackend;
use rehearsal_wire::lip::MAX_MESSAGE_BYTES;
use rehearsal_wire::lip::proto::{self, ExecuteClientFrame, Protobuf};
use tonic::Code;

use crate::replay::{captured, edited, from_host, start};
use crate::{Session, assert_status};

const UNKNOWN_TOKEN: &str = "backendplugin: unknown negotiation token";
const NO_INSTANCE: &str = "backendplugin: invalid invocation: instance \"i1\"";

async fn configured() -> Session {
    Session::configured(FakeBackend::builder().allow_violations().start()).await
}

#[tokio::test]
async fn configure_needs_a_token_and_spends_it_unless_the_id_is_taken() {
    let session = configured().await;
    let client = &session.client;
    let required = "backendplugin: negotiation token required";
    assert_status(
        client.configure("", |_| {}).await.err(),
        Code::FailedPrecondition,
        required,
    );
    assert_status(
        client.replay("Configure").await.err(),
        Code::FailedPrecondition,
        UNKNOWN_TOKEN,
    );

    let second = |request: &mut proto::ConfigureRequest| request.instance_id = "i2".into();
    let token = client.negotiate().await.negotiation_token;
    let taken = "backendplugin: instance already exists";
    assert_status(
        client.configure(&token, |_| {}).await.err(),
        Code::AlreadyExists,
        taken,
    );
    client.configure(&token, second).await.unwrap();
    assert_status(
        client.configure(&token, second).await.err(),
        Code::FailedPrecondition,
        UNKNOWN_TOKEN,
    );
}

#[tokio::test]
async fn a_bad_configure_spends_its_token() {
    let session = Session::launch(FakeBackend::builder().allow_violations().start()).await;
    let token = session.client.negotiate().await.negotiation_token;
    let no_policy = session
        .client
        .configure(&token, |request| request.runtime_policy = None)
        .await;
    assert_status(
        no_policy.err(),
        Code::InvalidArgument,
        "backendplugin: transport automatic retries must be disabled",
    );
    assert_status(
        session.client.configure(&token, |_| {}).await.err(),
        Code::FailedPrecondition,
        UNKNOWN_TOKEN,
    );
}

#[tokio::test]
async fn a_closed_instance_is_unknown_and_its_id_is_free() {
    let session = configured().await;
    let client = &session.client;
    client.replay("CloseInstance").await.unwrap();
    for method in ["ResolveProfile", "ListModels", "FinalizeBilling"] {
        assert_status(
            client.replay(method).await.err(),
            Code::InvalidArgument,
            NO_INSTANCE,
        );
    }
    assert_status(
        client.complete().await.1,
        Code::InvalidArgument,
        NO_INSTANCE,
    );
    assert_status(
        client.replay("CloseInstance").await.err(),
        Code::NotFound,
        NO_INSTANCE,
    );
    client.handshake("fake").await.unwrap();
}

#[tokio::test]
async fn execute_has_to_open_with_a_valid_start() {
    let session = configured().await;
    let with = |edit: fn(&mut proto::Invocation)| {
        edited(&start(), |frame: &mut ExecuteClientFrame| {
            edit(frame.invocation.as_mut().unwrap())
        })
    };
    for (first, code, problem) in [
        (
            captured("fake-blocked_cancel", "ExecuteClientFrame"),
            Code::InvalidArgument,
            "execute requires start frame",
        ),
        (
            with(|sent| sent.a_leg_id.clear()),
            Code::InvalidArgument,
            "invalid invocation: a_leg_id must not be blank",
        ),
        (
            with(|sent| sent.proxy_owned_session_id = "s".into()),
            Code::FailedPrecondition,
            "session ABI not negotiated",
        ),
        (vec![0xff], Code::Internal, "failed to decode"),
    ] {
        let status = session.client.execute(&first).await.unwrap_err();
        assert!(
            status.code() == code && status.message().contains(problem),
            "{status:?}"
        );
    }
    assert_eq!(session.backend.execute_count(), 0);
}

#[tokio::test]
async fn a_bad_unary_request_is_refused_and_the_connection_lives_on() {
    let session = configured().await;
    let no_major = edited(
        &from_host("NegotiateRequest"),
        |offer: &mut proto::NegotiateRequest| offer.host_major = 0,
    );
    let no_key = edited(
        &from_host("FinalizeBillingRequest"),
        |request: &mut proto::FinalizeBillingRequest| {
            request.idempotency_key.clear();
        },
    );
    let no_invocation = from_host("ResolveProfileRequest");
    for (method, request, code, problem) in [
        (
            "Negotiate",
            no_major,
            Code::InvalidArgument,
            "backendplugin: unknown enum value",
        ),
        (
            "FinalizeBilling",
            no_key,
            Code::InvalidArgument,
            "idempotency_key must not be blank",
        ),
        (
            "CountTokens",
            no_invocation,
            Code::InvalidArgument,
            "request_id must not be blank",
        ),
        ("Health", vec![0xff], Code::Internal, "failed to decode"),
        (
            "Dance",
            Vec::new(),
            Code::Unimplemented,
            "unknown method /golip.backendplugin.v1.BackendPlugin/Dance",
        ),
    ] {
        let status = session.client.call(method, &request).await.unwrap_err();
        assert!(
            status.code() == code && status.message().contains(problem),
            "{method}: {status:?}"
        );
    }
    assert!(session.client.complete().await.1.is_none());
}

#[tokio::test]
async fn a_message_may_fill_four_mebibytes() {
    let session = configured().await;
    let of_length = |length: usize| {
        // The instance's id takes four bytes; the model's tag and length take five.
        let request = proto::ResolveProfileRequest {
            instance_id: "i1".into(),
            model_id: Some("m".repeat(length - 9)),
        };
        assert_eq!(request.encoded_len(), length);
        request.encode_to_vec()
    };
    session
        .client
        .call("ResolveProfile", &of_length(MAX_MESSAGE_BYTES))
        .await
        .unwrap();
    let over = session
        .client
        .call("ResolveProfile", &of_length(MAX_MESSAGE_BYTES + 1))
        .await;
    assert_status(
        over.err(),
        Code::ResourceExhausted,
        "a message of 4194305 bytes is over the limit of 4194304",
    );
}
