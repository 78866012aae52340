//! Coding agents under test, and real programs in real terminals. Start at [`claude`] and its
//! siblings for a plugin, at [`Agent`] for a suite over many agents, and at [`Terminal`] for any program.

pub use rehearsal_agents::*;
