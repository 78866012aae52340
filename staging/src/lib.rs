//! Lays plugins out on disk as their hosts expect to find them, and writes the hosts' configs.

#![cfg(unix)]
// LIP is the only protocol, so nothing here has a use without it.
#![cfg(feature = "lip")]

#[doc(hidden)]
pub mod internal;
pub mod lip;

mod cargo;
mod files;
mod folder;
mod sidecar;
mod staged_fake;
mod yaml;

pub use cargo::CargoBin;
