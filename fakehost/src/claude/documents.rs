//! Skills, commands and agents: Markdown files with YAML front matter.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rehearsal_support::error::or_panic;
use rehearsal_support::settings;
use rehearsal_vendors::claude::Plugin;
use rehearsal_wire::file;
use rehearsal_wire::yaml::{self, Limits, Node};

use super::file_limit;
use super::rules::{DESCRIPTIONS, DOCUMENTS};
use crate::check::Run;

pub(crate) const SKILL_FILE: &str = "SKILL.md";
/// Deeper than any tree of commands, and the end of a loop of links.
const DEPTH: usize = 6;

pub(super) fn check(run: &Run, root: &Path, plugin: &Plugin) {
    let mut files = BTreeSet::new();
    let shown = |path: &Path| {
        path.strip_prefix(root)
            .unwrap_or(path)
            .display()
            .to_string()
    };
    let usual = ["skills", "commands", "agents"].map(|kind| (kind, PathBuf::from(kind)));
    for (kind, path) in usual.iter().chain(&plugin.components) {
        let path = root.join(path);
        match *kind {
            "skills" if path.join(SKILL_FILE).exists() => drop(files.insert(path.join(SKILL_FILE))),
            "skills" => {
                for folder in entries(&path).iter().filter(|it| it.is_dir()) {
                    let is_miscased = |it: &PathBuf| name(it).eq_ignore_ascii_case(SKILL_FILE);
                    match entries(folder).into_iter().find(is_miscased) {
                        _ if folder.join(SKILL_FILE).exists() => {
                            files.insert(folder.join(SKILL_FILE));
                        }
                        Some(file) => {
                            let evidence = format!("{} has to be {SKILL_FILE}", shown(&file));
                            run.fail(&DOCUMENTS, evidence);
                        }
                        // It may only hold what other skills share.
                        None => {
                            run.warn(&DOCUMENTS, format!("{} has no {SKILL_FILE}", shown(folder)))
                        }
                    }
                }
            }
            "commands" | "agents" => markdown_under(path, DEPTH, &mut files),
            _ => {}
        }
    }
    for file in files {
        let about = |cause| format!("{}: {cause}", shown(&file));
        let described = is_described(&file);
        run.judge(&DOCUMENTS, described.clone().map(drop).map_err(about));
        if let Ok(described) = described {
            run.judge(&DESCRIPTIONS, described.map_err(about));
        }
    }
}

fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

/// What a folder holds but hidden names, in order.
pub(crate) fn entries(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path());
    paths.filter(|it| !name(it).starts_with('.')).collect()
}

fn markdown_under(path: PathBuf, depth: usize, files: &mut BTreeSet<PathBuf>) {
    if path.is_dir() && depth > 0 {
        (entries(&path).into_iter()).for_each(|entry| markdown_under(entry, depth - 1, files));
    } else if path.extension().is_some_and(|it| it == "md") {
        files.insert(path);
    }
}

/// The outer error is a broken file, and the inner one a missing description.
fn is_described(file: &Path) -> Result<Result<(), String>, String> {
    let fields = match front_matter(file)? {
        Ok(fields) => fields,
        Err(absence) => return Ok(Err(absence)),
    };
    match fields.get("description").filter(|it| !it.is_null()) {
        None => Ok(Err("its front matter has no description".into())),
        Some(text) if text.as_str().is_some() => Ok(Ok(())),
        Some(_) => Err("its description is not text".into()),
    }
}

/// The YAML between two lines of `---` at the start of a file. The inner error is that there is none.
pub(crate) fn front_matter(file: &Path) -> Result<Result<Node, String>, String> {
    let bytes =
        file::read(file, file_limit()).map_err(|cause| format!("it cannot be read: {cause}"))?;
    front_matter_of(&bytes)
}

