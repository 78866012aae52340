//! Discovery roots and configs for hosts of LIP backend plugins.
//!
//! ```
//! # use rehearsal_fakeplugin::lip::{FakeBackend, Mode};
//! # use rehearsal_staging::lip::Root;
//! let backend = FakeBackend::start(Mode::Valid);
//! let root = Root::builder().fake(&backend).build();
//! // Give `root.path()` to the host under test.
//! assert!(root.path().join("plugin.backendplugin.json").is_file());
//! ```

pub(crate) mod config;
mod damage;
mod defect;
pub(crate) mod plugin;
pub(crate) mod root;

pub use config::{
    Config, ConfigBuilder, dogfood_config, materialize_example_config, try_dogfood_config,
    try_materialize_example_config,
};
pub use defect::{Defect, Verdict};
pub use plugin::{Export, Plugin};
pub use root::{Root, RootBuilder};
