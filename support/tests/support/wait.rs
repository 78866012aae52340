use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rehearsal_support::{ErrorKind, Wait, eventually, wait};

use crate::panic_of;

const BRIEF: Duration = Duration::from_millis(20);

fn never() -> Wait<()> {
    wait::observe(
        |limit| format!("nothing in {limit:?}"),
        std::future::pending(),
    )
}

#[test]
fn a_timeout_is_a_panic_or_a_value() {
    assert!(panic_of(|| never().within(BRIEF).block()).starts_with("nothing in "));
    for wait in [
        never().within(BRIEF).fallible(),
        never().fallible().within(BRIEF),
    ] {
        assert_eq!(wait.block().unwrap_err().kind(), ErrorKind::TimedOut);
    }
}

#[test]
fn the_deadline_runs_from_block_and_not_from_the_start() {
    let early = never().within(BRIEF).fallible();
    never().within(BRIEF).fallible().block().unwrap_err();
    let blocked_at = Instant::now();
    early.block().unwrap_err();
    assert!(blocked_at.elapsed() >= BRIEF);
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_does_not_cut_a_wait_short() {
    let (reply, wait) = wait::pending(|_| "too early".into());
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_secs(3600)).await;
        reply.send(Ok(7));
    });
    assert_eq!(wait.await, 7);

    let started = Instant::now();
    never().within(BRIEF).fallible().await.unwrap_err();
    assert!(started.elapsed() >= BRIEF);
}

#[tokio::test]
async fn blocking_works_in_a_task_that_has_used_up_its_budget() {
    for n in 0..1000 {
        let wait = wait::observe(|_| "stuck".into(), async move {
            tokio::task::yield_now().await;
            Ok(n)
        });
        assert_eq!(wait.block(), n);
    }
}

#[test]
fn the_work_starts_at_once_and_stops_with_the_wait() {
    let (asked, questions) = mpsc::channel();
    let wait = eventually("it", move || asked.send(()).is_err());
    questions.recv().unwrap();
    drop(wait);
    // Ends only when the condition is dropped.
    assert!(questions.iter().all(|()| true));
}

#[test]
fn eventually_asks_until_it_holds() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    eventually("three calls", move || {
        counter.fetch_add(1, Ordering::SeqCst) == 2
    })
    .block();
    assert_eq!(calls.load(Ordering::SeqCst), 3);

    let error = eventually("a file", || false)
        .within(Duration::ZERO)
        .fallible()
        .block();
    assert_eq!(
        error.unwrap_err().to_string(),
        "wanted a file within 0ns, but it never held"
    );
    let text = panic_of(|| {
        eventually("it", || panic!("oops"))
            .within(Duration::MAX)
            .block()
    });
    assert_eq!(text, "the condition panicked: oops");
}
