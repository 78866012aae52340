//! The ways in which a byob root can be broken, and what its source says of each.

use rehearsal_wire::byob::manifest::MAX_BYTES;
use serde_json::json;

use super::Verdict::{self, FailsOnUse, PassedOver, Rejected, SkillDropped};
use crate::plugins::damage::Damage;

const NOT_JSON: Verdict = Rejected("isn't valid JSON");

crate::defect::defects! {
    /// A fault in the files of a plugin that has a backend. It displays as a stable name. The
    /// verdicts come from reading byob's source.
    Defect -> Verdict;

    /// Nothing is at the root's path.
    RootMissing = "root_missing", PassedOver;
    /// The name of the plugin's folder starts with a dot.
    FolderHidden = "folder_hidden", PassedOver;
    /// The folder has no manifest.
    ManifestMissing = "manifest_missing", PassedOver;
    /// The manifest has its old name, `hob-plugin.json`. The host logs a warning.
    ManifestMisplaced = "manifest_misplaced", PassedOver;
    /// A directory has the manifest's name.
    ManifestDirectory = "manifest_directory", PassedOver;
    /// `enabled` is false. The host lists the plugin as off.
    Disabled = "disabled", PassedOver;
    /// `platforms` lists only Windows. The host lists the plugin as inactive.
    UnsupportedPlatform = "unsupported_platform", PassedOver;
    /// The manifest is sound, but padded to one byte over the limit.
    ManifestTooLarge = "manifest_too_large", Rejected("byob-plugin.json");
    /// The manifest stops halfway.
    ManifestMalformed = "manifest_malformed", NOT_JSON;
    /// The manifest starts with a byte order mark.
    ManifestBom = "manifest_bom", NOT_JSON;
    /// `tools` is a string.
    WrongType = "wrong_type", Rejected("tools must be a list");
    /// `id` has capitals and a space.
    InvalidId = "invalid_id", Rejected("id must be lowercase");
    /// There is no `name`.
    NameMissing = "name_missing", Rejected("name must be text");
    /// A folder that sorts earlier has a plugin with the same id, and nothing else.
    DuplicatePluginId = "duplicate_plugin_id", Rejected("is already used by");
    /// A tool is served by the backend, and there is none.
    ToolWithoutBackend = "tool_without_backend", Rejected("tools[0].run");
    /// The backend is the script `../backend.py`.
    ScriptOutsideFolder = "script_outside_folder", Rejected("backend.run must be a path inside");
    /// The backend subscribes to `lunch_served`.
    UnknownEvent = "unknown_event", Rejected("backend.events");
    /// It has a hook for `on_lunch`.
    UnknownHook = "unknown_hook", Rejected("hooks[0].event must be one of");
    /// A connector's URL starts with `ftp://`.
    InvalidConnector = "invalid_connector", Rejected("mcpServers.broken.url");
    /// `command` names a file that is not there.
    ExecutableMissing = "executable_missing", FailsOnUse;
    /// `command` names a file with no execute bit.
    ExecuteBitMissing = "execute_bit_missing", FailsOnUse;
    /// A further skill has no description. The host lists that among the plugin's problems.
    SkillWithoutDescription = "skill_without_description", SkillDropped;
}

impl Defect {
    /// Every defect.
    pub fn all() -> Vec<Self> {
        EVERY.to_vec()
    }

    pub(super) fn damage(self) -> Damage {
        use Damage::Patch;
        match self {
            Self::RootMissing => Damage::RemoveRoot,
            Self::FolderHidden => Damage::RenameFolder(".", ""),
            Self::ManifestMissing => Damage::RemoveManifest,
            Self::ManifestMisplaced => Damage::MoveManifest("hob-plugin.json"),
            Self::ManifestDirectory => Damage::ManifestToDirectory,
            Self::Disabled => Patch(json!({"enabled": false})),
            Self::UnsupportedPlatform => Patch(json!({"platforms": ["win32"]})),
            Self::ManifestTooLarge => Damage::Bytes(|bytes| bytes.resize(MAX_BYTES + 1, b' ')),
            Self::ManifestMalformed => Damage::HALVED,
            Self::ManifestBom => Damage::BOM,
            Self::WrongType => Patch(json!({"tools": "echo"})),
            Self::InvalidId => Patch(json!({"id": "Not An Id"})),
            Self::NameMissing => Patch(json!({"name": null})),
            // No id can start with a character as early as `+`.
            Self::DuplicatePluginId => Damage::RootFile("plugins/+twin/byob-plugin.json", |id| {
                json!({"id": id, "name": "Twin"}).to_string()
            }),
            Self::ToolWithoutBackend => {
                let tool = json!({"name": "orphan", "description": "Unserved", "run": "backend"});
                Patch(json!({"backend": null, "tools": [tool]}))
            }
            Self::ScriptOutsideFolder => Patch(json!({"backend": "../backend.py"})),
            Self::UnknownEvent => Patch(json!({"backend": {
                "command": "true", "run": null, "native": null, "events": ["lunch_served"]}})),
            Self::UnknownHook => Patch(json!({"hooks": [{"event": "on_lunch"}]})),
            Self::InvalidConnector => {
                Patch(json!({"mcpServers": {"broken": {"url": "ftp://example.invalid"}}}))
            }
            Self::ExecutableMissing => Damage::MissingCommand,
            Self::ExecuteBitMissing => Damage::UnexecutableCommand,
            Self::SkillWithoutDescription => Damage::SkillWithoutDescription,
        }
    }
}
