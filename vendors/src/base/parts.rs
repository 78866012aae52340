//! The files that a plugin's parts become for an agent.

use serde_json::{Map, Value, json};

use super::{Event, HookShape, PluginRules};

/// A plugin's parts, ready to be written.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// The plugin's.
    pub name: String,
    /// Each is a shell command.
    pub hooks: Vec<(Event, String)>,
    /// A name and an executable.
    pub servers: Vec<(String, String)>,
    /// A name, a description and a body.
    pub skills: Vec<[String; 3]>,
    /// A name and a body.
    pub commands: Vec<[String; 2]>,
}

/// A path and its text.
type File = [String; 2];

impl Parts {
    /// Every file of the plugin, the manifest last. The error names a part that it cannot have.
    pub(crate) fn files(&self, rules: &PluginRules) -> Result<Vec<File>, String> {
        let (mut files, mut manifest) = (Vec::new(), (rules.new_manifest)(&self.name));
        for [name, description, body] in &self.skills {
            // A JSON string is a YAML one.
            let head = format!("name: {}\ndescription: {}", json!(name), json!(description));
            let text = format!("---\n{head}\n---\n{body}\n");
            files.push([format!("skills/{name}/SKILL.md"), text]);
        }
        for [name, body] in &self.commands {
            files.push((rules.new_command)(name, body).ok_or("commands")?);
        }
        for folder in rules.named_folders {
            if files.iter().any(|[path, _]| path.starts_with(folder)) {
                manifest[*folder] = format!("./{folder}").into();
            }
        }
        if !self.hooks.is_empty() {
            files.extend(self.hooks(rules, &mut manifest)?);
        }
        if !self.servers.is_empty() {
            let servers = self.servers.iter();
            let servers =
                Value::from_iter(servers.map(|(name, it)| (name, (rules.new_server)(it))));
            match rules.mcp_file {
                Some(path) if path == rules.manifest => manifest[rules.mcp_key] = servers,
                Some(path) => files.push(json_file(path, &json!({rules.mcp_key: servers}))),
                None => files.push((rules.new_servers_module)(&servers).ok_or("MCP servers")?),
            }
        }
        files.push(json_file(rules.manifest, &manifest));
        Ok(files)
    }

    fn hooks(&self, rules: &PluginRules, manifest: &mut Value) -> Result<Vec<File>, String> {
        let mut events = Map::new();
        for (event, command) in &self.hooks {
            let name = (rules.event_name(*event)).ok_or(format!("hook for {event:?}"))?;
            let entry = rules.hook_shape.entry(name, command);
            let list = events.entry(name).or_insert(json!([])).as_array_mut();
            list.expect("it was made a list").push(entry);
        }
        let events = Value::Object(events);
        let file = |value| vec![json_file(rules.hooks_file.unwrap_or_default(), &value)];
        Ok(match rules.hook_shape {
            HookShape::Code(folder, function) => {
                let import = format!("import {{ {function} }} from \"../bridge.mjs\";");
                let text = format!("{import}\nexport default {function}({events});\n");
                let bridge = ["bridge.mjs", include_str!("bridge.js")].map(Into::into);
                vec![bridge, [format!("{folder}/{}.js", self.name), text]]
            }
            HookShape::Listed => {
                let lists = events.as_object().into_iter().flatten();
                manifest["hooks"] = lists
                    .filter_map(|it| it.1.as_array())
                    .flatten()
                    .cloned()
                    .collect();
                Vec::new()
            }
            HookShape::Bare => file(events),
            HookShape::Flat => file(json!({"version": 1, "hooks": events})),
            HookShape::Grouped => file(json!({"hooks": events})),
        })
    }
}

fn json_file(path: &str, value: &Value) -> File {
    [path.into(), format!("{value:#}\n")]
}

pub(crate) fn markdown_command(folder: &str, name: &str, body: &str) -> Option<File> {
    let text = format!("---\ndescription: The command {name}\n---\n{body}\n");
    Some([format!("{folder}/{name}.md"), text])
}
