//! The formats and protocols of `rehearsal-wire`.

#![cfg(unix)]

mod damage;
mod manifest;
mod plugin_manifests;
mod properties;

#[cfg(feature = "lip")]
mod call;
#[cfg(feature = "lip")]
mod grpc;
#[cfg(feature = "lip")]
mod invalid;
#[cfg(feature = "lip")]
mod mcp_http;
mod messages;
#[cfg(feature = "lip")]
mod negotiation;
#[cfg(feature = "yaml")]
mod yaml;
