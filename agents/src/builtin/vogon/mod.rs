//! The program `vogon`.

mod flags;
mod rules;

use rehearsal_support::Error;
use serde_json::{Value, json};

use self::flags::Flags;
use self::rules::Action;
use super::conversation::{Character, Conversation, Speaker};
use super::process::Process;
use super::{Kind, files, now};

const VOGON: Character = Character {
    kind: Kind::Vogon,
    model: Some("vogon-llm-42"),
    acknowledgement: Some("Working..."),
    prints_failed_hooks: true,
    act,
    transcript_line,
};

pub(super) fn main(process: &mut Process) -> Result<(), Error> {
    let flags = Flags::parse(process.args())?;
    let conversation = Conversation::open(process, &VOGON, &flags.session_id)?;
    if !flags.write_session {
        return conversation.hold(Some(&*flags.prompt).filter(|prompt| !prompt.is_empty()));
    }
    conversation.transcribe(Speaker::User, &flags.user_prompt)?;
    conversation.transcribe(Speaker::Assistant, &flags.assistant_message)?;
    process.print(format!("{}\n", flags.session_id))
}

fn transcript_line(speaker: Speaker, text: &str) -> Result<Value, Error> {
    Ok(json!({"type": speaker.name(), "timestamp": now(), "message": text}))
}

fn act(process: &mut Process, prompt: &str) -> Result<String, Error> {
    let actions = rules::actions(prompt);
    let mut touched = Vec::new();
    for action in &actions {
        let (Action::Create { path, .. } | Action::Modify { path, .. } | Action::Delete { path }) =
            *action
        else {
            commit(process, &std::mem::take(&mut touched))?;
            continue;
        };
        let file = files::within(process.dir(), path);
        let (verb, outcome) = match action {
            Action::Create { content, .. } => (
                "creates",
                file.and_then(|file| files::create(&file, content)),
            ),
            Action::Modify { note, .. } => {
                let text = format!("\n// {note}\n");
                (
                    "modifies",
                    file.and_then(|file| files::append(&file, &text)),
                )
            }
            _ => ("deletes", file.and_then(|file| files::remove(&file))),
        };
        process.note(format!("{verb} {path}"));
        process.carry_on_after(outcome);
        touched.push(path);
    }
    Ok(format!("Done. Executed {} actions.", actions.len()))
}

/// Of all changes, if this turn has touched nothing since its last commit.
fn commit(process: &mut Process, touched: &[&str]) -> Result<(), Error> {
    let paths = if touched.is_empty() { &["."] } else { touched };
    let add = [&["add", "--"], paths].concat();
    for args in [&add[..], &["commit", "-m", "Vogon agent commit"]] {
        let outcome = process.git(args);
        process.carry_on_after(outcome);
    }
    process.check_alive()
}
