//! One plugin of a root: what its builder was told, and how that becomes a folder.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rehearsal_fakeplugin::FakePlugin;
use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use serde_json::Value;

use super::copy::Copy;
use super::{Host, PluginDir, Program, json, program_path};
use crate::files;

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    New { id: String },
    Folder(PathBuf),
}

#[derive(Clone, Debug)]
pub(crate) struct Skill {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) body: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Spec<H> {
    origin: Origin,
    pub(crate) program: Option<Program>,
    pub(crate) skills: Vec<Skill>,
    pub(crate) patches: Vec<Value>,
    pub(crate) files: Vec<(PathBuf, Vec<u8>)>,
    pub(crate) host: H,
}

/// What a plugin is before the builder's changes.
struct Base {
    id: String,
    manifest: Value,
    /// The manifest as its author saved it.
    saved: Option<Vec<u8>>,
    /// Canonical.
    folder: Option<PathBuf>,
}

impl<H: Host> Spec<H> {
    pub(crate) fn new(origin: Origin) -> Self {
        Self {
            origin,
            program: None,
            skills: Vec::new(),
            patches: Vec::new(),
            files: Vec::new(),
            host: H::default(),
        }
    }

    /// Writes its folder in the canonical directory `plugins`, and gives its id.
    pub(super) fn stage(
        &self,
        plugins: &Path,
        taken: &[String],
        fakes: &mut Vec<FakePlugin>,
    ) -> Result<String, Error> {
        let staged = self.base().and_then(|base| {
            check_id::<H>(&base.id, taken)?;
            let dir = plugins.join(&base.id);
            files::make_dir(&dir)?;
            self.fill(&base, &mut PluginDir { dir, fakes })
                .map(|()| base.id)
        });
        staged.context(|| match &self.origin {
            Origin::New { id } => format!("cannot stage the plugin {id:?}"),
            Origin::Folder(path) => format!("cannot stage the folder {}", path.display()),
        })
    }

    /// The manifest, but for the patches and for what depends on where it is staged.
    pub(crate) fn compose(&self, id: &str, mut manifest: Value) -> Value {
        if self.program.is_some() {
            H::set_command(&mut manifest, &format!("./{}", program_path(id)));
        }
        let is_blank = matches!(self.origin, Origin::New { .. });
        self.host
            .declare(&mut manifest, self.program.as_ref(), is_blank);
        manifest
    }

    fn base(&self) -> Result<Base, Error> {
        let path = match &self.origin {
            Origin::Folder(path) => path,
            Origin::New { id } => {
                return Ok(Base {
                    id: id.clone(),
                    manifest: H::blank(id),
                    saved: None,
                    folder: None,
                });
            }
        };
        let folder = path.canonicalize().context(|| "cannot open it")?;
        let file = folder.join(H::MANIFEST);
        let bytes = files::read_limited(&file)?;
        let manifest = H::decode(&bytes).map_err(|error| setup(error.to_string()))?;
        let name = path.file_name().or(folder.file_name()).unwrap_or_default();
        let id = H::id_of(&name.to_string_lossy(), &manifest);
        // The edits that follow count on a manifest of the right shape.
        validate::<H>(&bytes, &id, &folder)?;
        Ok(Base {
            id,
            manifest,
            saved: Some(bytes),
            folder: Some(folder),
        })
    }

    fn fill(&self, base: &Base, plugin_dir: &mut PluginDir<'_>) -> Result<(), Error> {
        let to = &plugin_dir.dir.clone();
        let copy = base.folder.as_deref().map(|from| Copy { from, to });
        copy.iter().try_for_each(Copy::everything)?;
        for skill in &self.skills {
            let text = skill.text::<H>();
            let text = text.context(|| format!("the skill {:?}", skill.name))?;
            plugin_dir.write(format!("skills/{}/SKILL.md", skill.name), text.as_bytes())?;
        }

        let mut manifest = self.compose(&base.id, base.manifest.clone());
        self.host.install(&mut manifest, plugin_dir)?;
        for patch in &self.patches {
            json::merge(&mut manifest, patch);
        }
        if let Some(program) = &self.program {
            plugin_dir.install(&program_path(&base.id), program, H::PROTOCOL)?;
        }
        if let Some(copy) = &copy {
            follow_paths::<H>(&mut manifest, copy)?;
        }
        let bytes = match &base.saved {
            Some(saved) if manifest == base.manifest => saved.clone(),
            _ => json::encode(&manifest),
        };
        validate::<H>(&bytes, &base.id, to)?;
        if base.saved.as_ref() != Some(&bytes) {
            plugin_dir.write(H::MANIFEST, &bytes)?;
        }
        for (name, content) in &self.files {
            plugin_dir.write(name, content)?;
        }
        check_command::<H>(&manifest, to)
    }
}

impl Skill {
    fn text<H: Host>(&self) -> Result<String, String> {
        let (description, body) = (self.description.trim(), self.body.trim());
        if description.is_empty() || description.contains(char::is_control) {
            return Err("its description must be one line, and not blank".into());
        } else if body.is_empty() {
            return Err("its body is blank".into());
        }
        let frontmatter = H::frontmatter(&self.name, description)?;
        let text = format!("---\n{frontmatter}---\n{body}\n");
        match (text.len(), H::MAX_SKILL_BYTES) {
            (size, limit) if size > limit => Err(format!(
                "its SKILL.md takes {size} bytes, and the limit is {limit}"
            )),
            _ => Ok(text),
        }
    }
}

fn validate<H: Host>(manifest: &[u8], id: &str, dir: &Path) -> Result<(), Error> {
    let has_skills = dir.join("skills").is_dir();
    H::validate(manifest, id, has_skills).map_err(|error| setup(error.to_string()))
}

fn check_id<H: Host>(id: &str, taken: &[String]) -> Result<(), Error> {
    let objection = if matches!(id, "" | "." | "..") || id.contains('/') {
        Some("its id must be the name of one folder".into())
    } else if taken.iter().any(|other| other == id) {
        Some(format!(
            "two plugins have the id {id:?}; tell them apart with `Plugin::new`"
        ))
    } else {
        H::objection(id, taken)
    };
    objection.map_or(Ok(()), |why| Err(setup(why)))
}

fn follow_paths<H: Host>(manifest: &mut Value, copy: &Copy<'_>) -> Result<(), Error> {
    for pointer in H::paths(manifest) {
        if let Some(Value::String(named)) = manifest.pointer_mut(&pointer)
            && let Some(moved) = copy.follow(named)?
        {
            *named = files::as_text(&moved)?.to_owned();
        }
    }
    Ok(())
}

/// The host would say only that it could not start the plugin, and byob not before its first use.
fn check_command<H: Host>(manifest: &Value, dir: &Path) -> Result<(), Error> {
    let [outer, inner] = H::COMMAND;
    let command = manifest[outer][inner].as_str().map(str::trim);
    let Some(command) = command.filter(|command| command.contains('/')) else {
        return Ok(());
    };
    let problem = match dir.join(command).metadata() {
        Err(_) => "is not there; build it, or name it with `Plugin::cargo` or `Plugin::executable`",
        Ok(found) if !found.is_file() => "is not a file",
        Ok(found) if found.permissions().mode() & 0o111 == 0 => "has no execute bit",
        Ok(_) => return Ok(()),
    };
    let file = H::MANIFEST;
    Err(setup(format!(
        "{file}: {outer}.{inner} names {command:?}, which {problem}"
    )))
}
