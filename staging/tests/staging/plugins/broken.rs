//! Each defect is in the files, and is the one that was asked for.

use std::fs;
use std::path::Path;

use rehearsal_staging::synaps::Verdict;
use rehearsal_staging::{byob, synaps};
use rehearsal_wire::byob::manifest as byob_manifest;
use rehearsal_wire::synaps::manifest as synaps_manifest;

use super::{BYOB_MANIFEST, SYNAPS_MANIFEST, json_in, text};
use crate::{NATIVE, assert_says, mode};

/// Why a plugin cannot run, in a few words.
type Finding = Result<(), String>;

fn require(holds: bool, otherwise: &str) -> Finding {
    holds.then_some(()).ok_or(otherwise.to_owned())
}

fn read_manifest(root: &Path, dir: &Path, file: &str, old_file: &str) -> Result<Vec<u8>, String> {
    require(root.exists(), "no root")?;
    require(
        !dir.join(old_file).exists() || dir.join(file).exists(),
        "moved",
    )?;
    fs::read(dir.join(file)).map_err(|error| format!("{:?}", error.kind()))
}

fn check_files(dir: &Path, command: &str) -> Finding {
    require(dir.join(command).exists(), "no executable")?;
    require(mode(dir.join(command)) & 0o111 != 0, "no execute bit")?;
    let skill = fs::read_to_string(dir.join("skills/broken/SKILL.md"));
    require(
        skill.map_or(true, |text| text.contains("description")),
        "bad skill",
    )
}

fn load_synaps(root: &Path, dir: &Path) -> Finding {
    let bytes = read_manifest(root, dir, SYNAPS_MANIFEST, ".claude-plugin/plugin.json")?;
    let id = dir.file_name().unwrap().to_str().unwrap();
    require(!synaps_manifest::is_leftover(id), "leftover")?;
    let config = fs::read_to_string(root.join("config")).unwrap_or_default();
    require(config != format!("disabled_plugins = {id}\n"), "disabled")?;
    let manifest = synaps_manifest::Manifest::parse(&bytes, id);
    let manifest = manifest.map_err(|error| format!("{} {}", error.field, error.cause))?;
    let extension = manifest.extension.ok_or("no extension")?;
    require(!extension.config.iter().any(|key| key.required), "unset")?;
    check_files(dir, &extension.command)
}

fn load_byob(root: &Path, dir: &Path) -> Finding {
    let bytes = read_manifest(root, dir, BYOB_MANIFEST, "hob-plugin.json")?;
    let manifest = byob_manifest::Manifest::parse(&bytes);
    let manifest = manifest.map_err(|error| format!("{} {}", error.field, error.cause))?;
    require(!dir.ends_with(format!(".{}", manifest.id)), "hidden")?;
    let json = json_in(dir, BYOB_MANIFEST);
    require(json["enabled"] != false, "disabled")?;
    require(json["platforms"][0] != "win32", "inactive")?;
    for other in fs::read_dir(root.join("plugins")).unwrap() {
        let other = other.unwrap().path();
        let earlier = fs::read(other.join(BYOB_MANIFEST))
            .ok()
            .filter(|_| *other < *dir);
        let earlier = earlier.and_then(|bytes| byob_manifest::Manifest::parse(&bytes).ok());
        require(earlier.is_none_or(|twin| twin.id != manifest.id), "twin")?;
    }
    check_files(dir, json["backend"]["command"].as_str().unwrap())
}

/// `table` has a line for each defect, in order: its name, and how the finding starts.
#[track_caller]
fn assert_findings(table: &str, findings: Vec<(String, Finding)>) {
    let rows: Vec<_> = table.trim().lines().map(str::trim).collect();
    assert_eq!(rows.len(), findings.len());
    for (row, (defect, finding)) in rows.into_iter().zip(findings) {
        let found = format!("{defect}: {}", finding.expect_err(&defect).trim());
        assert!(found.starts_with(row), "wanted {row}\n   got {found}");
    }
}

