use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Read, Write, pipe};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rehearsal_fakeplugin::EXIT_CODE;
use rehearsal_support::child::{Child, Program};
use serde_json::{Value, json};

use crate::launch::wait_exit;
use crate::plugin::{ReportFile, SIGTERM};
use crate::rehearsal;

const SIGINT: i32 = 2;
const SIGKILL: i32 = 9;

/// The command, with its pipes. Dropping it kills it and all that it left.
struct Plugin {
    child: Child,
    stdin: Option<PipeWriter>,
    stdout: BufReader<PipeReader>,
    stderr: PipeReader,
    report: ReportFile,
}

impl Plugin {
    fn launch(protocol: &str, mode: &str, env: &[(&str, &str)]) -> Self {
        let (report, mut program) = (ReportFile::new(), Program::new(rehearsal().get_program()));
        let args = ["plugin", "--protocol", protocol, "--mode", mode, "--report"];
        program.argv.extend(args.map(Into::into));
        program.argv.push(report.path().into());
        let shown = ["--report-env=KEYBOARD", "--report-env=db_password"];
        program.argv.extend(shown.map(Into::into));
        program.env = env
            .iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let [(input, stdin), (stdout, output), (stderr, errors)] =
            [(); 3].map(|()| pipe().unwrap());
        let fds = [input.as_fd(), output.as_fd(), errors.as_fd()].map(Some);
        Self {
            child: program.spawn(&fds).unwrap(),
            stdin: Some(stdin),
            stdout: BufReader::new(stdout),
            stderr,
            report,
        }
    }

    /// An MCP server that has had its handshake, and been sent a call of `echo`.
    fn called(mode: &str, env: &[(&str, &str)], text: &str) -> Self {
        let mut plugin = Self::launch("mcp", mode, env);
        let client = json!({"name": "test", "version": "1"});
        let offer =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        plugin.send(request(1, "initialize", offer));
        assert_eq!(plugin.receive().unwrap()["id"], 1);
        plugin.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        plugin.send(request(
            2,
            "tools/call",
            json!({"name": "echo", "arguments": {"text": text}}),
        ));
        plugin
    }

