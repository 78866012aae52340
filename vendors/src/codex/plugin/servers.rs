//! The MCP servers of a plugin.

use rehearsal_wire::manifest::{Field, Read};

use super::manifest;
use crate::base::plugin::{
    Effect, Launch, Notes, Part, Remote, Shape, Surroundings, Syntax, Transport, items,
    one_or_more, shaped_or_null,
};
use crate::standard;

pub(super) const FILE: &str = ".mcp.json";

/// All that a server inherits, unless its `env_vars` asks for more.
const PASSED: &str = "HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ";
const SHAPES: [(&str, Shape); 3] = [
    ("enabled required", Shape::Flag),
    ("startup_timeout_sec tool_timeout_sec", Shape::Number),
    ("enabled_tools disabled_tools", Shape::Texts),
];

/// `declared` is the manifest's field, which takes the place of the usual file.
pub(super) fn read(declared: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if declared.object().is_ok() {
        return whole(declared, notes);
    }
    let files = if items(declared).is_ok() {
        notes.ignored(Effect::Dropped, declared, FILE);
        vec![FILE.into()]
    } else {
        manifest::paths(declared, FILE, notes)
    };
    for file in files {
        let folder = &mut *notes.folder;
        if let Some(source) = folder.object(Part::Servers, Effect::Unread, &file, Syntax::Json) {
            whole(&source.top(), &mut folder.notes(Part::Servers, &source));
        }
    }
}

fn whole(top: &Field<'_>, notes: &mut Notes<'_, '_>) {
    let names = top.get("mcpServers").object().unwrap_or(top.clone());
    notes.servers(&names, Effect::Dropped, transport);
}

fn transport(name: &str, server: &Field<'_>) -> Read<Option<Transport>> {
    shaped_or_null(server, &SHAPES)?;
    let url = server.get("url");
    if server.get("enabled").flag() == Ok(false) {
        return Ok(None);
    } else if name.contains(' ') {
        return server.fail("needs a name without spaces");
    } else if url.is_given() && server.get("command").is_given() {
        return url.fail("cannot stand beside `command`");
    } else if url.is_given() {
        return Ok(Some(Transport::Remote(remote(url.string()?, server))));
    }
    let hint = r#"give the server "cwd": "." and a relative path"#;
    let mut launch = Launch::read_with_dir(server)?.refuse_roots(server, &[], hint)?;
    let name = |it: &Field<'_>| it.string().or(it.get("name").string()).ok();
    launch
        .asks_for
        .extend(one_or_more(&server.get("env_vars")).iter().filter_map(name));
    Ok(Some(Transport::Stdio(launch)))
}

fn remote(url: String, server: &Field<'_>) -> Remote {
    let placeholder = |it: &Field<'_>| it.string().map(|name| format!("${{{name}}}"));
    let mut remote = Remote {
        headers: (server.get("http_headers").members(Field::string)).unwrap_or_default(),
        headers_of_variables: (server.get("env_http_headers").members(placeholder))
            .unwrap_or_default(),
        ..Remote::read(url, server)
    };
    let token = placeholder(&server.get("bearer_token_env_var"));
    let authorization = token.map(|it| ("Authorization".into(), format!("Bearer {it}")));
    remote.headers_of_variables.extend(authorization);
    remote
}

pub(super) fn launch(declared: &Launch, around: &Surroundings<'_>) -> Launch {
    let mut env = around.inherited(|name| PASSED.split(' ').any(|it| it == name));
    if standard::plugin::is_one(around.root) {
        return standard::servers::launch(declared, around, env);
    }
    let more = around.inherited(crate::base::hooks::passes).into_iter();
    env.extend(more.filter(|it| declared.asks_for.contains(&it.0)));
    Launch {
        dir: declared.dir.as_ref().map(|it| around.root.join(it)),
        ..declared.filled(env, str::to_owned)
    }
}
