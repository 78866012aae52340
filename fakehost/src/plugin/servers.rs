//! Starting or dialling the MCP servers that a plugin or a project declares, as its agent would.

use std::fs;
use std::path::Path;
use std::process::Command;

use rehearsal_support::child::Program;
use rehearsal_support::error::{Context, or_panic};
use rehearsal_support::executable::on_path;
use rehearsal_support::home::texts;
use rehearsal_support::{Scratch, random_uuid};
use rehearsal_vendors::plugins::{
    Dialling, Effect, Launch, Part, Problem, Remote, Surroundings, Transport,
};
use rehearsal_wire::shell::expand;

use super::{Found, record, tools};
use crate::base::Run;
use crate::mcp::{self, Endpoint, Headers, Tool};

/// Programs that only run what they are given. A machine that lacks one says nothing of the plugin.
const RUNTIMES: &str = "bun bunx cargo deno docker dotnet go java node npm npx php pipx pnpm podman \
    pwsh python python3 ruby tsx uv uvx yarn";

/// `is_again` says that another agent has had its turn with this plugin.
pub(super) async fn check(run: &Run, found: &Found, is_again: bool) {
    let Found { reader, plugin, .. } = found;
    let scratch = Scratch::new("check");
    let [config, data, empty] = ["config", "data", "project"].map(|it| scratch.path().join(it));
    let made = [&config, &data, &empty]
        .into_iter()
        .try_for_each(fs::create_dir);
    or_panic(made.context(|| format!("cannot write in {}", scratch.path().display())));
    let project = if plugin.is_project {
        &plugin.root
    } else {
        &empty
    };
    let mut options = plugin.options.clone();
    for (key, value) in &run.terms.options {
        (options.entry(key.clone())).and_modify(|it| *it = Some(value.clone()));
    }
    let around = Surroundings {
        root: &plugin.root,
        project,
        data: &data,
        config: &config,
        session: &or_panic(random_uuid()),
        outer: &texts(&run.program(&Command::new(""), |_| true).env),
        given: &texts(&run.terms.env),
        options: &options,
    };
    for (name, server) in &plugin.servers {
        let note = |effect, cause| {
            record(
                run,
                reader,
                &Problem::new(Part::Servers, effect, &server.place, cause),
            )
        };
        let subject = if is_again {
            &format!("{name} for {}", reader.id)
        } else {
            name
        };
        let its_run = run.about(subject);
        let judge = |listed: Option<Vec<Tool>>| {
            if let Some(listed) = listed {
                tools::judge(&its_run, Some((found, name)), &listed);
            }
        };
        let declared = match &server.transport {
            Transport::Stdio(declared) => declared,
            Transport::Remote(declared) => {
                match endpoint(run, &declared.filled(reader.launch, &around)) {
                    Ok(it) => judge(mcp::check::url(&its_run, it, excuses(declared)).await),
                    Err(why) => note(Effect::Unchecked, format!("is a remote server, {why}")),
                }
                continue;
            }
        };
        let launch = (reader.launch)(declared, &around);
        let own = declared.env.keys().filter_map(|name| launch.env.get(name));
        for variable in unset(launch.argv.iter().chain(own)) {
            note(
                Effect::Advice,
                format!("uses ${{{variable}}}, which is not set here"),
            );
        }
        let (program, first) = (program(&launch, project), &launch.argv[0]);
        let path = launch.env.get("PATH").cloned().unwrap_or_default();
        if !run.terms.allows_network && launch.downloads(&plugin.root) {
            let cause = format!(
                "has {first} download the server, which `allow_network` or `--allow-network` would allow"
            );
            note(Effect::Unchecked, cause);
        } else if RUNTIMES.split_whitespace().any(|it| it == first)
            && on_path(first.as_ref(), path.as_ref(), project)
                .next()
                .is_none()
        {
            note(
                Effect::Advice,
                format!("was not started: {first} is not on PATH here"),
            );
            let files = launch
                .argv
                .iter()
                .flat_map(|it| Path::new(it).strip_prefix(&plugin.root));
            if let Some(file) = files.take(1).find(|it| !plugin.root.join(it).exists()) {
                note(
                    Effect::Dropped,
                    format!("cannot run: {} does not exist", file.display()),
                );
            }
        } else {
            judge(mcp::check::program(&its_run, &program).await);
        }
    }
}

/// The error says why the server is not dialled.
fn endpoint(run: &Run, remote: &Remote) -> Result<Endpoint, String> {
    if remote.dialling == Dialling::Other {
        return Err("and its transport is not Streamable HTTP".into());
    } else if !run.terms.allows_network {
        return Err("which `allow_network` or `--allow-network` would dial".into());
    } else if let Some(variable) = unset(remote.headers.values().chain([&remote.url])).first() {
        return Err(format!(
            "and needs ${{{variable}}}, which has no value here"
        ));
    }
    let mut headers = Headers::default();
    (remote.headers.iter()).for_each(|(name, value)| headers.set(name, value));
    Endpoint::new(&remote.url, headers).map_err(|why| format!("and {why}"))
}

/// The statuses at which an agent has a way on, and the check has none.
fn excuses(remote: &Remote) -> &'static [(u16, &'static str)] {
    const SSE: &str = "it may speak only HTTP+SSE, which is not checked";
    const ALL: &[(u16, &str)] = &[(401, "it wants its user to log in"), (404, SSE), (405, SSE)];
    match remote.dialling {
        Dialling::HttpOrSse => ALL,
        _ => &ALL[..1],
    }
}

/// The placeholders in filled texts, which had no value and no default.
fn unset<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    let (mut names, is_in_a_name) = (Vec::new(), |c: char| {
        c.is_ascii_alphanumeric() || "_.".contains(c)
    });
    for text in texts {
        expand(text, |name| {
            names.extend(name.chars().all(is_in_a_name).then(|| name.to_owned()));
            None
        });
    }
    names
}

fn program(launch: &Launch, project: &Path) -> Program {
    Program {
        path: (&launch.argv[0]).into(),
        argv: launch.argv.iter().map(Into::into).collect(),
        env: launch
            .env
            .iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        dir: Some(
            launch
                .dir
                .as_ref()
                .map_or(project.into(), |dir| project.join(dir)),
        ),
        confinement: None,
    }
}
