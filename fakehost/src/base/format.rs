//! The kinds of plugin folder, and the files that mark each.

use std::fmt::Display;
use std::path::Path;

use rehearsal_vendors::Layout;
use rehearsal_vendors::claude::{self, HOOKS_FILE, MANIFEST_FILE, SERVERS_FILE};
use rehearsal_wire::byob::manifest as byob;
#[cfg(feature = "lip")]
use rehearsal_wire::lip::manifest::FILE_SUFFIX;
use rehearsal_wire::synaps::manifest as synaps;

use super::{HostError, HostErrorKind, exists, file_limit};

/// A kind of plugin folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    #[cfg(feature = "lip")]
    Lip,
    Synaps,
    Byob,
    /// An agent's.
    Plugin,
    Servers,
}

impl Format {
    /// A folder is checked as each of these that it is.
    pub(crate) const ALL: &[Self] = &[
        #[cfg(feature = "lip")]
        Self::Lip,
        Self::Synaps,
        Self::Byob,
        Self::Plugin,
        Self::Servers,
    ];

    /// What it is, as in "a Synaps plugin", and the file that marks it, for a person to read.
    pub(crate) fn name_and_mark(self) -> (&'static str, &'static str) {
        match self {
            #[cfg(feature = "lip")]
            Self::Lip => ("a LIP root", "*.backendplugin.json"),
            Self::Synaps => ("a Synaps plugin", synaps::FILE),
            Self::Byob => ("a byob plugin", byob::FILE),
            Self::Plugin => ("a Claude Code plugin", claude::PLUGIN_MARKS),
            Self::Servers => ("a folder of MCP servers", SERVERS_FILE),
        }
    }

    pub(crate) fn recognises(self, folder: &Path) -> bool {
        let has = |file| exists(&folder.join(file));
        match self {
            #[cfg(feature = "lip")]
            Self::Lip => (folder.read_dir().into_iter().flatten().flatten())
                .any(|entry| self.folder_of(&entry.path()).is_some()),
            Self::Synaps => has(synaps::FILE),
            Self::Byob => has(byob::FILE) || has(OLD_BYOB_FILE),
            Self::Plugin => claude::is_a_plugin(folder) && other_agent(folder).is_none(),
            // A plugin's servers need its variables, and so are for its own check.
            Self::Servers => folder.join(SERVERS_FILE).is_file() && !claude::is_a_plugin(folder),
        }
    }

    /// The folder whose check reads this file, if it is one of the format's.
    pub(crate) fn folder_of(self, file: &Path) -> Option<&Path> {
        let holding = |name: &str| {
            let depth = Path::new(name).components().count();
            file.ancestors().nth(depth).filter(|_| file.ends_with(name))
        };
        let beside = |suffix| (file.parent()).filter(|_| file.to_string_lossy().ends_with(suffix));
        match self {
            #[cfg(feature = "lip")]
            Self::Lip => beside(FILE_SUFFIX),
            Self::Synaps => holding(synaps::FILE),
            Self::Byob => holding(byob::FILE)
                .or(holding(OLD_BYOB_FILE).filter(|dir| !dir.join(byob::FILE).exists())),
            Self::Plugin => ([MANIFEST_FILE, HOOKS_FILE, SERVERS_FILE].into_iter())
                .find_map(|name| holding(name).filter(|dir| self.recognises(dir))),
            Self::Servers => beside("mcp.json"),
        }
    }
}

/// What byob's manifest was called before byob had its name.
pub(crate) const OLD_BYOB_FILE: &str = "hob-plugin.json";

/// The agent whose plugin this is, if that is one whose plugins are not checked.
pub(crate) fn other_agent(folder: &Path) -> Option<Layout> {
    // A manifest without a name, such as `package.json`, may be anything's.
    let is_its_own = |layout: &Layout| {
        let rules = rehearsal_vendors::rules(*layout);
        rules.needs_name && rules.manifests().any(|file| exists(&folder.join(file)))
    };
    let owner = Layout::ALL.iter().copied().find(is_its_own);
    owner.filter(|_| !claude::is_meant_for_it(folder, file_limit()))
}

/// The error of a host that cannot load `folder` as `format`, with what its user may have overlooked.
pub(crate) fn cannot_load(folder: &Path, format: Format, cause: impl Display) -> HostError {
    let hint = match Format::ALL.iter().find(|it| it.recognises(folder)) {
        Some(other) if !format.recognises(folder) => format!("; it is {}", other.name_and_mark().0),
        _ => whereabouts(folder),
    };
    HostErrorKind::Manifest.because(format!("cannot load {}: {cause}{hint}", folder.display()))
}

/// A test runs in its package's folder, which is not always where its author is.
pub(crate) fn whereabouts(path: &Path) -> String {
    match std::env::current_dir() {
        Ok(here) if path.is_relative() && !path.exists() => {
            format!("; the current directory is {}", here.display())
        }
        _ => String::new(),
    }
}
