//! The pinned agents, offline. `scripts/test --peer agents` installs them and cuts the network.

#![cfg(target_os = "linux")]

mod pinned;
mod table;
