//! The two setters of variables that every builder here has.

/// `env`, with the given docs, and `envs`. They insert into the map at `self.$field`.
macro_rules! env_setters {
    ($(#[$doc:meta])* into $($field:tt).+) => {
        $(#[$doc])*
        pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
            self.envs([(name, value)])
        }

        /// Sets variables, such as a fake's `env()`.
        pub fn envs(
            mut self,
            variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
        ) -> Self {
            for (name, value) in variables {
                self.$($field).+.insert(name.as_ref().into(), value.as_ref().to_owned().into());
            }
            self
        }
    };
}
pub(crate) use env_setters;
