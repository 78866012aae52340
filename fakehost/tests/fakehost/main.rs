//! The hosts and checks, against the fakes and the sample plugins.

#![cfg(all(unix, feature = "http", feature = "schema"))]

mod byob;
mod claude;
mod homes;
mod hooks;
mod layouts;
#[cfg(feature = "lip")]
mod lip;
mod mcp;
mod mistakes;
mod reports;
mod synaps;
mod targets;
mod tripping;
mod violations;
mod waits;

use std::path::PathBuf;

fn fixture(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../fixtures", path]
        .iter()
        .collect()
}

/// The text with which dropping `host` fails the test.
#[track_caller]
fn failure_on_drop(host: impl Sized) -> String {
    let dropping = std::panic::AssertUnwindSafe(|| drop(host));
    let panic = std::panic::catch_unwind(dropping).expect_err("the test would pass");
    *panic.downcast().unwrap()
}

/// Settings are read once, so this runs the calling test again, in a process of its own.
#[track_caller]
fn with_a_journal_of(mib: &str, test: impl FnOnce()) {
    const VARIABLE: &str = "REHEARSAL_JOURNAL_MIB";
    if std::env::var(VARIABLE).is_ok_and(|it| it == mib) {
        return test();
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]);
    let output = again.env(VARIABLE, mib).output().unwrap();
    let shown = String::from_utf8_lossy(&output.stdout);
    assert!(shown.contains("ok. 1 passed"), "{shown}");
}

/// Each handle can be shared between threads.
const _: () = {
    use rehearsal_fakehost::{Checker, byob, hooks, mcp, synaps};

    const fn is_shared<T: Send + Sync>() {}
    is_shared::<(Checker, byob::Host, byob::Outbox, hooks::Host)>();
    is_shared::<(mcp::Host, mcp::Call, synaps::Host, synaps::Subscription)>();
    #[cfg(feature = "lip")]
    is_shared::<(
        rehearsal_fakehost::lip::Host,
        rehearsal_fakehost::lip::Execution,
    )>();
};
