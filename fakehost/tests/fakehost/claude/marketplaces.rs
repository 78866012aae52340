//! Marketplaces, and the plugins that they lead to.

use rehearsal_fakehost::{Checker, Outcome, Report, check};
use serde_json::{Value, json};

use super::folder::Folder;
use super::{DESCRIBED, assert_clean, assert_warns, findings, not_checked};
use crate::tripping::assert_tripped;

const FILE: &str = ".claude-plugin/marketplace.json";

/// It has the plugin `a`, with a manifest that has `more`, and the plugin `b`, with none.
pub(super) fn listing(entries: Value, more: Value) -> Folder {
    let file = json!({"name": "shop", "owner": {"name": "o"}, "plugins": entries});
    let manifest = Folder::manifest(more).replace("demo", "a");
    let folder = Folder::empty().file(FILE, format!("{file:#}"));
    let folder = folder.file("x/a/.claude-plugin/plugin.json", manifest);
    folder.file("x/b/skills/s/SKILL.md", DESCRIBED)
}

fn checked(entries: Value) -> Report {
    check(listing(entries, json!({}))).block()
}

#[test]
fn each_fault_of_an_entry_is_named() {
    let a = json!({"name": "a", "source": "./x/a"});
    for (entries, evidence) in [
        (json!([a, a]), r#"plugins[1].name repeats "a""#),
        (
            json!([{"name": "a b", "source": "./x/a"}]),
            "name must be a name of",
        ),
        (json!([{"name": "a"}]), "source is missing"),
        (json!([{"name": "a", "source": "x/a"}]), "starts with ./"),
        (
            json!([{"name": "a", "source": "./../a"}]),
            "outside what an install copies",
        ),
        (
            json!([{"name": "a", "source": {"source": "github"}}]),
            "source.repo is missing",
        ),
        (
            json!([{"name": "a", "source": {"source": "url", "url": "u", "sha": "abc"}}]),
            "whole hash",
        ),
        (
            json!([{"name": "a", "source": "./x/a", "strict": false, "skills": []}]),
            "conflicts with",
        ),
        (
            json!([{"name": "b", "source": "./x/b", "hooks": []}]),
            "loads no hooks",
        ),
    ] {
        assert_tripped(&checked(entries), "claude.marketplace", evidence);
    }
    let other = json!([{"name": "a", "source": "./x/a", "version": "2"}]);
    assert_warns(&checked(other), "claude.marketplace", r#"is "2", but x/a/"#);
}

#[test]
fn every_local_plugin_is_checked_and_every_remote_one_is_named() {
    let entries = json!([
        {"name": "a", "source": "./x/a"},
        {"name": "b", "source": "./x/b", "lspServers": {"go": {"command": "true"}}},
        {"name": "far", "source": {"source": "github", "repo": "a/b"}},
    ]);
    let folder = listing(entries, json!({"version": 1}));
    let folder = folder.file("plugins/unlisted/.claude-plugin/plugin.json", "\n{");
    for path in ["", FILE, ".claude-plugin"] {
        let report = check(folder.as_ref().join(path)).block();
        let failed = report
            .checks
            .iter()
            .filter(|it| it.outcome == Outcome::Fail);
        let failed =
            failed.map(|it| (it.id, it.subject.as_deref().unwrap(), &*it.findings[0].file));
        let expected = [
            (
                "claude.manifest",
                "unlisted",
                "plugins/unlisted/.claude-plugin/plugin.json",
            ),
            ("claude.manifest", "a", "x/a/.claude-plugin/plugin.json"),
            ("claude.lsp_servers", "b", FILE),
        ];
        assert_eq!(Vec::from_iter(failed), expected, "{report}");
        assert_eq!(
            not_checked(&report),
            ["plugins[2] is far, whose source is remote"]
        );
    }
}

#[test]
fn entries_may_share_out_the_skills_of_one_folder() {
    let entry = |name: &str| json!({"name": name, "source": "./", "strict": false, "skills": [format!("./skills/{name}")]});
    let folder = listing(json!([entry("one"), entry("two")]), json!({}));
    let folder = folder.file("skills/one/SKILL.md", DESCRIBED);
    let report = check(folder.file("skills/two/SKILL.md", "---\n\"\n---\n")).block();
    assert_eq!(
        report.get("claude.skills [one]").unwrap().outcome,
        Outcome::Pass
    );
    assert_eq!(
        report.get("claude.skills [two]").unwrap().outcome,
        Outcome::Fail
    );
    assert_eq!(findings(&report).len(), 1, "{report}");
}

#[test]
fn a_dependency_has_to_be_in_the_marketplace_or_is_named() {
    let entries = json!([{"name": "a", "source": "./x/a"}, {"name": "b", "source": "./x/b"}]);
    let needing = |needs| listing(entries.clone(), json!({"dependencies": needs}));
    let report = check(needing(json!(["b", "c@elsewhere"]))).block();
    assert_clean(&report);
    assert_eq!(
        not_checked(&report),
        ["dependencies[1] needs the plugin c@elsewhere"]
    );
    let folder = needing(json!([{"name": "c"}]));
    assert_tripped(&check(&folder).block(), "claude.manifest", "does not list");
    let alone = Checker::new().path(folder.as_ref().join("x/a")).block();
    assert_eq!(not_checked(&alone), ["dependencies[0] needs the plugin c"]);
}

#[test]
fn an_entry_fails_if_nothing_loads_and_not_if_only_its_list_is_out_of_date() {
    let shallow = checked(json!([{"name": "a", "source": "./x"}]));
    assert_tripped(&shallow, "claude.manifest", "loads nothing from it");
    let stale = checked(json!([{"name": "b", "source": "./x/b", "skills": ["./skills/old"]}]));
    assert_warns(
        &stale,
        "claude.manifest",
        "./skills/old, which does not exist",
    );
}
