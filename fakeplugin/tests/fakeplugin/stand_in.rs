//! The executable of a fake, launched in other ways than the real host's.

use std::net::TcpStream;

use rehearsal_fakeplugin::lip::{Connector, FakeBackend, Mode};

use crate::client::Client;
use crate::launch::wait_exit;
use crate::{refusal, run};

#[tokio::test]
async fn without_a_channel_it_listens_and_goes_when_its_fake_does() {
    let backend = FakeBackend::builder()
        .connector(Connector::LocalStub)
        .start();
    let executable = backend.path().to_owned();
    let (plugin, line) = run(&executable, &["-listen", "127.0.0.1:0"], &[]);
    let address = line
        .strip_prefix("lip-backend-localstub listening on ")
        .unwrap()
        .parse()
        .unwrap();
    let client = Client::dial(address).await;
    client.handshake("local-stub").await.unwrap();
    assert!(client.complete().await.1.is_none());
    assert_eq!(
        (backend.execute_count(), backend.launches()[0].pid),
        (1, plugin.pid())
    );

    drop(backend);
    wait_exit(&plugin).await;
    assert!(TcpStream::connect(address).is_err());
    assert!(!executable.exists());
}

#[test]
fn a_launch_that_cannot_work_exits_1_and_says_why() {
    let backend = FakeBackend::start(Mode::Valid);
    let complaint = |args, fd| refusal(backend.path(), args, &[("LIP_PLUGIN_CHANNEL_FD", fd)]);
    assert_eq!(
        complaint(&[], "3"),
        "lip-backendplugin-fake: LIP_PLUGIN_CHANNEL_FD is 3, but fd 3 is not open"
    );
    assert!(complaint(&[], "7").ends_with("is 7, but a staged fake serves only fd 3"));
    assert!(complaint(&["-mode", "valid"], "").ends_with("its test sets the mode"));
    assert_eq!(backend.launches().len(), 3);
}
