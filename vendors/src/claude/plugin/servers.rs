//! The MCP servers of a plugin or a project.

use rehearsal_wire::manifest::{Field, Read};
use rehearsal_wire::shell::expand;

use super::super::hooks::{OPTION, option_variable, session_variables};
use crate::base::hooks::{Session, passes};
use crate::base::plugin::{
    Effect, Folder, Launch, Notes, Part, Remote, Surroundings, Syntax, Transport, members,
};

/// Where the servers are, besides those that a manifest adds.
pub const SERVERS_FILE: &str = ".mcp.json";

/// Reads a file of servers, with or without the outer `mcpServers`.
pub(super) fn of_file(folder: &mut Folder<'_>, file: &str) {
    let Some(source) = folder.object(Part::Servers, Effect::Unread, file, Syntax::Json) else {
        return;
    };
    let (top, mut notes) = (source.top(), folder.notes(Part::Servers, &source));
    let inner = top.get("mcpServers").optional(Field::object);
    let holds_servers = |key: &Field<'_>| {
        members(key)
            .iter()
            .any(|it| it.1.object().is_ok() && !["env", "headers"].contains(&it.0))
    };
    if let (Ok(None), true) = (&inner, holds_servers(&top.get("servers"))) {
        notes.add(
            Effect::Unread,
            &top.get("servers"),
            "has to be `mcpServers`",
        );
    } else if let Some(inner) = notes.keep(Effect::Unread, inner) {
        of_names(&inner.unwrap_or(top), &mut notes);
    }
}

pub(super) fn of_names(names: &Field<'_>, notes: &mut Notes<'_, '_>) {
    for (name, field) in members(names).into_iter().filter(|it| it.0 != "$schema") {
        if let Some(transport) = notes.keep(Effect::Dropped, transport(&field)) {
            notes.serves(&field, name, transport);
        }
    }
}

fn transport(field: &Field<'_>) -> Read<Transport> {
    let [kind, url, command] = ["type", "url", "command"].map(|key| field.get(key));
    field.object()?;
    let kinds = ["stdio", "http", "streamable-http", "sse", "ws"];
    match kind.optional(|kind| kind.one_of(&kinds))? {
        Some(kind) if kind != "stdio" => {
            // An empty one is a place that its user is to fill in.
            let is_one = |it: &str| it.is_empty() || it.contains("://") || it.contains("${");
            url.string_that("a whole URL", is_one)
                .map(|url| Transport::Remote(Remote::read(url, field)))
        }
        None if url.is_given() && !command.is_given() => {
            kind.must_be(r#""http", "sse" or "ws" for a server with a url"#)
        }
        _ => Launch::read(field).map(Transport::Stdio),
    }
}

/// Finds the placeholders of options that the plugin does not have.
pub(super) fn check_options(folder: &mut Folder<'_>) {
    for server in folder.plugin.servers.clone().into_values() {
        let texts = match server.transport {
            Transport::Stdio(it) => it.argv.into_iter().chain(it.env.into_values()).collect(),
            Transport::Remote(it) => vec![it.url],
        };
        expand(&texts.join(" "), |name| {
            let key = name.strip_prefix(OPTION)?;
            if !folder.plugin.options.contains_key(key) {
                let cause = format!("uses ${{{name}}}, but `userConfig` has no {key}");
                folder.add(Part::Servers, Effect::Dropped, server.place.clone(), cause);
            }
            None
        });
    }
}

pub(super) fn launch(declared: &Launch, around: &Surroundings<'_>) -> Launch {
    let session = Session {
        id: around.session.into(),
        cwd: around.project.into(),
        config: around.config.into(),
        data: around.data.into(),
        root: (around.root != around.project).then(|| around.root.into()),
        ..Session::default()
    };
    let mut env = around.inherited(passes);
    let own = session_variables(&session).into_iter();
    env.extend(own.map(|(name, it)| (name, it.to_string_lossy().into())));
    env.extend(around.given.clone());
    let value_of = |name: &str| match name.strip_prefix(OPTION) {
        Some(key) => {
            (env.get(&option_variable(key)).cloned()).or_else(|| around.options.get(key)?.clone())
        }
        None => env.get(name).cloned(),
    };
    declared.filled(env.clone(), |text| expand(text, value_of))
}
