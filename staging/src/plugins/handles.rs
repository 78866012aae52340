//! The public types that each host's module has. A macro keeps them free of type parameters, and
//! the machinery behind them private.

/// Defines `Root`, `RootBuilder` and `Plugin` for a [`Host`](super::Host) and its defects.
macro_rules! handles {
    ($host:ty, $defect:ty) => {
        /// A directory of plugins for a host to discover, removed on drop. It keeps its fakes
        /// alive.
        #[derive(Debug)]
        #[must_use = "the root is removed when this is dropped"]
        pub struct Root($crate::plugins::root::Staged);

        impl Root {
            /// Starts with no plugin.
            pub fn builder() -> RootBuilder {
                RootBuilder($crate::plugins::root::Plan {
                    plugins: Vec::new(),
                    files: Vec::new(),
                    defect: None,
                })
            }

            /// The host's own directory, which [`env`](Self::env) names. Each plugin is in
            /// `plugins/<id>` under it.
            pub fn path(&self) -> &std::path::Path {
                self.0.path()
            }

            /// The folder of the first plugin. It panics if the root has none.
            #[track_caller]
            pub fn plugin_dir(&self) -> &std::path::Path {
                self.0.first_plugin()
            }
        }

        impl AsRef<std::path::Path> for Root {
            fn as_ref(&self) -> &std::path::Path {
                self.path()
            }
        }

        /// Makes a [`Root`].
        #[derive(Clone, Debug)]
        #[must_use = "nothing is staged without `.build()`"]
        pub struct RootBuilder($crate::plugins::root::Plan<$host, $defect>);

        impl RootBuilder {
            /// Adds this fake, with the id `fake`. See [`Plugin::fake`].
            pub fn fake(self, fake: &rehearsal_fakeplugin::FakePlugin) -> Self {
                self.plugin(Plugin::new($crate::plugins::FAKE_ID).fake(fake))
            }

            /// Adds a copy of a plugin's folder. See [`Plugin::from_folder`].
            pub fn folder(self, path: impl AsRef<std::path::Path>) -> Self {
                self.plugin(Plugin::from_folder(path))
            }

            /// Adds a plugin.
            pub fn plugin(mut self, plugin: Plugin) -> Self {
                self.0.plugins.push(plugin.0);
                self
            }

            /// Adds any other file, such as the host's own config, at a path relative to the root.
            pub fn file(
                mut self,
                path: impl AsRef<std::path::Path>,
                content: impl Into<Vec<u8>>,
            ) -> Self {
                self.0.files.push((path.as_ref().into(), content.into()));
                self
            }

            /// Breaks the first plugin. The others stay sound, unless the root itself is missing.
            pub fn broken(mut self, defect: $defect) -> Self {
                self.0.defect = Some(defect);
                self
            }

            /// Writes the root.
            #[track_caller]
            pub fn build(self) -> Root {
                // Panic while `self` holds its fakes: their "never fired" must not hide this error.
                let staged = self.0.stage(<$defect>::damage);
                Root(rehearsal_support::error::or_panic(staged))
            }

            /// The fallible form of [`build`](Self::build).
            pub fn try_build(self) -> Result<Root, rehearsal_support::Error> {
                self.0.stage(<$defect>::damage).map(Root)
            }
        }

        /// A plugin to stage. The build fails, with the field and the cause, if the host would
        /// reject its manifest.
        #[derive(Clone, Debug)]
        #[must_use = "nothing is staged until this is given to a root's builder"]
        pub struct Plugin(pub(crate) $crate::plugins::spec::Spec<$host>);

        impl Plugin {
            /// A plugin with this id, whose manifest is written for it.
            pub fn new(id: impl Into<String>) -> Self {
                let origin = $crate::plugins::spec::Origin::New { id: id.into() };
                Self($crate::plugins::spec::Spec::new(origin))
            }

            /// A copy of a plugin's folder, with its execute bits and symlinks. `.git` and cargo's
            /// `target` are left out, but for the files there that the manifest names. The other
            /// methods change the copy, and never the folder.
            pub fn from_folder(path: impl AsRef<std::path::Path>) -> Self {
                let origin = $crate::plugins::spec::Origin::Folder(path.as_ref().to_owned());
                Self($crate::plugins::spec::Spec::new(origin))
            }

            /// Runs this fake. The manifest gets all that the fake declares, and allows all that
            /// it can ask of the host.
            pub fn fake(mut self, fake: &rehearsal_fakeplugin::FakePlugin) -> Self {
                self.0.program = Some($crate::plugins::Program::Fake(fake.clone()));
                self
            }

            /// Runs a copy of this executable or script.
            pub fn executable(mut self, path: impl AsRef<std::path::Path>) -> Self {
                let path = path.as_ref().to_owned();
                self.0.program = Some($crate::plugins::Program::Executable(path));
                self
            }

            /// Runs a binary that cargo builds: a package's name, or a
            /// [`CargoBin`](crate::CargoBin).
            pub fn cargo(mut self, bin: impl Into<$crate::CargoBin>) -> Self {
                self.0.program = Some($crate::plugins::Program::Cargo(bin.into()));
                self
            }

            /// Adds `skills/<name>/SKILL.md`.
            pub fn skill(
                mut self,
                name: impl Into<String>,
                description: impl Into<String>,
                body: impl Into<String>,
            ) -> Self {
                self.0.skills.push($crate::plugins::spec::Skill {
                    name: name.into(),
                    description: description.into(),
                    body: body.into(),
                });
                self
            }

            /// Sets any other fields of the manifest, after all the other methods. Objects are
            /// merged, `null` removes a key, and a list replaces the one that was there.
            pub fn manifest(mut self, patch: serde_json::Value) -> Self {
                self.0.patches.push(patch);
                self
            }

            /// Adds or replaces any file, at a path relative to the plugin's folder. Its content
            /// is not checked, even if it is the manifest.
            pub fn file(
                mut self,
                path: impl AsRef<std::path::Path>,
                content: impl Into<Vec<u8>>,
            ) -> Self {
                self.0.files.push((path.as_ref().into(), content.into()));
                self
            }
        }
    };
}

pub(crate) use handles;
