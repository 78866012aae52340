//! The variables that a test gives a host or a check.

use std::collections::BTreeMap;
use std::ffi::OsString;

pub(crate) type Variables = BTreeMap<OsString, OsString>;

/// Defines `env`, with these docs, and `envs`, on a builder whose field `env` is [`Variables`].
macro_rules! env_methods {
    ($(#[$docs:meta])*) => {
        $(#[$docs])*
        pub fn env(
            mut self,
            name: impl AsRef<std::ffi::OsStr>,
            value: impl AsRef<std::ffi::OsStr>,
        ) -> Self {
            self.env.insert(name.as_ref().into(), value.as_ref().into());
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
