//! The ways in which a Synaps root can be broken, and what the real host says of each.

use serde_json::{Value, json};

use super::Verdict::{self, PassedOver, Rejected, SkillDropped};
use crate::plugins::damage::Damage;

const UNREADABLE: Verdict = Rejected("Failed to read plugin manifest");
const NOT_JSON: Verdict = Rejected("Invalid plugin manifest JSON");
const MISSHAPEN: Verdict = Rejected("Failed to parse extension manifest");
const NOT_SPAWNED: Verdict = Rejected("Failed to spawn extension");

crate::defect::defects! {
    /// A fault in the files of a plugin that has a program. It displays as a stable name.
    Defect -> Verdict;

    /// Nothing is at the root's path.
    RootMissing = "root_missing", PassedOver;
    /// The name of the plugin's folder ends in `.bak`.
    FolderNamedAsBackup = "folder_named_as_backup", PassedOver;
    /// The root's `config` file is replaced by one that lists the plugin in `disabled_plugins`.
    Disabled = "disabled", PassedOver;
    /// The folder has no manifest.
    ManifestMissing = "manifest_missing", PassedOver;
    /// The manifest is in `.claude-plugin`, which serves for skills but not for an extension.
    ManifestMisplaced = "manifest_misplaced", PassedOver;
    /// The manifest has no `extension`.
    ExtensionMissing = "extension_missing", PassedOver;
    /// A directory has the manifest's name.
    ManifestDirectory = "manifest_directory", UNREADABLE;
    /// The manifest ends in a byte that is not UTF-8.
    ManifestNotUtf8 = "manifest_not_utf8", UNREADABLE;
    /// The manifest stops halfway.
    ManifestMalformed = "manifest_malformed", NOT_JSON;
    /// The manifest starts with a byte order mark.
    ManifestBom = "manifest_bom", NOT_JSON;
    /// `permissions` is a string.
    WrongType = "wrong_type", MISSHAPEN;
    /// `runtime` is `wasm`.
    UnknownRuntime = "unknown_runtime", MISSHAPEN;
    /// `protocol_version` is 2.
    ProtocolIncompatible = "protocol_incompatible", Rejected("unsupported protocol_version 2");
    /// `command` is empty.
    CommandBlank = "command_blank", Rejected("has empty command");
    /// There is no hook and no permission.
    NothingRequested = "nothing_requested", Rejected("must subscribe to at least one hook");
    /// It asks for `tools.everything`.
    UnknownPermission = "unknown_permission", Rejected("Unknown extension permission");
    /// It asks for `tools.override`.
    ReservedPermission = "reserved_permission", Rejected("Reserved extension permission");
    /// It subscribes to `on_lunch`.
    UnknownHook = "unknown_hook", Rejected("Unknown hook kind");
    /// It subscribes to `before_tool_call` without `tools.intercept`.
    HookWithoutPermission = "hook_without_permission", Rejected("lacks permission");
    /// A required setting has no value.
    RequiredSettingMissing = "required_setting_missing", Rejected("missing required config");
    /// A setting's `secret_env` names one of the host's own keys.
    HostCredentialRequested = "host_credential_requested", Rejected("holds a host credential");
    /// `command` names a file that is not there.
    ExecutableMissing = "executable_missing", NOT_SPAWNED;
    /// `command` names a file with no execute bit.
    ExecuteBitMissing = "execute_bit_missing", NOT_SPAWNED;
    /// A further skill has no description.
    SkillWithoutDescription = "skill_without_description", SkillDropped;
}

impl Defect {
    /// Every defect.
    pub fn all() -> Vec<Self> {
        EVERY.to_vec()
    }

    pub(super) fn damage(self) -> Damage {
        let set = |fields: Value| Damage::Patch(json!({"extension": fields}));
        // Deferred declarations are checked first, and would fail for want of their permission.
        let ask = |permissions: &[&str], hook: Option<&str>| {
            let hooks = hook.map(|kind| json!([{"hook": kind}]));
            set(json!({"permissions": permissions, "hooks": hooks,
                "deferred": null, "tools": null, "activation": null}))
        };
        match self {
            Self::RootMissing => Damage::RemoveRoot,
            Self::FolderNamedAsBackup => Damage::RenameFolder("", ".bak"),
            Self::Disabled => Damage::RootFile("config", |id| format!("disabled_plugins = {id}\n")),
            Self::ManifestMissing => Damage::RemoveManifest,
            Self::ManifestMisplaced => Damage::MoveManifest(".claude-plugin/plugin.json"),
            Self::ExtensionMissing => set(Value::Null),
            Self::ManifestDirectory => Damage::ManifestToDirectory,
            Self::ManifestNotUtf8 => Damage::Bytes(|bytes| bytes.push(0xff)),
            Self::ManifestMalformed => Damage::HALVED,
            Self::ManifestBom => Damage::BOM,
            Self::WrongType => set(json!({"permissions": "tools.register"})),
            Self::UnknownRuntime => set(json!({"runtime": "wasm"})),
            Self::ProtocolIncompatible => set(json!({"protocol_version": 2})),
            Self::CommandBlank => set(json!({"command": ""})),
            Self::NothingRequested => ask(&[], None),
            Self::UnknownPermission => ask(&["tools.register", "tools.everything"], None),
            Self::ReservedPermission => ask(&["tools.register", "tools.override"], None),
            Self::UnknownHook => ask(&["tools.register"], Some("on_lunch")),
            Self::HookWithoutPermission => ask(&["tools.register"], Some("before_tool_call")),
            Self::RequiredSettingMissing => {
                set(json!({"config": [{"key": "never_set", "required": true}]}))
            }
            Self::HostCredentialRequested => {
                set(json!({"config": [{"key": "key", "secret_env": "OPENAI_API_KEY"}]}))
            }
            Self::ExecutableMissing => Damage::MissingCommand,
            Self::ExecuteBitMissing => Damage::UnexecutableCommand,
            Self::SkillWithoutDescription => Damage::SkillWithoutDescription,
        }
    }
}
