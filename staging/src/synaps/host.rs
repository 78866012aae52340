//! How Synaps wants a plugin laid out.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;

use rehearsal_fakeplugin::{Protocol, internal};
use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use rehearsal_wire::manifest::ManifestError;
use rehearsal_wire::synaps::manifest::{self, HOOKS, Manifest};
use serde_json::{Value, json};

use crate::files::cannot_read;
use crate::plugins::json::{command_line, find_or_add, list, named};
use crate::plugins::{Host, PluginDir, Program};

/// Which requests a program will make is not known until it runs.
const FOR_REQUESTS: [&str; 4] = [
    "memory.read",
    "memory.write",
    "config.write",
    "config.subscribe",
];

/// Without these the host ignores one of a hook's actions.
const FOR_ACTIONS: [(&str, &str); 2] = [
    ("after_tool_call", "tools.transform_output"),
    ("on_message_complete", "session.lifecycle"),
];

const MAX_FRONTMATTER_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, Default)]
pub(crate) struct Synaps {
    pub(super) hooks: Vec<Value>,
    pub(super) deferred_tools: Vec<Value>,
    pub(super) settings: BTreeMap<String, String>,
    pub(super) permissions: Option<Vec<String>>,
}

impl Host for Synaps {
    const PROTOCOL: Protocol = Protocol::Synaps;
    const MANIFEST: &str = manifest::FILE;
    const COMMAND: [&str; 2] = ["extension", "command"];
    const MAX_SKILL_BYTES: usize = 1 << 20;

    fn decode(bytes: &[u8]) -> Result<Value, ManifestError> {
        manifest::decode(bytes)
    }

    fn validate(bytes: &[u8], id: &str, has_skills: bool) -> Result<(), ManifestError> {
        let manifest = Manifest::parse(bytes, id)?;
        match manifest.catalog_name {
            Err(mut error) if has_skills || manifest.extension.is_none() => {
                error.cause += "; the host would pass over this plugin's skills and commands";
                Err(error)
            }
            _ => Ok(()),
        }
    }

    fn id_of(folder: &str, _: &Value) -> String {
        folder.to_owned()
    }

    fn objection(id: &str, taken: &[String]) -> Option<String> {
        if manifest::is_leftover(id) {
            return Some(format!(
                "the host takes a folder named {id:?} for a backup, and passes over it"
            ));
        }
        let variable = |id| manifest::override_variable(id, "");
        let twin = taken.iter().find(|other| variable(other) == variable(id))?;
        Some(format!(
            "the host cannot tell the id {id:?} from {twin:?}: it ignores case, and takes - for _"
        ))
    }

    fn frontmatter(name: &str, description: &str) -> Result<String, String> {
        // The host has no escapes, and strips every quote from both ends of a value.
        let survives = |text: &str| text.trim().trim_matches('"') == text;
        let is_barred = |c: char| c.is_control() || c == '/';
        let lines = format!("name: {name}\ndescription: {description}\n");
        let size = lines.len() + 2 * "---\n".len();
        if !(1..=128).contains(&name.len()) || name.contains(is_barred) || !survives(name) {
            Err("its name must be 1 to 128 bytes that can name a folder".into())
        } else if !survives(description) {
            Err("the host would strip the quotes at the ends of its description".into())
        } else if size > MAX_FRONTMATTER_BYTES {
            Err(format!(
                "its frontmatter takes {size} bytes, and the limit is {MAX_FRONTMATTER_BYTES}"
            ))
        } else {
            Ok(lines)
        }
    }

    fn blank(id: &str) -> Value {
        json!({"name": id, "version": "0.1.0"})
    }

    fn set_command(manifest: &mut Value, command: &str) {
        extension(manifest)["command"] = command.into();
    }

    fn paths(manifest: &Value) -> Vec<String> {
        command_line(manifest, "/extension")
    }

    fn declare(&self, manifest: &mut Value, program: Option<&Program>, is_blank: bool) {
        let mut needed = Vec::new();
        for hook in &self.hooks {
            list(extension(manifest), "hooks").push(hook.clone());
            needed.extend(permissions_for(&hook["hook"]));
        }
        for tool in &self.deferred_tools {
            list(&mut extension(manifest)["deferred"], "tools").push(tool.clone());
            needed.push("tools.register");
        }
        for key in self.settings.keys() {
            find_or_add(extension(manifest), "config", "key", json!({"key": key}));
        }
        match program {
            Some(Program::Fake(fake)) => {
                let declared = internal::declared(fake);
                needed.extend((!declared.tools.is_empty()).then_some("tools.register"));
                needed.extend(declared.has_providers.then_some("providers.register"));
                for kind in declared.hooks.into_iter().map(Value::from) {
                    needed.extend(permissions_for(&kind));
                    find_or_add(extension(manifest), "hooks", "hook", named("hook", kind));
                }
                for name in declared.commands {
                    let command = json!({"name": name, "interactive": true});
                    find_or_add(manifest, "commands", "name", command);
                }
                needed.extend(FOR_REQUESTS);
            }
            // A folder's own manifest says what its program needs.
            Some(_) if is_blank => {
                needed.extend(["tools.register", "providers.register"]);
                needed.extend(FOR_REQUESTS);
            }
            _ => {}
        }
        if let Some(exactly) = &self.permissions {
            extension(manifest)["permissions"] = json!(exactly);
            return;
        }
        for name in needed.into_iter().map(Value::from) {
            let granted = list(extension(manifest), "permissions");
            if !granted.contains(&name) {
                granted.push(name);
            }
        }
    }

    fn install(&self, _: &mut Value, plugin_dir: &mut PluginDir<'_>) -> Result<(), Error> {
        if self.settings.is_empty() {
            return Ok(());
        }
        let mut text = Vec::new();
        for (key, value) in &self.settings {
            if key.contains(['=', '\n']) || key.starts_with('#') {
                return Err(setup(format!("no `key = value` line has the key {key:?}")));
            } else if value.contains('\n') || value.trim() != value {
                return Err(setup(format!(
                    "the setting {key:?} must be one line with no space at its ends, \
                     to be read back from the host's `key = value` file"
                )));
            }
            text.extend(format!("{key} = {value}\n").bytes());
        }
        // The first line with a key wins, so the folder's own come after ours.
        let path = plugin_dir.dir.join("config");
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            own => text.extend(own.context(|| cannot_read(&path))?),
        }
        plugin_dir.write("config", &text)
    }
}

fn extension(manifest: &mut Value) -> &mut Value {
    let extension = &mut manifest["extension"];
    extension["runtime"] = "process".into();
    extension
}

fn permissions_for(kind: &Value) -> impl Iterator<Item = &'static str> {
    let rules = HOOKS.into_iter().chain(FOR_ACTIONS);
    rules.filter_map(move |(name, permission)| (kind == name).then_some(permission))
}
