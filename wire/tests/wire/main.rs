//! The formats and protocols of `rehearsal-wire`.

#![cfg(unix)]

#[cfg(feature = "yaml")]
mod yaml;
