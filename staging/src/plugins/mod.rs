//! Roots for hosts that keep each plugin in a folder of its own, `plugins/<id>`, with a JSON
//! manifest. All that Synaps and byob share is here; each of them adds a [`Host`].

pub(crate) mod damage;
pub(crate) mod json;
pub(crate) mod root;
pub(crate) mod spec;

pub(crate) mod copy;
mod handles;
mod plugin_dir;

use std::fmt::Debug;

pub(crate) use handles::handles;
pub(crate) use plugin_dir::{PluginDir, Program};
use rehearsal_fakeplugin::Protocol;
use rehearsal_support::Error;
use rehearsal_wire::manifest::ManifestError;
use serde_json::Value;

/// The directory of a root that holds its plugins.
pub(crate) const PLUGINS: &str = "plugins";
/// What a fake is called unless it is given a name.
pub(crate) const FAKE_ID: &str = "fake";

/// One host's rules. A value of it is what a plugin's builder was told that only this host has.
pub(crate) trait Host: Clone + Debug + Default {
    const PROTOCOL: Protocol;
    /// Within a plugin's folder.
    const MANIFEST: &str;
    /// The keys that lead to the command in a manifest.
    const COMMAND: [&str; 2];
    /// The largest `SKILL.md` that the host reads.
    const MAX_SKILL_BYTES: usize;

    fn decode(bytes: &[u8]) -> Result<Value, ManifestError>;

    /// Refuses a manifest that the host would reject, or would make no use of.
    fn validate(bytes: &[u8], id: &str, has_skills: bool) -> Result<(), ManifestError>;

    /// The id of a plugin that comes in a folder of this name.
    fn id_of(folder: &str, manifest: &Value) -> String;

    /// Why the host would not load `id` beside those that are `taken`, if it would not.
    fn objection(id: &str, taken: &[String]) -> Option<String>;

    /// The lines between the `---` of a `SKILL.md`, or why the host could not read them.
    fn frontmatter(name: &str, description: &str) -> Result<String, String>;

    /// The manifest of a plugin that does nothing.
    fn blank(id: &str) -> Value;

    fn set_command(manifest: &mut Value, command: &str);

    /// JSON pointers to the values that may name a file.
    fn paths(manifest: &Value) -> Vec<String>;

    /// Adds to the manifest what the builder was told, and what a new `program` needs.
    fn declare(&self, manifest: &mut Value, program: Option<&Program>, is_blank: bool);

    /// Writes the files that only this host has.
    fn install(&self, manifest: &mut Value, plugin_dir: &mut PluginDir<'_>) -> Result<(), Error>;
}

/// Where a plugin's own program goes, within its folder.
pub(crate) fn program_path(id: &str) -> String {
    format!("bin/{id}")
}