#[test]
fn each_synaps_defect_breaks_the_first_plugin_alone() {
    let findings = synaps::Defect::all().into_iter().map(|defect| {
        let plugin = |id| synaps::Plugin::new(id).executable(NATIVE);
        let root = synaps::Root::builder().plugin(plugin("first"));
        let root = root.plugin(plugin("second")).broken(defect).build();
        let second = load_synaps(root.path(), &root.path().join("plugins/second"));
        assert_eq!(second.is_ok(), defect != synaps::Defect::RootMissing);
        (
            defect.to_string(),
            load_synaps(root.path(), root.plugin_dir()),
        )
    });
    let table = r#"
        root_missing: no root
        folder_named_as_backup: leftover
        disabled: disabled
        manifest_missing: NotFound
        manifest_misplaced: moved
        extension_missing: no extension
        manifest_directory: IsADirectory
        manifest_not_utf8: is not UTF-8
        manifest_malformed: is not valid JSON: EOF
        manifest_bom: starts with a byte order mark
        wrong_type: extension.permissions must be a list
        unknown_runtime: extension.runtime
        protocol_incompatible: extension.protocol_version
        command_blank: extension.command
        nothing_requested: extension must have a hook
        unknown_permission: extension.permissions[1] must be one of
        reserved_permission: extension.permissions[1] is "tools.override"
        unknown_hook: extension.hooks[0].hook
        hook_without_permission: extension.hooks[0] needs
        required_setting_missing: unset
        host_credential_requested: extension.config[0].secret_env
        executable_missing: no executable
        execute_bit_missing: no execute bit
        skill_without_description: bad skill
    "#;
    assert_findings(table, findings.collect());
}

#[test]
fn each_byob_defect_breaks_the_first_plugin_alone() {
    let findings = byob::Defect::all().into_iter().map(|defect| {
        let plugin = |id| byob::Plugin::new(id).executable(NATIVE);
        let root = byob::Root::builder().plugin(plugin("0"));
        let root = root.plugin(plugin("second")).broken(defect).build();
        let second = load_byob(root.path(), &root.path().join("plugins/second"));
        assert_eq!(second.is_ok(), defect != byob::Defect::RootMissing);
        (
            defect.to_string(),
            load_byob(root.path(), root.plugin_dir()),
        )
    });
    let table = "
        root_missing: no root
        folder_hidden: hidden
        manifest_missing: NotFound
        manifest_misplaced: moved
        manifest_directory: IsADirectory
        disabled: disabled
        unsupported_platform: inactive
        manifest_too_large: is larger than the limit
        manifest_malformed: is not valid JSON: EOF
        manifest_bom: starts with a byte order mark
        wrong_type: tools must be a list
        invalid_id: id must be
        name_missing: name is missing
        duplicate_plugin_id: twin
        tool_without_backend: tools[0].run needs a backend
        script_outside_folder: backend must be a relative path
        unknown_event: backend.events[0]
        unknown_hook: hooks[0].event
        invalid_connector: mcpServers.broken.url
        executable_missing: no executable
        execute_bit_missing: no execute bit
        skill_without_description: bad skill
    ";
    assert_findings(table, findings.collect());
}

#[test]
fn the_manual_gives_each_defect_its_verdict() {
    let page = text(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/staging.md"));
    let synaps = synaps::Defect::all().into_iter();
    let byob = byob::Defect::all().into_iter();
    let synaps = synaps.map(|defect| (format!("`{defect:?}`"), defect.verdict()));
    for (name, verdict) in synaps.chain(byob.map(|d| (format!("`{d:?}`"), d.verdict()))) {
        let verdict = match verdict {
            Verdict::Rejected(words) => format!("`{words}`"),
            other => format!("`{other:?}`"),
        };
        let is_its_row = |row: &str| row.contains(&name) && row.contains(&verdict);
        assert!(page.lines().any(is_its_row), "{name} {verdict}");
    }
}

#[test]
fn a_defect_needs_a_plugin() {
    assert_says(
        synaps::Root::builder()
            .broken(synaps::Defect::ManifestBom)
            .try_build(),
        "cannot stage the defect `manifest_bom`: the root has no plugin to break",
    );
}
