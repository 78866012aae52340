//! Who calls a tool, and from where.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::settings::Settings;
use crate::base::hex;

/// Who calls a tool, and from where. `Default` is a call from outside any conversation.
///
/// Synaps 0.11.1 sends only the session. A later [`version`](super::HostBuilder::version) also sends
/// `cwd` and `caller`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "give it to `Host::call_tool_for`"]
pub struct Origin {
    session: Option<String>,
    folder: Option<PathBuf>,
    caller: Value,
}

impl Origin {
    /// The conversation with this id.
    pub fn session(id: impl Into<String>) -> Self {
        let id = id.into();
        Self {
            caller: json!({"actor": token("actor", &id), "group": token("group", &id)}),
            session: Some(id),
            folder: None,
        }
    }

    /// A worker that this one starts. It has no session, keeps the group and the folder, and names
    /// this one as its parent. The same name gives the same worker.
    pub fn worker(&self, name: &str) -> Self {
        let (parent, group) = (&self.caller["actor"], &self.caller["group"]);
        let mut caller = json!({"actor": token("actor", &format!("{parent} {name}"))});
        if parent.is_null() {
            caller["group"] = token("group", name).into();
        } else {
            (caller["group"], caller["parent"]) = (group.clone(), parent.clone());
        }
        Self {
            session: None,
            folder: self.folder.clone(),
            caller,
        }
    }

    /// The folder that it works in, in place of this process's.
    #[doc(alias = "cwd")]
    pub fn dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.folder = Some(folder.as_ref().into());
        self
    }

    /// The `caller` that the plugin gets: `actor`, `group` and any `parent`, or null.
    pub fn caller(&self) -> &Value {
        &self.caller
    }

    /// The params of `tool.call`.
    pub(super) fn tool_call(&self, name: &str, input: Value, settings: &Settings) -> Value {
        let session = self.session.as_ref().filter(|_| settings.sends_session);
        let mut params = json!({"name": name, "session_id": session});
        params["input"] = input;
        if settings.sends_origin {
            let folder = self.folder.clone().or_else(|| std::env::current_dir().ok());
            params["cwd"] = json!(folder.as_deref().map(Path::to_string_lossy));
            params["caller"] = self.caller.clone();
        }
        params
    }
}

/// Opaque like Synaps's own, and the same in every run.
fn token(kind: &str, seed: &str) -> String {
    let digest = Sha256::digest(format!("{kind} {seed}"));
    format!("{kind}-{}", hex(&digest[..16]))
}
