//! The MCP servers of a plugin.

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::ROOT;
use crate::base::plugin::{Effect, Launch, Notes, Part, Surroundings, Syntax, Transport, members};

pub(super) const FILE: &str = ".mcp.json";

/// `declared` is the manifest's field, which holds either paths or servers.
pub(super) fn read(declared: &Field<'_>, notes: &mut Notes<'_, '_>) {
    let is_inline = members(declared)
        .iter()
        .any(|it| !["paths", "exclusive"].contains(&it.0));
    let files = if is_inline {
        vec![FILE.into()]
    } else {
        super::paths(declared, FILE, notes)
    };
    for file in files {
        if let Some(source) =
            notes
                .folder
                .object(Part::Servers, Effect::Unread, &file, Syntax::Json)
        {
            let mut notes = notes.folder.notes(Part::Servers, &source);
            if let Some(names) = notes.keep(Effect::Unread, source.top().get("mcpServers").object())
            {
                of_object(&names, &mut notes);
            }
        }
    }
    if is_inline {
        of_object(declared, notes);
    }
}

fn of_object(names: &Field<'_>, notes: &mut Notes<'_, '_>) {
    notes.servers(names, Effect::Unread, |_, it| transport(it).map(Some));
    for (name, server) in members(names) {
        let launch = Launch::read_with_dir(&server).unwrap_or_default();
        let sound = launch.refuse_roots(&server, &[ROOT], "use ${PLUGIN_ROOT}");
        if notes
            .of(Part::Servers)
            .keep(Effect::Dropped, sound)
            .is_none()
        {
            notes.folder.plugin.servers.remove(name);
        }
    }
}

fn transport(server: &Field<'_>) -> Read<Transport> {
    if server.get("url").is_given() && !server.get("command").is_given() {
        return server.fail("has a url, but a plugin's server has to be a command");
    }
    Launch::read_with_dir(server).map(Transport::Stdio)
}

pub(super) fn launch(declared: &Launch, around: &Surroundings<'_>) -> Launch {
    let (root, mut env) = (
        around.root.to_string_lossy(),
        around.inherited(crate::base::hooks::passes),
    );
    env.insert(ROOT.into(), root.to_string());
    declared.filled(env, |it| it.replace("${PLUGIN_ROOT}", &root))
}
