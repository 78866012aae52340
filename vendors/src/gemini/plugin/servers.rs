//! The MCP servers of an extension.

use rehearsal_wire::manifest::{Field, Read};

use super::{ROOT, with_slashes};
use crate::base::plugin::{
    Dialling, Effect, Launch, Notes, Part, Remote, Surroundings, Transport, expand_bare, members,
    scalar, words,
};

/// A server does not inherit a variable whose name has one of these in it.
const SECRETS: &str = "TOKEN SECRET PASSWORD PASSWD KEY AUTH CREDENTIAL CREDS PRIVATE CERT";
/// An extension may not set these, which make an interpreter load other code.
const LOADERS: &str = "NODE_OPTIONS NODE_PATH PYTHONPATH PYTHONSTARTUP RUBYOPT RUBYLIB PERL5OPT \
    PERL5LIB LD_PRELOAD LD_LIBRARY_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH BASH_ENV ENV \
    JAVA_TOOL_OPTIONS CLASSPATH";

fn is_a_loader(name: &str) -> bool {
    LOADERS
        .split_whitespace()
        .any(|it| it.eq_ignore_ascii_case(name))
}

pub(super) fn read(names: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if names.value.is_some_and(|it| !it.is_null()) {
        notes.servers(names, Effect::Dropped, |_, it| transport(it).map(Some));
    }
    for (_, server) in members(names) {
        for (_, field) in members(&server.get("env"))
            .iter()
            .filter(|it| is_a_loader(it.0))
        {
            (notes.of(Part::Servers)).add(Effect::Advice, field, "is never passed to a server");
        }
    }
}

fn transport(server: &Field<'_>) -> Read<Transport> {
    let mut urls = ["httpUrl", "url"].into_iter().map(|key| server.get(key));
    if let Some(url) = urls.find(|it| words(it).is_ok()) {
        let is_whole = |it: &str| it.contains("://") || it.contains('$');
        let mut remote = Remote::read(url.string_that("a whole URL", is_whole)?, server);
        if words(&server.get("httpUrl")).is_ok() {
            remote.dialling = Dialling::Http;
        } else if !server.get("type").is_given() {
            remote.dialling = Dialling::HttpOrSse;
        }
        return Ok(Transport::Remote(remote));
    } else if let Ok(address) = scalar(&server.get("tcp")) {
        return Ok(Transport::Remote(Remote {
            dialling: Dialling::Other,
            ..Remote::read(address, server)
        }));
    }
    let launch = Launch {
        argv: [
            vec![words(&server.get("command"))?],
            server.get("args").each(scalar)?,
        ]
        .concat(),
        env: server.get("env").members(scalar)?,
        dir: server.get("cwd").nullable(Field::string)?.map(Into::into),
        ..Launch::default()
    };
    launch
        .refuse_roots(server, &[ROOT], "use ${extensionPath}")
        .map(Transport::Stdio)
}

pub(super) fn launch(declared: &Launch, around: &Surroundings<'_>) -> Launch {
    let mut env = around.inherited(|name| {
        let is_secret = SECRETS
            .split(' ')
            .any(|it| name.to_uppercase().contains(it));
        crate::base::hooks::passes(name) && !is_secret
    });
    env.insert("GEMINI_CLI".into(), "1".into());
    let mut all = around.inherited(crate::base::hooks::passes);
    // A setting is a variable, which a server gets even if it is named like a secret.
    let settings =
        (around.options.iter()).filter_map(|(name, it)| Some((name.clone(), it.clone()?)));
    env.extend(settings.clone());
    all.extend(settings);
    let value_of = |name: &str| match name {
        ROOT => Some(around.root.to_string_lossy().into()),
        "workspacePath" => Some(around.project.to_string_lossy().into()),
        _ => all.get(name).cloned(),
    };
    let mut declared = declared.clone();
    declared.env.retain(|name, _| !is_a_loader(name));
    declared.filled(env, |it| expand_bare(&with_slashes(it), value_of))
}
