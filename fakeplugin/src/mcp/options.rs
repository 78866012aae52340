//! The settings that only an MCP fake has.

use rehearsal_wire::mcp::Era;

use crate::{FakePluginBuilder, Protocol};

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(super) era: Era,
    pub(super) page_size: Option<usize>,
    /// Each a URI or a name, and a text.
    pub(super) resources: Vec<(String, String)>,
    pub(super) prompts: Vec<(String, String)>,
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

    fn mcp_option(self, setting: &str, change: impl FnOnce(&mut Options)) -> Self {
        self.option(Protocol::Mcp, setting, |options| {
            change(&mut options.mcp);
            None
        })
    }
}
