//! The course of a session, which is the same for both agents: hooks, turns and the transcript.

use std::path::PathBuf;

use rehearsal_support::Error;
use serde_json::{Value, json};

use super::process::Process;
use super::record::Step;
use super::{Kind, files};

pub(super) const PROMPT: &str = "> ";

/// Whether this line of input ends the session.
pub(super) fn is_farewell(line: &str) -> bool {
    ["", "exit", "quit"].contains(&line.trim())
}

#[derive(Clone, Copy)]
pub(super) enum Speaker {
    User,
    Assistant,
}

impl Speaker {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}

/// What sets one agent apart.
pub(super) struct Character {
    pub(super) kind: Kind,
    /// What it tells its hooks that its model is.
    pub(super) model: Option<&'static str>,
    /// Printed when it has read a line.
    pub(super) acknowledgement: Option<&'static str>,
    pub(super) prints_failed_hooks: bool,
    /// Does what a prompt asks, and gives the reply.
    pub(super) act: fn(&mut Process, &str) -> Result<String, Error>,
    pub(super) transcript_line: fn(Speaker, &str) -> Result<Value, Error>,
}

pub(super) struct Conversation<'a> {
    process: &'a mut Process,
    character: &'a Character,
    id: &'a str,
    transcript: PathBuf,
}

impl<'a> Conversation<'a> {
    /// Starts an empty transcript.
    pub(super) fn open(
        process: &'a mut Process,
        character: &'a Character,
        id: &'a str,
    ) -> Result<Self, Error> {
        let transcript = (process.sessions(character.kind)?).join(format!("{id}.jsonl"));
        files::create(&transcript, "")?;
        Ok(Self {
            process,
            character,
            id,
            transcript,
        })
    }

    /// A whole session: of one prompt, or of those on stdin.
    pub(super) fn hold(mut self, only_prompt: Option<&str>) -> Result<(), Error> {
        self.hook("session-start", None)?;
        match only_prompt {
            Some(prompt) => self.turn(prompt)?,
            None => self.read_prompts()?,
        }
        self.hook("session-end", None)
    }

    pub(super) fn transcribe(&self, speaker: Speaker, text: &str) -> Result<(), Error> {
        let line = (self.character.transcript_line)(speaker, text)?;
        files::append(&self.transcript, &format!("{line}\n"))
    }

    fn read_prompts(&mut self) -> Result<(), Error> {
        for turns in 0.. {
            self.process.record(Step::Ready { turns });
            self.process.print(PROMPT)?;
            let Some(line) = (self.process.read_line()?).filter(|line| !is_farewell(line)) else {
                break;
            };
            if let Some(words) = self.character.acknowledgement {
                self.process.print(format!("{words}\n"))?;
            }
            self.turn(line.trim())?;
        }
        Ok(())
    }

    fn turn(&mut self, prompt: &str) -> Result<(), Error> {
        self.process.note(format!("takes the prompt {prompt:?}"));
        self.hook("user-prompt-submit", Some(prompt))?;
        self.transcribe_or_carry_on(Speaker::User, prompt);
        let reply = (self.character.act)(self.process, prompt)?;
        self.transcribe_or_carry_on(Speaker::Assistant, &reply);
        self.process.print(format!("{reply}\n"))?;
        self.hook("stop", None)
    }

    /// A test may have removed the transcript on purpose.
    fn transcribe_or_carry_on(&mut self, speaker: Speaker, text: &str) {
        let outcome = self.transcribe(speaker, text);
        self.process.carry_on_after(outcome);
    }

    fn hook(&mut self, name: &str, prompt: Option<&str>) -> Result<(), Error> {
        let path = self.transcript.to_string_lossy();
        let mut input = json!({"session_id": self.id, "transcript_path": path});
        for (key, value) in [("prompt", prompt), ("model", self.character.model)] {
            if let Some(value) = value {
                input[key] = value.into();
            }
        }
        let call = self.process.call_host(self.character.kind, name, input)?;
        if let Some(failure) = call.failure.filter(|_| self.character.prints_failed_hooks) {
            let why = (call.exit_code).map_or(failure, |code| format!("exit status {code}"));
            let text = format!("hook {name} failed: {why}\n{}{}", call.stdout, call.stderr);
            self.process.complain(text.trim_end());
        }
        Ok(())
    }
}
