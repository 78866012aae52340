//! Staging a folder of the user's.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use rehearsal_fakeplugin::FakePlugin;
use rehearsal_staging::byob;
use rehearsal_staging::synaps::{Defect, Plugin, Root};
use rehearsal_support::{Error, Scratch};
use serde_json::{Value, json};

use super::{BYOB_MANIFEST, SYNAPS_MANIFEST, json_in, talk, text, write};
use crate::{NATIVE, assert_says, mode};

const SCRIPT: &str = "#!/bin/sh\necho ran\n";

/// A workspace, with a Synaps plugin in `tally`.
struct Project {
    workspace: Scratch,
    dir: PathBuf,
}

impl Project {
    fn running(command: &str, args: &[&str]) -> Self {
        let workspace = Scratch::new("project");
        let dir = workspace.path().join("tally");
        let manifest = json!({"name": "Tally", "extension": {"runtime": "process",
            "command": command, "args": args, "permissions": ["tools.register"]}});
        let as_on_windows = format!("{manifest:#}").replace('\n', "\r\n");
        write(&dir, SYNAPS_MANIFEST, &as_on_windows);
        Self { workspace, dir }
    }

    fn with(self, name: &str, content: &str) -> Self {
        write(&self.dir, name, content);
        self
    }

    fn link(self, name: &str, target: impl AsRef<Path>) -> Self {
        symlink(target, self.dir.join(name)).unwrap();
        self
    }

    /// Whatever comes of it, and also when the root is removed, the workspace stays as it was.
    fn stage<T>(&self, edit: fn(Plugin) -> Plugin, look: impl Fn(&Path) -> T) -> Result<T, Error> {
        let before = tree(self.workspace.path());
        let root = Root::builder().plugin(edit(Plugin::from_folder(&self.dir)));
        let seen = root.try_build().map(|root| look(root.plugin_dir()));
        assert_eq!(tree(self.workspace.path()), before);
        seen
    }
}

/// The mode and content of all but directories, by relative path. Links are not followed.
fn tree(dir: &Path) -> BTreeMap<String, (u32, Option<String>)> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (name, kind) = (entry.file_name(), entry.file_type().unwrap());
        let name = name.into_string().unwrap();
        if kind.is_dir() {
            let inner = tree(&entry.path()).into_iter();
            found.extend(inner.map(|(rest, file)| (format!("{name}/{rest}"), file)));
        } else {
            let content = kind.is_file().then(|| text(entry.path()));
            found.insert(name, (mode(entry.path()), content));
        }
    }
    found
}

fn names(dir: &Path) -> Vec<String> {
    tree(dir).into_keys().collect()
}

fn extension(dir: &Path) -> Value {
    json_in(dir, SYNAPS_MANIFEST)["extension"].take()
}

fn run(dir: &Path) -> String {
    talk(dir, &extension(dir)["command"], "")
}

#[test]
fn the_copy_has_the_same_bytes_and_modes_but_no_git() {
    let kept = Project::running("./run", &[])
        .with("run", SCRIPT)
        .with("private", SCRIPT)
        .with(".gitignore", "target")
        .with("src/target/mod.rs", "")
        .with("target/build/tally.jar", "")
        .with("helper/Cargo.toml", "");
    fs::set_permissions(kept.dir.join("private"), fs::Permissions::from_mode(0o700)).unwrap();
    let expected = tree(&kept.dir);
    let project = kept
        .with(".git/HEAD", "")
        .with("helper/.git", "gitdir: elsewhere");
    let look = |dir: &Path| (tree(dir), run(dir), dir.ends_with("plugins/tally"));
    let seen = project.stage(|plugin| plugin, look).unwrap();
    assert_eq!(seen, (expected, "ran\n".into(), true));
}

