//! Fresh git repositories, and the files that a test gives them.

use std::path::{Component, Path};

use rehearsal_support::child::Program;
use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, wait};

use super::Running;

/// In the repository itself, so that commits work whatever the home holds, and start no upkeep.
const CONFIG: &str = "[user]\n\tname = Test\n\temail = test@example.invalid\n\
    [commit]\n\tgpgsign = false\n[maintenance]\n\tauto = false\n";

/// Refuses a path that could lead out of the folder that it is joined to.
pub fn check_path(path: &Path) -> Result<(), Error> {
    let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if path.file_name().is_none() || !path.components().all(is_inside) {
        return Err(setup(format!(
            "the path {path:?} has to be relative, and may not hold `..`"
        )));
    }
    Ok(())
}

/// Makes `dir` a repository on `main`, with one commit of what it holds.
pub fn init(dir: &Path) -> Result<(), Error> {
    git(dir, &["init", "--quiet", "--template=", "-b", "main"])?;
    let config = dir.join(".git/config");
    let written = std::fs::read_to_string(&config)
        .and_then(|old| std::fs::write(&config, old + CONFIG))
        .and_then(|()| std::fs::create_dir_all(dir.join(".git/hooks")))
        .and_then(|()| std::fs::create_dir_all(dir.join(".git/info")));
    written.context(|| format!("cannot write {}", config.display()))?;
    if dir.read_dir().is_ok_and(|entries| entries.count() > 1) {
        git(dir, &["add", "--all"])?;
    }
    git(dir, &["commit", "--quiet", "--allow-empty", "-m", "Start"])
}

/// No variable or config of the user's applies: under a git hook, `GIT_DIR` names their repository.
fn git(dir: &Path, args: &[&str]) -> Result<(), Error> {
    let mut git = Program::new("git");
    git.argv.extend(args.iter().map(Into::into));
    git.env.retain(|name, _| name == "PATH");
    git.env.insert("GIT_CONFIG_NOSYSTEM".into(), "1".into());
    git.dir = Some(dir.to_owned());
    let running = Running::start(&git, "").context(|| "a workspace needs git")?;
    let output = running.finish(wait::DEFAULT_LIMIT)?;
    if output.success() {
        Ok(())
    } else {
        Err(setup(format!("cannot make a workspace: {output}")))
    }
}
