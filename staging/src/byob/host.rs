//! How byob wants a plugin laid out.

use std::collections::BTreeMap;

use rehearsal_fakeplugin::{Protocol, internal};
use rehearsal_support::Error;
use rehearsal_support::error::Context;
use rehearsal_wire::byob::manifest::{self, Manifest};
use rehearsal_wire::manifest::ManifestError;
use serde_json::{Value, json};

use crate::files;
use crate::plugins::json::{command_line, find_or_add, list, merge, named};
use crate::plugins::{Host, PluginDir, Program};

#[derive(Clone, Debug, Default)]
pub(crate) struct Byob {
    pub(super) tools: Vec<Value>,
    pub(super) hooks: Vec<Value>,
    pub(super) events: Vec<String>,
    pub(super) settings: Vec<(String, String)>,
    pub(super) connectors: BTreeMap<String, Server>,
}

#[derive(Clone, Debug)]
pub(super) enum Server {
    Staged(Program),
    Entry(Value),
}

impl Host for Byob {
    const PROTOCOL: Protocol = Protocol::Byob;
    const MANIFEST: &str = manifest::FILE;
    const COMMAND: [&str; 2] = ["backend", "command"];
    const MAX_SKILL_BYTES: usize = 256 << 10;

    fn decode(bytes: &[u8]) -> Result<Value, ManifestError> {
        manifest::decode(bytes)
    }

    fn validate(bytes: &[u8], _: &str, _: bool) -> Result<(), ManifestError> {
        Manifest::parse(bytes).map(drop)
    }

    fn id_of(_: &str, manifest: &Value) -> String {
        manifest["id"].as_str().unwrap_or_default().trim().into()
    }

    /// An id is a field of the manifest, and is checked with the rest of it.
    fn objection(_: &str, _: &[String]) -> Option<String> {
        None
    }

    fn frontmatter(name: &str, description: &str) -> Result<String, String> {
        let is_barred = |c| !matches!(c, 'a'..='z' | '0'..='9' | '-');
        if !(1..=64).contains(&name.len()) || name.starts_with('-') || name.contains(is_barred) {
            return Err("its name must be 1 to 64 of a-z, 0-9 and -, not starting with -".into());
        }
        // In a block, no character of the description needs an escape.
        Ok(format!("name: {name}\ndescription: >\n  {description}\n"))
    }

    fn blank(id: &str) -> Value {
        json!({"id": id, "name": id, "version": "0.1.0"})
    }

    fn set_command(manifest: &mut Value, command: &str) {
        let backend = json!({"command": command, "run": null, "native": null});
        merge(&mut manifest["backend"], &backend);
    }

    fn paths(manifest: &Value) -> Vec<String> {
        let servers = manifest["mcpServers"].as_object().into_iter().flatten();
        let servers = servers
            .map(|(name, _)| format!("/mcpServers/{}", name.replace('~', "~0").replace('/', "~1")));
        let processes = servers.chain(["/backend".to_owned()]);
        processes
            .flat_map(|pointer| command_line(manifest, &pointer))
            .collect()
    }

    fn declare(&self, manifest: &mut Value, program: Option<&Program>, _: bool) {
        for tool in &self.tools {
            let entry = find_or_add(manifest, "tools", "name", tool.clone());
            for key in ["description", "params", "run"] {
                entry[key] = tool[key].clone();
            }
        }
        for hook in &self.hooks {
            list(manifest, "hooks").push(hook.clone());
        }
        for event in &self.events {
            let backend = &mut manifest["backend"];
            *backend = named("run", backend.take());
            list(backend, "events").push(event.as_str().into());
        }
        for (key, value) in &self.settings {
            let setting = json!({"key": key, "label": key});
            find_or_add(manifest, "settings", "key", setting)["default"] = value.as_str().into();
        }
        if let Some(Program::Fake(fake)) = program {
            let declared = internal::declared(fake);
            for tool in declared.tools {
                let tool = backend_tool(tool.name, tool.description, tool.schema);
                find_or_add(manifest, "tools", "name", tool);
            }
            for event in declared.hooks {
                find_or_add(manifest, "hooks", "event", named("event", event.into()));
            }
        }
    }

    fn install(&self, manifest: &mut Value, plugin_dir: &mut PluginDir<'_>) -> Result<(), Error> {
        for (name, server) in &self.connectors {
            manifest["mcpServers"][name] = match server {
                Server::Entry(entry) => entry.clone(),
                Server::Staged(program) => {
                    let path =
                        plugin_dir.install(&format!("connectors/{name}"), program, Protocol::Mcp);
                    let path = path.context(|| format!("the connector {name:?}"))?;
                    // What the host takes a relative command to be relative to is not known.
                    json!({"command": files::as_text(&path)?})
                }
            };
        }
        Ok(())
    }
}

pub(super) fn backend_tool(name: String, description: String, params: Value) -> Value {
    json!({"name": name, "description": description, "params": params, "run": "backend"})
}
