//! A plugin's variables: those that it inherits, and those that a test gives a host or a check.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use rehearsal_support::Error;
use rehearsal_support::child::Program;
use rehearsal_support::home::Home;
pub(crate) use rehearsal_support::home::Variables;

pub(crate) fn scratch_home() -> Result<Home, Error> {
    Home::try_new(&env::vars_os().collect())
}

/// What `command` would run under a host that `passes` some of its variables on, and has the
/// `given` ones over all others. The home is `home`, unless the test has named another.
pub(crate) fn program(
    command: &Command,
    passes: impl Fn(&str) -> bool,
    home: &Home,
    given: &Variables,
) -> Program {
    let is_passed = |(name, _): &(OsString, _)| passes(&name.to_string_lossy());
    let mut inherited = Variables::from_iter(env::vars_os().filter(is_passed));
    let own = command.get_envs().find(|(name, _)| *name == "HOME");
    let named = (given.get(OsStr::new("HOME")).map(Path::new)).or_else(|| own?.1.map(Path::new));
    let is_the_real_one = |named| env::var_os("HOME").is_some_and(|real| named == Path::new(&real));
    if !named.is_some_and(is_the_real_one) {
        home.apply(&mut inherited);
    }
    let mut program = Program::inheriting(command, inherited);
    program.env.extend(given.clone());
    program
}

/// Defines `env`, with these docs, and `envs`, on a builder that keeps its [`Variables`] in this field.
macro_rules! env_methods {
    ($($field:ident).+, $(#[$docs:meta])*) => {
        $(#[$docs])*
        pub fn env(
            mut self,
            name: impl AsRef<std::ffi::OsStr>,
            value: impl AsRef<std::ffi::OsStr>,
        ) -> Self {
            self.$($field).+.insert(name.as_ref().into(), value.as_ref().into());
            self
        }

        /// Sets several, such as those of a fake.
        pub fn envs<K: AsRef<std::ffi::OsStr>, V: AsRef<std::ffi::OsStr>>(
            self,
            variables: impl IntoIterator<Item = (K, V)>,
        ) -> Self {
            (variables.into_iter()).fold(self, |this, (name, value)| this.env(name, value))
        }
    };
}
pub(crate) use env_methods;
