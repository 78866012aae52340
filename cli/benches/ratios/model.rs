//! A conversation that grows by 5 kB with each of 200 requests.

use std::cell::Cell;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rehearsal_support::Scratch;
use serde_json::json;

use crate::measure::{Outcome, ratio, time};

const REQUESTS: usize = 200;

pub(crate) fn ending() -> Outcome {
    let requests = requests();
    let [plain, reported] = [&[][..], &["--report", "report.json"]].map(|flags| {
        let serving = Cell::new(Duration::ZERO);
        let mut ending = || {
            let (served, ended) = run(flags, &requests);
            serving.set(served);
            ended
        };
        let sides: [(_, &mut dyn FnMut() -> _); 2] =
            [("ending", &mut ending), ("serving", &mut || serving.get())];
        ratio((3, 1), sides)
    });
    let detail = format!("{}; with a report {:.2}", plain.detail, reported.ratio);
    Outcome { detail, ..plain }
}

fn requests() -> Vec<String> {
    let mut history = Vec::new();
    let request = |turn| {
        history.push(json!({"role": "user", "content": format!("{turn} word ").repeat(600)}));
        let body = json!({"model": "m", "messages": history}).to_string();
        history.push(json!({"role": "assistant", "content": "hi"}));
        let length = body.len();
        format!("POST /v1/messages HTTP/1.0\r\ncontent-length: {length}\r\n\r\n{body}")
    };
    (0..REQUESTS).map(request).collect()
}

/// How long it takes to serve `requests`, and then to end.
fn run(flags: &[&str], requests: &[String]) -> (Duration, Duration) {
    let dir = Scratch::new("bench");
    std::fs::write(dir.path().join("script"), "- {text: hi, times: always}").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rehearsal"));
    command.args(["model", "--script", "script"]).args(flags);
    let command = command.env_clear().current_dir(&dir);
    let mut model = command.stdout(Stdio::piped()).spawn().unwrap();
    let variables = std::io::read_to_string(model.stdout.take().unwrap()).unwrap();
    let (_, address) = variables.lines().next().unwrap().split_once("//").unwrap();
    let serving = time(|| {
        for request in requests {
            let (mut socket, mut response) = (TcpStream::connect(address).unwrap(), String::new());
            socket.write_all(request.as_bytes()).unwrap();
            socket.read_to_string(&mut response).unwrap();
            assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        }
    });
    let ending = time(|| {
        kill(Pid::from_raw(model.id() as i32), Signal::SIGTERM).unwrap();
        assert!(model.wait().unwrap().success());
    });
    (serving, ending)
}
