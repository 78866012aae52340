//! The one list of agents.

use std::fmt;
use std::str::FromStr;

use rehearsal_support::Error;
use rehearsal_support::error::setup;

use crate::base::requests::RequestRules;
use crate::base::{Parts, PluginRules, Vendor};
use crate::{claude, codex, copilot, cursor, droid, gemini, goose, kimi, opencode, pi, qwen};

macro_rules! agents {
    ($($(#[$doc:meta])* $variant:ident: $module:ident $title:literal,)* ; $($other:ident)*) => {
        /// Every agent. Those that have a [`Layout`] come first, in its order.
        pub static ALL: &[&Vendor] = &[$(&$module::VENDOR,)* $(&$other::VENDOR,)*];

        /// The agent that a plugin's folder is laid out for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Layout { $($(#[$doc])* $variant,)* }

        impl Layout {
            /// Every layout.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        /// An agent that is recognised by its requests.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
        #[serde(rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum Caller { $(#[doc = $title] $variant,)* }

        /// Each caller with the rules of its requests.
        pub static CALLERS: &[(Caller, &RequestRules)] = &[$((Caller::$variant, &$module::REQUESTS)),*];

        /// The rules of this layout.
        pub fn rules(layout: Layout) -> &'static PluginRules {
            [$(&$module::PLUGINS),*][layout as usize]
        }
    };
}

agents! {
    /// A Claude Code plugin.
    Claude: claude "Claude Code.",
    /// A Codex plugin. It has no commands.
    Codex: codex "Codex CLI.",
    /// A Copilot CLI plugin.
    Copilot: copilot "GitHub Copilot CLI.",
    /// A Droid plugin.
    Droid: droid "Factory Droid.",
    /// A Gemini CLI extension.
    Gemini: gemini "Gemini CLI.",
    /// An OpenCode config directory, such as a project's `.opencode`.
    OpenCode: opencode "OpenCode.",
    /// A Pi package. An extension registers its MCP servers.
    Pi: pi "Pi.",
    /// A Goose plugin. It has no commands.
    Goose: goose "Goose.",
    /// A Kimi Code plugin.
    Kimi: kimi "Kimi Code.",
    /// A Qwen Code extension.
    Qwen: qwen "Qwen Code.",
    ; cursor
}

/// Every layout that can be read. Of one agent's readers, that of its plugins comes first.
#[cfg(feature = "plugins")]
pub static READERS: &[&crate::base::plugin::Reader] = &[
    &claude::READER,
    &claude::PROJECT,
    &codex::plugin::READER,
    &copilot::plugin::READER,
    &droid::plugin::READER,
    &gemini::plugin::READER,
    &opencode::plugin::READER,
    &pi::plugin::READER,
    &goose::plugin::READER,
    &kimi::plugin::READER,
    &qwen::plugin::READER,
    &crate::standard::plugin::READER,
    &crate::standard::skills::READER,
];

/// The agent that answers to `name`.
pub fn named(name: &str) -> Option<&'static Vendor> {
    ALL.iter().copied().find(|it| it.names().contains(&name))
}

/// Whether it is one version, such as `1.2.3` or `1.2.3-beta.1`, and no range or tag.
pub fn is_a_version(text: &str) -> bool {
    let numbers = text.split('-').next().unwrap_or_default().split('.');
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
    numbers.map(|it| it.parse::<u64>().is_ok()).eq([true; 3]) && text.chars().all(is_plain)
}

fn is_a_day(text: &str) -> bool {
    text.replace(|c: char| c.is_ascii_digit(), "0") == "0000-00-00"
}

/// The two parts of `NAME@VERSION`.
pub fn split_version(text: &str) -> Result<(&str, Option<&str>), Error> {
    match text.split_once('@') {
        None => Ok((text, None)),
        Some((name, version))
            if is_a_version(version) || version == "latest" || is_a_day(version) =>
        {
            Ok((name, Some(version)))
        }
        Some((name, version)) => Err(setup(format!(
            "{version:?} is no version; write all of it, as in {name}@1.2.3"
        ))),
    }
}

/// The agent that this layout is for.
pub fn vendor(layout: Layout) -> &'static Vendor {
    ALL[layout as usize]
}

impl Layout {
    /// The name of the agent's executable.
    pub fn name(self) -> &'static str {
        let Vendor { binary, .. } = vendor(self);
        binary
    }
}

impl Parts {
    /// The path and text of every file of the plugin, the manifest last.
    pub fn laid_out(&self, layout: Layout) -> Result<Vec<[String; 2]>, Error> {
        let lacks = |part| setup(format!("a plugin for {layout} can have no {part}"));
        self.files(rules(layout)).map_err(lacks)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        // Its versions all have one layout.
        let (name, _) = split_version(name)?;
        let is_named = |layout: &&Self| vendor(**layout).names().contains(&name);
        Self::ALL.iter().find(is_named).copied().ok_or_else(|| {
            let names = Vec::from_iter(Self::ALL.iter().map(|layout| layout.name())).join(", ");
            setup(format!(
                "no layout is called {name:?}; expected one of {names}"
            ))
        })
    }
}
