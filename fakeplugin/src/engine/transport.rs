//! What the engine asks of whatever carries a launch's messages.

use std::io;
use std::pin::Pin;

use tokio::sync::{mpsc, oneshot};

use crate::Fault;

pub(crate) type Committing<'a> = Pin<Box<dyn Future<Output = io::Result<()>> + Send + 'a>>;

/// A launch's life. Its input is given to the session, and its output is taken from each [`Outlet`].
pub(crate) trait Transport: Send + Sync {
    /// Commits `fault` if it is aimed at the process or the server. Either way, `record` is called once.
    fn commit<'a>(&'a self, fault: &'a Fault, record: &'a (dyn Fn() + Sync)) -> Committing<'a>;

    /// Tells a test host that what it sees next is the test's own doing.
    fn announce_fault(&self);

    /// Whether its host is a conformance check of ours, which breaks rules on purpose.
    fn is_in_a_check(&self) -> bool;

    /// Whether any number of hosts share the launch. An id then names no call, and a host cancels a
    /// call by closing its outlet.
    fn is_stateless(&self) -> bool;

    fn exit(&self, code: i32);

    fn has_ended(&self) -> bool;
}

pub(crate) enum Output {
    /// The text of a message, to be framed well.
    Message(String),
    Reply(Reply),
    /// A real plugin's bytes, which are framed already.
    Framed(Vec<u8>),
    /// A fault that is an act of its own, such as noise or a status.
    Act(Fault),
    /// Is dropped once all before it is written, or cannot be.
    Mark(#[expect(dead_code, reason = "dropping it is the signal")] oneshot::Sender<()>),
}

pub(crate) struct Reply {
    pub(crate) body: Vec<u8>,
    pub(crate) error_code: Option<i64>,
    /// Those of them that spoil a frame are still to be done.
    pub(crate) faults: Vec<Fault>,
}

/// A way out, on which nothing overtakes. On stdio a launch has one. Over HTTP each request has its
/// own too, and its response ends when no clone of that is left.
#[derive(Clone)]
pub(crate) struct Outlet(mpsc::UnboundedSender<Output>);

/// The other end of an [`Outlet`].
pub(crate) type Queue = mpsc::UnboundedReceiver<Output>;

impl Outlet {
    pub(crate) fn new() -> (Self, Queue) {
        let (sender, queue) = mpsc::unbounded_channel();
        (Self(sender), queue)
    }

    pub(crate) fn put(&self, output: Output) {
        let _ = self.0.send(output);
    }

    /// Ends when all that is queued has been written.
    pub(crate) async fn flushed(&self) {
        let (mark, reached) = oneshot::channel();
        self.put(Output::Mark(mark));
        let _ = reached.await;
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}
