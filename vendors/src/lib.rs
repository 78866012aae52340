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
pub mod goose;
#[cfg(feature = "plugins")]
pub mod hooks;
pub mod kimi;
mod list;
pub mod opencode;
pub mod pi;
#[cfg(feature = "plugins")]
pub mod plugins;
pub mod qwen;
pub mod requests;
#[cfg(feature = "plugins")]
mod standard;
pub mod tools;

#[cfg(feature = "plugins")]
pub use base::hooks::{HookEnd, how_it_ended};
pub use base::scripts;
pub use base::{Event, HookShape, Parts, PluginRules, Vendor};
pub use list::{ALL, Layout, is_a_version, named, rules, split_version, vendor};
