use std::fs;
use std::path::Path;
use std::process::Command;

use rehearsal_fakeplugin::lip::{Connector, FakeBackend, Mode};
use rehearsal_staging::lip::{Config, Export, Plugin, Root};
use rehearsal_support::{Scratch, StandIn};
use rehearsal_wire::lip::manifest::Platform;

use super::{FIRST_MANIFEST, manifest, sha256};
use crate::{NATIVE, assert_says, mode, this_test};

fn demo() -> Plugin {
    Plugin::new("org.example.js")
        .export("demo")
        .executable(NATIVE)
}

/// A staged fake refuses an unknown flag and exits, which is the shortest launch there is.
fn launch(executable: &Path) {
    let output = Command::new(executable)
        .arg("-x")
        .env_clear()
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains("unexpected argument \"-x\""), "{stderr}");
}

#[test]
fn each_preset_has_upstreams_layout_and_a_true_digest() {
    for (connector, id, binary, exports) in [
        (
            Connector::LocalStub,
            "localstub",
            "lip-backend-localstub",
            "local-stub none any inference",
        ),
        (
            Connector::Codex,
            "codex",
            "lip-backend-codex",
            "openai-codex static local_only, openai-codex-app-server none local_only",
        ),
        (
            Connector::OpenCode,
            "opencode",
            "lip-backend-opencode",
            "opencode-go static any, opencode-zen static any",
        ),
        (
            Connector::OpenRouter,
            "openrouter",
            "lip-backend-openrouter",
            "openrouter static any",
        ),
    ] {
        let root = Root::builder().preset(connector).build();
        let found = manifest(root.path(), FIRST_MANIFEST);
        assert_eq!(found.plugin_id, format!("io.golip.backend.{id}"));
        assert_eq!(found.executable, format!("bin/{binary}"));
        assert_eq!([&found.version, &found.build_id], ["0.1.0", "test"]);
        assert_eq!([found.protocol_min_minor, found.protocol_max_minor], [0, 0]);
        assert_eq!(found.platforms, [Platform::current()]);
        let described = found.exports.iter().map(|export| {
            assert_eq!(export.process_sharing, "per_instance");
            let words = [
                &export.kind,
                &export.credential_mode,
                &export.access_scope,
                &export.execution_class,
            ];
            words.map(String::as_str).join(" ").trim().to_owned()
        });
        assert_eq!(described.collect::<Vec<_>>().join(", "), exports);

        let executable = root.path().join(&found.executable);
        assert_eq!(found.sha256, sha256(&fs::read(&executable).unwrap()));
        let modes =
            ["bin", &found.executable, FIRST_MANIFEST].map(|name| mode(root.path().join(name)));
        assert_eq!(modes, [0o700, 0o755, 0o600]);
        launch(&executable);
    }
}

#[test]
fn a_users_executable_is_copied_under_a_preset_or_a_plugin_of_their_own() {
    let export = Export::new("agent")
        .credential_mode("static")
        .access_scope("local_only");
    let root = Root::builder()
        .plugin(Plugin::preset(Connector::Codex).executable(NATIVE))
        .plugin(demo().export(export.execution_class("agent_runtime")))
        .file("share/deep/notes.txt", "hello")
        .build();
    let own = manifest(root.path(), "plugin-org.example.js.backendplugin.json");
    for found in [&manifest(root.path(), FIRST_MANIFEST), &own] {
        assert_eq!(found.sha256, sha256(&fs::read(NATIVE).unwrap()));
        let mut command = Command::new(root.path().join(&found.executable));
        assert_eq!(
            command.args(["-c", "exit 7"]).status().unwrap().code(),
            Some(7)
        );
    }
    let agent = &own.exports[1];
    let words = [
        &agent.credential_mode,
        &agent.access_scope,
        &agent.execution_class,
    ];
    assert_eq!(words, ["static", "local_only", "agent_runtime"]);
    assert_eq!(
        fs::read(root.path().join("share/deep/notes.txt")).unwrap(),
        b"hello"
    );
}

#[test]
fn a_copy_of_a_stand_in_still_reaches_its_closure() {
    let stand_in = StandIn::start("plugin", |_| Ok(9));
    let root = Root::builder()
        .plugin(demo().executable(stand_in.path()).staged_at("x"))
        .build();
    assert_eq!(
        Command::new(root.path().join("x")).status().unwrap().code(),
        Some(9)
    );
}

#[test]
fn fakes_that_share_a_root_each_see_their_own_launches() {
    let (first, second) = (
        FakeBackend::start(Mode::Valid),
        FakeBackend::start(Mode::Valid),
    );
    let other = Plugin::new("other")
        .export("other")
        .fake(&second)
        .staged_at("a/b/c");
    let root = Root::builder().fake(&first).plugin(other).build();
    launch(&root.path().join("a/b/c"));
    assert_eq!([first.launches().len(), second.launches().len()], [0, 1]);
}

#[test]
fn a_root_keeps_its_fake_alive_and_is_gone_after_drop() {
    let root = Root::builder()
        .fake(&FakeBackend::start(Mode::Valid))
        .build();
    launch(&root.path().join("bin/lip-backendplugin-fake"));
    let path = root.path().to_owned();
    drop(root);
    assert!(!path.exists());
}