#[test]
fn of_cargos_target_only_what_it_has_built_is_copied() {
    let wrapper = "#!/bin/sh\nexec \"${0%/*}/target/release/tally\"\n";
    let project = Project::running("./run", &["target/tmp/named"])
        .with("run", wrapper)
        .with("target/CACHEDIR.TAG", "")
        .with("target/doc/index.html", "")
        .with("target/tmp/named", "")
        .with("target/release/.cargo-lock", "")
        .with("target/release/tally", SCRIPT)
        .with("target/release/libtally.rlib", "")
        .with("target/release/deps/tally-0123", SCRIPT);
    let seen = project.stage(|plugin| plugin, |dir| (names(dir), run(dir)));
    let (names, said) = seen.unwrap();
    let kept = [
        "CACHEDIR.TAG",
        "release/.cargo-lock",
        "release/tally",
        "tmp/named",
    ];
    assert_eq!(names[..2], [SYNAPS_MANIFEST, "run"]);
    assert_eq!(names[2..], kept.map(|name| format!("target/{name}")));
    assert_eq!(said, "ran\n");
}

#[test]
fn a_command_is_found_through_every_kind_of_link_to_a_build() {
    let built = |command| Project::running(command, &[]).with("target/debug/tally", SCRIPT);
    let shared_target = Project::running("target/debug/tally", &[])
        .with("../shared/debug/tally", SCRIPT)
        .link("target", "../shared");
    for project in [
        built("./run").link("run", "target/debug/tally"),
        built("./bin/tally").link("bin", "target/debug"),
        shared_target,
    ] {
        let is_ours = |dir: &Path| {
            let command = dir.join(extension(dir)["command"].as_str().unwrap());
            (run(dir), command.canonicalize().unwrap().starts_with(dir))
        };
        let seen = project.stage(|plugin| plugin, is_ours);
        assert_eq!(seen.unwrap(), ("ran\n".into(), true));
    }
}

#[test]
fn a_path_that_climbs_out_of_the_folder_is_made_absolute() {
    let project = Project::running("../target/debug/tally", &["../seed", "../absent"])
        .with("../target/debug/tally", SCRIPT)
        .with("../seed", "");
    let seen = project.stage(|plugin| plugin, |dir| (run(dir), extension(dir)));
    let (said, extension) = seen.unwrap();
    let seed = project.workspace.path().join("seed");
    assert_eq!(said, "ran\n");
    assert_eq!(extension["args"], json!([seed, "../absent"]));
}

#[test]
fn links_into_the_folder_lead_into_the_copy_and_the_others_lead_where_they_did() {
    let project = Project::running("sh", &[])
        .with("data/notes", "mine")
        .with("../shared", "theirs");
    let dir = project.dir.clone();
    let project = project
        .link("data/absolute", dir.join("data/notes"))
        .link("dangling", dir.join("later"))
        .link("round", "../tally/data")
        .link("itself", ".")
        .link("cycle", "cycle")
        .link("outside", "../shared");
    let look = |copy: &Path| {
        fs::write(copy.join("data/absolute"), "changed").unwrap();
        fs::write(copy.join("dangling"), "new").unwrap();
        assert!(copy.join("cycle").is_symlink() && copy.join("outside").is_symlink());
        ["round/notes", "itself/later", "outside"].map(|name| text(copy.join(name)))
    };
    let seen = project.stage(|plugin| plugin, look);
    assert_eq!(seen.unwrap(), ["changed", "new", "theirs"]);
}

#[test]
fn nothing_is_written_through_a_link_that_leaves_the_copy() {
    let project = Project::running("sh", &[])
        .with("../skills/old/SKILL.md", "")
        .with("../settings", "unit = lb\nsize = 1\n")
        .link("skills", "../skills")
        .link("config", "../settings");
    let config = |dir: &Path| text(dir.join("config"));
    let seen = project.stage(|plugin| plugin.setting("unit", "kg"), config);
    assert_eq!(seen.unwrap(), "unit = kg\nunit = lb\nsize = 1\n");
    assert_says(
        project.stage(|plugin| plugin.skill("new", "d", "b"), names),
        "cannot write skills/new/SKILL.md: skills is a symlink that leads out of the staged copy",
    );
}

#[test]
fn no_defect_reaches_the_users_files() {
    let project = Project::running("./run", &[]).with("run", SCRIPT);
    let elsewhere = project.workspace.path().join("manifest.json");
    fs::rename(project.dir.join(SYNAPS_MANIFEST), &elsewhere).unwrap();
    let project = project.link(SYNAPS_MANIFEST, elsewhere);
    let before = tree(project.workspace.path());
    for defect in Defect::all() {
        drop(Root::builder().folder(&project.dir).broken(defect).build());
        assert_eq!(tree(project.workspace.path()), before, "{defect}");
    }
}

