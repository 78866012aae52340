//! How every host keeps time.
//!
//! All hosts and fakes of a process share one thread. While that is busy with another test, or is
//! kept off the CPU, no reply can be heard, so that time is not the plugin's. A limit is therefore
//! spent in slices, and a slice that ends late counts as one all the same.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rehearsal_support::{lock, wait};
use tokio::time::timeout;

use super::{Closure, HostContext};

const SLICES: u32 = 32;
const SHORTEST_SLICE: Duration = Duration::from_millis(10);
/// The most by which a host overruns a limit, so that its wait still outlasts it. A check has its
/// deadline for that.
const ALLOWANCE: Duration = Duration::from_secs(wait::DEFAULT_LIMIT.as_secs() / 2);

impl HostContext {
    /// What `future` gives, unless `limit` passes first. `what` is the method whose reply is waited
    /// for, or else the id of the rule that is at stake.
    pub(crate) async fn within<T>(
        &self,
        what: &str,
        limit: Duration,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        let (mut future, mut left, started) = (pin!(future), limit, Instant::now());
        let slice = match self.early_timeout {
            Some(_) => SHORTEST_SLICE,
            None => (limit / SLICES).max(SHORTEST_SLICE),
        };
        loop {
            if let Ok(value) = timeout(slice.min(left), &mut future).await {
                return Some(value);
            }
            left = left.saturating_sub(slice);
            let waiting = Waiting {
                what,
                elapsed: started.elapsed(),
                cx: self,
            };
            if left.is_zero()
                || !self.is_in_a_check() && waiting.elapsed >= limit.saturating_add(ALLOWANCE)
                || self
                    .early_timeout
                    .as_ref()
                    .is_some_and(|it| it.ends(&waiting))
            {
                return None;
            }
        }
    }
}

/// A host's wait whose limit has not yet passed.
#[derive(Debug)]
pub struct Waiting<'a> {
    /// The method whose reply it waits for, or else the id of the rule that is at stake.
    pub what: &'a str,
    /// How long it has lasted.
    pub elapsed: Duration,
    cx: &'a HostContext,
}

impl Waiting<'_> {
    /// Whether a line of the host's journal has this text.
    pub fn saw(&self, text: &str) -> bool {
        (self.cx.journal).read(|events| events.iter().any(|it| it.to_string().contains(text)))
    }
}

type Condition = Box<dyn Fn(&Waiting<'_>) -> bool + Send>;

#[derive(Clone, Debug)]
pub(crate) struct EarlyTimeout(Closure<Mutex<Option<Condition>>>);

thread_local! {
    static EARLY_TIMEOUT: RefCell<Option<EarlyTimeout>> = const { RefCell::new(None) };
}

impl EarlyTimeout {
    pub(crate) fn of_this_thread() -> Option<Self> {
        EARLY_TIMEOUT.with_borrow(Clone::clone)
    }

    fn ends(&self, waiting: &Waiting<'_>) -> bool {
        lock(&self.0.0).as_ref().is_some_and(|ends| ends(waiting))
    }
}

/// For this crate's tests, where a short limit would race the replies that do come. In the hosts and
/// checks that this thread starts from now on, a wait times out as soon as `condition` holds.
pub fn expire_when(condition: impl Fn(&Waiting<'_>) -> bool + Send + 'static) -> Expiry {
    let condition: Condition = Box::new(condition);
    let early_timeout = EarlyTimeout(Closure(Arc::new(Mutex::new(Some(condition)))));
    EARLY_TIMEOUT.set(Some(early_timeout.clone()));
    Expiry(early_timeout)
}

/// Keeps the condition of [`expire_when`] in force.
#[derive(Debug)]
#[must_use = "the condition is dropped with it"]
pub struct Expiry(EarlyTimeout);

impl Drop for Expiry {
    fn drop(&mut self) {
        EARLY_TIMEOUT.set(None);
        // It may hold a fake, whose last handle must not be dropped on the runtime's thread.
        let condition = lock(&self.0.0.0).take();
        drop(condition);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A runtime of its own, which the test may stall.
    fn within(limit: Duration, future: impl Future<Output = ()>) -> Option<()> {
        let cx = HostContext::new("clock").unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build();
        runtime.unwrap().block_on(cx.within("it", limit, future))
    }

    #[test]
    fn a_limit_is_never_shorter_than_it_says() {
        let (limit, started) = (Duration::from_millis(45), Instant::now());
        assert_eq!(within(limit, std::future::pending()), None);
        assert!(started.elapsed() >= limit);
    }

    #[test]
    fn time_in_which_the_thread_was_busy_is_not_counted() {
        let limit = SHORTEST_SLICE * 10;
        let stalled = async {
            std::thread::sleep(limit * 2);
            // A reply takes more than one turn to be heard.
            for _ in 0..3 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        assert_eq!(within(limit, stalled), Some(()));
    }
}
