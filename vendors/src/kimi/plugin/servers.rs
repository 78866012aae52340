//! The MCP servers in a manifest.

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::ROOT;
use crate::base::plugin::{
    Dialling, Effect, Launch, Notes, Remote, Shape, Surroundings, Transport, inside, shaped,
};

const SHAPES: [(&str, Shape); 5] = [
    ("transport", Shape::OneOf(&["stdio", "http", "sse"])),
    ("enabled deferred", Shape::Flag),
    ("startupTimeoutMs toolTimeoutMs", Shape::Count),
    ("enabledTools disabledTools", Shape::Texts),
    ("headers", Shape::TextMap),
];

pub(super) fn read(names: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if names.is_given() {
        notes.servers(names, Effect::Dropped, |_, server| {
            let is_on = server.get("enabled").flag() != Ok(false);
            Ok(Some(transport(server)?).filter(|_| is_on))
        });
    }
}

fn transport(server: &Field<'_>) -> Read<Transport> {
    shaped(server, &SHAPES)?;
    let is_remote = match server.get("transport").string() {
        Ok(kind) => kind != "stdio",
        Err(_) => server.get("url").is_given() && !server.get("command").is_given(),
    };
    if is_remote {
        let url = server
            .get("url")
            .string_that("a whole URL", |it| it.contains("://"));
        let mut remote = Remote::read(url?, server);
        remote.dialling = match server.get("transport").string().as_deref() {
            Ok("sse") => Dialling::Other,
            _ => Dialling::Http,
        };
        if let Ok(name) = server.get("bearerTokenEnvVar").string() {
            let value = format!("Bearer ${{{name}}}");
            (remote.headers_of_variables).insert("Authorization".into(), value);
        }
        return Ok(Transport::Remote(remote));
    }
    let is_within = |it: &str| it.starts_with("./") && inside(it.as_ref()).is_some();
    let is_a_command = |it: &str| is_within(it) || !it.contains('/');
    server
        .get("command")
        .string_that("a bare name, or a path that starts with ./", is_a_command)?;
    server
        .get("cwd")
        .optional(|it| it.string_that("a path that starts with ./", is_within))?;
    let hint = "it starts in the plugin's folder, so use a relative path";
    // A shell would find that one in its environment.
    let launch = Launch::read_with_dir(server)?;
    let known: &[_] = if launch.argv.iter().any(|it| it == "-c") {
        &[ROOT]
    } else {
        &[]
    };
    launch
        .refuse_roots(server, known, hint)
        .map(Transport::Stdio)
}

pub(super) fn launch(declared: &Launch, around: &Surroundings<'_>) -> Launch {
    let mut launch = declared.filled(around.inherited(crate::base::hooks::passes), str::to_owned);
    for (name, path) in [(ROOT, around.root), ("KIMI_CODE_HOME", around.config)] {
        launch
            .env
            .insert(name.into(), path.to_string_lossy().into());
    }
    launch.within(around.root)
}
