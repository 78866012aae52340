//! What a plugin is started with, and how it is stopped.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use nix::unistd::{Pid, getpgid};
use rehearsal_fakehost::HostErrorKind;
use rehearsal_fakehost::lip::Host;
use rehearsal_fakeplugin::lip::{Connector, FakeBackend, Mode};
use rehearsal_fakeplugin::{Fault, On};
use rehearsal_staging::lip::Root;
use rehearsal_support::{Ending, Scratch};
use rehearsal_wire::lip::Method;

use super::puppet::Puppet;
use super::{ask, assert_has, command, faulty, spawn, violated};

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

#[test]
#[cfg_attr(
    not(target_os = "linux"),
    ignore = "the real host launches only on Linux"
)]
fn a_root_and_a_bare_executable_are_both_launched_as_the_real_host_does() {
    let backend = FakeBackend::start(Mode::Valid);
    let root = Root::builder().fake(&backend).build();
    let hosts = [Host::load(root.path()).block().unwrap(), spawn(&backend)];
    for (host, launch) in hosts.iter().zip(backend.wait_launches(2).block()) {
        assert_eq!(launch.argv, ["/proc/self/fd/4"]);
        assert_eq!(
            launch.env,
            BTreeMap::from([("LIP_PLUGIN_CHANNEL_FD".into(), "3".into())])
        );
        assert_eq!(launch.dir, std::env::current_dir().unwrap());
        assert_eq!(launch.open_fds, [0, 1, 2, 3, 4]);
        assert_eq!(host.pid(), Some(launch.pid));
        let pid = Pid::from_raw(launch.pid as i32);
        assert_eq!(getpgid(Some(pid)), Ok(pid));
        let link = |name| fs::read_link(format!("/proc/{pid}/{name}")).unwrap();
        assert_eq!(link("fd/4"), link("exe"));
        assert_eq!(link("fd/0").to_str(), Some("/dev/null"));
        let channel = fs::read_to_string(format!("/proc/{pid}/fdinfo/3")).unwrap();
        assert_has(channel, "flags:\t02\n");
    }
}

#[test]
fn the_file_that_was_verified_is_the_one_that_runs() {
    let root = Root::builder().preset(Connector::LocalStub).build();
    let host = Host::load(root.path()).block().unwrap();
    let executable = root
        .path()
        .join("bin")
        .join(Connector::LocalStub.binary_name());
    fs::copy("/bin/true", root.path().join("impostor")).unwrap();
    fs::rename(root.path().join("impostor"), executable).unwrap();
    // A stand-in finds its test through its own path, which the old file has now lost.
    let error = host.restart().block().unwrap_err();
    assert_has(error.stderr, "this stand-in cannot reach the test");
}

#[test]
fn only_set_and_allowed_variables_pass() {
    let backend = FakeBackend::start(Mode::Valid);
    let builder = Host::builder()
        .pass_env("PATH")
        .pass_env("REHEARSAL_NOT_SET");
    builder
        .spawn(command(&backend).env("MINE", "1") as &Command)
        .block()
        .unwrap();
    let launch = backend.launches().remove(0);
    assert_eq!(
        Vec::from_iter(launch.env.keys()),
        ["LIP_PLUGIN_CHANNEL_FD", "MINE", "PATH"]
    );

    for name in ["my_token", "PLUGIN_MIN_PORT"] {
        let refused = Host::builder().pass_env(name).spawn(command(&backend));
        assert_has(refused.block().unwrap_err(), "env_bootstrap_rejected");
    }
    assert_eq!(backend.launches().len(), 1);
}

#[test]
fn a_failed_start_has_the_status_and_stderr() {
    let error = Host::spawn(shell("echo no key >&2; exit 7"))
        .block()
        .unwrap_err();
    assert_eq!(
        error.message,
        "handshake_failed: Negotiate: the plugin exited with 7"
    );
    assert_eq!(
        (error.ending, &*error.stderr),
        (Some(Ending::Exited(7)), "no key\n")
    );

    let error = Host::spawn(Command::new("/no/such/plugin"))
        .block()
        .unwrap_err();
    assert_eq!(error.kind, HostErrorKind::Spawn);
    assert_has(error, "launch_failed: cannot start \"/no/such/plugin\"");
}

#[test]
fn a_plugin_that_ignores_its_channel_times_out_where_the_real_host_would_hang() {
    let builder = Host::builder().timeout(Duration::from_millis(200));
    let error = builder.spawn(shell("sleep 60")).block().unwrap_err();
    assert_eq!(
        (error.kind, error.ending.is_some()),
        (HostErrorKind::TimedOut, true)
    );
}

#[test]
fn what_is_not_http2_is_named_as_such() {
    let script = "echo 'demo 1.0 ready, and listening' >&3; sleep 60";
    let error = Host::spawn(shell(script)).block().unwrap_err();
    assert_has(error, "broke the rules of HTTP/2");
}

#[test]
fn shutdown_closes_the_instance_and_kills_without_sigterm() {
    let backend = FakeBackend::start(Mode::Valid);
    let host = spawn(&backend);
    host.shutdown().block().unwrap();
    assert_eq!(host.pid(), None);
    assert_eq!(
        backend.wait_finished(Method::CloseInstance, 1).block(),
        [Ok(())]
    );
    assert_eq!(backend.wait_gone(1).block(), [Ending::Killed]);
    assert_eq!(
        host.health().block().unwrap_err().kind,
        HostErrorKind::Stopped
    );
}

#[test]
fn dropping_the_host_ends_the_plugin_and_its_children() {
    let backend = faulty(On::launch(), Fault::LeaveChild);
    drop(spawn(&backend));
    assert_eq!(backend.wait_gone(1).block(), [Ending::Killed]);
}

#[test]
fn a_killed_plugin_stays_dead_until_it_is_restarted() {
    let backend = FakeBackend::start(Mode::CrashOnce);
    let host = spawn(&backend);
    assert_eq!(
        ask(&host).unwrap_err().cause.ending,
        Some(Ending::Exited(3))
    );
    assert_eq!(ask(&host).unwrap_err().cause.kind, HostErrorKind::Stopped);
    assert_eq!(backend.launches().len(), 1);
    host.restart().block().unwrap();
    assert_eq!(ask(&host).unwrap().text(), "ok");
}

#[test]
fn a_pipe_takes_64_kib_and_no_more() {
    let full = Puppet::after(|process| process.stderr().write_all(&[b'.'; 64 << 10]));
    let over = Puppet::after(|process| process.stdout().write_all(&[b'.'; (64 << 10) + 1]));
    for (puppet, wanted) in [
        (full, &[][..]),
        (over, &["lip.clean_stdout", "lip.pipe_capacity"]),
    ] {
        let host = puppet.host();
        host.shutdown().block().unwrap();
        assert_eq!(violated(&host), wanted);
    }
}

#[test]
fn a_file_on_the_path_that_cannot_be_run_is_passed_over() {
    let (backend, dir) = (FakeBackend::start(Mode::Valid), Scratch::new("path"));
    let real = PathBuf::from(command(&backend).get_program());
    let name = real.file_name().unwrap();
    fs::write(dir.path().join(name), "notes").unwrap();
    let path = std::env::join_paths([dir.path(), real.parent().unwrap()]).unwrap();
    let host = Host::spawn(Command::new(name).env("PATH", path));
    assert_eq!(host.block().unwrap().pid(), Some(backend.launches()[0].pid));
}
