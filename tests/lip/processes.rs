//! Launches, ports, and what is left afterwards.

use std::io::ErrorKind;
use std::net::TcpStream;

use rehearsal::Ending;
use rehearsal::fakeplugin::lip::{FakeBackend, Mode, Reply};
use rehearsal::wire::lip::Method;
use tonic::Code;

use crate::client::Client;
use crate::launch::{discover, launch};
use crate::replay::start;
use crate::{Session, assert_lost, assert_status};

#[tokio::test]
async fn a_launch_is_recorded_as_the_host_made_it() {
    let session = Session::configured(FakeBackend::start(Mode::Valid)).await;
    let [launch] = &session.backend.launches()[..] else {
        panic!("wanted one launch")
    };
    assert_eq!(
        (launch.pid, &launch.dir),
        (session.plugin.pid(), &std::env::current_dir().unwrap())
    );
    assert_eq!(launch.argv, ["/proc/self/fd/4"]);
    assert_eq!(
        launch.env,
        [("LIP_PLUGIN_CHANNEL_FD".to_owned(), "3".to_owned())].into()
    );
    assert_eq!(launch.open_fds, [0, 1, 2, 3, 4]);
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", launch.pid)).unwrap();
    let process_group = stat
        .rsplit_once(')')
        .unwrap()
        .1
        .split_whitespace()
        .nth(2)
        .unwrap();
    assert_eq!(process_group, launch.pid.to_string());
}

#[tokio::test]
async fn like_the_real_ones_it_stays_after_a_hang_up_until_it_is_killed() {
    let Session {
        client,
        plugin,
        backend,
        root: _root,
    } = Session::configured(FakeBackend::start(Mode::BlockedCancel)).await;
    let _in_flight = client.execute(&start()).await.unwrap();
    drop(client);
    // The call's end shows that the hang-up has been seen.
    assert!(backend.wait_finished(Method::Execute, 1).await[0].is_err());
    plugin.kill();
    assert_eq!(backend.wait_gone(1).await, [Ending::Killed]);
}

#[tokio::test]
async fn each_launch_has_its_own_instances_and_all_share_the_script() {
    let backend = FakeBackend::builder()
        .reply(Reply::text("first"))
        .mode(Mode::ProcessExit)
        .start();
    let first = Session::configured(backend).await;
    let (second, socket) = launch(&discover(first.root.path(), "fake"));
    let client = Client::over(socket).await;
    let unknown = "backendplugin: invalid invocation: instance \"i1\"";
    assert_status(client.complete().await.1, Code::InvalidArgument, unknown);
    client.handshake("fake").await.unwrap();

    assert!(first.client.complete().await.1.is_none());
    assert!(client.complete().await.0.is_empty());
    assert!(second.wait_exit().await.code().is_some());
    first.client.replay("CloseInstance").await.unwrap();
    assert_eq!(first.backend.wait_launches(2).await.len(), 2);
}

#[tokio::test]
async fn dropping_the_fake_ends_a_process_in_the_middle_of_a_call() {
    let Session {
        client,
        plugin,
        root,
        backend,
    } = Session::configured(FakeBackend::start(Mode::BlockedCancel)).await;
    let (execute, path) = (
        client.execute(&start()).await.unwrap(),
        root.path().to_owned(),
    );
    drop((backend, root));
    plugin.wait_exit().await;
    assert!(execute.rest().await.1.is_some());
    assert!(!path.exists());
}

#[tokio::test]
async fn connections_to_one_port_share_its_instances_until_the_fake_is_dropped() {
    let backend = FakeBackend::start(Mode::Valid);
    let address = backend.listen();
    assert!(address.ip().is_loopback());
    Client::dial(address).await.handshake("fake").await.unwrap();
    let client = Client::dial(address).await;
    assert_eq!(client.complete().await.0.len(), 10);
    assert_eq!(
        (backend.execute_count(), backend.launches()),
        (1, Vec::new())
    );

    drop(backend);
    assert_eq!(
        TcpStream::connect(address).unwrap_err().kind(),
        ErrorKind::ConnectionRefused
    );
    assert!(client.replay("ResolveProfile").await.is_err());
}

#[tokio::test]
async fn on_a_port_process_exit_closes_the_port_and_its_connections() {
    let backend = FakeBackend::start(Mode::ProcessExit);
    let address = backend.listen();
    let client = Client::dial(address).await;
    client.handshake("fake").await.unwrap();
    let lost = client.execute(&start()).await.unwrap_err();
    assert_lost(lost);
    assert_eq!(
        TcpStream::connect(address).unwrap_err().kind(),
        ErrorKind::ConnectionRefused
    );
}
