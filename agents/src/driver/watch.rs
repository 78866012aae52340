//! Looking at a session again whenever something may have changed.

use std::future::pending;
use std::time::{Duration, Instant};

use rehearsal_fakemodel::internal;
use rehearsal_support::Error;
use rehearsal_support::runtime::block_within;
use tokio::sync::watch;

use super::state::SessionState;
use crate::Terminal;

/// However busy the screen is, it is read no more often than this.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// However idle the agent is, a wait that was dropped lets go of its thread within this.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A program that has not read a key after this many of its reaction times is not going to.
const MOST_ROUNDS: usize = 30;

/// Says that a hook, a server or the session's own state has changed.
#[derive(Clone, Default)]
pub(super) struct ChangeSignal(watch::Sender<()>);

impl ChangeSignal {
    pub(super) fn notify(&self) {
        self.0.send_replace(());
    }
}

impl SessionState {
    /// Asks `look` until it gives a value. `None` if `gave_up` holds first. It fails as soon as the
    /// session is closed or its script has failed.
    pub(super) fn until<T>(
        &self,
        wanted: &str,
        gave_up: &dyn Fn() -> bool,
        look: impl FnMut() -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        self.watch(wanted, gave_up, Duration::MAX, look)
    }

    /// As [`until`](Self::until), for at most `limit`.
    pub(super) fn within<T>(
        &self,
        wanted: &str,
        limit: Duration,
        look: impl FnMut() -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        self.watch(wanted, &|| false, self.scaled(limit), look)
    }

    /// Whether a key has `has_effect` within `limit`. The time in which a busy machine keeps the
    /// program from reading it does not count, or the key would be pressed twice.
    pub(super) fn reacts(
        &self,
        terminal: &Terminal,
        wanted: &str,
        limit: Duration,
        has_effect: impl Fn() -> bool,
    ) -> Result<bool, Error> {
        let mut was_behind = true;
        for _ in 0..MOST_ROUNDS {
            if (self.within(wanted, limit / 2, || Ok(has_effect().then_some(())))?).is_some() {
                return Ok(true);
            }
            let is_behind = terminal.is_behind();
            if !is_behind && !was_behind {
                break;
            }
            was_behind = is_behind;
        }
        Ok(has_effect())
    }

    fn watch<T>(
        &self,
        wanted: &str,
        gave_up: &dyn Fn() -> bool,
        limit: Duration,
        mut look: impl FnMut() -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        let (started, mut last_news) = (Instant::now(), Instant::now());
        loop {
            let (looked, news) = (Instant::now(), self.news());
            let left = limit.saturating_sub(started.elapsed());
            self.check_alive(wanted)?;
            match look()? {
                None if !left.is_zero() && !gave_up() => {}
                outcome => return Ok(outcome),
            }
            // No event says that a log has grown, but it grows at about the time of the others.
            let pause = if self.launch.is_headless {
                LONGEST_PAUSE
            } else {
                (last_news.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
            };
            if block_within(pause.min(left), news).is_some() {
                last_news = Instant::now();
                if !self.launch.is_headless {
                    std::thread::sleep(SHORTEST_PAUSE.saturating_sub(looked.elapsed()));
                }
            }
        }
    }

    /// Ends at the first event after this call.
    fn news(&self) -> impl Future<Output = ()> + use<> {
        let (mut changes, state) = (self.changes.0.subscribe(), self.state());
        let screen = state.terminal.as_ref().map(|terminal| terminal.changed());
        let run = state.run.as_ref().filter(|run| !run.has_ended());
        let exit = run.map(|run| run.child().ended());
        let failure = state.model.as_ref().map(internal::failed);
        async move {
            tokio::select! {
                _ = changes.changed() => {}
                () = or_never(screen) => {}
                _ = or_never(exit) => {}
                Some(_) = or_never(failure) => {}
            }
        }
    }
}

async fn or_never<T>(event: Option<impl Future<Output = T>>) -> T {
    match event {
        Some(event) => event.await,
        None => pending().await,
    }
}
