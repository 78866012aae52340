//! Our replies against those of upstream's own plugins, byte for byte.

use rehearsal::fakeplugin::lip::{Connector, FakeBackend, Mode};
use rehearsal::wire::lip::{Message, Part, Role};
use rehearsal_wire::lip::proto::{self, ExecuteServerFrame, Protobuf};

use crate::Session;
use crate::replay::{all_captured, captured, decode, edited, from_host};

fn localstub() -> FakeBackend {
    FakeBackend::builder()
        .connector(Connector::LocalStub)
        .start()
}

/// Compares all but the token, which is random, and gives the token.
async fn assert_negotiates_as_captured(session: &Session, scenario: &str) -> String {
    let answer = session.client.replay("Negotiate").await.unwrap();
    let token = decode::<proto::NegotiateResponse>(&answer).negotiation_token;
    assert!(
        token.len() == 32
            && token
                .bytes()
                .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')),
        "{token}"
    );
    let with_token =
        |real: &mut proto::NegotiateResponse| real.negotiation_token.clone_from(&token);
    assert_eq!(
        answer,
        edited(&captured(scenario, "NegotiateResponse"), with_token)
    );
    token
}

#[tokio::test]
async fn localstub_answers_the_real_hosts_whole_conversation_as_the_real_one_did() {
    let session = Session::launch(localstub()).await;
    let (client, real) = (&session.client, |method| {
        captured("localstub", &format!("{method}Response"))
    });
    let token = assert_negotiates_as_captured(&session, "localstub").await;
    assert_eq!(
        client.configure(&token, |_| {}).await.unwrap(),
        real("Configure")
    );
    for method in ["ResolveProfile", "ListModels", "FinalizeBilling"] {
        assert_eq!(
            client.replay(method).await.unwrap(),
            real(method),
            "{method}"
        );
    }
    let (frames, status) = client.complete().await;
    assert!(status.is_none(), "{status:?}");
    assert_eq!(frames, all_captured("localstub", "ExecuteServerFrame"));
    assert_eq!(
        client.replay("CloseInstance").await.unwrap(),
        real("CloseInstance")
    );

    let (invocation, call) = (
        session.backend.last_invocation().unwrap(),
        session.backend.last_call().unwrap(),
    );
    assert_eq!(
        [
            &invocation.attempt_id,
            &invocation.b_leg_id,
            &call.id,
            &call.route
        ],
        ["r1-attempt", "i1:m", "r1", "m"]
    );
    assert_eq!(
        call.messages,
        [Message::new(Role::User, [Part::Text("hi".into())])]
    );
    assert_eq!(session.backend.execute_count(), 1);
}

#[tokio::test]
async fn localstub_answers_the_calls_that_the_real_host_never_makes() {
    let session = Session::launch(localstub()).await;
    let client = &session.client;
    let token = client.negotiate().await.negotiation_token;
    client
        .configure(&token, |request| request.config_yaml.clear())
        .await
        .unwrap();
    let real = |message: &str| all_captured("localstub-extra", message);
    // The calls after the shutdown show that it stops nothing but the claim to be serving.
    for (method, nth) in [
        ("Health", 0),
        ("GracefulShutdown", 0),
        ("Health", 1),
        ("Describe", 0),
        ("CountTokens", 0),
    ] {
        let answer = client
            .call(method, &real(&format!("{method}Request"))[0])
            .await
            .unwrap();
        assert_eq!(answer, real(&format!("{method}Response"))[nth], "{method}");
    }
}

#[tokio::test]
async fn an_incompatible_offer_is_rejected_in_upstreams_words() {
    let session = Session::launch(localstub()).await;
    let changes: [fn(&mut proto::NegotiateRequest); 3] = [
        |offer| offer.host_major = 2,
        |offer| offer.disable_transport_retries = false,
        |offer| {
            offer.host_features.push(proto::Feature {
                name: "zzz".into(),
                required: true,
            })
        },
    ];
    let mut answers = Vec::new();
    for change in changes {
        answers.push(
            session
                .client
                .call("Negotiate", &edited(&from_host("NegotiateRequest"), change))
                .await
                .unwrap(),
        );
    }
    assert_eq!(
        answers,
        all_captured("localstub-extra", "NegotiateResponse")
    );
}

#[tokio::test]
async fn the_fake_answers_as_upstreams_does() {
    let session = Session::launch(FakeBackend::start(Mode::Valid)).await;
    let (client, real) = (&session.client, |method| {
        captured("fake-valid", &format!("{method}Response"))
    });
    let token = assert_negotiates_as_captured(&session, "fake-valid").await;
    client.configure(&token, |_| {}).await.unwrap();
    assert_eq!(
        client.replay("ResolveProfile").await.unwrap(),
        real("ResolveProfile")
    );
    for method in ["Describe", "CountTokens"] {
        let request = captured("localstub-extra", &format!("{method}Request"));
        assert_eq!(
            client.call(method, &request).await.unwrap(),
            real(method),
            "{method}"
        );
    }
    let models: proto::ListModelsResponse = decode(&client.replay("ListModels").await.unwrap());
    assert_eq!(
        [
            &models.models[0].canonical_model_id,
            &models.inventory_source
        ],
        ["fake-model", "fake"]
    );
    let bill: proto::FinalizeBillingResponse =
        decode(&client.replay("FinalizeBilling").await.unwrap());
    assert_eq!(
        (bill.usage.unwrap().total_tokens, &*bill.evidence_quality),
        (Some(1), "fake")
    );
}

#[tokio::test]
async fn valid_sends_upstreams_events_between_the_opening_and_closing_ones_that_a_proxy_needs() {
    let session = Session::configured(FakeBackend::start(Mode::Valid)).await;
    let (stub, fake) = (
        all_captured("localstub", "ExecuteServerFrame"),
        all_captured("fake-valid", "ExecuteServerFrame"),
    );
    let expected = [&stub[..3], &fake[..5], &stub[8..]].concat();
    let renumbered = |(sequence, frame): (u64, Vec<u8>)| {
        ExecuteServerFrame {
            sequence,
            ..decode(&frame)
        }
        .encode_to_vec()
    };
    let (frames, status) = session.client.complete().await;
    assert!(status.is_none(), "{status:?}");
    assert_eq!(
        frames,
        (0..).zip(expected).map(renumbered).collect::<Vec<_>>()
    );
}
