//! Timeouts without a race. A short limit would also hold for the replies that do come, so the
//! limits stay long, and a test names the waits that its plugin will never end.

use std::time::Duration;

use rehearsal_fakehost::clock::{Expiry, Waiting, expire_when};
use rehearsal_fakeplugin::{FakePlugin, Mode};

/// No result depends on it, but it lets a sound plugin end the wait, and so fail a wrong test.
const FAIR_CHANCE: Duration = Duration::from_millis(100);

pub(crate) fn never(whats: &[&str]) -> Expiry {
    never_once(whats, |_| true)
}

/// For a wait that has to last until `has_evidence`.
pub(crate) fn never_once(
    whats: &[&str],
    has_evidence: impl Fn(&Waiting) -> bool + Send + 'static,
) -> Expiry {
    let whats = Vec::from_iter(whats.iter().map(|it| it.to_string()));
    expire_when(move |wait| {
        whats.iter().any(|it| it == wait.what) && wait.elapsed >= FAIR_CHANCE && has_evidence(wait)
    })
}

/// Once the plugin has committed a fault, and the host has recorded `violation`, if that is not empty.
pub(crate) fn never_after_fault(whats: &[&str], plugin: &FakePlugin, violation: &str) -> Expiry {
    let (plugin, violation) = (plugin.clone(), violation.to_owned());
    never_once(whats, move |wait| {
        !plugin.fired().is_empty() && wait.saw(&violation)
    })
}

/// Whether breaking this rule can only be seen by waiting out the grace.
pub(crate) fn is_about_an_end(id: &str) -> bool {
    id.contains("exits_on_")
        || id.ends_with("shutdown")
        || id.ends_with("leaves_no_child")
        || id.ends_with("stream_ends")
}

/// Runs `test` for a few modes at a time, each on a thread of its name.
pub(crate) fn each_mode(modes: Vec<Mode>, test: impl Fn(Mode) + Sync) {
    for modes in modes.chunks(6) {
        std::thread::scope(|scope| {
            for mode in modes {
                let thread = std::thread::Builder::new().name(mode.to_string());
                thread.spawn_scoped(scope, || test(*mode)).unwrap();
            }
        });
    }
}
