//! `marketplace.json`: the plugins that a repository offers.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{Folder, Listing, Origin, joined, made_of};

pub(super) fn list(folder: &mut Folder<'_>, file: &str) -> Vec<Listing> {
    folder.listings(file, [head, entry], origin)
}

fn head(top: &Field<'_>) -> Read<()> {
    made_of(&top.get("name"), ".-")?;
    top.get("owner").object()?.get("name").string().map(drop)
}

fn entry(entry: &Field<'_>) -> Read<()> {
    made_of(&entry.get("name"), ".-")?;
    let source = entry.get("source");
    if source.object().is_err() {
        return source.string().map(drop);
    }
    let kind = source
        .get("source")
        .one_of(&["github", "url", "git-subdir"])?;
    if kind == "git-subdir" {
        source.get("path").string()?;
    }
    let key = if kind == "github" { "repo" } else { "url" };
    source.get(key).string().map(drop)
}

fn origin(top: &Field<'_>, source: &Field<'_>) -> Read<Origin> {
    let base = top
        .get("metadata")
        .get("pluginRoot")
        .string()
        .unwrap_or_default();
    Ok((source.string()).map_or(Origin::Remote, |it| Origin::Local(joined(&base, &it))))
}
