//! The MCP servers of a plugin.

use rehearsal_wire::manifest::{Field, Read};
use rehearsal_wire::shell::expand;

use crate::base::plugin::{
    Effect, Folder, Launch, Part, Remote, Shape, Surroundings, Syntax, Transport, root_in, shaped,
};

const SHAPES: [(&str, Shape); 5] = [
    ("type", Shape::OneOf(&["stdio", "http", "sse"])),
    ("disabled", Shape::Flag),
    ("enabledTools disabledTools", Shape::Texts),
    ("timeout connectTimeout", Shape::Count),
    ("headers", Shape::TextMap),
];

/// In a folder that `is_translated`, an install renames Claude Code's file, and adds its outer key.
pub(super) fn read(folder: &mut Folder<'_>, is_translated: bool) {
    let is_borrowed = is_translated && folder.has(".mcp.json");
    let (file, effect) = if is_borrowed {
        (".mcp.json", Effect::Fatal)
    } else {
        ("mcp.json", Effect::Unread)
    };
    let Some(source) = folder.object(Part::Servers, effect, file, Syntax::Json) else {
        return;
    };
    let (inner, mut notes) = (
        source.top().get("mcpServers"),
        folder.notes(Part::Servers, &source),
    );
    let names = if is_borrowed && !inner.is_given() {
        source.top()
    } else {
        inner
    };
    let Some(names) = notes.keep(Effect::Unread, names.object()) else {
        return;
    };
    notes.servers(&names, Effect::Unread, transport);
    for (name, server) in notes.folder.plugin.servers.clone() {
        let Transport::Stdio(launch) = server.transport else {
            continue;
        };
        let mut texts = launch.argv.iter().chain(launch.env.values());
        if let Some(root) = texts.find_map(|it| root_in(it)) {
            let cause = format!("uses ${{{root}}}, but Droid tells no server where its plugin is");
            notes.add(Effect::Dropped, &names.get(&name), cause);
            notes.folder.plugin.servers.remove(&name);
        }
    }
}

fn transport(_: &str, server: &Field<'_>) -> Read<Option<Transport>> {
    shaped(server, &SHAPES)?;
    let (kind, url) = (server.get("type"), server.get("url"));
    let transport = match kind.string() {
        Ok(kind) if kind != "stdio" => Transport::Remote(Remote::read(url.string()?, server)),
        Err(_) if url.is_given() && !server.get("command").is_given() => {
            return kind.must_be(r#""http" or "sse" for a server with a url"#);
        }
        _ => Transport::Stdio(Launch::read(server)?),
    };
    Ok(Some(transport).filter(|_| server.get("disabled").flag() != Ok(true)))
}

/// Only the values of `env` have their variables replaced.
pub(super) fn launch(declared: &Launch, around: &Surroundings<'_>) -> Launch {
    let env = around.inherited(crate::base::hooks::passes);
    Launch {
        argv: declared.argv.clone(),
        ..declared.filled(env.clone(), |it| expand(it, |name| env.get(name).cloned()))
    }
}
