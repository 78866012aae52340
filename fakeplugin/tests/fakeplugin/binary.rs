use std::net::TcpListener;
use std::path::Path;

use rehearsal_fakeplugin::Protocol;
use rehearsal_fakeplugin::lip::{BINARY_NAME, EXIT_CODE, Mode};

use crate::client::Client;
use crate::launch::{launch, wait_exit};
use crate::{refusal, run};

const READY: (&str, &str) = ("LIP_BACKENDPLUGIN_FAKE_READY", "1");
const MODE: &str = "LIP_BACKENDPLUGIN_FAKE_MODE";

fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_lip-backendplugin-fake"))
}

async fn dial(ready_line: &str) -> Client {
    let address = ready_line
        .strip_prefix("READY ")
        .unwrap_or_else(|| panic!("{ready_line}"));
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let client = Client::dial(address.parse().unwrap()).await;
    client.handshake("fake").await.unwrap();
    client
}

#[tokio::test]
async fn the_mode_comes_from_the_flag_else_the_variable_else_is_valid() {
    for (args, variable, failure) in [
        (
            &["-mode", "commit_then_fail"][..],
            "evil",
            Some("fake:commit_then_fail"),
        ),
        (
            &["-mode=oversize", "-listen=127.0.0.1:0"],
            "",
            Some("fake:oversize"),
        ),
        (
            &["--listen", ":0", "--mode", "slow_output"],
            "",
            Some("fake:slow_output"),
        ),
        (
            &["--mode="],
            "duplicate_terminal",
            Some("fake:duplicate_terminal"),
        ),
        (&[], "", None),
    ] {
        let (_plugin, line) = run(binary(), args, &[READY, (MODE, variable)]);
        let (_, status) = dial(&line).await.complete().await;
        assert_eq!(
            status.as_ref().map(tonic::Status::message),
            failure,
            "{args:?}"
        );
    }
}

#[tokio::test]
async fn process_exit_ends_the_process() {
    let (plugin, line) = run(binary(), &["-mode", "process_exit"], &[READY]);
    let (frames, status) = dial(&line).await.complete().await;
    assert!(frames.is_empty() && status.is_some());
    assert_eq!(wait_exit(&plugin).await.code(), Some(EXIT_CODE));
}

#[tokio::test]
async fn launched_by_a_host_it_serves_fd_3_until_that_closes() {
    assert_eq!(binary().file_name().unwrap(), BINARY_NAME);
    let (plugin, socket) = launch(binary());
    let client = Client::over(socket).await;
    client.handshake("fake").await.unwrap();
    let (frames, status) = client.complete().await;
    assert_eq!(
        (frames.len(), status.map(|status| status.code())),
        (10, None)
    );
    drop(client);
    assert_eq!(plugin.wait_exit().await.code(), Some(0));
}

#[tokio::test]
async fn a_full_journal_fails_the_call_and_names_the_limit() {
    let (_plugin, line) = run(
        binary(),
        &["-mode", "oversize"],
        &[READY, ("REHEARSAL_JOURNAL_MIB", "1")],
    );
    let (frames, status) = dial(&line).await.complete().await;
    let status = status.unwrap();
    assert_eq!(
        (frames.len(), status.code()),
        (1, tonic::Code::ResourceExhausted)
    );
    assert!(status.message().contains("limit of 1 MiB"), "{status:?}");
}

#[test]
fn an_unknown_mode_is_an_error_that_lists_the_modes() {
    let names: Vec<_> = Mode::all(Protocol::Lip)
        .into_iter()
        .map(Mode::name)
        .collect();
    let expected = format!(
        "lip-backendplugin-fake: unknown mode \"evil\"; the modes are {}",
        names.join(", ")
    );
    assert_eq!(refusal(binary(), &["-mode", "evil"], &[]), expected);
    assert_eq!(refusal(binary(), &[], &[(MODE, "evil")]), expected);
}

#[test]
fn other_start_up_errors_exit_1_and_say_why() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let channel = |value| vec![("LIP_PLUGIN_CHANNEL_FD", value)];
    for (args, env, problem) in [
        (&["-mode"][..], vec![], "the flag -mode needs a value"),
        (
            &["valid"],
            vec![],
            "unexpected argument \"valid\"; the flags are -listen, -mode and -detach",
        ),
        (
            &["-listen", &address],
            vec![],
            &format!("cannot listen on {address}: "),
        ),
        (
            &[],
            channel("-1"),
            "LIP_PLUGIN_CHANNEL_FD is \"-1\", which is not a descriptor's number",
        ),
        (
            &[],
            channel("3"),
            "cannot serve fd 3, which LIP_PLUGIN_CHANNEL_FD names: Bad file descriptor",
        ),
        (
            &[],
            vec![("LIP_PLUGIN_CHANNEL_PIPE", "p")],
            "named pipes exist only on Windows",
        ),
    ] {
        let complaint = refusal(binary(), args, &env);
        assert!(complaint.contains(problem), "{complaint}");
    }
}

#[test]
fn help_is_not_an_error() {
    let (plugin, line) = run(binary(), &["-h"], &[]);
    assert_eq!(
        line,
        "Usage: lip-backendplugin-fake [-listen ADDRESS] [-mode MODE] [-detach]"
    );
    assert!(wait_exit(&plugin).block().success());
}
