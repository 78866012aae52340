//! Breaking a plugin that was staged sound, and what a host makes of that.

use std::fs;
use std::path::{Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_support::error::Context;
use serde::Serialize;
use serde_json::Value;

use super::{Host, PluginDir, json};
use crate::files;

/// What the real host does with a broken plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Verdict {
    /// It neither starts the plugin nor reports a failure.
    PassedOver,
    /// It does not load the plugin, and reports a failure whose text holds this.
    Rejected(&'static str),
    /// It loads the plugin, whose first use then fails.
    FailsOnUse,
    /// It loads the plugin, but not its skill `broken`.
    SkillDropped,
}

/// Defines a host's `Defect` from one row each: its variant, name, [`Verdict`] and [`Damage`].
macro_rules! defects {
    (
        $(#[$about:meta])+ Defect;
        $($(#[$doc:meta])+ $variant:ident = $name:literal, $verdict:expr, $damage:expr;)+
    ) => {
        $crate::defect::defects! {
            $(#[$about])+ Defect -> Verdict;
            $($(#[$doc])+ $variant = $name, $verdict;)+
        }

        impl Defect {
            /// Every defect.
            pub fn all() -> Vec<Self> {
                EVERY.to_vec()
            }

            pub(super) fn damage(self) -> Damage {
                match self {
                    $(Self::$variant => $damage,)+
                }
            }
        }
    };
}

pub(crate) use defects;

/// Every defect is one of these.
pub(crate) enum Damage {
    RemoveRoot,
    /// Renames the plugin's folder, with this before and after its name.
    RenameFolder(&'static str, &'static str),
    RemoveManifest,
    MoveManifest(&'static str),
    ManifestToDirectory,
    /// Rewrites the manifest's bytes.
    Bytes(fn(&mut Vec<u8>)),
    /// Merges this into the manifest.
    Patch(Value),
    MissingCommand,
    UnexecutableCommand,
    UndescribedSkill,
    /// Writes a file of the root, whose content is made from the plugin's id.
    RootFile(&'static str, fn(&str) -> String),
}

impl Damage {
    pub(crate) const HALVED: Self = Self::Bytes(|bytes| bytes.truncate(bytes.len() / 2));
    pub(crate) const BOM: Self = Self::Bytes(|bytes| *bytes = [b"\xef\xbb\xbf", &**bytes].concat());

    /// Gives the place of the plugin's folder afterwards.
    pub(super) fn inflict<H: Host>(
        self,
        root: &Path,
        id: &str,
        plugin: PluginDir<'_>,
    ) -> Result<PathBuf, Error> {
        let file = plugin.dir.join(H::MANIFEST);
        let read = || fs::read(&file).context(|| files::cannot_read(&file));
        let edit = |change: &dyn Fn(&mut Value)| {
            let mut manifest = H::decode(&read()?).context(|| "it is broken already")?;
            change(&mut manifest);
            plugin.write(H::MANIFEST, &json::encode(&manifest))
        };
        match self {
            Self::RemoveRoot => fs::remove_dir_all(root).context(|| "cannot remove the root")?,
            Self::RenameFolder(before, after) => {
                let renamed = plugin.dir.with_file_name(format!("{before}{id}{after}"));
                fs::rename(&plugin.dir, &renamed).context(|| "cannot rename the folder")?;
                return Ok(renamed);
            }
            Self::RemoveManifest => drop(plugin.clear(H::MANIFEST)?),
            Self::MoveManifest(name) => {
                plugin.write(name, &read()?)?;
                plugin.clear(H::MANIFEST)?;
            }
            Self::ManifestToDirectory => drop(files::make_dir(&plugin.clear(H::MANIFEST)?)?),
            Self::Bytes(change) => {
                let mut bytes = read()?;
                change(&mut bytes);
                plugin.write(H::MANIFEST, &bytes)?;
            }
            Self::Patch(patch) => edit(&|manifest| json::merge(manifest, &patch))?,
            Self::MissingCommand => {
                plugin.clear("broken")?;
                edit(&|manifest| H::set_command(manifest, "./broken"))?;
            }
            Self::UnexecutableCommand => {
                plugin.write("broken", b"#!/bin/sh\n")?;
                edit(&|manifest| H::set_command(manifest, "./broken"))?;
            }
            Self::UndescribedSkill => {
                plugin.write(
                    "skills/broken/SKILL.md",
                    b"---\nname: broken\n---\nUnread.\n",
                )?;
            }
            Self::RootFile(name, content) => {
                files::write_private(
                    &super::plugin_dir::clear(root, name)?,
                    content(id).as_bytes(),
                )?;
            }
        }
        Ok(plugin.dir)
    }
}