fn front_matter_of(bytes: &[u8]) -> Result<Result<Node, String>, String> {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = *bytes {
        return Err("it is UTF-16; save it as UTF-8".into());
    }
    let text = String::from_utf8_lossy(bytes);
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let Some(end) = lines
        .iter()
        .skip(1)
        .position(is_fence)
        .filter(|_| is_fence(&lines[0]))
    else {
        return Ok(Err(format!("it has no front matter{}", near_miss(&text))));
    };
    let limits = Limits {
        bytes: file_limit(),
        depth: or_panic(settings::get()).nesting_limit,
    };
    // The opening line stays, so that an error has the file's own line number.
    let lines = &lines[..=end];
    let parsed = yaml::parse(&lines.join("\n"), limits);
    let parsed = parsed.or_else(|_| yaml::parse(&forgiven(lines), limits));
    parsed
        .map(Ok)
        .map_err(|error| format!("its front matter is not YAML: {error}"))
}

/// Why a host does not see front matter that its author may well see.
pub(crate) fn near_miss(text: &str) -> &'static str {
    let unmarked = text.trim_start_matches('\u{feff}');
    let has_spaced_fence = unmarked.lines().any(|it| it != "---" && it.trim() == "---");
    match unmarked.strip_prefix("---") {
        None if unmarked.trim_start().starts_with("---") => {
            ": nothing may come before the first `---`"
        }
        None => "",
        Some(_) if !text.contains('\n') && text.contains('\r') => ": its lines end in CR alone",
        Some(_) if has_spaced_fence => ": a `---` line has spaces in it",
        Some(rest) if !rest.contains("\n---") => ": no second `---` closes it",
        Some(_) if unmarked.len() < text.len() => ": it starts with a byte order mark",
        Some(_) => "",
    }
}

/// What hosts let pass: a bare value with punctuation in it, tabs, and a key that comes again.
fn forgiven(lines: &[&str]) -> String {
    let is_a_key = |key: &str| {
        key.chars()
            .all(|c| c.is_ascii_alphabetic() || "_-".contains(c))
    };
    let mut seen = BTreeSet::new();
    let mend = |(number, line): (usize, &&str)| {
        let Some((key, value)) = line.split_once(": ").filter(|(key, _)| is_a_key(key)) else {
            let inner = line.trim_start_matches('\t');
            return "  ".repeat(line.len() - inner.len()) + inner;
        };
        let key = match seen.insert(key.to_owned()) {
            true => key.to_owned(),
            false => format!("{key}-{number}"),
        };
        let value = value.trim();
        let is_quoted = ['"', '\'']
            .iter()
            .any(|&q| value.starts_with(q) && value.ends_with(q));
        let is_a_block = value.starts_with(['|', '>']) && value.len() <= 3;
        let is_risky = value.contains(": ") || value.contains(|c| "{}[]*&#!|>%@`".contains(c));
        match is_risky && !is_quoted && !is_a_block {
            true => format!("{key}: {}", serde_json::Value::from(value)),
            false => format!("{key}: {value}"),
        }
    };
    Vec::from_iter(lines.iter().enumerate().map(mend)).join("\n")
}

#[cfg(test)]
mod tests {
    use crate::damage::{each, soup};

    #[test]
    fn any_front_matter_reads_the_same_with_a_byte_order_mark_and_crlf() {
        let pieces = "description:␣ name:␣ \n \n--- \n\t ␣ a é : \" ' [ { | > # * &";
        let text = |rng: &mut _| format!("---\ndescription: {}\n---\nText.", soup(rng, pieces, 6));
        let description = |text: &str| {
            let fields = super::front_matter_of(text.as_bytes())?;
            Ok::<_, String>(
                fields
                    .ok()
                    .and_then(|it| Some(it.get("description")?.as_str()?.to_owned())),
            )
        };
        each(300, text, |text| {
            let read = description(text);
            assert_eq!(
                description(&format!("\u{feff}{}", text.replace('\n', "\r\n"))),
                read
            );
            read.is_ok()
        });
    }
}
