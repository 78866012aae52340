//! A line on a terminal's stderr that shows that a long run is alive.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rehearsal_support::settings;

/// A run that is over within one never shows the line.
const TICK: Duration = Duration::from_millis(200);
const ERASE_LINE: &str = "\r\x1b[K";

/// Shows `label` and the time so far while `work` runs, and erases them before it returns. The
/// label has to be short, since a line that wraps cannot be erased.
pub(crate) fn showing<T>(label: &str, work: impl FnOnce() -> T) -> T {
    following(|| label.into(), work)
}

/// The same, for a label that changes.
pub(crate) fn following<T>(label: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
    let is_logging = settings::get().is_ok_and(|settings| settings.log);
    if !io::stderr().is_terminal() || is_dumb || is_logging {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            let started = Instant::now();
            let frames = ['-', '\\', '|', '/'].into_iter().cycle();
            let ticks =
                frames.take_while(|_| done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout));
            let shown = ticks.map(|frame| {
                let seconds = started.elapsed().as_secs();
                draw(&format!("{frame} {}, {seconds}s", label()));
            });
            if shown.count() > 0 {
                draw("");
            }
        });
        work()
    })
}

fn draw(line: &str) {
    let _ = io::stderr().write_all(format!("{ERASE_LINE}{line}").as_bytes());
}
