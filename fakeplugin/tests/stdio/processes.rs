use std::io::{ErrorKind, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use rehearsal_fakeplugin::Protocol::{Byob, Mcp, Synaps};
use rehearsal_fakeplugin::{FakePlugin, Fault, Mode, On};
use rehearsal_support::Ending;
use serde_json::json;

use crate::host::Host;
use crate::{STDIO, faulty};

fn kill(args: &str) {
    let status = Command::new("sh")
        .args(["-c", &format!("kill {args}")])
        .status();
    assert!(status.unwrap().success());
}

#[test]
fn it_answers_what_it_has_read_and_exits_when_its_input_ends() {
    for protocol in STDIO {
        let plugin = FakePlugin::builder(protocol).tool("echo", Ok).start();
        let mut host = Host::start(&plugin);
        let pid = host.child.id();
        host.echo(1);
        let (rest, status) = host.finish();
        assert!(String::from_utf8(rest).unwrap().contains(r#"{"n":1}"#) && status.success());
        assert_eq!(plugin.wait_gone(1).block(), [Ending::Exited(0)]);
        let launch = plugin.launches().remove(0);
        assert_eq!(
            (launch.pid, launch.args(), launch.env.len()),
            (pid, &[][..], 0)
        );
    }
}

#[test]
fn it_exits_or_dies_at_any_point() {
    for protocol in STDIO {
        for (on, replies) in [
            (On::launch(), 0),
            (On::tool("echo").nth(2), 1),
            (On::tool("echo").nth(2).after_reply(), 2),
            (On::eof(), 3),
        ] {
            let plugin = FakePlugin::builder(protocol)
                .fault(on.clone(), Fault::Exit(7))
                .allow_violations()
                .start();
            let mut host = Host::launch(&plugin);
            host.open();
            (1..=3).for_each(|id| host.echo(id));
            let (output, status) = host.finish();
            let answered = String::from_utf8(output)
                .unwrap()
                .matches(r#"{"n":"#)
                .count();
            assert_eq!(
                (answered, status.code()),
                (replies, Some(7)),
                "{protocol} {on:?}"
            );
        }
        let after = On::any_tool().after_reply();
        let plugin = FakePlugin::builder(protocol)
            .fault(after, Fault::Signal(11))
            .start();
        let mut host = Host::start(&plugin);
        (1..=2).for_each(|id| host.echo(id));
        assert_eq!(host.receive()["id"], 1);
        let (rest, status) = host.finish();
        assert_eq!((rest, status.signal()), (vec![], Some(11)));
        assert_eq!(plugin.wait_gone(1).block(), [Ending::Signalled(11)]);
    }
}

#[test]
fn it_closes_stdout_and_lives_on() {
    let plugin = faulty(Byob, [Fault::CloseStdout]);
    let mut host = Host::start(&plugin);
    host.echo(1);
    assert_eq!(host.line(), b"");
    host.echo(2);
    assert_eq!(plugin.wait_calls("echo", 2).block()[1].id, Some(json!(2)));
}

#[test]
fn it_stops_reading_for_good_or_for_a_time_or_starts_late() {
    let hour = Duration::from_secs(3600);
    for (on, fault) in [
        (On::handshake(), Fault::StopReading),
        (On::handshake(), Fault::PauseReading(hour)),
        (On::launch(), Fault::Delay(hour)),
    ] {
        let plugin = FakePlugin::byob().fault(on, fault).start();
        let mut host = Host::start(&plugin);
        plugin.wait_fired(1).block();
        // Only a socket can be made non-blocking with `std`, but the flag suits any fd.
        let stdin = std::os::fd::OwnedFd::from(host.child.stdin.take().unwrap());
        std::os::unix::net::UnixStream::from(stdin.try_clone().unwrap())
            .set_nonblocking(true)
            .unwrap();
        let line = b"{\"type\":\"event\",\"event\":\"unread\"}\n".repeat(100_000);
        assert_eq!(
            std::fs::File::from(stdin)
                .write_all(&line)
                .unwrap_err()
                .kind(),
            ErrorKind::WouldBlock
        );
        assert_eq!(plugin.calls("unread"), []);
    }
    let (length, started) = (Duration::from_millis(400), std::time::Instant::now());
    let plugin = faulty(Mcp, [Fault::PauseReading(length)]);
    let mut host = Host::start(&plugin);
    (1..=2).for_each(|id| host.fence(id));
    assert!(started.elapsed() >= length);
}

#[test]
fn it_replies_only_once_its_flood_of_stderr_is_taken() {
    for (newlines, lines) in [(false, 0), (true, 4096)] {
        let plugin = faulty(
            Mcp,
            [Fault::StderrFlood {
                bytes: 256 << 10,
                newlines,
            }],
        );
        let mut host = Host::start(&plugin);
        host.echo(1);
        plugin.wait_fired(1).block();
        assert!(
            !json!(plugin.journal())
                .to_string()
                .contains("structuredContent")
        );
        let mut flood = vec![0; 256 << 10];
        host.child
            .stderr
            .as_mut()
            .unwrap()
            .read_exact(&mut flood)
            .unwrap();
        assert_eq!(flood.iter().filter(|&&byte| byte == b'\n').count(), lines);
        assert_eq!(host.receive()["id"], 1);
    }
}

#[test]
fn it_obeys_a_shutdown_unless_it_ignores_that() {
    let shut_down = |host: &mut Host, protocol| match protocol {
        Synaps => host.request(9, "shutdown", json!(null)),
        _ => host.send(&json!({"type": "shutdown"})),
    };
    for protocol in [Synaps, Byob] {
        let plugin = FakePlugin::builder(protocol).start();
        let mut host = Host::start(&plugin);
        shut_down(&mut host, protocol);
        assert_eq!(plugin.wait_gone(1).block(), [Ending::Exited(0)]);
        assert_eq!(host.finish().0.is_empty(), protocol == Byob);

        let plugin = FakePlugin::builder(protocol)
            .mode(Mode::IgnoresShutdown)
            .start();
        let mut host = Host::start(&plugin);
        shut_down(&mut host, protocol);
        host.fence(10);
    }
}

#[test]
fn it_survives_the_end_of_its_input_and_sigterm() {
    let builder = FakePlugin::mcp().mode(Mode::IgnoresSigterm);
    let plugin = builder
        .fault(On::eof(), Fault::Noise("saw the end\n".into()))
        .start();
    let mut host = Host::start(&plugin);
    host.child.stdin.take();
    assert_eq!(host.line(), b"saw the end\n");
    kill(&format!("-TERM {}", host.child.id()));
    plugin.send(json!("still here"));
    assert_eq!(host.receive(), "still here");
    drop(host);
    assert_eq!(plugin.wait_gone(1).block(), [Ending::Killed]);
}

#[test]
fn a_child_that_it_left_is_not_gone_until_the_host_kills_the_group() {
    use std::os::unix::process::CommandExt;
    let builder = FakePlugin::mcp().fault(On::launch(), Fault::LeaveChild);
    let plugin = builder.fault(On::launch(), Fault::Exit(0)).start();
    let mut child = Command::new(plugin.path())
        .process_group(0)
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    assert!(child.wait().unwrap().success());
    let error = plugin
        .wait_gone(1)
        .within(Duration::ZERO)
        .fallible()
        .block()
        .unwrap_err();
    assert!(
        error.to_string().contains("fires the fault LeaveChild"),
        "{error}"
    );

    kill(&format!("-9 -{}", child.id()));
    assert_eq!(plugin.wait_gone(1).block(), [Ending::Exited(0)]);
    assert_eq!(child.stdout.unwrap().read(&mut [0]).unwrap(), 0);
}
