//! Fake plugins that misbehave on cue, for testing a plugin host. Part of `rehearsal`.

#![cfg(unix)]

#[cfg(feature = "lip")]
pub mod lip;
