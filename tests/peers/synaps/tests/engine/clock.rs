//! Moving the engine's clock by hand, so that no test sits out its timeouts.

use std::pin::{Pin, pin};
use std::sync::mpsc;
use std::task::Poll;
use std::time::Duration;

/// More than tokio rounds a deadline by.
const MARGIN: Duration = Duration::from_millis(5);

/// While this lives, the engine's time passes only by [`advance`](Self::advance).
pub struct Frozen(
    #[expect(dead_code, reason = "dropping it ends the blocking task")] mpsc::Sender<()>,
);

impl Frozen {
    pub fn new() -> Self {
        tokio::time::pause();
        // A paused clock jumps to the next timer whenever tokio is idle, unless a blocking task runs.
        let (alive, dropped) = mpsc::channel();
        tokio::task::spawn_blocking(move || dropped.recv());
        Self(alive)
    }

    pub async fn advance(&self, time: Duration) {
        tokio::time::advance(time).await;
        tokio::task::yield_now().await;
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        tokio::time::resume();
    }
}

/// Lets `call` go as far as it can without waiting, and fails if that ends it.
pub async fn assert_pending(mut call: Pin<&mut impl Future>) {
    let poll = std::future::poll_fn(|cx| Poll::Ready(call.as_mut().poll(cx))).await;
    assert!(poll.is_pending(), "the engine's call has ended");
}

/// Runs `call` until `event`, and fails if it ends first.
pub async fn run_until<T>(call: Pin<&mut impl Future>, event: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        _ = call => panic!("the engine's call has ended"),
        value = event => value,
    }
}

/// Gives the outcome of a call that is stuck once `stuck` ends, and that lasts exactly `seconds`.
pub async fn expire<T>(seconds: u64, call: impl Future<Output = T>, stuck: impl Future) -> T {
    let (clock, mut call) = (Frozen::new(), pin!(call));
    run_until(call.as_mut(), stuck).await;
    clock.advance(Duration::from_secs(seconds) - MARGIN).await;
    assert_pending(call.as_mut()).await;
    clock.advance(2 * MARGIN).await;
    call.await
}
