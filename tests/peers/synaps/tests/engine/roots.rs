//! The engine's two loaders, on sound and broken roots.

use agent_engine::skills::loader::{default_roots, load_all};
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::synaps::{Defect, Plugin, Root, Verdict};
use serde_json::json;

use crate::engine::{Engine, ID, assert_says};

fn skill_names() -> Vec<String> {
    let (_, skills) = load_all(&default_roots());
    skills.into_iter().map(|skill| skill.name).collect()
}

#[tokio::test]
async fn the_skill_loader_finds_staged_skills_and_commands() {
    let plugin = FakePlugin::synaps().command("count").start();
    let staged = Plugin::new(ID)
        .fake(&plugin)
        .skill("review", "Reviews: code", "Read it.");
    let _engine = Engine::new(Root::builder().plugin(staged).build());
    let (plugins, skills) = load_all(&default_roots());
    assert_eq!(
        (&*skills[0].name, &*skills[0].description),
        ("review", "Reviews: code")
    );
    let commands = &plugins[0].manifest.as_ref().unwrap().commands;
    assert_says(&format!("{commands:?}"), "Interactive");
    assert_says(&format!("{commands:?}"), "count");
}

#[tokio::test]
async fn a_deferred_tool_is_registered_without_a_launch() {
    let plugin = FakePlugin::synaps().start();
    let staged =
        Plugin::new(ID)
            .fake(&plugin)
            .deferred_tool("echo", "Echoes", json!({"type": "object"}));
    let mut engine = Engine::new(Root::builder().plugin(staged).build());
    engine.manager.set_progressive_deferral(true);
    let engine = engine.loaded().await;
    assert!(engine.manager.is_deferred(ID));
    assert!(
        engine
            .manager
            .tools_shared()
            .unwrap()
            .read()
            .await
            .get("fake:echo")
            .is_some()
    );
    assert_eq!(plugin.launches(), []);
}

#[tokio::test]
async fn every_defect_gets_its_verdict_and_spares_the_other_plugin() {
    for defect in Defect::all() {
        println!("{defect}");
        let [broken, sound] = [(); 2].map(|()| FakePlugin::synaps().start());
        let root = Root::builder()
            .plugin(
                Plugin::new(ID)
                    .fake(&broken)
                    .skill("fine", "Is fine", "Text."),
            )
            .plugin(Plugin::new("sound").fake(&sound))
            .broken(defect);
        let mut engine = Engine::new(root.build());
        let (loaded, reasons) = engine.discover().await;
        let expected: &[&str] = match defect.verdict() {
            Verdict::PassedOver if defect == Defect::RootMissing => &[],
            Verdict::PassedOver => &["sound"],
            Verdict::Rejected(words) => {
                assert_says(&reasons.concat(), words);
                &["sound"]
            }
            Verdict::SkillDropped => {
                assert!(
                    engine
                        .root
                        .plugin_dir()
                        .join("skills/broken/SKILL.md")
                        .is_file()
                );
                assert_eq!(skill_names(), ["fine"]);
                &[ID, "sound"]
            }
            other => panic!("nothing here checks the verdict {other:?}"),
        };
        assert_eq!(loaded, expected);
        assert_eq!(
            reasons.len(),
            usize::from(matches!(defect.verdict(), Verdict::Rejected(_)))
        );
        assert_eq!(broken.launches().len(), usize::from(expected.contains(&ID)));
    }
}
