//! The formats and protocols of `rehearsal-wire`.

#![cfg(unix)]

mod manifest;
mod plugin_manifests;

#[cfg(feature = "lip")]
mod call;
#[cfg(feature = "lip")]
mod grpc;
#[cfg(feature = "lip")]
mod invalid;
#[cfg(feature = "lip")]
mod messages;
#[cfg(feature = "lip")]
mod negotiation;
#[cfg(feature = "yaml")]
mod yaml;
