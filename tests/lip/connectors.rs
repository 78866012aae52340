//! The fake in the guise of upstream's provider connectors.

use rehearsal::fakeplugin::lip::{Connector, FakeBackend, Mode, code};
use rehearsal_wire::lip::proto::{self, ExecuteServerFrame};
use tonic::Code;

use crate::replay::{decode, edited, from_host};
use crate::{Session, assert_status};

async fn launch(connector: Connector) -> Session {
    Session::launch(FakeBackend::builder().connector(connector).start()).await
}

#[tokio::test]
async fn codex_offers_five_features_and_requires_two() {
    let session = launch(Connector::Codex).await;
    let answer = session.client.negotiate().await;
    assert_eq!(
        (answer.negotiated_minor, answer.enabled_features.len()),
        (5, 5)
    );
    let mut reasons = Vec::new();
    for dropped in 0..7 {
        let offer = edited(
            &from_host("NegotiateRequest"),
            |offer: &mut proto::NegotiateRequest| {
                offer.host_features.remove(dropped);
            },
        );
        let answer: proto::NegotiateResponse =
            decode(&session.client.call("Negotiate", &offer).await.unwrap());
        reasons.extend((!answer.compatible).then_some(answer.reject_reason));
    }
    let required = ["exact_reasoning_parts", "accounting_evidence_sideband"];
    assert_eq!(
        reasons,
        required
            .map(|name| format!("backendplugin: unknown required feature: plugin requires {name}"))
    );
}

#[tokio::test]
async fn opencode_and_openrouter_offer_the_oldest_version() {
    for connector in [Connector::OpenCode, Connector::OpenRouter] {
        let answer = launch(connector).await.client.negotiate().await;
        assert_eq!(
            (
                answer.compatible,
                answer.plugin_minor,
                answer.plugin_features
            ),
            (true, 0, Vec::new())
        );
    }
}

#[tokio::test]
async fn every_kind_has_a_profile_a_model_and_a_reply_but_no_accounting() {
    for (connector, kind) in [
        (Connector::Codex, "openai-codex"),
        (Connector::Codex, "openai-codex-app-server"),
        (Connector::OpenCode, "opencode-go"),
        (Connector::OpenCode, "opencode-zen"),
        (Connector::OpenRouter, "openrouter"),
    ] {
        let session = launch(connector).await;
        let client = &session.client;
        let wrong_kind = format!("{connector}: unexpected factory kind \"fake\"");
        assert_status(
            client.handshake("fake").await.err(),
            Code::Unknown,
            &wrong_kind,
        );
        client.handshake(kind).await.unwrap();

        let profile = decode::<proto::ResolveProfileResponse>(
            &client.replay("ResolveProfile").await.unwrap(),
        )
        .profile
        .unwrap();
        assert_eq!(
            (profile.route_prefixes, profile.reasoning_replay_supported),
            (vec![kind.into()], kind == "openai-codex")
        );
        let models: proto::ListModelsResponse = decode(&client.replay("ListModels").await.unwrap());
        assert_eq!(
            models.models[0].canonical_model_id,
            format!("{kind}/fake-model")
        );
        let text: ExecuteServerFrame = decode(&client.complete().await.0[3]);
        assert_eq!(
            text.event.unwrap().delta(),
            format!("[{kind}] scripted reply")
        );
        let unadvertised = "backendplugin: invalid invocation: finalize_billing not advertised";
        assert_status(
            client.replay("FinalizeBilling").await.err(),
            Code::FailedPrecondition,
            unadvertised,
        );
    }
}

#[tokio::test]
async fn any_connector_can_misbehave() {
    let backend = FakeBackend::builder()
        .connector(Connector::OpenRouter)
        .mode(Mode::CommitThenFail)
        .start();
    let session = Session::configured(backend).await;
    assert_status(
        session.client.complete().await.1,
        Code::Unknown,
        code::COMMIT_THEN_FAIL,
    );
}
