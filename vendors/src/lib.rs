//! What is known of each coding agent: a module for each, and the one list of them. Nothing here
//! starts a process.
//!
//! Depend on `rehearsal`. This crate is for its siblings, and may change in any release.

#![cfg(unix)]

mod base;
pub mod claude;
pub mod codex;
#[cfg(feature = "plugins")]
pub mod config;
pub mod copilot;
pub mod cursor;
#[cfg(feature = "plugins")]
pub mod declared;
pub mod droid;
pub mod gemini;
mod list;
pub mod opencode;
pub mod pi;
#[cfg(feature = "plugins")]
pub mod plugins;
pub mod requests;
#[cfg(feature = "plugins")]
mod standard;

pub use base::{Event, HookEnd, HookShape, Parts, PluginRules, Vendor, how_it_ended};
pub use list::{ALL, Layout, named, rules, vendor};
