//! Plugins laid out on disk as their hosts expect to find them, and the hosts' configs.

#[cfg(feature = "lip")]
pub use rehearsal_staging::CargoBin;

/// Discovery roots and configs for hosts of LIP backend plugins. Start at [`Root`](lip::Root).
#[cfg(feature = "lip")]
pub mod lip {
    pub use rehearsal_staging::lip::{
        Config, ConfigBuilder, Defect, Export, Plugin, Root, RootBuilder, Verdict, dogfood_config,
        materialize_example_config, try_dogfood_config, try_materialize_example_config,
    };
}
