//! Discovery, trust and the catalog.

use std::fs;
use std::path::Path;

use rehearsal_fakehost::lip::{self, Host};
use rehearsal_fakehost::{HostErrorKind, Outcome};
use rehearsal_fakeplugin::lip::{Connector, FakeBackend, Mode};
use rehearsal_staging::lip::{Defect, Root};
use rehearsal_support::Scratch;

use super::{ask, assert_has};

const MANIFEST: &str = "plugin.backendplugin.json";

fn root_of(connector: Connector) -> Root {
    Root::builder().preset(connector).build()
}

#[track_caller]
fn refusal(builder: lip::HostBuilder, root: &Path) -> String {
    let error = builder.load(root).block().unwrap_err();
    assert_eq!(error.kind, HostErrorKind::Manifest, "{error}");
    error.message
}

#[test]
fn every_broken_root_gets_the_real_hosts_words_at_each_step() {
    for defect in Defect::all() {
        let root = Root::builder()
            .preset(Connector::Fake)
            .broken(defect)
            .build();
        let (catalog, real) = (lip::catalog(root.path()), defect.verdict());
        let entry = catalog.entries.first();
        assert_eq!(entry.map(|it| it.discovery), real.discovery, "{defect}");
        assert_eq!(entry.and_then(|it| it.trust), real.trust, "{defect}");
        assert_eq!(
            entry.map(|it| (it.state, it.reason)),
            real.catalog,
            "{defect}"
        );
        assert_eq!(
            catalog.passed_over.len(),
            usize::from(entry.is_none()),
            "{defect}"
        );

        let error = Host::load(root.path()).block().unwrap_err();
        let words = [
            real.discovery.map(|it| it.1),
            real.trust,
            real.catalog.map(|it| it.1),
            real.launch,
        ];
        let first_failure = words.into_iter().flatten().find(|word| *word != "ok");
        assert_has(error, first_failure.unwrap_or("no plugin can be used"));
    }
}

#[test]
fn every_broken_manifest_or_executable_is_one_finding_of_the_check() {
    for defect in Defect::all() {
        let real = defect.verdict();
        let id = match (real.discovery, real.trust, real.launch) {
            (None, ..) => continue,
            (_, None, _) => "lip.manifest",
            (.., Some(_)) => "lip.starts",
            (_, Some("ok"), _) => "lip.catalog",
            _ => "lip.trusted",
        };
        let root = Root::builder()
            .preset(Connector::Fake)
            .broken(defect)
            .build();
        let report = rehearsal_fakehost::check(root.path()).block();
        let mut failed = report.ids(Outcome::Fail);
        // These two also rename the export, which the executable knows nothing of.
        if matches!(defect, Defect::BuiltinCollision | Defect::DuplicatePluginId) {
            failed.retain(|id| *id != "lip.capabilities");
        }
        failed.dedup();
        assert_eq!(failed, [id], "{defect}: {report}");
    }
}

#[test]
fn every_captured_manifest_gets_the_real_parsers_verdict() {
    let root = Scratch::new("root");
    let table = fs::read_to_string(crate::fixture("lip/expected.tsv")).unwrap();
    let mut names = Vec::new();
    for row in table.lines().skip(1) {
        let name = row.split('\t').next().unwrap().rsplit('/').next().unwrap();
        let source = crate::fixture("lip/manifests").join(name);
        fs::copy(
            source,
            root.path().join(format!("{name}.backendplugin.json")),
        )
        .unwrap();
        names.push(name);
    }
    let entries = lip::catalog(root.path()).entries;
    assert_eq!(entries.len(), names.len());
    for entry in entries {
        let wanted = if entry.id.contains("/ok-") {
            "ok"
        } else {
            "parse_failed"
        };
        assert_eq!(entry.discovery.1, wanted, "{entry}");
    }
}

#[test]
fn a_kind_is_needed_only_among_several_plugins() {
    let codex = root_of(Connector::Codex);
    let host = Host::load(codex.path()).block().unwrap();
    assert_eq!(ask(&host).unwrap().text(), "[openai-codex] scripted reply");

    let stub = root_of(Connector::LocalStub);
    let both = || Host::builder().root(stub.path());
    let message = refusal(both(), codex.path());
    assert_has(&message, "pick one with `HostBuilder::kind`");
    assert_has(&message, "ok: it exports \"local-stub\"");
    let host = both()
        .kind("local-stub")
        .config("text: hey")
        .load(codex.path());
    assert_eq!(ask(&host.block().unwrap()).unwrap().text(), "hey");
}