#[test]
fn a_root_can_be_given_as_a_path_and_a_fake_that_nobody_found_says_where_it_was() {
    let backend = FakeBackend::start(Mode::Killed);
    let root = Root::builder().fake(&backend).build();
    assert!(root.plugin_dir().join(FIRST_MANIFEST).is_file());
    let staged = Path::join(root.as_ref(), "bin/lip-backendplugin-fake");
    let text = format!(
        "  It is in the mode `killed`.\n  It was staged as {}.",
        staged.display()
    );
    assert_says(backend.try_verify(), &text);
}

#[test]
fn roots_have_distinct_names() {
    let [a, b] = [(); 2].map(|()| Root::builder().build());
    assert_ne!(a.path().file_name(), b.path().file_name());
}

#[test]
fn a_dropped_root_is_kept_if_its_fake_fails_the_test_later() {
    if std::env::var_os("STAGING_TEST_FAILS").is_some() {
        let backend = FakeBackend::start(Mode::Oversize);
        drop(
            Config::builder()
                .root(Root::builder().fake(&backend).build())
                .build(),
        );
    } else {
        let variables = [("STAGING_TEST_FAILS", "1"), ("REHEARSAL_KEEP", "failed")];
        let output = this_test().envs(variables).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        let mut evidence = Vec::new();
        for dir in stderr
            .lines()
            .filter_map(|line| line.strip_prefix("rehearsal: kept: "))
        {
            evidence.extend(
                fs::read_dir(dir)
                    .unwrap()
                    .map(|entry| entry.unwrap().file_name()),
            );
            fs::remove_dir_all(dir).unwrap();
        }
        assert!(
            stderr.contains("the fault `oversize` never fired"),
            "{stderr}"
        );
        for name in [FIRST_MANIFEST, "dogfood-local-stub.yaml"] {
            assert!(evidence.contains(&name.into()), "{evidence:?}\n{stderr}");
        }
    }
}

#[test]
fn a_path_that_leaves_the_root_is_refused() {
    let outside = Scratch::new("outside");
    let name = outside.path().file_name().unwrap().display();
    for path in [
        format!("{}/x", outside.path().display()),
        format!("../{name}/x"),
        format!("bin/../../{name}/x"),
    ] {
        let message = format!("the path {path:?} must stay inside the root");
        assert_says(
            Root::builder().plugin(demo().staged_at(&path)).try_build(),
            &message,
        );
        assert_says(Root::builder().file(&path, "").try_build(), &message);
    }
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
}

#[test]
fn a_plugin_that_the_host_would_refuse_is_refused_with_the_cause() {
    let dir = Scratch::new("input");
    fs::write(dir.path().join("script"), "#!/bin/sh\n").unwrap();
    for (plugin, message) in [
        (
            Plugin::new("a").export("a"),
            "the plugin \"a\": it has no executable",
        ),
        (Plugin::new("a").executable(NATIVE), "exports has 0 entries"),
        (
            Plugin::new("A").export("a"),
            "plugin_id is \"A\", but it must be made of a-z",
        ),
        (
            demo().export(Export::new("b").access_scope("all")),
            "exports[1].access_scope is \"all\", but it must be any or local_only",
        ),
        (
            demo().staged_at("bin/"),
            "the path \"bin/\" must name a file",
        ),
        (demo().staged_at("run.py"), "a host runs no scripts"),
        (
            demo().executable(dir.path().join("script")),
            "script is a script, and a LIP host runs only native",
        ),
        (
            demo().executable(dir.path().join("gone")),
            "gone: No such file",
        ),
        (demo().executable(&dir), "it is not a regular file"),
    ] {
        assert_says(Root::builder().plugin(plugin).try_build(), message);
    }
}

#[test]
fn a_conflict_that_nobody_asked_for_is_refused() {
    let root = Root::builder().plugin(demo().staged_at("x"));
    let other = |kind| Plugin::new("other").export(kind).executable(NATIVE);
    for (builder, message) in [
        (
            root.clone().plugin(demo()),
            "two plugins have the id \"org.example.js\"",
        ),
        (
            root.clone().plugin(other("demo")),
            "both export the kind \"demo\"",
        ),
        (
            root.clone().plugin(other("b").staged_at("x")),
            "are both at \"x\"",
        ),
        (
            root.file(FIRST_MANIFEST, ""),
            "plugin.backendplugin.json: File exists",
        ),
    ] {
        assert_says(builder.try_build(), message);
    }
}

#[test]
#[should_panic(expected = "must stay inside the root")]
fn a_set_up_error_is_not_hidden_by_the_fault_that_it_kept_from_firing() {
    let builder = Root::builder().fake(&FakeBackend::start(Mode::Oversize));
    let _root = builder.file("../x", "").build();
}

#[test]
fn handles_can_be_shared_between_threads() {
    let config = Config::builder().build();
    let staged = || config.root().unwrap().path().join(FIRST_MANIFEST).is_file();
    assert!(std::thread::scope(|scope| scope
        .spawn(staged)
        .join()
        .unwrap()));
    std::thread::spawn(|| drop(config)).join().unwrap();
}
