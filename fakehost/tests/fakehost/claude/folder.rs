//! Plugin folders, written for one test.

use std::fs;
use std::path::Path;

use rehearsal_support::{Scratch, executable};
use serde_json::{Value, json};

pub(crate) const MANIFEST: &str = ".claude-plugin/plugin.json";

/// A `userConfig` with the option `unit`, whose default is `kg`.
pub(crate) fn unit_option() -> Value {
    json!({"unit": {"type": "string", "title": "Unit", "description": "", "default": "kg"}})
}

pub(crate) struct Folder(Scratch);

impl Folder {
    pub(crate) fn empty() -> Self {
        Self(Scratch::new("plugin"))
    }

    /// One that has these fields besides the usual ones.
    pub(crate) fn manifest(more: Value) -> String {
        let mut manifest =
            json!({"name": "demo", "version": "1", "description": "", "author": {"name": "a"}});
        let fields = manifest.as_object_mut().unwrap();
        fields.extend(more.as_object().unwrap().clone());
        manifest.to_string()
    }

    pub(crate) fn declaring(more: Value) -> Self {
        Self::empty().file(MANIFEST, Self::manifest(more))
    }

    pub(crate) fn claude() -> Self {
        Self::declaring(json!({}))
    }

    pub(crate) fn file(self, path: &str, text: impl AsRef<[u8]>) -> Self {
        fs::write(self.place(path), text).unwrap();
        self
    }

    pub(crate) fn script(self, path: &str, text: &str) -> Self {
        executable::write(&self.place(path), text.as_bytes()).unwrap();
        self
    }

    pub(crate) fn events(self, events: Value) -> Self {
        self.file("hooks/hooks.json", json!({"hooks": events}).to_string())
    }

    /// With one group of hooks. Each is a command, or its fields but for `type`.
    pub(crate) fn hooks(self, event: &str, matcher: &str, hooks: Value) -> Self {
        let whole = |hook: &Value| {
            let mut hook = hook
                .as_str()
                .map_or(hook.clone(), |it| json!({"command": it}));
            let fields = hook.as_object_mut().unwrap();
            fields.entry("type").or_insert("command".into());
            hook
        };
        let hooks = Vec::from_iter(hooks.as_array().unwrap().iter().map(whole));
        self.events(json!({event: [{"matcher": matcher, "hooks": hooks}]}))
    }

    fn place(&self, path: &str) -> std::path::PathBuf {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}

impl AsRef<Path> for Folder {
    fn as_ref(&self) -> &Path {
        self.0.path()
    }
}
