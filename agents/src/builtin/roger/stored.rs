//! The protocol's `AgentSession`. `write-session` stores it whole, so that it reads back the same.

use base64::prelude::{BASE64_STANDARD, Engine};
use rehearsal_support::Error;
use rehearsal_support::error::Context;
use serde::{Deserialize, Serialize};

use super::KIND;
use crate::builtin::now;

/// Hosts written in Go send `null` for an empty list.
#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Stored {
    session_id: String,
    agent_name: String,
    repo_path: String,
    pub(super) session_ref: String,
    start_time: String,
    native_data: Option<String>,
    modified_files: Option<Vec<String>>,
    new_files: Option<Vec<String>>,
    deleted_files: Option<Vec<String>>,
}

impl Stored {
    /// `file` is what is at `session_ref`: a stored session, the agent's own transcript, or nothing.
    pub(super) fn read(id: &str, session_ref: &str, file: Option<&[u8]>) -> Self {
        let stored = file.and_then(|bytes| serde_json::from_slice(bytes).ok());
        let stored = stored.filter(|stored| *stored != Self::default());
        let mut session = stored.unwrap_or_else(|| Self {
            native_data: file.map(|bytes| BASE64_STANDARD.encode(bytes)),
            ..Self::default()
        });
        for (field, fallback) in [
            (&mut session.session_id, id),
            (&mut session.session_ref, session_ref),
            (&mut session.agent_name, KIND.name()),
            (&mut session.start_time, &now()),
        ] {
            if field.is_empty() {
                *field = fallback.to_owned();
            }
        }
        session
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let data = BASE64_STANDARD.decode(self.native_data.as_deref().unwrap_or_default());
        data.map(drop).context(|| "`native_data` is not base64")
    }
}
