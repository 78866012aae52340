//! An agent's executables, and the homes that they run with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rehearsal_support::error::Context;
use rehearsal_support::journal::Journal;
use rehearsal_support::standin::{Relay, Remote};
use rehearsal_support::workers::Workers;
use rehearsal_support::{Error, Scratch, lock};

use super::files::{create, make_dir};
use super::host::Host;
use super::process::Process;
use super::record::Event;
use super::{Kind, roger, vogon};

type Main = fn(&mut Process) -> Result<(), Error>;

/// An author for a repository that names none, and no upkeep that goes on after a commit.
const GIT_CONFIG: &str =
    "[user]\n\tname = Agent\n\temail = agent@example.invalid\n[maintenance]\n\tauto = false\n";

#[derive(Debug)]
pub(super) struct Executables {
    pub(super) bin: PathBuf,
    pub(super) journal: Journal<Event>,
    /// By workspace.
    homes: Mutex<BTreeMap<PathBuf, PathBuf>>,
    relays: Vec<Relay>,
    scratch: Scratch,
}

impl Executables {
    pub(super) fn install(kind: Kind, host: &Host, journal: Journal<Event>) -> Result<Self, Error> {
        let own = kind.name().to_owned();
        let programs: Vec<(String, Main)> = match kind {
            Kind::Vogon => vec![(own, vogon::main)],
            Kind::RogerRoger => vec![
                (own, roger::main),
                (host.external_agent(kind), roger::protocol::main),
            ],
        };
        let scratch = Scratch::try_new(kind.name())?;
        let [bin, spool] = ["bin", "hooks"].map(|name| scratch.path().join(name));
        make_dir(&bin).and_then(|()| make_dir(&spool))?;
        let workers = Workers::start()?;
        let install = |(name, main): (String, Main)| {
            let path = bin.join(&name);
            let shared = (
                host.clone(),
                journal.clone(),
                spool.clone(),
                workers.clone(),
            );
            let relay = Relay::start(&journal, move |remote: Remote| {
                let (name, (host, journal, spool, workers)) = (name.clone(), shared.clone());
                let mut process = Process::new(remote.clone(), host, journal.clone(), spool);
                let run = workers.run(move || (exit_code(&name, main, &mut process), process));
                async move {
                    let outcome = run.await;
                    if let Err(panic) = &outcome {
                        journal.fail(format!("this is a bug in rehearsal: {panic}"));
                    }
                    remote.exit(outcome.as_ref().map_or(1, |(code, _)| *code));
                    // The outcome holds the fds, which only the exit may close.
                    remote.ended().await;
                }
            })?;
            relay.install(&path).map(|()| relay)
        };
        Ok(Self {
            relays: programs
                .into_iter()
                .map(install)
                .collect::<Result<_, _>>()?,
            homes: Mutex::default(),
            bin,
            journal,
            scratch,
        })
    }

    /// The same for each run in one workspace, and for no other.
    pub(super) fn home(&self, dir: &Path) -> Result<PathBuf, Error> {
        let dir = (dir.canonicalize()).context(|| format!("cannot work in {}", dir.display()))?;
        let mut homes = lock(&self.homes);
        if let Some(home) = homes.get(&dir) {
            return Ok(home.clone());
        }
        let home = self.scratch.path().join(format!("home-{}", homes.len()));
        create(&home.join(".gitconfig"), GIT_CONFIG)?;
        homes.insert(dir, home.clone());
        Ok(home)
    }
}

fn exit_code(name: &str, main: Main, process: &mut Process) -> i32 {
    let Err(error) = main(process) else { return 0 };
    process.note(format!("gives up: {error}"));
    process.complain(format_args!("{name}: {error}"));
    1
}

impl Drop for Executables {
    fn drop(&mut self) {
        self.journal.close("the agent was dropped");
        self.relays.clear();
        self.journal.finish();
    }
}
