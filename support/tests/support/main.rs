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
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.is_ok_and(|stat| !stat.rsplit_once(") ").unwrap().1.starts_with(['Z', 'X']))
}
