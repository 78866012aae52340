//! What is known of the agents.

#![cfg(unix)]

mod claude;
mod configs;
mod hooks;

#[allow(dead_code, reason = "the tests of `wire` use the rest")]
#[path = "../../../wire/tests/wire/damage.rs"]
mod damage;
#[allow(dead_code, reason = "the tests of `agents` use the rest")]
#[path = "../../../agents/src/samples.rs"]
mod samples;
