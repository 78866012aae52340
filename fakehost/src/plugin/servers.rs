//! The MCP servers that a plugin or a project declares.

use std::collections::BTreeMap;
use std::path::Path;

use rehearsal_vendors::claude::{self, Plugin, SERVERS_FILE, Server};
use rehearsal_wire::manifest::ManifestError;
use rehearsal_wire::shell;

use super::rules::SERVERS;
use super::{SessionEnv, session_env};
use crate::base::{Run, read_file};
use crate::mcp;

/// Checks the servers of the file that the user named, or else of the `.mcp.json` in `folder`.
pub(crate) async fn check_servers(run: &Run, folder: &Path) {
    let file = run
        .terms
        .file
        .as_deref()
        .map_or(folder.join(SERVERS_FILE), Into::into);
    let name = file.file_name().unwrap_or_default().display();
    let explain = |error| format!("{name}{}", ManifestError { file: "", ..error });
    let bytes = read_file(&file);
    let bytes = bytes.map_err(|cause| format!("{name}: the file cannot be read: {cause}"));
    let declared = bytes.and_then(|bytes| claude::servers(&bytes).map_err(explain));
    let declared = match declared {
        Ok(declared) if declared.is_empty() => Err(format!("{name} declares no server")),
        declared => declared,
    };
    run.judge(&SERVERS, declared.as_ref().map(drop).map_err(Clone::clone));
    let mut servers = BTreeMap::new();
    for (name, server) in declared.unwrap_or_default() {
        match server {
            Ok(server) => drop(servers.insert(name, server)),
            Err(error) => run.fail(&SERVERS, explain(error)),
        }
    }
    let (_scratch, session_env) = session_env(run, folder, &Plugin::default(), Some(folder));
    launch(run, &session_env, &servers).await;
}

pub(super) async fn launch(
    run: &Run,
    session_env: &SessionEnv,
    servers: &BTreeMap<String, Server>,
) {
    for (name, server) in servers {
        let Server::Stdio { command, args, env } = server else {
            let why = "it is remote, and only servers on stdio are checked";
            run.about(name).skip(&SERVERS, why);
            continue;
        };
        let expand = |text: &String| {
            let expanded = shell::expand(text, |variable| session_env.value_of(variable));
            // What is still a placeholder had no value and no default.
            shell::expand(&expanded, |variable| {
                let is_a_name = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
                if variable.chars().all(is_a_name) && text.contains(&format!("${{{variable}}}")) {
                    let evidence = format!("{name} uses ${{{variable}}}, which is not set here");
                    run.warn(&SERVERS, evidence);
                }
                None
            });
            expanded
        };
        let mut program = session_env.program([command].into_iter().chain(args).map(expand));
        for (key, value) in env {
            program.env.insert(key.into(), expand(value).into());
        }
        mcp::check::program(&run.about(name), &program).await;
    }
}
