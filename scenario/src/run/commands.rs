//! The shell commands of a file: `build`, `setup` and `run`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use rehearsal_agents::Output;
use rehearsal_agents::internal::Running;
use rehearsal_support::child::Program;
use rehearsal_support::error::setup;
use rehearsal_support::home::Variables;
use rehearsal_support::{Error, Gate};
use rehearsal_wire::yaml::read;
use serde_json::json;

use super::Shared;
use super::cell::{CaseRun, Done};
use crate::matrix::Subject;
use crate::placeholders::{NAMES, Values, variable};

const BUILD_LIMIT: Duration = Duration::from_secs(20 * 60);
const SETUP_LIMIT: Duration = Duration::from_secs(120);

/// With `-e`, a line that fails in the middle of a script fails all of it.
fn shell(line: &str) -> Program {
    let mut program = Program::new("/bin/sh");
    program.argv.extend(["-ec", line].map(Into::into));
    program
}

/// A build is the user's own, so it has their variables and is not confined.
pub(crate) fn build(subject: &Subject, shared: &Shared<'_>) -> Result<(), Error> {
    for line in subject.builds.keys() {
        // Under nextest, each of a plugin's files has a process.
        let name = BuildHasherDefault::<DefaultHasher>::default().hash_one(&subject.root);
        let gate = Gate::try_new(format!("build-{name:x}"), 1)?;
        let _alone = gate.acquire().within(BUILD_LIMIT).fallible().block()?;
        let mut program = shell(line);
        (program.dir, program.env) = (Some(subject.root.clone()), shared.outer.clone());
        let output = Running::start(&program, "")?.finish(BUILD_LIMIT)?;
        if !output.success() {
            let text = format!("the build of {} failed: {output}", subject.name);
            return Err(setup(shared.secrets.hidden(&text)));
        }
    }
    Ok(())
}

impl CaseRun<'_> {
    /// The placeholders, as a shell command reads them.
    pub(super) fn placeholders(&self) -> Variables {
        let row = &self.cell.case.row;
        let own = |name: &str| self.value(name);
        let of_case = NAMES.iter().filter_map(|name| {
            Some((
                format!("REHEARSAL_{}", name.to_uppercase()),
                own(name).ok()?,
            ))
        });
        let of_row = row.iter().filter_map(|(key, _)| {
            let node = Values::new(row, &own).of_row(key)?.ok()?;
            let json = || {
                read::json(&node)
                    .ok()
                    .filter(|it| !it.is_null())
                    .map(|it| it.to_string())
            };
            Some((
                variable(key),
                node.as_str()
                    .map(Into::into)
                    .or_else(json)
                    .unwrap_or_default(),
            ))
        });
        of_case
            .chain(of_row)
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    fn shell(&mut self, line: &str, limit: Duration) -> Result<Output, Error> {
        let mut program = shell(line);
        program.env = self.place.variables(self.shared);
        program.env.extend(self.placeholders());
        program.dir = Some(self.place.session.cwd.clone());
        program.confinement = self.shared.confinement()?;
        self.commands
            .push_mut(Running::start(&program, "")?)
            .finish(limit)
    }

    /// The driver does this for a case that has an agent.
    pub(super) fn run_setup(&mut self) -> Result<(), Error> {
        for line in self.settings.setup.clone() {
            self.place.prepare_step()?;
            let output = self.shell(&line, self.settings.timeout.unwrap_or(SETUP_LIMIT))?;
            if !output.success() {
                return Err(setup(format!("the set-up command failed: {output}")));
            }
        }
        Ok(())
    }

    pub(super) fn run_step(&mut self, line: &str) -> Result<Done, Error> {
        let output = self.shell(line, self.limit())?;
        let status = Some(output.exit_code).filter(|it| *it >= 0);
        let fault = match status {
            _ if output.timed_out => {
                Some(format!("the command did not end within {:?}", self.limit()))
            }
            None => Some("the command died by a signal".into()),
            Some(_) => None,
        };
        let done = Done {
            record: json!({"status": status, "stdout": output.stdout, "stderr": output.stderr}),
            evidence: output.to_string(),
            faults: Vec::from_iter(fault),
            ..Done::default()
        };
        let failure = status
            .filter(|it| *it != 0)
            .map(|code| format!("the command exited with {code}"));
        Ok(done.unless(|it| it.has("status"), failure))
    }
}
