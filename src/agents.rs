//! Real programs in real terminals. Start at [`Terminal`].

pub use rehearsal_agents::{Backend, Screen, Terminal, TerminalBuilder};
