//! Which stand-ins have misbehaved because the test told them to, or died because it dropped them.
//!
//! A fake and a test host know nothing of each other but a pid. With this, the host does not fail
//! the test for the very fault that the test scripted.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use crate::lock;

static LATEST: Mutex<BTreeMap<u32, Instant>> = Mutex::new(BTreeMap::new());

/// Call it before the peer can see the fault.
pub fn record_scripted_fault(pid: u32) {
    lock(&LATEST).insert(pid, Instant::now());
}

/// Whether the process has committed one. `launched` is a time just before its start, which tells
/// it from an earlier process with the same pid.
pub fn has_scripted_fault(pid: u32, launched: Instant) -> bool {
    lock(&LATEST).get(&pid).is_some_and(|at| *at >= launched)
}
