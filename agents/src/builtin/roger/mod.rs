//! The program `roger-roger`.

mod hooks;
pub(super) mod protocol;
mod stored;
mod transcript;

use rehearsal_support::{Error, random_uuid};

use super::conversation::{Character, Conversation};
use super::process::Process;
use super::rule::Rule;
use super::{Kind, files};

const KIND: Kind = Kind::RogerRoger;
const ROGER_ROGER: Character = Character {
    kind: KIND,
    model: None,
    acknowledgement: None,
    prints_failed_hooks: false,
    act,
    transcript_line: transcript::line,
};

static CREATE: Rule =
    Rule::new(r"create WORDSfile ((at|called) )?QUOTE(?<path>[^[:space:],]+\.WORD)");

pub(super) fn main(process: &mut Process) -> Result<(), Error> {
    Conversation::open(process, &ROGER_ROGER, &random_uuid()?)?.hold(None)
}

fn act(process: &mut Process, prompt: &str) -> Result<String, Error> {
    let Some(path) = CREATE.first("path", prompt) else {
        return Ok("roger roger".into());
    };
    process.note(format!("creates {path}"));
    let file = files::within(process.dir(), path);
    process.carry_on_after(file.and_then(|file| files::create(&file, format!("# {path}\n"))));
    Ok(transcript::created(path))
}
