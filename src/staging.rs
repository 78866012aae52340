//! Plugins laid out on disk as their hosts expect to find them, and the hosts' configs.

pub use rehearsal_staging::CargoBin;

/// Plugins for coding agents, in each one's layout. Start at [`Plugin`](agents::Plugin).
pub mod agents {
    pub use rehearsal_staging::agents::{Decision, Event, HookCall, Layout, Plugin, Staged};
}

/// Roots for hosts of byob plugins. Start at [`Root`](byob::Root). The rules come from reading
/// byob's source, and were never run against it.
pub mod byob {
    pub use rehearsal_staging::byob::{Connector, Defect, Plugin, Root, RootBuilder, Verdict};
}

/// Discovery roots and configs for hosts of LIP backend plugins. Start at [`Root`](lip::Root).
#[cfg(feature = "lip")]
pub mod lip {
    pub use rehearsal_staging::lip::{
        Config, ConfigBuilder, Defect, Export, Plugin, Root, RootBuilder, Verdict, dogfood_config,
        materialize_example_config, try_dogfood_config, try_materialize_example_config,
    };
}

/// Roots for hosts of Synaps extensions. Start at [`Root`](synaps::Root).
pub mod synaps {
    pub use rehearsal_staging::synaps::{Defect, Plugin, Root, RootBuilder, Verdict};
}
