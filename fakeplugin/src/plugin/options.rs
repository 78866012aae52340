//! The list of dialects, and the settings that only one of them has.

use std::sync::Arc;

use rehearsal_wire::mcp::Era;

use super::FakePluginBuilder;
use crate::engine::dialect::Dialect;
use crate::engine::script::Script;
use crate::process::Process;
use crate::transport::stdio;
use crate::{Protocol, byob, mcp, synaps};

/// The settings of each protocol.
#[derive(Clone, Default)]
pub(super) struct Options {
    pub(super) mcp: mcp::Options,
    pub(super) synaps: synaps::Options,
    /// What a host over HTTP has to show.
    pub(super) token: Option<String>,
}

impl Options {
    /// `None` for a protocol that is not on stdio.
    pub(super) fn dialect(&self, protocol: Protocol) -> Option<Box<dyn Dialect>> {
        Some(match protocol {
            Protocol::Mcp => Box::new(mcp::Server::new(self.mcp.clone())),
            Protocol::Synaps => Box::new(synaps::Extension::new(self.synaps.clone())),
            Protocol::Byob => Box::<byob::Backend>::default(),
            Protocol::Lip => return None,
        })
    }

    /// Is the plugin of `script` in `process`, until that ends.
    pub(super) fn run(
        &self,
        script: Arc<Script>,
        process: Process,
    ) -> impl Future<Output = ()> + use<> {
        let dialect = self.dialect(script.binding.protocol());
        stdio::run(
            script,
            dialect.expect("the builder refuses the others"),
            process,
        )
    }
}

impl FakePluginBuilder {
    /// MCP: the revisions that it speaks.
    pub fn era(self, era: Era) -> Self {
        self.mcp_option("era", |options| options.era = era)
    }

    /// MCP: offers a text resource.
    pub fn resource(self, uri: impl Into<String>, text: impl Into<String>) -> Self {
        self.mcp_option("resource", |options| {
            options.resources.push((uri.into(), text.into()))
        })
    }

    /// MCP: offers a prompt of one user message. Each `{name}` in `text` is a required argument.
    pub fn prompt(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.mcp_option("prompt", |options| {
            options.prompts.push((name.into(), text.into()))
        })
    }

    /// MCP: gives each list in pages of this many.
    pub fn page_size(self, size: usize) -> Self {
        self.option(Protocol::Mcp, "page_size", |options| {
            options.mcp.page_size = Some(size);
            (size == 0).then_some("a page needs at least one item")
        })
    }

    /// Synaps: offers a provider with these models, which stream and take tools. It answers
    /// `fake reply`, unless an answer is aimed at `provider.complete` or `provider.stream`.
    pub fn provider(
        self,
        id: impl Into<String>,
        models: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let models = Vec::from_iter(models.into_iter().map(Into::into));
        let objection = models.is_empty().then_some("a provider needs a model");
        self.option(Protocol::Synaps, "provider", |options| {
            options.synaps.providers.push((id.into(), models));
            objection
        })
    }

    /// Synaps: has a staged root's manifest list this interactive command. It prints its arguments,
    /// unless an answer is aimed at `command.invoke`.
    pub fn command(self, name: impl Into<String>) -> Self {
        self.option(Protocol::Synaps, "command", |options| {
            options.synaps.commands.push(name.into());
            None
        })
    }

    fn mcp_option(self, setting: &str, change: impl FnOnce(&mut mcp::Options)) -> Self {
        self.option(Protocol::Mcp, setting, |options| {
            change(&mut options.mcp);
            None
        })
    }
}
