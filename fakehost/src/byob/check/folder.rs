//! The files of a plugin, and what they declare.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use rehearsal_wire::byob::manifest::{self, Connector, Manifest};
use rehearsal_wire::file::entries;
use rehearsal_wire::shell::expand;
use rehearsal_wire::yaml::front_matter::front_matter;

use super::probe;
use crate::base::{Run, SKILL_FILE, ensure, read_file, resolved, yaml_limits};
use crate::byob::plugin::{self, Plugin, Runners, Settings, Start};
use crate::byob::rules::{self, FILES, MANIFEST, NAMED_CALLS, SKILLS, TOOL_SCHEMAS};
use crate::mcp;

const SKILL_BYTES: u64 = 256 << 10;

pub(crate) async fn check(run: &Run, dir: &Path) {
    run.plan(rules::ALL);
    let dir = &*resolved(dir);
    skills(run, dir);
    let manifest = match plugin::read(dir) {
        Ok(manifest) => manifest,
        Err(cause) => {
            run.fail(&MANIFEST, cause);
            return run.skip_unjudged(rules::ALL, "byob rejects the manifest");
        }
    };
    run.pass(&MANIFEST);
    let has_its_script = files(run, dir, &manifest);
    let calls = tools(run, &manifest);
    let skip_backend = |why| run.skip_unjudged(rules::OF_THE_BACKEND, why);
    let given = |setting: &manifest::Setting| {
        let inherited = || std::env::var_os(&setting.key).filter(|_| setting.required);
        let value = (run.terms.env.get(OsStr::new(&setting.key)).cloned()).or_else(inherited)?;
        Some((setting.key.clone(), value.to_string_lossy().into()))
    };
    let given = manifest.settings.iter().filter_map(given).collect();
    let settings = match plugin::settings(&manifest, given) {
        Ok(settings) => settings,
        Err(cause) => {
            if manifest.backend.is_some() || !manifest.connectors.is_empty() {
                run.fail(&rules::STARTS, format!("{cause}; set it as a variable"));
            }
            return skip_backend("byob keeps a plugin off until its required settings have values");
        }
    };
    let program = |command: &Command| run.program(command, crate::byob::passes);
    let runners = &Runners::default();
    match Plugin::of_folder(dir, manifest.clone(), settings.clone(), runners, program) {
        None => skip_backend("it has no backend"),
        Some(_) if !has_its_script => skip_backend("its script is missing"),
        Some(plugin) => match plugin.start {
            Start::Process(_) => probe::all(run, &plugin, calls).await,
            _ => skip_backend("its backend is native code"),
        },
    }
    connectors(run, dir, &manifest, &settings).await;
}

/// Says whether the backend has its script, if it is one.
fn files(run: &Run, dir: &Path, manifest: &Manifest) -> bool {
    let exists = |owner: &str, path: &str| {
        let missing = || format!("{owner} names {path}, which is not a file");
        run.judge(&FILES, ensure(dir.join(path).is_file(), missing))
    };
    for tool in &manifest.tools {
        if let manifest::Run::Script(path) = &tool.run {
            exists(&format!("the tool {}", tool.name), path);
        }
    }
    for view in &manifest.views {
        if let Some(path) = &view.html {
            exists(&format!("the view {}", view.id), path);
        }
    }
    match manifest.backend.as_ref().map(|backend| &backend.run) {
        Some(manifest::Run::Script(path)) => exists("the backend", path),
        _ => true,
    }
}

/// Gives the named calls that are the backend's.
fn tools(run: &Run, manifest: &Manifest) -> Vec<(String, serde_json::Value)> {
    for tool in &manifest.tools {
        run.judge_schema(&TOOL_SCHEMAS, &format!("{}:", tool.name), &tool.params);
    }
    let mut calls = run.calls(manifest.tools.iter().map(|tool| &tool.name));
    calls.retain(|(name, _)| {
        let mut named = manifest.tools.iter().filter(|tool| tool.name == *name);
        let is_served = named.any(|tool| tool.run == manifest::Run::Backend);
        if !is_served {
            run.mark_judged(name);
            let evidence = format!("{name} was not called: the backend does not serve it");
            run.fail(&NAMED_CALLS, evidence);
        }
        is_served
    });
    calls
}

fn skills(run: &Run, dir: &Path) {
    for folder in entries(&dir.join("skills")).iter().filter(|it| it.is_dir()) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let about = |cause| format!("skills/{name}/{SKILL_FILE}: {cause}");
        match folder.join(SKILL_FILE) {
            file if file.exists() => drop(run.judge(&SKILLS, skill(&file, &name).map_err(about))),
            _ => run.warn(&SKILLS, about("it does not exist".into())),
        }
    }
}

fn skill(file: &Path, folder: &str) -> Result<(), String> {
    if file.metadata().is_ok_and(|it| it.len() > SKILL_BYTES) {
        return Err(format!("it is over byob's limit of {SKILL_BYTES} bytes"));
    }
    let bytes = read_file(file).map_err(|cause| format!("it cannot be read: {cause}"))?;
    let read = front_matter(&bytes, yaml_limits().map_err(|it| it.to_string())?, true);
    let fields = read.map_err(|(_, cause)| cause).and_then(|it| it.fields);
    let fields = fields.map_err(|cause| format!("it {cause}"))?;
    let field = |key| fields.get(key).filter(|it| !it.is_null());
    let name = field("name").and_then(|it| it.as_str()).unwrap_or(folder);
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if !(1..=64).contains(&name.len()) || name.starts_with('-') || !name.chars().all(is_plain) {
        return Err(format!(
            "its name {name:?} is not 1 to 64 of a-z, 0-9 and -"
        ));
    }
    match field("description").map(|it| it.as_str().map(str::trim)) {
        None | Some(Some("")) => Err("it has no description".into()),
        Some(_) => Ok(()),
    }
}

async fn connectors(run: &Run, dir: &Path, manifest: &Manifest, settings: &Settings) {
    let filled = |text: &String| expand(text, |key| settings.get(key).cloned());
    for (name, connector) in &manifest.connectors {
        let run = run.about(name);
        let Connector::Stdio { command, args, env } = connector else {
            let why = "it is remote, and only servers on stdio are checked";
            run.skip(&rules::STARTS, why);
            continue;
        };
        let mut command = plugin::command(dir, &filled(command));
        let mut program = run.program(command.args(args.iter().map(filled)), crate::byob::passes);
        for (key, value) in env {
            program.env.insert(key.into(), filled(value).into());
        }
        mcp::check::program(&run, &program).await;
    }
}
