//! A plugin, ready to be started: from its folder, from a bare command, or from code.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use rehearsal_support::child::Program;
use rehearsal_wire::byob::manifest::{self, FILE, MAX_BYTES, Manifest, Run};
use rehearsal_wire::byob::messages;
use rehearsal_wire::file;
use serde_json::{Value, json};

use super::NativeBackend;
use crate::base::{Closure, OLD_BYOB_FILE};

pub(super) type Settings = BTreeMap<String, String>;

pub(super) type Factory = Closure<dyn Fn() -> Box<dyn NativeBackend> + Send + Sync>;

#[derive(Clone, Debug)]
pub(super) enum Start {
    Process(Program),
    Native(Factory),
    /// A native backend of this id, which nobody has given.
    Unregistered(String),
}

#[derive(Clone, Debug)]
pub(super) struct Plugin {
    pub(super) start: Start,
    pub(super) manifest: Option<Manifest>,
    pub(super) init: Value,
    /// The engine events that it hears from the start.
    pub(super) events: Vec<String>,
    pub(super) secrets: Settings,
}

/// What runs the backends that are not programs themselves.
#[derive(Clone, Debug, Default)]
pub(super) struct Runners {
    pub(super) python: Option<OsString>,
    pub(super) natives: BTreeMap<String, Factory>,
}

/// Reads the manifest in `dir`.
pub(super) fn read(dir: &Path) -> Result<Manifest, String> {
    let file = dir.join(FILE);
    match file::read(&file, MAX_BYTES) {
        Ok(bytes) => Manifest::parse(&bytes).map_err(|error| error.to_string()),
        Err(_) if !file.exists() && dir.join(OLD_BYOB_FILE).exists() => Err(format!(
            "byob does not read {OLD_BYOB_FILE}; rename it to {FILE}"
        )),
        Err(_) if file.metadata().is_ok_and(|it| it.len() > MAX_BYTES as u64) => Err(format!(
            "{FILE}: the file is over byob's limit of {MAX_BYTES} bytes"
        )),
        Err(cause) => Err(format!("{FILE}: the file cannot be read: {cause}")),
    }
}

/// The value of each setting that has one: as given, or else its default.
pub(super) fn settings(manifest: &Manifest, mut given: Settings) -> Result<Settings, String> {
    let mut values = Settings::new();
    for setting in &manifest.settings {
        let key = &setting.key;
        match given.remove(key).or(setting.default.clone()) {
            Some(value) if !value.is_empty() => drop(values.insert(key.clone(), value)),
            _ if setting.required => {
                return Err(format!("the required setting {key} has no value"));
            }
            _ => {}
        }
    }
    match given.keys().next() {
        Some(key) => Err(format!("{FILE} declares no setting {key}")),
        None => Ok(values),
    }
}

/// `name` as byob runs it for the plugin in `dir`, with that folder as its directory.
pub(super) fn command(dir: &Path, name: &str) -> Command {
    let is_its_own = name.contains(['/', '\\']) && manifest::is_inside(name);
    let own = is_its_own.then(|| PathBuf::from_iter(dir.join(name).components()));
    let mut command = Command::new(own.unwrap_or(name.into()));
    command.current_dir(dir);
    command
}

impl Plugin {
    /// One without a manifest. Its folder is its directory.
    pub(super) fn bare(start: Start, settings: Settings) -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let dir = match &start {
            Start::Process(Program { dir: Some(dir), .. }) => here.join(dir),
            _ => here,
        };
        Self::new(start, None, &dir, settings)
    }

    /// `None` if the manifest declares no backend.
    pub(super) fn of_folder(
        dir: &Path,
        manifest: Manifest,
        settings: Settings,
        runners: &Runners,
        program: impl Fn(&Command) -> Program,
    ) -> Option<Self> {
        let backend = manifest.backend.as_ref()?;
        let process = |command: &mut Command| Start::Process(program(command.args(&backend.args)));
        let start = match &backend.run {
            Run::Script(script) => {
                let python = runners.python.as_deref().unwrap_or("python3".as_ref());
                process(Command::new(python).arg(dir.join(script)).current_dir(dir))
            }
            Run::Command(name) => process(&mut command(dir, name)),
            Run::Native(id) => match runners.natives.get(id) {
                Some(factory) => Start::Native(factory.clone()),
                None => Start::Unregistered(id.clone()),
            },
            Run::Backend => return None,
        };
        Some(Self::new(start, Some(manifest), dir, settings))
    }

    fn new(mut start: Start, manifest: Option<Manifest>, dir: &Path, settings: Settings) -> Self {
        let declared = || manifest.iter().flat_map(|it| &it.settings);
        let is_secret = |(key, _): &(String, _)| declared().any(|it| it.secret && it.key == *key);
        let (secrets, plain): (Settings, Settings) =
            settings.clone().into_iter().partition(is_secret);
        let mut init = messages::init(manifest.as_ref(), dir, json!(plain));
        if let Start::Process(Program { env, .. }) = &mut start {
            // A setting without a value must not get one from the shell that runs the test.
            declared().for_each(|it| drop(env.remove(OsStr::new(&it.key))));
            let python = [
                ("PYTHONUNBUFFERED", "1"),
                ("PYTHONUTF8", "1"),
                ("PYTHONIOENCODING", "utf-8"),
            ];
            env.extend(python.map(|(name, value)| (name.into(), value.into())));
            env.extend(settings.iter().map(|it| (it.0.into(), it.1.into())));
            env.extend(["BYOB_PLUGIN_DIR", "HOB_PLUGIN_DIR"].map(|it| (it.into(), dir.into())));
        } else {
            init["secrets"] = json!(secrets);
        }
        let backend = manifest.as_ref().and_then(|it| it.backend.as_ref());
        Self {
            events: backend.map(|it| it.events.clone()).unwrap_or_default(),
            start,
            manifest,
            init,
            secrets,
        }
    }
}
