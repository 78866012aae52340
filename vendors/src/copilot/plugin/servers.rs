//! The MCP servers of a plugin.

use rehearsal_wire::manifest::{Field, Read};

use super::READER;
use crate::base::plugin::{
    Effect, Launch, Notes, Part, Remote, Shape, Surroundings, Syntax, Transport, expand_bare,
    shaped,
};
use crate::standard;

/// Only the first that is there is read, and the manifest's field only if neither is.
pub(super) const FILES: [&str; 2] = [".mcp.json", ".github/mcp.json"];

const SHAPES: [(&str, Shape); 2] = [
    (
        "type",
        Shape::OneOf(&["stdio", "local", "http", "streamable-http", "sse"]),
    ),
    ("tools", Shape::Texts),
];

pub(super) fn read(declared: &Field<'_>, notes: &mut Notes<'_, '_>) {
    let usual = notes.folder.first(&FILES);
    let file = match (usual, declared.string()) {
        (Some(file), _) => {
            notes.ignored(Effect::Dropped, declared, file);
            Some(file.to_owned())
        }
        (None, Ok(path)) => notes.file(declared, &path),
        (None, Err(_)) => return notes.servers(declared, Effect::Unread, transport),
    };
    let folder = &mut *notes.folder;
    let source =
        file.and_then(|it| folder.object(Part::Servers, Effect::Unread, &it, Syntax::Json));
    if let Some(source) = source {
        let names = Some(source.top().get("mcpServers")).filter(Field::is_given);
        let mut notes = folder.notes(Part::Servers, &source);
        notes.servers(&names.unwrap_or(source.top()), Effect::Unread, transport);
    }
}

fn transport(_: &str, server: &Field<'_>) -> Read<Option<Transport>> {
    shaped(server, &SHAPES)?;
    let transport = if server.get("url").is_given() && !server.get("command").is_given() {
        Transport::Remote(Remote::read(server.get("url").string()?, server))
    } else {
        Transport::Stdio(Launch::read_with_dir(server)?)
    };
    Ok(Some(transport).filter(|_| server.get("disabled").flag() != Ok(true)))
}

pub(super) fn launch(declared: &Launch, around: &Surroundings<'_>) -> Launch {
    let mut env = around.inherited(|name| {
        crate::base::hooks::passes(name) && !name.starts_with("COPILOT_PROVIDER_")
    });
    let root = around.root.to_string_lossy();
    env.extend(
        READER
            .roots
            .iter()
            .map(|name| (name.to_string(), root.to_string())),
    );
    env.insert("COPILOT_AGENT_SESSION_ID".into(), around.session.into());
    env.insert("PYTHONUNBUFFERED".into(), "1".into());
    let mut launch = declared.filled(env.clone(), |it| {
        expand_bare(it, |name| env.get(name).cloned())
    });
    if standard::plugin::is_one(around.root) {
        return standard::servers::launch(&launch, around, env);
    }
    launch.dir.get_or_insert(around.root.into());
    launch
}
