//! The toolkit's own runtime: one thread, whatever executor the test uses, or none.
//!
//! Nothing on that thread may block, run a user's closure, or drop the last handle of a fake.

use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, EnterGuard, Handle};
use tokio::task::JoinHandle;

use crate::error::Context as _;
use crate::{Error, lock};

static RUNTIME: OnceLock<(Runtime, thread::ThreadId)> = OnceLock::new();

/// The way to the runtime from any thread.
#[derive(Debug)]
pub struct Runtime(Handle);

/// A task of any kind. tokio's machinery is compiled anew for each type that it is given, which
/// would be a good part of users' build time.
type Task<T = ()> = Pin<Box<dyn Future<Output = T> + Send>>;

impl Runtime {
    /// Starts a task.
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.0.spawn(Box::pin(task) as Task<T>)
    }

    /// Until the guard is dropped, this thread's new timers, sockets and tasks are the runtime's.
    pub fn enter(&self) -> EnterGuard<'_> {
        self.0.enter()
    }
}

/// Starts a task on the runtime that this thread is in.
pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    Runtime(Handle::current()).spawn(task)
}

/// The runtime, started on first use. A failed start (too few fds, say) is tried again next time.
pub fn handle() -> Result<&'static Runtime, Error> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _starting = lock(&STARTING);
    if let Some((handle, _)) = RUNTIME.get() {
        return Ok(handle);
    }
    let action = || "cannot start rehearsal's runtime";
    // tokio would keep the thread of a blocking call for 10 s, long after its fake was dropped.
    let runtime = Builder::new_current_thread()
        .thread_keep_alive(Duration::from_millis(50))
        .enable_all()
        .build();
    let runtime = runtime.context(action)?;
    let handle = Runtime(runtime.handle().clone());
    let thread = thread::Builder::new()
        .name("rehearsal".into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))
        .context(action)?;
    Ok(&RUNTIME.get_or_init(|| (handle, thread.thread().id())).0)
}

/// Whether this is the runtime's thread, where waiting for a task would never end.
pub fn is_current() -> bool {
    (RUNTIME.get()).is_some_and(|(_, id)| *id == thread::current().id())
}

/// Runs `future` on this thread. Unlike tokio's own, it may be called inside an async test.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    block_within(Duration::MAX, future).expect("there is no deadline")
}

/// Like [`block_on`], but gives up after `limit` of real time.
pub fn block_within<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let deadline = Instant::now().checked_add(limit);
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    // Inside a task that has used up its budget, tokio would hand the wake-up to the very
    // scheduler that we are blocking.
    let mut future = pin!(tokio::task::coop::unconstrained(future));
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => return None,
            Some(left) => thread::park_timeout(left),
            None => thread::park(),
        }
    }
}

/// Runs `work` on this thread until it first waits, and the rest as a task. What needs no wait so
/// keeps its order.
pub fn start_here(runtime: &Runtime, work: impl Future<Output = ()> + Send + 'static) {
    let (_ours, mut work) = (runtime.enter(), Box::pin(work) as Task);
    let first = pin!(tokio::task::coop::unconstrained(work.as_mut()));
    let mut context = Context::from_waker(Waker::noop());
    if first.poll(&mut context).is_pending() {
        runtime.0.spawn(work);
    }
}

/// Like [`start_here`], on the runtime that this thread is in.
pub fn start(work: impl Future<Output = ()> + Send + 'static) {
    start_here(&Runtime(Handle::current()), work);
}

/// Blocks until clean-up is `done`. It gives up after a wait's usual limit, since a `drop` that
/// hangs hides the test's own failure, and at once on the runtime's thread.
pub fn await_clean_up(done: impl Future) {
    let limit = crate::wait::DEFAULT_LIMIT;
    let limit = crate::settings::get().map_or(limit, |settings| settings.scale(limit).max(limit));
    if !is_current() {
        block_within(limit, done);
    }
}