#[test]
fn an_enabled_kind_is_configured_or_else_stops_the_start() {
    let root = root_of(Connector::OpenCode);
    let catalog = Host::builder().kind("opencode-zen").catalog(root.path());
    let states: Vec<_> = catalog.entries.iter().map(|it| it.state).collect();
    assert_eq!(
        (states, catalog.refusal),
        (vec!["discovered", "configured"], None)
    );
    assert_has(
        refusal(Host::builder().kind("zen"), root.path()),
        "enabled_missing",
    );

    let twins = Root::builder()
        .preset(Connector::Fake)
        .broken(Defect::DuplicateExportKind)
        .build();
    assert_has(
        refusal(Host::builder().kind("fake"), twins.path()),
        "enabled_invalid",
    );
}

#[test]
fn an_untrusted_rival_still_takes_a_kind_away() {
    let (root, other) = (root_of(Connector::Fake), Scratch::new("other"));
    let rival = fs::read_to_string(root.path().join(MANIFEST)).unwrap();
    fs::write(
        other.path().join(MANIFEST),
        rival.replace("io.golip.fake", "rival"),
    )
    .unwrap();
    let entries = Host::builder()
        .root(other.path())
        .catalog(root.path())
        .entries;
    let mut reasons: Vec<_> = entries.iter().map(|it| it.reason).collect();
    reasons.sort();
    assert_eq!(reasons, ["duplicate_export_kind", "untrusted"]);
}

#[test]
fn roots_of_one_name_keep_their_own_verdicts_and_a_repeat_is_dropped() {
    let (root, elsewhere) = (root_of(Connector::Fake), Scratch::new("elsewhere"));
    let namesake = elsewhere.path().join(root.path().file_name().unwrap());
    fs::create_dir(&namesake).unwrap();
    fs::copy(
        root_of(Connector::LocalStub).path().join(MANIFEST),
        namesake.join(MANIFEST),
    )
    .unwrap();
    let builder = Host::builder().root(namesake).root(root.path().join("."));
    let entries = builder.catalog(root.path()).entries;
    let mut trust: Vec<_> = entries.iter().map(|it| it.trust.unwrap()).collect();
    trust.sort();
    assert_eq!(trust, ["ok", "open_failed"]);
    assert_eq!(entries[0].id, entries[1].id);
}

#[test]
fn only_a_strict_host_minds_an_unused_invalid_manifest() {
    let root = Root::builder()
        .preset(Connector::Fake)
        .file("x.backendplugin.json", "{")
        .build();
    Host::load(root.path()).block().unwrap();
    assert_has(
        refusal(Host::builder().strict(), root.path()),
        "strict host refuses the invalid",
    );
    assert!(
        Host::builder()
            .strict()
            .catalog(root.path())
            .refusal
            .is_some()
    );
}

#[test]
fn a_multi_user_host_refuses_what_is_local_only() {
    let builder = || Host::builder().multi_user();
    assert_has(
        refusal(builder(), root_of(Connector::Fake).path()),
        "\"fake\", which is local_only",
    );
    builder()
        .load(root_of(Connector::LocalStub).path())
        .block()
        .unwrap();
}

#[test]
fn scanning_is_not_recursive_starts_nothing_and_does_not_block_on_a_fifo() {
    let backend = FakeBackend::start(Mode::Valid);
    let root = Root::builder()
        .fake(&backend)
        .file("deep/x.backendplugin.json", "{")
        .build();
    assert_eq!(lip::catalog(root.path()).entries.len(), 1);
    assert!(backend.launches().is_empty());

    let executable = root.path().join("bin").join(Connector::Fake.binary_name());
    fs::remove_file(&executable).unwrap();
    nix::unistd::mkfifo(&executable, nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_eq!(
        lip::catalog(root.path()).entries[0].trust,
        Some("not_regular_file")
    );
    assert_has(
        refusal(Host::builder(), Scratch::new("empty").path()),
        "no file is named *.backendplugin.json",
    );
}
