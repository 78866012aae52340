//! The formats and protocols of `rehearsal-wire`.

#![cfg(unix)]

mod manifest;

#[cfg(feature = "yaml")]
mod yaml;
