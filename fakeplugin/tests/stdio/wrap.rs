use std::io::read_to_string;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rehearsal_fakeplugin::{FakePlugin, FakePluginBuilder, Fault, On, Protocol, Record};
use serde_json::json;

use crate::host::Host;
use crate::panic_of;

/// A real byob backend. Its replies have odd spacing, which shows that they pass unchanged.
const BACKEND: &str = r#"
echo "banner $$"; echo "$WORD" >&2
while read -r line; do
    id=${line#*\"id\":}; id=${id%%,*}
    case $line in
    *'"crash"'*) kill -9 $$ ;;
    *'"request"'*) echo "{\"type\": \"reply\",  \"id\": $id, \"result\": \"real\"}"; echo '{"type":"log"}' ;;
    esac
done
exit 4"#;

fn wrapped() -> FakePluginBuilder {
    FakePlugin::wrap(
        Protocol::Byob,
        Command::new("/bin/sh")
            .args(["-c", BACKEND])
            .env("WORD", "set"),
    )
}

/// Also gives the real plugin's pid.
fn start(plugin: &FakePlugin) -> (Host, String) {
    let mut host = Host::start(plugin);
    let banner = String::from_utf8(host.line()).unwrap();
    (
        host,
        banner.strip_prefix("banner ").unwrap().trim().to_owned(),
    )
}

#[test]
fn all_passes_unchanged_and_is_recorded() {
    let plugin = wrapped().start();
    let (mut host, _) = start(&plugin);
    let stderr = host.child.stderr.take().unwrap();
    host.echo(1);
    let (rest, status) = host.finish();
    assert_eq!(
        String::from_utf8(rest).unwrap(),
        "{\"type\": \"reply\",  \"id\": 1, \"result\": \"real\"}\n{\"type\":\"log\"}\n"
    );
    assert_eq!(
        (status.code(), &*read_to_string(stderr).unwrap()),
        (Some(4), "set\n")
    );
    assert_eq!(plugin.calls("echo").len(), 1);
    assert!(plugin.journal().iter().any(
        |record| matches!(record, Record::Sent { message, .. } if message["result"] == "real")
    ));
}

#[test]
fn the_real_plugin_gets_the_hosts_variables_as_its_command_leaves_them() {
    let seen = |change: fn(&mut Command) -> &mut Command| {
        let mut real = Command::new("/bin/sh");
        change(real.args(["-c", "echo ${A-none} ${B-none} ${C-none}"])).env("C", "own");
        let plugin = FakePlugin::wrap(Protocol::Byob, &real).start();
        let hosts = ["A", "B", "C"].map(|name| (name, "host"));
        let output = Command::new(plugin.path()).envs(hosts).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(seen(|real| real), "host host own\n");
    assert_eq!(seen(|real| real.env_remove("B")), "host none own\n");
    assert_eq!(seen(Command::env_clear), "none none own\n");
}

#[test]
fn faults_answers_and_holds_apply_to_the_real_plugins_calls() {
    let nth = |n| On::any_tool().nth(n);
    let plugin = wrapped()
        .fault(nth(1), Fault::RetypedId)
        .answer(nth(2), json!("ours"))
        .fault(nth(4), Fault::Exit(9))
        .start();
    let hold = plugin.hold(nth(3));
    let (mut host, pid) = start(&plugin);
    let log = json!({"type": "log"});
    host.echo(1);
    assert_eq!(
        [host.receive(), host.receive()],
        [
            json!({"type": "reply", "id": "1", "result": "real"}),
            log.clone()
        ]
    );
    host.echo(2);
    assert_eq!(host.receive()["result"], "ours");
    host.echo(3);
    assert_eq!(host.receive(), log);
    hold.release();
    assert_eq!(
        host.line(),
        b"{\"type\": \"reply\",  \"id\": 3, \"result\": \"real\"}\n"
    );
    host.echo(4);
    assert_eq!(host.finish().1.code(), Some(9));
    drop(plugin);
    assert!(!std::path::Path::new("/proc").join(pid).exists());
}

#[test]
fn it_dies_as_the_real_plugin_did() {
    let plugin = wrapped().start();
    let (mut host, _) = start(&plugin);
    host.call(1, "crash", json!({}));
    assert_eq!(host.finish().1.signal(), Some(9));
}

#[test]
fn a_real_plugin_that_cannot_start_fails_the_test() {
    let plugin = FakePlugin::wrap(Protocol::Mcp, Command::new("/no/such/plugin")).start();
    assert_eq!(Host::launch(&plugin).finish().1.code(), Some(127));
    assert!(panic_of(|| drop(plugin)).contains("cannot start \"/no/such/plugin\": No such file"));
    assert!(
        wrapped()
            .tool("x", Ok)
            .try_start()
            .unwrap_err()
            .to_string()
            .contains("the real plugin's")
    );
}