#[test]
fn a_program_takes_the_place_of_the_command_and_the_permissions_stay_the_authors() {
    let project = Project::running("./target/release/tally", &["-v"]).with("bin/tally", "stale");
    let look = |dir: &Path| (extension(dir), talk(dir, &json!("bin/tally"), "echo new"));
    let seen = project.stage(|plugin| plugin.executable(NATIVE), look);
    let expected = json!({"runtime": "process", "command": "./bin/tally", "args": ["-v"],
        "permissions": ["tools.register"]});
    assert_eq!(seen.unwrap(), (expected, "new\n".into()));
}

#[test]
fn a_folder_that_the_host_could_not_load_is_refused_with_the_file_the_field_and_the_cause() {
    let plain = || Project::running("./run", &[]);
    let saying = |text| plain().with(SYNAPS_MANIFEST, text);
    let nameless = r#"{"extension": {"runtime": "process", "command": "sh",
        "permissions": ["tools.register"]}}"#;
    for (project, cause) in [
        (
            saying("\u{feff}{}"),
            "the file starts with a byte order mark",
        ),
        (
            saying("{\"a\": 1,}"),
            "the file is not valid JSON: trailing",
        ),
        (
            saying(r#"{"extension": {}}"#),
            "extension.runtime is missing",
        ),
        (
            saying(nameless).with("skills/a/SKILL.md", ""),
            "name is missing; it must be a string; the host would pass over this plugin's skills",
        ),
        (
            plain(),
            "extension.command names \"./run\", which is not there",
        ),
        (
            plain().with("run", "text"),
            "extension.command names \"./run\", which has no execute bit",
        ),
    ] {
        let folder = project.dir.display();
        let message = format!("cannot stage the folder {folder}: {SYNAPS_MANIFEST}: {cause}");
        assert_says(project.stage(|plugin| plugin, names), &message);
    }
    let staged = saying(nameless).stage(|plugin| plugin, names);
    assert_eq!(staged.unwrap(), [SYNAPS_MANIFEST]);
    let with_skill = saying(nameless).stage(|plugin| plugin.skill("a", "d", "b"), names);
    assert_says(with_skill, "would pass over this plugin's skills");
}

#[test]
fn what_cannot_be_copied_is_named() {
    let project = Project::running("sh", &[]);
    let stage = |path: &Path| Root::builder().folder(path).try_build();
    assert_says(stage(&project.dir.join("no")), "/no: cannot open it");
    assert_says(stage(project.workspace.path()), "plugin.json: No such file");
    let _socket = UnixListener::bind(project.dir.join("sock")).unwrap();
    assert_says(stage(&project.dir), "sock: it is not a regular file");
}

#[test]
fn a_byob_folder_goes_by_its_manifests_id_and_can_be_given_a_fake_backend() {
    let dir = Scratch::new("project");
    let manifest = json!({"id": "tally", "name": "Tally", "backend": "backend.py",
        "tools": [{"name": "echo", "description": "Mine", "run": "backend"}],
        "mcpServers": {"a/b": {"command": "target/server"}}});
    write(dir.path(), BYOB_MANIFEST, &manifest.to_string());
    write(dir.path(), "target/server", SCRIPT);
    let plugin = byob::Plugin::from_folder(&dir).event("step_done");
    let faked = plugin.clone().fake(&FakePlugin::byob().start());
    for (plugin, backend) in [
        (
            plugin,
            json!({"run": "backend.py", "events": ["step_done"]}),
        ),
        (
            faked,
            json!({"command": "./bin/tally", "events": ["step_done"]}),
        ),
    ] {
        let root = byob::Root::builder().plugin(plugin).build();
        let copy = root.path().join("plugins/tally");
        let mut expected = manifest.clone();
        expected["backend"] = backend;
        assert_eq!(json_in(&copy, BYOB_MANIFEST), expected);
        assert_eq!(talk(&copy, &json!("target/server"), ""), "ran\n");
    }
}
