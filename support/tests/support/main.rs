//! The mechanisms within one process. What takes a second test process is in the root package.

#![cfg(unix)]

mod child;
mod gate;
mod home;
mod journal;
mod scratch;
mod stand_in;
mod wait;

use std::panic::{AssertUnwindSafe, catch_unwind};

fn panic_of(action: impl FnOnce()) -> String {
    let panic = catch_unwind(AssertUnwindSafe(action)).expect_err("there was no panic");
    *panic.downcast().unwrap()
}

/// A zombie counts as gone: only its parent can remove it.
fn is_running(pid: u32) -> bool {
    let mut ps = std::process::Command::new("ps");
    let ps = ps.args(["-o", "state=", "-p", &pid.to_string()]).output();
    let state = String::from_utf8(ps.unwrap().stdout).unwrap();
    state
        .trim()
        .starts_with(|state| !['Z', 'X'].contains(&state))
}
