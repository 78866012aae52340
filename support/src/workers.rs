//! Threads for users' closures, so that one that blocks delays nothing else.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use tokio::sync::oneshot;

use crate::error::Context;
use crate::{Error, lock};

type Job = Box<dyn FnOnce() + Send>;

/// A pool that always has a thread to spare. Its threads end when it is dropped.
///
/// Make it on the test's thread: each worker then descends from that one, which is how
/// `cargo test` knows whose output a closure's `println!` is.
#[derive(Clone, Debug)]
pub struct Workers(mpsc::Sender<Job>);

struct Queue {
    jobs: Mutex<mpsc::Receiver<Job>>,
    idle: AtomicUsize,
}

impl Workers {
    /// Starts the first thread.
    pub fn start() -> Result<Self, Error> {
        let (sender, jobs) = mpsc::channel();
        let queue = Queue {
            jobs: Mutex::new(jobs),
            idle: AtomicUsize::new(0),
        };
        add_worker(Arc::new(queue)).context(|| "cannot start a thread for closures")?;
        Ok(Self(sender))
    }

    /// Starts `job` at once. The future gives its value, or the text of its panic.
    pub fn run<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        job: F,
    ) -> impl Future<Output = Result<T, String>> + use<T, F> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.0.send(Box::new(move || {
            let result = catch_unwind(AssertUnwindSafe(job));
            let _ = sender.send(result.map_err(|panic| panic_text(&*panic)));
        }));
        async { (receiver.await).unwrap_or_else(|_| Err("its thread is gone".into())) }
    }
}

fn add_worker(queue: Arc<Queue>) -> io::Result<()> {
    let counter = queue.clone();
    let work = move || {
        loop {
            let Ok(job) = lock(&queue.jobs).recv() else {
                return;
            };
            if queue.idle.fetch_sub(1, Ordering::SeqCst) == 1 {
                // Without a spare, later jobs are only late: they run when this one ends.
                let _ = add_worker(queue.clone());
            }
            job();
            queue.idle.fetch_add(1, Ordering::SeqCst);
        }
    };
    counter.idle.fetch_add(1, Ordering::SeqCst);
    let spawned = thread::Builder::new().name("closure".into()).spawn(work);
    spawned.map(drop).inspect_err(|_| {
        counter.idle.fetch_sub(1, Ordering::SeqCst);
    })
}

/// The message of a caught panic.
pub fn panic_text(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
    text.unwrap_or("(not a string)").to_owned()
}
