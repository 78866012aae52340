//! Pointing a plugin's remote MCP server at a fake, or at a server on this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rehearsal_fakeplugin::{FakePlugin, Record, internal};
use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use rehearsal_vendors::config::Config;
use rehearsal_vendors::declared::{Entry, URL_KEYS, each_entry, has_standard_servers};
use rehearsal_vendors::plugins::{self, Transport};
use rehearsal_vendors::{Layout, rules};

use super::exchange::Exchange;
use super::proxy::address_in;
use super::recorder::{ToolList, Unloaded};
use super::servers::is_loopback;
use super::{LaunchConfig, config};

/// What takes a remote server's place.
#[derive(Clone)]
pub(super) enum Replacement {
    Fake(FakePlugin),
    Url(String),
}

/// A server that a fake has replaced, so that what the agent says to it is known.
pub(super) struct Faked {
    pub(super) name: String,
    /// What the fake has recorded since the session began.
    records: Box<dyn Fn() -> Vec<Record> + Send + Sync>,
}

/// Says why `url` cannot take a server's place. The text leaves it out, since it may hold a secret.
pub fn check_local_url(url: &str) -> Result<(), &'static str> {
    let is_http = url.starts_with("http://") || url.starts_with("https://");
    match address_in(url).filter(|_| is_http) {
        Some((host, _)) if is_loopback(&host) => Ok(()),
        Some(_) => Err("the URL has to be on loopback, such as http://127.0.0.1:8080/mcp"),
        None => Err("it is no whole URL, such as http://127.0.0.1:8080/mcp"),
    }
}

impl Replacement {
    fn url(&self) -> Result<&str, &'static str> {
        match self {
            Self::Url(url) => check_local_url(url).map(|()| &**url),
            Self::Fake(fake) => internal::url(fake)
                .ok_or("the fake is on stdio, and has to be a `FakePlugin::mcp_over_http()`"),
        }
    }
}

/// Changes the agent's copies of the configs that declare these servers.
pub(super) fn apply(
    launch: &mut LaunchConfig,
    wanted: &BTreeMap<String, Replacement>,
) -> Result<(), Error> {
    let mut declared = BTreeMap::<String, BTreeSet<_>>::new();
    let layout = launch.spec.layout().filter(|_| !wanted.is_empty());
    for (layout, given) in layout
        .iter()
        .flat_map(|it| std::iter::repeat(*it).zip(&launch.plugins))
    {
        // An install may have converted it, and set-up may have changed it.
        let root = &given.declared.root;
        for (name, server) in plugins::read(layout, root)?.servers {
            if let Transport::Remote(_) = server.transport {
                let file = (
                    root.join(&server.place.file),
                    has_standard_servers(rules(layout), root, &server.place.file),
                );
                declared.entry(name).or_default().insert(file);
            }
        }
    }
    for (name, replacement) in wanted {
        let (Some(layout), Some(files)) = (layout, declared.get(name)) else {
            let known = Vec::from_iter(declared.keys());
            return Err(setup(format!(
                "no plugin has the remote MCP server {name:?}; their remote servers are {known:?}"
            )));
        };
        // An agent that reads no plugin's config has been given a copy of its values.
        let own = launch
            .spec
            .configs
            .user
            .iter()
            .filter(|_| launch.owns(&launch.config));
        let copies = own
            .flat_map(|it| config::find(&launch.config, it))
            .filter(|it| it.is_file());
        let action = || format!("cannot replace the MCP server {name:?}");
        let change = Change {
            layout,
            name,
            url: replacement.url().context(action)?,
            is_a_fake: matches!(replacement, Replacement::Fake(_)),
        };
        for (path, is_standard) in files {
            if !launch.owns(path) || !change.make(path, *is_standard).context(action)? {
                return Err(setup(format!(
                    "{}: {} cannot be changed",
                    action(),
                    path.display()
                )));
            }
        }
        for path in copies.filter(|it| launch.owns(it) && Config::read(it).is_ok()) {
            change.make(&path, false).context(action)?;
        }
        launch.replaced.insert(name.clone());
        if let Replacement::Fake(fake) = replacement {
            let (name, records) = (name.clone(), Box::new(internal::records_from_now(fake)));
            launch.faked.push(Faked { name, records });
        }
    }
    Ok(())
}

struct Change<'a> {
    layout: Layout,
    name: &'a str,
    url: &'a str,
    is_a_fake: bool,
}

impl Change<'_> {
    /// Says whether the file has the server. Its headers and other settings stay.
    fn make(&self, path: &Path, is_standard: bool) -> Result<bool, Error> {
        let Some(mut config) = Config::read(path)? else {
            return Ok(false);
        };
        let mut has_it = false;
        each_entry(rules(self.layout), path, &mut config.value, |entry| {
            let Entry::RemoteServer(name, server) = entry else {
                return;
            };
            if name != self.name {
                return;
            }
            has_it = true;
            for key in URL_KEYS {
                server
                    .get_mut(key)
                    .into_iter()
                    .for_each(|url| *url = self.url.into());
            }
            // The fake has none of the older transports.
            if self.is_a_fake && matches!(server["type"].as_str(), Some("sse" | "ws")) {
                server["type"] = if is_standard {
                    "streamable-http"
                } else {
                    "http"
                }
                .into();
            }
        });
        if has_it {
            config::write(path, config)?;
        }
        Ok(has_it)
    }
}

impl Faked {
    /// What has passed, and the last request that the fake refused.
    fn exchange(&self) -> (Exchange, Option<Record>) {
        let (mut exchange, mut refused) = (Exchange::default(), None);
        for record in (self.records)() {
            match &record {
                Record::Received { message, .. } => {
                    exchange.passed(0, format!("{message}\n").as_bytes())
                }
                Record::Sent { message, .. } => {
                    exchange.passed(1, format!("{message}\n").as_bytes())
                }
                // Any other 400 or 404 may be part of a probe.
                Record::Http {
                    method,
                    status: 401 | 403,
                    ..
                } if method == "POST" => refused = Some(record),
                _ => {}
            }
        }
        (exchange, refused)
    }

    /// What is amiss, unless the agent has been given an answer.
    pub(super) fn unloaded(&self) -> Option<Unloaded> {
        let head = format!("the MCP server {:?} did not load", self.name);
        let (exchange, refused) = self.exchange();
        Some(match (exchange.refusal, refused) {
            (Some(error), _) => {
                Unloaded::Failed(format!("{head}: its fake answered tools/list with {error}"))
            }
            _ if exchange.has_answered => return None,
            (_, Some(request)) => {
                Unloaded::Failed(format!("{head}: its fake refused the agent: {request}"))
            }
            _ => Unloaded::Yet(format!("{head}: the agent has had no answer from its fake")),
        })
    }

    /// It is not known when they were listed, so none that the model was not offered is blamed.
    pub(super) fn tools(&self) -> Option<ToolList> {
        let (exchange, _) = self.exchange();
        exchange.has_answered.then_some(ToolList {
            tools: exchange.tools,
            requests: usize::MAX,
        })
    }
}
