//! A real agent, before the choice between a fake model and its vendor's.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use rehearsal_fakemodel::FakeModel;
use rehearsal_support::error::setup;
use rehearsal_support::{Error, Scratch, Wait, home, wait};

use super::view::compiled;
use super::{AgentBuilder, Env, Spec};
use crate::Options;
use crate::agent::Running;

const VERSION_LIMIT: Duration = Duration::from_secs(60);

/// One vendor's coding agent. It runs [`offline`](Self::offline) or [`live`](Self::live), and never
/// live by default: as an [`Agent`](crate::Agent), it needs [`Options`] that say which.
#[derive(Clone, Copy)]
pub struct RealAgent(pub(crate) &'static Spec);

impl RealAgent {
    /// Has it talk to `model`. It gets a scratch home, a fresh git workspace, and none of the test's
    /// variables but those that find programs. It can write only there and in the temporary directory,
    /// and whatever honours proxy variables reaches only loopback.
    pub fn offline(self, model: &FakeModel) -> AgentBuilder {
        AgentBuilder::new(self.0, Options::new().offline(model))
    }

    /// Has it talk to its vendor, with the test's environment and your login or keys. That costs
    /// money.
    pub fn live(self) -> AgentBuilder {
        AgentBuilder::new(self.0, Options::new().live())
    }

    /// The version that this release is tested with. `None` if it cannot be run without a login.
    pub fn tested_version(self) -> Option<&'static str> {
        self.0.tested
    }

    /// The shell command that installs it.
    pub fn install_command(self) -> &'static str {
        self.0.install
    }

    /// Asks the copy on `PATH` for its version. It runs in a scratch home, without your variables.
    pub fn version(self) -> Wait<String> {
        let builder = AgentBuilder::new(self.0, Options::new());
        let name = self.0.vendor.name;
        let explain = move |limit| format!("{name}: wanted its version within {limit:?}");
        let ask = move || ask_version(&builder.find_executable()?, &builder.outer_env());
        wait::on_thread(explain, move |_| Some(ask())).within(VERSION_LIMIT + wait::DEFAULT_LIMIT)
    }
}

pub(super) fn ask_version(executable: &Path, outer: &Env) -> Result<String, Error> {
    let home = Scratch::try_new("version")?;
    let mut env = Env(home::prepare(home.path(), &outer.0)?);
    env.set("PATH", outer.get("PATH").unwrap_or_default());
    env.set("TMPDIR", home.path());
    let program = env.program(executable, &["--version"], home.path());
    let output = Running::start(&program, "")?.finish(VERSION_LIMIT)?;
    let said = format!("{}\n{}", output.stdout, output.stderr);
    let found = compiled(r"\d+\.\d+\.\d+(-[\w.]*\w)?")
        .find(&said)
        .map(|found| found.as_str().to_owned());
    found
        .filter(|_| output.success())
        .ok_or_else(|| setup(format!("it did not tell its version: {output}")))
}

/// A line for a failure, unless `found` is the tested version.
pub(super) fn version_note(spec: &Spec, found: &Option<String>) -> String {
    let name = spec.vendor.name;
    match (found, spec.tested) {
        (Some(found), Some(tested)) if found == tested => String::new(),
        (Some(found), Some(tested)) => {
            format!("This is {name} {found}, which is untested; the tested version is {tested}.")
        }
        (None, Some(tested)) => {
            format!("This {name} does not tell its version; the tested one is {tested}.")
        }
        (found, None) => format!(
            "This is {name} {}; no version of it is tested.",
            found.as_deref().unwrap_or("of unknown version")
        ),
    }
}

impl PartialEq for RealAgent {
    fn eq(&self, other: &Self) -> bool {
        self.0.vendor.name == other.0.vendor.name
    }
}

impl Eq for RealAgent {}

impl fmt::Debug for RealAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RealAgent({})", self.0.vendor.name)
    }
}
