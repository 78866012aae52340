//! Staying awake for an answer that is about to come.
//!
//! Waking a thread on an idle core takes about as long as a quick peer takes to answer.

use std::cell::Cell;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

const LONGEST_SPIN: Duration = Duration::from_micros(400);
/// With a slow peer or a busy machine, one wait in 2 to this power still tries.
const MOST_MISSES: u8 = 10;

/// What a series of waits has shown of its peer. Each spin in vain doubles the pause until the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spinner {
    misses: u8,
    waits_to_skip: u16,
}

impl Spinner {
    /// Awaits `future`, and polls it without sleeping at first if that has been paying off.
    pub async fn on<T>(&mut self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        let mut since = None;
        let spin = std::future::poll_fn(|cx| {
            if let Poll::Ready(value) = future.as_mut().poll(cx) {
                return Poll::Ready(Some(value));
            }
            if self.waits_to_skip > 0
                || since.get_or_insert_with(Instant::now).elapsed() > LONGEST_SPIN
            {
                return Poll::Ready(None);
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        });
        let value = spin.await;
        match (since, value.is_some()) {
            (None, true) => {}
            (None, false) => self.waits_to_skip -= 1,
            (Some(since), true) if since.elapsed() <= LONGEST_SPIN => {
                self.misses = self.misses.saturating_sub(1);
            }
            (Some(_), _) => {
                self.misses = MOST_MISSES.min(self.misses + 1);
                self.waits_to_skip = (1 << self.misses) - 1;
            }
        }
        match value {
            Some(value) => value,
            None => future.await,
        }
    }

    /// The same, with the spinner of the calling thread.
    pub(crate) async fn of_this_thread_on<T>(future: impl Future<Output = T>) -> T {
        thread_local!(static SPINNER: Cell<Spinner> = Cell::default());
        let mut spinner = SPINNER.get();
        let value = spinner.on(future).await;
        SPINNER.set(spinner);
        value
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::task::{Context, Wake, Waker};

    use super::*;

    #[derive(Default)]
    struct Woken(AtomicBool);

    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    /// Polls a wait for a silent peer until it sleeps, and says whether it was one that may spin.
    fn tries(spinner: &mut Spinner) -> bool {
        let woken = Arc::new(Woken::default());
        let waker = Waker::from(woken.clone());
        let was_due = spinner.waits_to_skip == 0;
        let mut wait = pin!(spinner.on(std::future::pending::<()>()));
        while wait
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
            && woken.0.swap(false, Ordering::Relaxed)
        {
            assert!(was_due);
        }
        was_due
    }

    #[test]
    fn a_wait_that_may_spin_asks_to_be_polled_again_at_once() {
        // A thread that loses the CPU for the whole of a spin has nothing left of it.
        let spins = |_| {
            let (woken, mut spinner) = (Arc::new(Woken::default()), Spinner::default());
            let wait = pin!(spinner.on(std::future::pending::<()>()));
            let (waker, began) = (Waker::from(woken.clone()), Instant::now());
            assert!(wait.poll(&mut Context::from_waker(&waker)).is_pending());
            (began.elapsed() <= LONGEST_SPIN).then(|| woken.0.load(Ordering::Relaxed))
        };
        assert_eq!((0..).find_map(spins), Some(true));
    }

    #[test]
    fn a_slow_peer_is_tried_ever_more_rarely() {
        let mut spinner = Spinner::default();
        let tried = Vec::from_iter((1..=4100).filter(|_| tries(&mut spinner)));
        assert_eq!(
            tried,
            [1, 3, 7, 15, 31, 63, 127, 255, 511, 1023, 2047, 3071, 4095]
        );
    }
}
