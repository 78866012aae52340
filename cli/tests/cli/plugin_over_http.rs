//! `rehearsal plugin --protocol mcp --http`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use rehearsal_fakeplugin::Mode;
use serde_json::json;

use crate::plugin::ReportFile;
use crate::{rehearsal, signal};

const HTTP: [&str; 4] = ["plugin", "--protocol", "mcp", "--http"];

/// Gives the address that it has printed.
fn serve(args: &[&str]) -> (Child, String) {
    let mut command = rehearsal();
    command
        .args(HTTP)
        .args(args)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let (mut child, mut printed) = (command.spawn().unwrap(), String::new());
    child
        .stdout
        .take()
        .unwrap()
        .read_to_string(&mut printed)
        .unwrap();
    let address = printed
        .strip_prefix("REHEARSAL_PLUGIN_URL=http://")
        .unwrap();
    (child, address.strip_suffix("/mcp\n").unwrap().into())
}

/// Makes a modern call, and gives the status of its response.
fn call(address: &str, more_headers: &str) -> u16 {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": "echo", "arguments": {"said": "opensesame"}, "_meta": meta});
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nconnection: close\r\naccept: application/json, text/event-stream\r\n\
         content-type: application/json\r\nmcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\n\
         {more_headers}content-length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut socket, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_to_string(&mut response).unwrap();
    response.split(' ').nth(1).unwrap().parse().unwrap()
}

fn stop(child: Child) -> (i32, String) {
    signal(&child, "TERM");
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn it_demands_its_token_and_keeps_that_out_of_the_report() {
    let report = ReportFile::new();
    let (child, address) = serve(&[
        "--token",
        "opensesame",
        "--report",
        report.path().to_str().unwrap(),
    ]);
    assert_eq!(call(&address, "mcp-name: echo\r\n"), 401);
    assert_eq!(
        call(
            &address,
            "mcp-name: echo\r\nauthorization: Bearer opensesame\r\n"
        ),
        200
    );
    assert_eq!(stop(child), (0, String::new()));
    assert_eq!(report.entries("http")[0]["status"], 401);
    assert_eq!(
        report.entries("received")[0]["headers"]["authorization"],
        "[masked]"
    );
    assert!(!report.read().to_string().contains("opensesame"));
}

#[test]
fn a_broken_rule_is_1_unless_it_is_waived() {
    for (args, wanted) in [(&[][..], 1), (&["--allow-violations"], 0)] {
        let (child, address) = serve(args);
        assert_eq!(call(&address, ""), 400);
        let (code, stderr) = stop(child);
        assert_eq!(
            (code, stderr.contains("`mcp-name` is missing")),
            (wanted, wanted == 1)
        );
    }
}

#[test]
fn a_mode_fires_on_a_call() {
    let (child, address) = serve(&["--mode", "bad_gateway"]);
    assert_eq!(call(&address, "mcp-name: echo\r\n"), 502);
    assert_eq!(stop(child).0, 0);
}

#[test]
fn it_runs_a_command_and_refuses_what_makes_no_sense() {
    let script = r#"case $REHEARSAL_PLUGIN_URL in http://127.0.0.1:*/mcp) exit 7; esac"#;
    let http = |more: &[&'static str]| [&HTTP, more].concat();
    for (args, code, said) in [
        (http(&["--", "sh", "-c", script]), 7, ""),
        (
            http(&["--mode", "forbidden", "--", "true"]),
            1,
            "never fired",
        ),
        (
            http(&["--mode", "forbidden", "--allow-unreached", "--", "true"]),
            0,
            "",
        ),
        (http(&["--mode", "killed"]), 2, "the modes are valid, bom,"),
        (http(&["--token", "a b"]), 2, "one word"),
        (
            vec!["plugin", "--protocol", "byob", "--http"],
            2,
            "only for mcp",
        ),
        (
            vec!["plugin", "--protocol", "mcp", "--", "true"],
            2,
            "needs --http",
        ),
    ] {
        let output = rehearsal().args(&args).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(code) && stderr.contains(said),
            "{args:?}: {stderr}"
        );
    }
}

#[test]
fn it_lists_its_own_modes() {
    let listed = rehearsal()
        .args(HTTP)
        .arg("--list")
        .output()
        .unwrap()
        .stdout;
    let listed = String::from_utf8(listed).unwrap();
    let modes = listed
        .lines()
        .map(|line| line.split(' ').next().unwrap().parse::<Mode>().unwrap());
    assert_eq!(Vec::from_iter(modes), Mode::all_over_http());
}