    fn write(&self, text: &str) {
        self.stdin
            .as_ref()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    fn send(&self, message: Value) {
        self.write(&format!("{message}\n"));
    }

    /// `None` once stdout is closed.
    fn receive(&mut self) -> Option<Value> {
        let line = (&mut self.stdout).lines().next()?;
        Some(serde_json::from_str(&line.unwrap()).unwrap())
    }

    fn status(&self) -> ExitStatus {
        wait_exit(&self.child).block()
    }

    fn faults(&self) -> Vec<Value> {
        let entries = self.report.entries("fault").into_iter();
        entries.map(|mut entry| entry["fault"].take()).collect()
    }

    /// A process that had ended by itself would not die of this signal.
    fn assert_alive(&self) {
        self.child.signal(SIGKILL);
        assert_eq!(self.status().signal(), Some(SIGKILL));
    }
}

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

#[test]
fn an_mcp_server_echoes_until_its_input_ends() {
    let mut plugin = Plugin::called("valid", &[], "hi");
    let reply = plugin.receive().unwrap();
    assert_eq!(reply["result"]["content"][0]["text"], r#"{"text":"hi"}"#);
    plugin.stdin = None;
    assert_eq!(plugin.status().code(), Some(0));
    assert_eq!(plugin.report.entries("sent")[1]["message"], reply);
    assert_eq!(
        plugin.report.entries("ended")[0]["ending"],
        json!({"exited": 0})
    );
}

#[test]
fn a_synaps_extension_answers_behind_headers() {
    let mut plugin = Plugin::launch("synaps", "valid", &[]);
    let body = request(1, "initialize", json!({"extension_protocol_version": 1})).to_string();
    plugin.write(&format!("Content-Length: {}\r\n\r\n{body}", body.len()));
    plugin.stdin = None;
    assert_eq!(plugin.status().code(), Some(0));
    let output = std::io::read_to_string(plugin.stdout).unwrap();
    let (header, body) = output.split_once("\r\n\r\n").unwrap();
    assert_eq!(header, format!("Content-Length: {}", body.len()));
    assert!(body.contains(r#""name":"echo""#), "{body}");
}

#[test]
fn a_byob_backend_obeys_a_shutdown_unless_its_mode_ignores_it() {
    let [obedient, stubborn] = ["valid", "ignores_shutdown"].map(|mode| {
        let plugin = Plugin::launch("byob", mode, &[]);
        plugin.write("{\"type\":\"init\"}\n{\"type\":\"shutdown\"}\n");
        plugin
    });
    assert_eq!(obedient.status().code(), Some(0));
    stubborn
        .report
        .wait_for_note("ignores the request to shut down")
        .block();
    stubborn.assert_alive();
}

#[test]
fn the_modes_that_end_the_process_really_do() {
    let crash = ExitStatus::from_raw(EXIT_CODE << 8);
    for (mode, output, status, fault) in [
        ("process_exit", false, crash, json!({"exit": 3})),
        ("cut_frame", true, crash, json!({"exit": 3})),
        (
            "exit_when_idle",
            true,
            ExitStatus::default(),
            json!({"exit": 0}),
        ),
        (
            "killed",
            false,
            ExitStatus::from_raw(SIGKILL),
            json!({"signal": 9}),
        ),
    ] {
        let mut plugin = Plugin::called(mode, &[], "hi");
        assert_eq!(
            (plugin.status(), plugin.faults().pop()),
            (status, Some(fault)),
            "{mode}"
        );
        assert_eq!(
            !plugin.stdout.fill_buf().unwrap().is_empty(),
            output,
            "{mode}"
        );
    }
    assert_eq!(Plugin::launch("mcp", "crash_loop", &[]).status(), crash);
}

#[test]
fn with_stdout_closed_it_lives_on() {
    let mut plugin = Plugin::called("closed_stdout", &[], "hi");
    assert_eq!(plugin.receive(), None);
    plugin.assert_alive();
    assert_eq!(plugin.faults(), ["close_stdout"]);
}

#[test]
fn it_can_survive_sigterm_and_the_end_of_its_input() {
    let mut plugin = Plugin::called("ignores_sigterm", &[], "hi");
    assert_eq!(plugin.receive().unwrap()["id"], 2);
    plugin.child.signal(SIGTERM);
    plugin.stdin = None;
    plugin
        .report
        .wait_for_note("reached the end of its input")
        .block();
    plugin.assert_alive();
    assert_eq!(plugin.faults(), ["ignore_sigterm", "ignore_eof"]);
}

#[test]
fn the_reply_follows_a_flood_of_stderr() {
    let mut plugin = Plugin::called("stderr_flood", &[], "hi");
    let mut flood = vec![0; 256 << 10];
    plugin.stderr.read_exact(&mut flood).unwrap();
    assert!(flood.iter().all(|&byte| byte == b'e'));
    assert_eq!(plugin.receive().unwrap()["id"], 2);
}

#[test]
fn the_child_that_it_leaves_holds_its_pipes() {
    let mut plugin = Plugin::called("leaves_child", &[], "hi");
    assert_eq!(plugin.status().code(), Some(EXIT_CODE));
    // With no reader left, this would fail.
    plugin.write("\n");
    plugin.child.kill();
    assert_eq!(plugin.receive(), None);
    assert_eq!(plugin.faults()[0], "leave_child");
}

#[test]
fn an_interrupt_ends_it_with_a_whole_report() {
    for signal in [SIGINT, SIGTERM] {
        let mut plugin = Plugin::called("valid", &[], "hi");
        plugin.receive().unwrap();
        plugin.child.signal(signal);
        assert_eq!(plugin.status().code(), Some(0));
        assert_eq!(plugin.report.entries("received").len(), 3);
    }
}

#[test]
fn the_report_has_no_secret_of_the_environment_though_the_host_gets_it_back() {
    let env = [
        ("STRIPE_KEY", "made-up-key"),
        ("db_password", "abc"),
        ("KEYBOARD", "dvorak"),
        ("DSN", "made-up-and-plainly-named"),
    ];
    let mut plugin = Plugin::called("valid", &env, "use made-up-key");
    assert!(
        plugin
            .receive()
            .unwrap()
            .to_string()
            .contains("use made-up-key")
    );
    assert_eq!(
        plugin.report.entries("launched")[0]["env"],
        json!({"STRIPE_KEY": "[masked]", "db_password": "[masked]", "KEYBOARD": "dvorak", "DSN": "[masked]"})
    );
    let text = std::fs::read_to_string(plugin.report.path()).unwrap();
    assert!(!text.contains("made-up"), "{text}");
    let call = &plugin.report.entries("received")[2]["message"];
    assert_eq!(call["params"]["arguments"]["text"], "use [masked]");
}

#[test]
fn a_violation_or_a_mode_that_never_fired_is_exit_1_unless_that_is_waived() {
    let (violation, unreached) = ("it is not JSON", "never fired");
    for (flags, code, told) in [
        (&[][..], 1, [true, true]),
        (&["--allow-violations"], 1, [false, true]),
        (&["--allow-unreached"], 1, [true, false]),
        (
            &["--allow-violations", "--allow-unreached"],
            0,
            [false, false],
        ),
    ] {
        let (report, mut command) = (ReportFile::new(), rehearsal());
        command.args(["plugin", "--protocol", "mcp", "--mode", "wrong_id"]);
        command.args(flags).arg("--report").arg(report.path());
        let mut command = assert_cmd::Command::from_std(command);
        let output = command.write_stdin("nope\n").output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{stderr}");
        // The journal follows, and has the violation whether or not it is waived.
        let verdict = stderr.split("ms ").next().unwrap();
        assert_eq!([violation, unreached].map(|it| verdict.contains(it)), told);
        let error = report.read()["error"].take();
        assert_eq!(error.as_str().unwrap_or_default(), stderr.trim_end());
    }
}

#[test]
fn an_interrupt_does_not_hide_a_mode_that_never_fired() {
    let mut plugin = Plugin::launch("mcp", "wrong_id", &[]);
    plugin.send(request(1, "ping", json!({})));
    plugin.receive().unwrap();
    plugin.child.signal(SIGTERM);
    assert_eq!(plugin.status().code(), Some(1));
    let report = plugin.report.read();
    assert!(report["error"].as_str().unwrap().contains("never fired"));
}
