//! A model, and an SDK that has only its variables to go by. See `python/sdk_driver.py`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use rehearsal::Scratch;
use rehearsal::fakemodel::{Api, FakeModel, Reply, Request};
use serde_json::{Value, json};

pub struct Sdk {
    pub api: Api,
    pub model: FakeModel,
    child: Child,
    outcomes: BufReader<ChildStdout>,
    _home: Scratch,
}

impl Sdk {
    pub fn start(api: Api) -> Self {
        let python = std::env::var_os("PEERS_MODEL_PYTHON");
        let python = python.expect("PEERS_MODEL_PYTHON is not set; run scripts/test --peer model");
        let vendor = pick(api, ["anthropic", "openai", "openai", "google"]);
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("python/sdk_{vendor}.py"));
        let (model, home) = (FakeModel::start([]), Scratch::new("home"));
        let mut command = Command::new(python);
        command.arg("-B").arg(script).arg(format!("{api:?}"));
        command
            .env_clear()
            .env("HOME", home.path())
            .envs(model.env());
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.current_dir(home.path()).spawn().unwrap();
        let outcomes = BufReader::new(child.stdout.take().unwrap());
        Self {
            api,
            model,
            child,
            outcomes,
            _home: home,
        }
    }

    pub fn run(&mut self, order: Value) -> Value {
        writeln!(self.child.stdin.as_ref().unwrap(), "{order}").unwrap();
        let mut line = String::new();
        self.outcomes.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the driver has ended")
    }

    /// What the SDK makes of `reply` in a new conversation.
    pub fn ask(&mut self, reply: Reply, is_streamed: bool) -> Value {
        self.model.add([reply]);
        self.run(json!({"do": "ask", "stream": is_streamed}))
    }

    pub fn last_request(&self) -> Request {
        self.model.requests().pop().unwrap()
    }
}

impl Drop for Sdk {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The choice for Anthropic, Responses, Chat Completions or Gemini.
pub fn pick<T: Copy>(api: Api, choices: [T; 4]) -> T {
    let order = [Api::Anthropic, Api::Responses, Api::Chat, Api::Gemini];
    choices[order.iter().position(|own| *own == api).unwrap()]
}
