//! The step `call`.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rehearsal_agents::internal::check_local_url;
use rehearsal_fakehost::mcp::{Host, Tool};
use rehearsal_fakehost::{HostError, HostErrorKind};
use rehearsal_support::Error;
use rehearsal_support::error::setup;
use rehearsal_support::home::{Variables, texts};
use rehearsal_vendors::Layout;
use rehearsal_vendors::plugins::{
    Dialling, Launch, Plugin, Remote, Surroundings, Transport, reader_for,
};
use rehearsal_wire::yaml::read::nearest;
use serde_json::{Value, json};

use super::cell::{CaseRun, Done};
use super::place::Place;
use super::{Progress, Shared, Use};
use crate::file::{Allowed, Settings};

const LISTING_LIMIT: Duration = Duration::from_secs(10);

/// A server, as one agent would start or dial it for a case.
struct Start<'a> {
    agent: Layout,
    plugin: &'a Plugin,
    options: Vec<(String, String)>,
    /// The URL that takes a remote server's place.
    replaced_by: Option<&'a str>,
    allows_network: bool,
    limit: Duration,
}

impl Start<'_> {
    fn server(
        self,
        name: &str,
        place: &Place,
        shared: &Shared<'_>,
    ) -> Result<(Host, Vec<Tool>), Error> {
        let mut options = self.plugin.options.clone();
        options.extend(
            self.options
                .iter()
                .cloned()
                .map(|(key, it)| (key, Some(it))),
        );
        let session = &place.session;
        let around = Surroundings {
            root: &self.plugin.root,
            project: &session.cwd,
            data: &session.data,
            config: &session.config,
            session: &session.id,
            outer: &texts(&place.variables_of_plugin(shared)),
            given: &texts(&place.given),
            options: &options,
        };
        let fill = reader_for(self.agent, &self.plugin.root).launch;
        // A step is judged by what `violations` gives after it.
        let builder = Host::builder().timeout(self.limit).allow_violations();
        let opening = match &self.plugin.servers[name].transport {
            Transport::Stdio(declared) => {
                builder.spawn(self.command(name, fill(declared, &around), &session.cwd)?)
            }
            Transport::Remote(declared) => {
                let remote = declared.filled(fill, &around);
                let headers = remote.headers.iter();
                let builder = headers.fold(builder, |it, (name, value)| it.header(name, value));
                builder.connect(self.url(name, &remote)?)
            }
        };
        let broken = |why: HostError| setup(format!("the server {name} did not start: {why}"));
        let host = opening.fallible().block()?.map_err(broken)?;
        let tools = host.tools().fallible().block()?.map_err(broken)?;
        Ok((host, tools))
    }

    fn command(&self, name: &str, launch: Launch, workspace: &Path) -> Result<Command, Error> {
        if !self.allows_network && launch.downloads(&self.plugin.root) {
            let first = &launch.argv[0];
            return Err(setup(format!(
                "{first} would download the server {name}, which `allow: [network]` would allow"
            )));
        }
        let mut command = Command::new(&launch.argv[0]);
        command
            .args(&launch.argv[1..])
            .env_clear()
            .envs(&launch.env);
        command.current_dir(workspace.join(launch.dir.unwrap_or_default()));
        Ok(command)
    }

    fn url<'r>(&'r self, name: &str, remote: &'r Remote) -> Result<&'r str, Error> {
        let why = match self.replaced_by {
            Some(url) => return Ok(url),
            None if remote.dialling == Dialling::Other => "whose transport is not Streamable HTTP",
            None if self.allows_network || check_local_url(&remote.url).is_ok() => {
                return Ok(&remote.url);
            }
            None => "which only `allow: [network]` would dial",
        };
        Err(setup(format!(
            "{name} is a remote server, {why}; `servers` would replace it"
        )))
    }
}

fn violations(host: &Host, allowed: Allowed) -> Vec<String> {
    let broken = host
        .violations()
        .into_iter()
        .filter(|_| !allowed.violations);
    let text = |id, detail| {
        format!("the server broke a rule, which `allow: [violations]` would waive: {id}: {detail}")
    };
    broken.map(|it| text(it.id, it.detail)).collect()
}

