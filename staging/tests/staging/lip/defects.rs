//! Each broken root is put through the real host's checks, in the real host's order.

use std::fs;
use std::path::Path;
use std::process::Command;

use rehearsal_fakeplugin::lip::{Connector, FakeBackend, Mode};
use rehearsal_staging::lip::{Defect, Root};
use rehearsal_wire::lip::manifest::{FILE_SUFFIX, MAX_BYTES, Manifest, Platform};

use super::{FIRST_MANIFEST, sha256};
use crate::assert_says;

type Words = (&'static str, &'static str);
/// Discovery, trust, catalog and launch.
type Steps = (
    Option<Words>,
    Option<&'static str>,
    Option<Words>,
    Option<&'static str>,
);

const SOUND: Steps = (
    Some(("discovered", "ok")),
    Some("ok"),
    Some(("discovered", "ok")),
    None,
);

fn scan(path: &Path) -> Result<Manifest, Words> {
    let found = path
        .symlink_metadata()
        .or(Err(("skipped", "lstat_failed")))?;
    if found.is_symlink() {
        return Err(("skipped", "symlink_rejected"));
    } else if !found.is_file() {
        return Err(("skipped", "not_regular_file"));
    } else if found.len() > MAX_BYTES as u64 {
        return Err(("invalid", "manifest_too_large"));
    }
    let bytes = fs::read(path).or(Err(("skipped", "open_failed")))?;
    Manifest::parse(&bytes).or(Err(("invalid", "parse_failed")))
}

fn trust(root: &Path, manifest: &Manifest) -> &'static str {
    let path = root.join(&manifest.executable);
    let bytes = fs::read(&path).unwrap_or_default();
    let is_native = bytes.get(..4) == fs::read(crate::NATIVE).unwrap().get(..4);
    if !manifest.platforms.contains(&Platform::current()) {
        "unsupported_platform"
    } else if path.is_symlink() || !path.exists() {
        "open_failed"
    } else if !path.is_file() {
        "not_regular_file"
    } else if manifest.executable.ends_with(".vbs") || !is_native {
        "not_native_executable"
    } else if sha256(&bytes) != manifest.sha256 {
        "digest_mismatch"
    } else {
        "ok"
    }
}

fn catalog(manifest: &Manifest, trust: &str, others: &[Manifest]) -> Words {
    let kind = &manifest.exports[0].kind;
    match trust {
        "digest_mismatch" => ("digest_mismatch", "digest_mismatch"),
        _ if trust != "ok" => ("untrusted", "untrusted"),
        _ if manifest.protocol_min_minor > 0 => ("incompatible", "protocol_incompatible"),
        _ if others
            .iter()
            .any(|other| other.plugin_id == manifest.plugin_id) =>
        {
            ("conflict", "duplicate_plugin_id")
        }
        _ if kind == "anthropic" => ("conflict", "builtin_collision"),
        _ if others
            .iter()
            .flat_map(|other| &other.exports)
            .any(|export| export.kind == *kind) =>
        {
            ("conflict", "duplicate_export_kind")
        }
        _ => ("discovered", "ok"),
    }
}

fn judge(root: &Path, name: &str) -> Steps {
    if root.is_symlink() || !root.is_dir() {
        return (None, None, None, None);
    }
    let mut names: Vec<_> = fs::read_dir(root)
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert!(
        names.contains(&name.into()),
        "{name} is not among {names:?}"
    );
    let manifest = match scan(&root.join(name)) {
        Ok(manifest) => manifest,
        Err(words @ ("invalid", _)) => {
            return (Some(words), None, Some(("invalid", "invalid_unused")), None);
        }
        Err(words) => return (Some(words), None, Some(("failed", "untrusted")), None),
    };
    names.retain(|other| other != name && other.to_str().unwrap().ends_with(FILE_SUFFIX));
    let others: Vec<_> = names
        .iter()
        .filter_map(|name| scan(&root.join(name)).ok())
        .collect();
    let trust = trust(root, &manifest);
    let catalog = catalog(&manifest, trust, &others);
    let fails = || {
        Command::new(root.join(&manifest.executable))
            .arg("-x")
            .output()
            .is_err()
    };
    let launch = (catalog.1 == "ok" && fails()).then_some("launch_failed");
    (SOUND.0, Some(trust), Some(catalog), launch)
}

#[track_caller]
fn assert_gets_its_verdict(defect: Defect) {
    let root = Root::builder()
        .preset(Connector::Codex)
        .preset(Connector::LocalStub)
        .broken(defect)
        .build();
    let verdict = defect.verdict();
    let promised = (
        verdict.discovery,
        verdict.trust,
        verdict.catalog,
        verdict.launch,
    );
    assert_ne!(promised, SOUND);
    assert_eq!(judge(root.path(), FIRST_MANIFEST), promised, "{defect}");
    if !matches!(
        defect,
        Defect::RootMissing | Defect::RootSymlink | Defect::ManifestPathTooLong
    ) {
        let second = "plugin-io.golip.backend.localstub.backendplugin.json";
        assert_eq!(judge(root.path(), second), SOUND, "beside {defect}");
    }
    let name = root.path().file_name();
    let scratch = root
        .path()
        .ancestors()
        .filter(|dir| dir.file_name() == name)
        .last()
        .unwrap()
        .to_owned();
    drop(root);
    assert!(!scratch.exists(), "{defect} left {}", scratch.display());
}

#[test]
fn every_defect_gets_the_verdict_that_it_promises() {
    assert!(Defect::all().len() >= 20);
    Defect::all().into_iter().for_each(assert_gets_its_verdict);
}

#[test]
fn an_unreadable_manifest_is_staged_unless_nothing_is_unreadable() {
    let is_superuser = nix::unistd::geteuid().is_root();
    assert_eq!(
        Defect::all().contains(&Defect::ManifestUnreadable),
        !is_superuser
    );
    if is_superuser {
        let builder = Root::builder()
            .preset(Connector::Fake)
            .broken(Defect::ManifestUnreadable);
        assert_says(
            builder.try_build(),
            "`manifest_unreadable`: the superuser can read any file",
        );
    } else {
        assert_gets_its_verdict(Defect::ManifestUnreadable);
    }
}

#[test]
fn a_host_that_skips_a_check_is_caught_launching_the_fake() {
    for defect in [
        Defect::RootSymlink,
        Defect::ManifestSymlink,
        Defect::ManifestTooLarge,
        Defect::ExecutableOutsideRoot,
        Defect::ExecutableSymlink,
        Defect::ExecutableNamedAsScript,
        Defect::DigestMismatch,
    ] {
        let backend = FakeBackend::start(Mode::Valid);
        let root = Root::builder().fake(&backend).broken(defect).build();
        let bytes = fs::read(root.path().join(FIRST_MANIFEST)).unwrap();
        let manifest: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
        let executable = root.path().join(manifest["executable"].as_str().unwrap());
        let output = Command::new(executable).arg("-x").output().unwrap();
        assert_eq!(backend.launches().len(), 1, "{defect}: {output:?}");
    }
}

#[test]
fn a_defect_needs_a_plugin() {
    let builder = Root::builder().broken(Defect::DigestMismatch);
    assert_says(
        builder.try_build(),
        "`digest_mismatch`: the root has no plugin to break",
    );
}
