//! The checks of a plugin's files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rehearsal_wire::yaml::front_matter::near_miss;

use crate::base::{Run, SKILL_FILE, ensure, exists, read_file};
use crate::synaps::Declarations;
use crate::synaps::folder::Folder;
use crate::synaps::rules::{CATALOG, DEFERRED, MANIFEST};

const SKILL_BYTES: usize = 1 << 20;
const FRONTMATTER_BYTES: usize = 8 << 10;
const SKILL_NAME_BYTES: usize = 128;

pub(super) fn check(run: &Run, folder: &Folder) {
    run.pass_all(&[&MANIFEST, &CATALOG]);
    if let Err(why) = &folder.manifest.catalog_name {
        // Without an extension, nothing of the plugin is left.
        let has_extension = folder.manifest.extension.is_some();
        let rule = if has_extension { &CATALOG } else { &MANIFEST };
        run.fail(rule, why.to_string());
    }
    let entries = fs::read_dir(folder.path.join("skills")).into_iter();
    let names = (entries.flatten().flatten()).map(|entry| entry.file_name());
    for name in BTreeSet::from_iter(names) {
        let file = Path::new("skills").join(name).join(SKILL_FILE);
        let path = folder.path.join(&file);
        if exists(&path)
            && let Err(why) = skill(&path)
        {
            run.fail(&CATALOG, format!("{}: {why}", file.display()));
        }
    }
}

/// Synaps reads the frontmatter as `key: value` lines, and not as YAML.
fn skill(path: &Path) -> Result<(), String> {
    let bytes = read_file(path).map_err(|cause| cause.to_string())?;
    let text = str::from_utf8(&bytes).map_err(|_| "it is not UTF-8")?;
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let is_fence = |line: &&str| ["---\n", "---\r\n"].contains(line);
    let end = (lines.iter().skip(1).position(is_fence))
        .filter(|_| is_fence(&lines[0]))
        .ok_or_else(|| format!("it does not start with frontmatter{}", near_miss(text)))?;
    let (frontmatter, body) = lines.split_at(end + 2);
    let field = |key: &str| {
        let pairs = frontmatter.iter().filter_map(|line| line.split_once(':'));
        let mut values = pairs.filter(|(name, _)| name.trim() == key);
        let value = values.next().map(|(_, it)| it.trim().trim_matches('"'));
        let value = value.filter(|it| !it.is_empty() && !it.contains(char::is_control));
        value.ok_or_else(|| format!("its frontmatter has no one-line `{key}`"))
    };
    field("description")?;
    Err(match field("name")?.len() {
        _ if path.is_symlink() => "it is a symbolic link",
        _ if bytes.len() > SKILL_BYTES => "it is over 1 MiB",
        _ if frontmatter.concat().len() > FRONTMATTER_BYTES => "its frontmatter is over 8 KiB",
        _ if body.concat().trim().is_empty() => "it has no text after its frontmatter",
        length if length > SKILL_NAME_BYTES => "its name is over 128 bytes",
        _ => return Ok(()),
    }
    .into())
}

pub(super) fn compare_deferred(run: &Run, folder: &Folder, declared: &Declarations) {
    let extension = folder.manifest.extension.as_ref();
    let Some(deferred) = extension.and_then(|extension| extension.deferred.as_ref()) else {
        return run.skip(&DEFERRED, "the manifest defers nothing");
    };
    let same_names = |kind: &str, written: BTreeSet<&String>, live: BTreeSet<&String>| {
        let differ = || format!("the manifest has the {kind} {written:?}, and initialize {live:?}");
        run.judge(&DEFERRED, ensure(written == live, differ));
    };
    same_names(
        "tools",
        deferred.tools.iter().map(|tool| &tool.name).collect(),
        declared.tools.iter().map(|tool| &tool.name).collect(),
    );
    same_names(
        "providers",
        deferred.providers.iter().collect(),
        declared.providers.iter().map(|it| &it.id).collect(),
    );
    for written in &deferred.tools {
        let live = declared.tools.iter().find(|tool| tool.name == written.name);
        let part = match live {
            Some(live) if live.description != written.description => "description",
            Some(live) if live.input_schema != written.input_schema => "input_schema",
            _ => continue,
        };
        let evidence = format!("the two differ in the `{part}` of {:?}", written.name);
        run.fail(&DEFERRED, evidence);
    }
}
