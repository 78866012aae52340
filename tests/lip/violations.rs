//! What a host gets wrong.

use rehearsal::fakeplugin::lip::{FakeBackend, Mode};
use rehearsal::fakeplugin::{Fault, On, ViolationKind};
use tonic::Code;

use crate::{Session, assert_status, faulty};

async fn configure_without_a_token(backend: FakeBackend) -> Session {
    let session = Session::launch(backend).await;
    let refusal = session.client.configure("", |_| {}).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    session
}

#[tokio::test]
async fn a_call_that_no_plugin_would_take_fails_the_test() {
    let session = configure_without_a_token(FakeBackend::start(Mode::Valid)).await;
    let text = session.backend.try_verify().unwrap_err().to_string();
    assert!(
        text.contains("1 violation") && text.contains("negotiation token required"),
        "{text}"
    );
}

#[tokio::test]
async fn a_test_may_waive_it_or_read_it() {
    let waiving = FakeBackend::builder().allow_violations().start();
    configure_without_a_token(waiving).await.backend.verify();

    let session = configure_without_a_token(FakeBackend::start(Mode::Valid)).await;
    let kinds = Vec::from_iter(session.backend.violations().iter().map(|it| it.kind));
    assert_eq!(kinds, [ViolationKind::TooEarly]);
}

#[tokio::test]
async fn a_scripted_refusal_is_no_violation() {
    let refusal = Fault::Error(Code::InvalidArgument as i64, "no".into());
    let session = Session::configured(faulty(On::any_tool(), refusal)).await;
    let (_, status) = session.client.complete().await;
    assert_status(status, Code::InvalidArgument, "no");
    assert_eq!(session.backend.violations(), []);
}
