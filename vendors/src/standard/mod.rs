//! The layouts that belong to no one agent.

pub(crate) mod plugin;
pub(crate) mod servers;
pub(crate) mod skills;
