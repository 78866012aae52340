//! The program `<host>-agent-roger-roger`: version 1 of the external agent protocol.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::KIND;
use super::hooks::{self, HOOKS, Markers, OWN_DIR};
use super::stored::Stored;
use super::transcript::{self, Transcript};
use crate::builtin::files;
use crate::builtin::process::Process;

pub(in crate::builtin) fn main(process: &mut Process) -> Result<(), Error> {
    let args = process.args().to_vec();
    let usage = || setup("expected a subcommand, such as `info`");
    let (subcommand, flags) = args.split_first().ok_or_else(usage)?;
    let output = Call { process, flags }.answer(subcommand)?;
    process.print(output)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HookInput {
    session_id: String,
    session_ref: String,
}

#[derive(Deserialize)]
struct Chunks {
    chunks: Option<Vec<String>>,
}

struct Call<'a> {
    process: &'a mut Process,
    flags: &'a [String],
}

impl Call<'_> {
    /// What goes to stdout.
    fn answer(&mut self, subcommand: &str) -> Result<Vec<u8>, Error> {
        match subcommand {
            "read-transcript" => self.existing_file("--session-ref"),
            "reassemble-transcript" => self.reassemble(),
            "write-hook-response" => Ok(format!("{}\n", self.flag("--message")?).into()),
            "write-session" => self.write_session().map(|()| Vec::new()),
            "uninstall-hooks" => self.markers().remove().map(|()| Vec::new()),
            _ => Ok(self.answer_in_json(subcommand)?.to_string().into()),
        }
    }

    fn answer_in_json(&mut self, subcommand: &str) -> Result<Value, Error> {
        Ok(match subcommand {
            "info" => info(),
            "detect" => json!({"present": false}),
            "get-session-id" => json!({"session_id": self.input::<HookInput>()?.session_id}),
            "get-session-dir" => json!({"session_dir": self.session_dir()?}),
            "resolve-session-file" => {
                let name = format!("{}.jsonl", self.flag("--session-id")?);
                let dir = Path::new(self.flag("--session-dir")?);
                json!({"session_file": dir.join(name.trim_start_matches('/'))})
            }
            "read-session" => {
                let input: HookInput = self.input()?;
                let (id, path) = (&input.session_id, &input.session_ref);
                json!(Stored::read(id, path, self.file(path)?.as_deref()))
            }
            "chunk-transcript" => {
                let limit = self.number("--max-size", 1)?;
                let chunks = transcript::chunks(&self.process.read_all()?, limit);
                let chunks = chunks.iter().map(|chunk| BASE64_STANDARD.encode(chunk));
                json!({"chunks": Vec::from_iter(chunks)})
            }
            "compact-transcript" => {
                let version = self.host_variable("CLI_VERSION");
                let whole = Transcript::parse(&self.existing_file("--session-ref")?);
                let compact = whole.compact(version.as_deref().unwrap_or("unknown"))?;
                json!({"transcript": BASE64_STANDARD.encode(compact)})
            }
            "format-resume-command" => {
                let id = self.flag("--session-id")?;
                json!({"command": format!("{} --session-id {id}", KIND.name())})
            }
            "parse-hook" => json!(self.parse_hook()?),
            "install-hooks" => {
                let force = self.flags.iter().any(|flag| flag == "--force");
                json!({"hooks_installed": self.markers().install(force)?})
            }
            "are-hooks-installed" => json!({"installed": self.markers().are_there()}),
            "get-transcript-position" => json!({"position": self.transcript("--path")?.position()}),
            "extract-modified-files" => {
                let (whole, offset) = (self.transcript("--path")?, self.number("--offset", 0)?);
                json!({"files": whole.files(offset), "current_position": whole.position()})
            }
            "extract-prompts" => {
                let whole = self.transcript("--session-ref")?;
                json!({"prompts": whole.prompts(self.number("--offset", 0)?)})
            }
            "extract-summary" => {
                let summary = self.transcript("--session-ref")?.summary();
                json!({"has_summary": summary.is_some(), "summary": summary.unwrap_or_default()})
            }
            _ => return Err(setup(format!("unknown subcommand {subcommand:?}"))),
        })
    }

    fn session_dir(&self) -> Result<String, Error> {
        self.flag("--repo-path")?;
        match self.host_variable("TEST_ROGER_ROGER_PROJECT_DIR") {
            Some(chosen) => Ok(chosen),
            None => Ok(self.process.sessions(KIND)?.to_string_lossy().into_owned()),
        }
    }

    fn write_session(&mut self) -> Result<(), Error> {
        let session: Stored = self.input()?;
        session.check()?;
        if session.session_ref.is_empty() {
            return Err(setup("the session has no `session_ref`"));
        }
        let path = self.process.dir().join(&session.session_ref);
        files::create(&path, json!(session).to_string())
    }

    fn reassemble(&mut self) -> Result<Vec<u8>, Error> {
        let mut whole = Vec::new();
        for (number, chunk) in (1..).zip(self.input::<Chunks>()?.chunks.unwrap_or_default()) {
            (BASE64_STANDARD.decode_vec(chunk, &mut whole))
                .context(|| format!("chunk {number} is not base64"))?;
        }
        Ok(whole)
    }

    fn parse_hook(&mut self) -> Result<Option<Value>, Error> {
        let bytes = self.process.read_all()?;
        let hook = self.flag("--hook")?;
        if bytes.trim_ascii().is_empty() {
            return Ok(None);
        }
        Ok(hooks::event(hook, &decode(&bytes)?))
    }

    fn markers(&self) -> Markers {
        let root = self.host_variable("REPO_ROOT").unwrap_or_default();
        Markers::of(&self.process.dir().join(root))
    }

    fn host_variable(&self, suffix: &str) -> Option<String> {
        let value = self.process.variable(&self.process.host.variable(suffix))?;
        Some(value.to_string_lossy().into_owned())
    }

    fn flag(&self, name: &str) -> Result<&str, Error> {
        let pair = self.flags.windows(2).find(|pair| pair[0] == name);
        (pair.map(|pair| pair[1].as_str())).ok_or_else(|| setup(format!("{name} needs a value")))
    }

    fn number(&self, name: &str, least: usize) -> Result<usize, Error> {
        let text = self.flag(name)?;
        let wrong = || format!("{name} is {text:?}; expected a whole number of at least {least}");
        (text.parse().ok().filter(|&n| n >= least)).ok_or_else(|| setup(wrong()))
    }

    fn input<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        decode(&self.process.read_all()?)
    }

    /// `None` if there is none.
    fn file(&self, path: &str) -> Result<Option<Vec<u8>>, Error> {
        match fs::read(self.process.dir().join(path)) {
            Err(error) if path.is_empty() || error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).context(|| format!("cannot read {path}")),
        }
    }

    fn existing_file(&self, flag: &str) -> Result<Vec<u8>, Error> {
        let path = self.flag(flag)?;
        (self.file(path)?).ok_or_else(|| setup(format!("there is no transcript at {path:?}")))
    }

    /// A missing one is empty.
    fn transcript(&self, flag: &str) -> Result<Transcript, Error> {
        let bytes = self.file(self.flag(flag)?)?;
        Ok(Transcript::parse(&bytes.unwrap_or_default()))
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let object = serde_json::from_slice::<Map<String, Value>>(bytes);
    (object.and_then(|object| serde_json::from_value(object.into())))
        .context(|| "stdin is not the JSON object that this takes")
}

fn info() -> Value {
    json!({
        "protocol_version": 1,
        "name": KIND.name(),
        "type": "Roger Roger Agent",
        "description": "A rule-based agent for tests",
        "is_preview": false,
        "protected_dirs": [OWN_DIR],
        "hook_names": HOOKS.map(|(name, _)| name),
        "capabilities": {
            "hooks": true,
            "transcript_analyzer": true,
            "compact_transcript": true,
            "hook_response_writer": true,
            "transcript_preparer": false,
            "token_calculator": false,
            "text_generator": false,
        },
    })
}
