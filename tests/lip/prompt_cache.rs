use rehearsal::fakeplugin::lip::{FakeBackend, Mode};
use rehearsal_wire::lip::proto::{self, PromptCacheLifecycle, PromptCacheRenewStatus};
use tonic::Code;

use crate::replay::decode;
use crate::{Session, assert_status};

// No capture has these: instance "i1", handle "h1" and, to renew, operation "op".
const RELEASE: &[u8] = b"\x0a\x02i1\x12\x02h1";
const RENEW: &[u8] = b"\x0a\x02i1\x12\x02h1\x1a\x02op";

#[tokio::test]
async fn with_the_setting_a_handle_can_be_renewed_and_released() {
    let session = Session::configured(
        FakeBackend::builder()
            .prompt_cache()
            .allow_violations()
            .start(),
    )
    .await;
    let client = &session.client;
    let profile: proto::ResolveProfileResponse =
        decode(&client.replay("ResolveProfile").await.unwrap());
    let cache = profile.profile.unwrap().prompt_cache_profile.unwrap();
    assert!(cache.observation_supported && cache.renewal_supported);

    let renewed: proto::RenewPromptCacheResponse =
        decode(&client.call("RenewPromptCache", RENEW).await.unwrap());
    assert_eq!(renewed.status(), PromptCacheRenewStatus::Renewed);
    let (seen, bill) = (renewed.observation.unwrap(), renewed.accounting.unwrap());
    assert_eq!(
        (&*seen.backend_instance_id, &*seen.target_id, &*seen.handle),
        ("i1", "h1", &b"h1"[..])
    );
    assert_eq!(
        (seen.lifecycle(), seen.renewable),
        (PromptCacheLifecycle::SlidingExpiry, true)
    );
    assert!(seen.timing.unwrap().observed_at_unix_ms() > 0);
    assert_eq!(
        (bill.input_tokens, &*bill.dedupe_key),
        (Some(1), "prompt-cache:op")
    );
    assert_eq!(
        client.call("ReleasePromptCache", RELEASE).await.unwrap(),
        b""
    );

    let no_operation = client.call("RenewPromptCache", RELEASE).await;
    assert_status(
        no_operation.err(),
        Code::InvalidArgument,
        "promptcache: invalid contract value: operation_id",
    );
    let no_handle = client.call("ReleasePromptCache", &RELEASE[..4]).await;
    assert_status(
        no_handle.err(),
        Code::InvalidArgument,
        "promptcache: renewable observation requires a handle",
    );
}

#[tokio::test]
async fn without_the_feature_or_its_minor_both_methods_are_refused() {
    let too_old = FakeBackend::builder()
        .feature("prompt_cache_residency_v1")
        .protocol_minor(6)
        .start();
    for backend in [FakeBackend::start(Mode::Valid), too_old] {
        let session = Session::configured(backend).await;
        for (method, request) in [("RenewPromptCache", RENEW), ("ReleasePromptCache", RELEASE)] {
            let refused = session.client.call(method, request).await.err();
            assert_status(
                refused,
                Code::FailedPrecondition,
                "backendplugin: prompt-cache residency ABI unsupported",
            );
        }
    }
}
