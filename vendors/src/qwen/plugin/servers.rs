//! The MCP servers of an extension.

use rehearsal_wire::manifest::{Field, Read};

use super::{ROOTS, with_slashes};
use crate::base::plugin::{
    Dialling, Effect, Launch, Notes, Remote, Surroundings, Transport, expand_bare, words,
};
use crate::standard::{self, plugin::Client};

/// How it takes a plugin in the layout of Agent Plugins.
pub(super) const CLIENT: Client = Client {
    versions: &["1.0.0"],
    transports: &["stdio", "streamable-http"],
    confines_servers: true,
};

pub(super) fn read(names: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if names.value.is_some_and(|it| !it.is_null()) {
        notes.servers(names, Effect::Dropped, |_, it| transport(it).map(Some));
    }
}

fn transport(server: &Field<'_>) -> Read<Transport> {
    for (key, dialling) in [("httpUrl", Dialling::Http), ("url", Dialling::Other)] {
        if let Ok(url) = words(&server.get(key)) {
            let remote = Remote::read(url, server);
            return Ok(Transport::Remote(Remote { dialling, ..remote }));
        }
    }
    let launch = Launch::read_with_dir(server)?;
    launch
        .refuse_roots(server, &ROOTS, "use ${extensionPath}")
        .map(Transport::Stdio)
}

pub(super) fn launch(declared: &Launch, around: &Surroundings<'_>) -> Launch {
    let env = around.inherited(crate::base::hooks::passes);
    if standard::plugin::is_one(around.root) {
        return standard::servers::launch(declared, around, env);
    }
    let value_of = |name: &str| match name {
        _ if ROOTS.contains(&name) => Some(around.root.to_string_lossy().into()),
        "workspacePath" => Some(around.project.to_string_lossy().into()),
        _ => env
            .get(name)
            .cloned()
            .or(around.options.get(name).cloned().flatten()),
    };
    declared.filled(env.clone(), |it| expand_bare(&with_slashes(it), value_of))
}
