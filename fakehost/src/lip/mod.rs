//! The lip host.

pub(crate) mod check;

use std::process::Command;

use rehearsal_support::child::Program;

pub(crate) fn program(command: &Command) -> Program {
    crate::process::program(command, |_| true)
}
