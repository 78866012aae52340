//! The `rehearsal` command line. It parses arguments and prints; the library crates do the work.
//!
//! Results go to stdout and all else to stderr. Exit 0 is fine, 1 means that the thing under test
//! failed, and 2 is wrong usage or set-up.

#![allow(clippy::print_stderr, reason = "this is the program that reports")]

#[cfg(unix)]
mod agent;
#[cfg(unix)]
mod check;
#[cfg(unix)]
mod commands;
#[cfg(unix)]
mod completions;
#[cfg(unix)]
mod doctor;
#[cfg(unix)]
mod hook;
#[cfg(unix)]
mod inbox;
#[cfg(unix)]
mod masking;
#[cfg(unix)]
mod model;
#[cfg(unix)]
mod output;
#[cfg(unix)]
mod overwrite;
#[cfg(unix)]
mod plugin;
#[cfg(unix)]
mod progress;
#[cfg(unix)]
mod serve;
#[cfg(unix)]
mod stage;
#[cfg(unix)]
mod style;
#[cfg(unix)]
mod values;

use std::process::ExitCode;

const WRONG_SETUP: u8 = 2;

#[cfg(unix)]
fn main() -> ExitCode {
    commands::run().unwrap_or_else(|error| {
        style::complain(error);
        ExitCode::from(WRONG_SETUP)
    })
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("rehearsal: it needs a Unix system");
    ExitCode::from(WRONG_SETUP)
}