/// Starts a server in a place of its own, to learn its tools. It calls none.
pub(crate) fn listed_tools(
    agent: Layout,
    plugin: &Plugin,
    server: &str,
) -> Result<Vec<Tool>, Error> {
    let (given, progress, settings) = (Variables::new(), Progress::default(), Settings::default());
    let (shared, mut place) = (Shared::new(&given, &progress)?, Place::new(Some(agent))?);
    place.set_variables(&shared, &settings, &plugin.root)?;
    place.furnish(&shared, &settings)?;
    place.prepare_step()?;
    let mut copy = shared.copies.take(&plugin.root)?;
    let start = Start {
        agent,
        plugin: &*copy.plugin(agent)?,
        options: Vec::new(),
        replaced_by: None,
        allows_network: false,
        limit: LISTING_LIMIT,
    };
    Ok(start.server(server, &place, &shared)?.1)
}

impl CaseRun<'_> {
    pub(super) fn call(&mut self, text: &str, arguments: &Value) -> Result<Done, Error> {
        let plugin = self.plugin()?;
        let (server, tool) = self.server_and_tool(&plugin, text)?;
        if !self.servers.contains_key(server) {
            let start = Start {
                agent: self.agent,
                plugin: &plugin,
                options: self.options(&plugin),
                replaced_by: self.replacements.url(server),
                allows_network: self.settings.allowed.network,
                limit: self.limit(),
            };
            let (host, tools) = start.server(server, &self.place, self.shared)?;
            let names = Vec::from_iter(tools.into_iter().map(|it| it.name));
            self.told
                .seen
                .tools
                .extend(names.iter().map(|it| format!("{server}/{it}")));
            self.servers.insert(server.into(), (host, names));
        }
        let (host, names) = self.servers.get_mut(server).expect("it has been started");
        // An earlier call may have added tools.
        if !names.iter().any(|it| it == tool) {
            *names = host
                .tools()
                .fallible()
                .block()?
                .into_iter()
                .flatten()
                .map(|it| it.name)
                .collect();
        }
        if !names.iter().any(|it| it == tool) {
            let near = nearest(tool, names.iter().map(|it| &**it));
            return Err(setup(format!(
                "the server {server} has no tool {tool:?}; its tools are {names:?}{near}"
            )));
        }
        let (text, structured, error) =
            match host.call_tool(tool, arguments.clone()).fallible().block()? {
                Ok(result) if result.is_error && result.text.is_empty() => {
                    (result.text, result.structured, Some("isError".into()))
                }
                Ok(result) => (
                    result.text.clone(),
                    result.structured,
                    result.is_error.then_some(result.text),
                ),
                Err(refusal) if refusal.kind == HostErrorKind::Plugin => {
                    (String::new(), Value::Null, Some(refusal.message))
                }
                Err(fault) => return Err(setup(format!("the call of {tool} failed: {fault}"))),
            };
        self.told
            .seen
            .uses
            .push(Use::Named("mcp_tool", format!("{server}/{tool}")));
        let faults = violations(host, self.settings.allowed);
        let stderr = host.stderr();
        let last = Vec::from_iter(stderr.lines().rev().take(15))
            .into_iter()
            .rev();
        let done = Done {
            record: json!({"with": arguments, "text": text, "structured": structured, "error": error}),
            faults,
            evidence: Vec::from_iter(last.map(|it| format!("stderr: {it}"))).join("\n"),
            ..Done::default()
        };
        Ok(done.unless(
            |it| it.has("error"),
            error.map(|why| format!("the call ended in an error: {why}")),
        ))
    }

    /// At the end of a case, each server has to be answering still.
    pub(super) fn judge_servers(&self) -> Result<(), Error> {
        let (allowed, mut faults) = (self.settings.allowed, Vec::new());
        for (name, (host, _)) in &self.servers {
            let lost = host
                .tools()
                .fallible()
                .block()?
                .err()
                .filter(|_| !allowed.load_failures);
            faults.extend(lost.map(|why| format!("the server {name} has stopped answering, which `allow: [load_failures]` would waive: {why}")));
            faults.extend(violations(host, allowed));
        }
        faults
            .is_empty()
            .then_some(())
            .ok_or_else(|| setup(faults.join("\n")))
    }

    fn server_and_tool<'t>(
        &self,
        plugin: &'t Plugin,
        text: &'t str,
    ) -> Result<(&'t str, &'t str), Error> {
        let names = Vec::from_iter(plugin.servers.keys());
        match (text.split_once('/'), &names[..]) {
            (Some((server, tool)), _) if plugin.servers.contains_key(server) => Ok((server, tool)),
            (_, [only]) => Ok((only, text)),
            (_, []) => Err(setup(format!(
                "the plugin has no MCP server for {}; leave that out of the case's `agents`",
                self.agent
            ))),
            _ => Err(setup(format!(
                "write it as SERVER/TOOL, where the servers are {names:?}"
            ))),
        }
    }
}
