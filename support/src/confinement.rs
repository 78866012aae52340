//! Keeping programs, and all their descendants, from writing outside a few directories.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{io, thread};

use crate::child::Program;
use crate::error::{Context, setup};
use crate::{Error, scratch, settings};

/// Disks are devices too, so not all of `/dev` is here.
const DEVICES: [&str; 10] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
    "/dev/mqueue",
];
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
const OPT_OUT: &str = "REHEARSAL_UNCONFINED";

type Job = Box<dyn FnOnce() + Send>;

/// Where a [`Program`] may write. Programs that share one may signal each other, and on Linux 6.12
/// or later no other process.
#[derive(Clone, Debug)]
pub struct Confinement {
    writable: Vec<PathBuf>,
    /// Landlock restricts a thread, and all that it starts. So one thread starts the programs.
    jobs: mpsc::Sender<Job>,
}

impl Confinement {
    /// Allows these canonical paths, the temporary directory and harmless devices. It is `None` if
    /// the user has opted out.
    pub fn new(mut writable: Vec<PathBuf>) -> Result<Option<Self>, Error> {
        if settings::switch(OPT_OUT)? {
            return Ok(None);
        }
        writable.extend(std::env::temp_dir().canonicalize());
        writable.push(scratch::base().to_owned());
        writable.sort();
        writable.dedup_by(|inner, outer| inner.starts_with(outer));

        let (jobs, queue) = mpsc::channel::<Job>();
        let serve = move || queue.into_iter().for_each(|job| job());
        let thread = thread::Builder::new().name("rehearsal-confined".into());
        thread.spawn(serve).context(|| "cannot start a thread")?;
        let paths = writable.clone();
        let confinement = Self { writable, jobs };
        let restricted = confinement.run(move || restrict_this_thread(&paths));
        restricted.map_err(|why| {
            setup(format!(
                "cannot keep it from writing to your files: {why}; {OPT_OUT}=1 accepts the risk"
            ))
        })?;
        Ok(Some(confinement))
    }

    /// The directories and files that may be written to, devices aside.
    pub fn writable(&self) -> &[PathBuf] {
        &self.writable
    }

    pub(crate) fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (done, outcome) = mpsc::channel();
        let _ = self.jobs.send(Box::new(move || drop(done.send(job()))));
        outcome.recv().map_err(io::Error::other)?
    }

    /// What has to be started for `program` to be confined.
    pub(crate) fn wrap(&self, program: &Program) -> Program {
        if cfg!(target_os = "macos") {
            in_sandbox_exec(program, &self.writable)
        } else {
            program.clone()
        }
    }
}

#[cfg(all(target_os = "linux", feature = "confinement"))]
fn restrict_this_thread(writable: &[PathBuf]) -> io::Result<()> {
    use landlock::{
        ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
        path_beneath_rules,
    };
    let writes = AccessFs::from_write(ABI::V3);
    // A node for a disk would lead out again.
    let allowed = writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let paths = (writable.iter().map(PathBuf::as_path)).chain(DEVICES.map(Path::new));
    let restricted = Ruleset::default()
        .handle_access(writes)
        .and_then(|rules| rules.scope(Scope::Signal))
        .and_then(Ruleset::create)
        .and_then(|rules| rules.add_rules(path_beneath_rules(paths, allowed)))
        .and_then(|rules| rules.restrict_self());
    if restricted.map_err(io::Error::other)?.ruleset == RulesetStatus::NotEnforced {
        return Err(io::Error::other(
            "this system has no Landlock, which came with Linux 5.13",
        ));
    }
    Ok(())
}

#[cfg(not(all(target_os = "linux", feature = "confinement")))]
fn restrict_this_thread(_: &[PathBuf]) -> io::Result<()> {
    if cfg!(target_os = "macos") && Path::new(SANDBOX_EXEC).exists() {
        return Ok(());
    }
    Err(io::Error::other(
        "this system has neither Landlock nor sandbox-exec",
    ))
}

/// Paths are parameters, so that none is read as part of the profile.
fn in_sandbox_exec(program: &Program, writable: &[PathBuf]) -> Program {
    let mut profile = String::from("(version 1)(allow default)(deny file-write*)");
    profile += r#"(allow file-write* (regex #"^/dev/(fd/|ttys|std|dtracehelper)")"#;
    let mut wrapped = program.clone();
    (wrapped.path, wrapped.argv) = (SANDBOX_EXEC.into(), vec![SANDBOX_EXEC.into()]);
    let paths = (writable.iter().map(PathBuf::as_path)).chain(DEVICES.map(Path::new));
    for (index, path) in paths.enumerate() {
        profile += &format!(r#"(subpath (param "P{index}"))"#);
        let mut parameter = std::ffi::OsString::from(format!("-DP{index}="));
        parameter.push(path);
        wrapped.argv.push(parameter);
    }
    (wrapped.argv).extend(["-p".into(), (profile + ")").into(), program.path.clone()]);
    wrapped.argv.extend(program.argv.iter().skip(1).cloned());
    wrapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_never_part_of_the_profile_for_sandbox_exec() {
        let mut program = Program::new("agent");
        program.argv.push("-p".into());
        let odd = r#"/a"))(allow default"#;
        let argv = in_sandbox_exec(&program, &[odd.into()]).argv;
        let [.., flag, profile, path, arg] = &argv[..] else {
            panic!("{argv:?}")
        };
        assert_eq!([flag, path, arg], ["-p", "agent", "-p"]);
        assert_eq!(argv[1], *format!("-DP0={odd}"));
        let profile = profile.to_str().unwrap();
        assert!(profile.contains(r#"(subpath (param "P0"))"#) && !profile.contains(odd));
    }
}
