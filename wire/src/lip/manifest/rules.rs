//! What a decoded manifest must satisfy. The order matters: the first failure gives the class.

use std::ops::RangeInclusive;

use super::ErrorClass::{
    self, BoundsExceeded, DuplicateExport, InvalidDigest, InvalidExecutable, InvalidManifest,
    InvalidPlatform, UnknownSchema, UnsupportedExtension,
};
use super::{Export, Manifest, ManifestError, Platform, SCHEMA, excerpt, lowercase};

const MAX_TEXT_BYTES: usize = 512;
const SCRIPT_SUFFIXES: [&str; 10] = [
    ".bash", ".bat", ".cmd", ".js", ".pl", ".ps1", ".py", ".rb", ".sh", ".zsh",
];
const INTERPRETERS: [&str; 8] = [
    "bash",
    "cmd.exe",
    "node",
    "powershell.exe",
    "pwsh.exe",
    "python",
    "python3",
    "sh",
];

type Verdict = Result<(), ManifestError>;

pub(super) fn check(manifest: &Manifest) -> Verdict {
    one_of(UnknownSchema, "schema", &manifest.schema, &[SCHEMA])?;
    fits("plugin_id", &manifest.plugin_id, 128)?;
    identifier("plugin_id", &manifest.plugin_id)?;
    fits("version", &manifest.version, MAX_TEXT_BYTES)?;
    if manifest.version.trim().is_empty() {
        return Err(InvalidManifest.at("version", "is missing or blank"));
    }
    fits("build_id", &manifest.build_id, MAX_TEXT_BYTES)?;
    executable(&manifest.executable)?;
    digest(&manifest.sha256)?;
    protocol(manifest)?;

    count("platforms", manifest.platforms.len(), 1..=32)?;
    for (index, entry) in manifest.platforms.iter().enumerate() {
        platform(entry).map_err(within("platforms", index))?;
    }
    count("exports", manifest.exports.len(), 1..=64)?;
    for (index, entry) in manifest.exports.iter().enumerate() {
        export(entry, &manifest.exports[..index]).map_err(within("exports", index))?;
    }
    count("extensions", manifest.extensions.len(), 0..=8)?;
    if let Some(first) = manifest.extensions.first() {
        let field = "extensions[0].name";
        fits(field, &first.name, MAX_TEXT_BYTES)?;
        let rule = "no extension is supported";
        return Err(breaks(UnsupportedExtension, field, &first.name, rule));
    }

    let path = &manifest.executable;
    let on_windows = manifest.platforms.iter().any(|entry| entry.os == "windows");
    if on_windows && !lowercase(path).ends_with(".exe") {
        let rule = "it must end in .exe when a platform is windows";
        return Err(breaks(InvalidExecutable, "executable", path, rule));
    }
    Ok(())
}

fn executable(path: &str) -> Verdict {
    fits("executable", path, 256)?;
    let name = lowercase(path.rsplit('/').next().unwrap_or(path));
    let rule = if path.is_empty() || path.starts_with('/') {
        "it must be a path relative to the root"
    } else if path.contains('\\') {
        "its separator must be /"
    } else if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        "no segment may be empty, `.` or `..`"
    } else if SCRIPT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) {
        "a host runs no scripts"
    } else if INTERPRETERS.contains(&name.as_str()) {
        "a host runs no interpreters"
    } else {
        return Ok(());
    };
    Err(breaks(InvalidExecutable, "executable", path, rule))
}

fn digest(hex: &str) -> Verdict {
    if hex.len() == 64 && hex.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f')) {
        return Ok(());
    }
    Err(breaks(
        InvalidDigest,
        "sha256",
        hex,
        "it must be 64 hex digits",
    ))
}

fn protocol(manifest: &Manifest) -> Verdict {
    let major = manifest.protocol_major;
    if major != 1 {
        let found = match major {
            0 => "missing or 0".to_owned(),
            _ => major.to_string(),
        };
        return Err(InvalidManifest.at("protocol_major", format!("is {found}, but it must be 1")));
    }
    let (min, max) = (manifest.protocol_min_minor, manifest.protocol_max_minor);
    if max < min {
        let cause = format!("is {max}, but it must be at least protocol_min_minor, {min}");
        return Err(InvalidManifest.at("protocol_max_minor", cause));
    }
    Ok(())
}

fn platform(entry: &Platform) -> Verdict {
    let systems = ["linux", "darwin", "windows"];
    one_of(InvalidPlatform, "os", &entry.os, &systems)?;
    one_of(InvalidPlatform, "arch", &entry.arch, &["amd64", "arm64"])
}

fn export(entry: &Export, earlier: &[Export]) -> Verdict {
    let kind = &entry.kind;
    fits("kind", kind, MAX_TEXT_BYTES)?;
    identifier("kind", kind)?;
    fits("kind", kind, 64).map_err(|error| InvalidManifest.at(error.field, error.cause))?;
    if let Some(index) = earlier.iter().position(|other| other.kind == *kind) {
        let rule = format!("exports[{index}] already has that kind");
        return Err(breaks(DuplicateExport, "kind", kind, &rule));
    }

    let word = |field, value, words: &[&str]| one_of(InvalidManifest, field, value, words);
    let modes = ["static", "workload", "oauth_user", "none", "unknown"];
    word("credential_mode", &entry.credential_mode, &modes)?;
    word("access_scope", &entry.access_scope, &["any", "local_only"])?;
    let sharing = ["per_instance", "shared_artifact"];
    word("process_sharing", &entry.process_sharing, &sharing)?;
    if !entry.execution_class.is_empty() {
        let classes = ["inference", "agent_runtime"];
        word("execution_class", &entry.execution_class, &classes)?;
    }
    fits("display_name", &entry.display_name, MAX_TEXT_BYTES)?;
    fits("description", &entry.description, MAX_TEXT_BYTES)
}

fn identifier(field: &str, value: &str) -> Verdict {
    let edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let inner = |c: char| edge(c) || matches!(c, '.' | '_' | '-');
    if value.starts_with(edge) && value.ends_with(edge) && value.chars().all(inner) {
        return Ok(());
    }
    let rule = "it must be made of a-z, 0-9, `.`, `_` and `-`, with a letter or digit at each end";
    Err(breaks(InvalidManifest, field, value, rule))
}

fn one_of(class: ErrorClass, field: &str, value: &str, allowed: &[&str]) -> Verdict {
    if allowed.contains(&value) {
        return Ok(());
    }
    let rule = format!("it must be {}", allowed.join(" or "));
    Err(breaks(class, field, value, &rule))
}

fn fits(field: &str, value: &str, limit: usize) -> Verdict {
    if value.len() <= limit {
        return Ok(());
    }
    let cause = format!("is {} bytes long, but the limit is {limit}", value.len());
    Err(BoundsExceeded.at(field, cause))
}

fn count(field: &str, entries: usize, allowed: RangeInclusive<usize>) -> Verdict {
    if allowed.contains(&entries) {
        return Ok(());
    }
    let (min, max) = allowed.into_inner();
    let cause = format!("has {entries} entries, but it must have {min} to {max}");
    Err(BoundsExceeded.at(field, cause))
}

fn breaks(class: ErrorClass, field: &str, value: &str, rule: &str) -> ManifestError {
    match value {
        "" => class.at(field, format!("is missing or blank, but {rule}")),
        _ => class.at(field, format!("is {:?}, but {rule}", excerpt(value))),
    }
}

fn within(list: &str, index: usize) -> impl FnOnce(ManifestError) -> ManifestError {
    move |error| ManifestError {
        field: format!("{list}[{index}].{}", error.field),
        ..error
    }
}
