//! Coding agents under test, and real programs in real terminals. Start at [`Terminal`].

pub use rehearsal_agents::*;
