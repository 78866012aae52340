//! The requests that are waiting for their replies.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use rehearsal_support::lock;
use tokio::sync::oneshot;

use super::{HostError, HostErrorKind};

type Outcome<T> = Result<T, HostError>;

/// The open requests of one process, by id.
#[derive(Debug)]
pub(crate) struct Replies<K, T>(Arc<Mutex<State<K, T>>>);

#[derive(Debug)]
struct State<K, T> {
    open: HashMap<K, oneshot::Sender<Outcome<T>>>,
    closed: Option<HostError>,
}

impl<K: Clone + Eq + Hash, T> Replies<K, T> {
    pub(crate) fn new() -> Self {
        let (open, closed) = (HashMap::new(), None);
        Self(Arc::new(Mutex::new(State { open, closed })))
    }

    /// Call it before the request is written, since the reply may come at once.
    pub(crate) fn open(&self, id: K) -> Outcome<Ticket<K, T>> {
        let mut state = lock(&self.0);
        if let Some(why) = &state.closed {
            return Err(why.clone());
        }
        let (sender, receiver) = oneshot::channel();
        state.open.insert(id.clone(), sender);
        Ok(Ticket {
            replies: Self(self.0.clone()),
            id,
            receiver,
        })
    }

    /// Says whether the request was open.
    pub(crate) fn settle(&self, id: &K, outcome: Outcome<T>) -> bool {
        let sender = lock(&self.0).open.remove(id);
        sender.map(|sender| sender.send(outcome)).is_some()
    }

    /// Fails every request, now and later. The first reason stays.
    pub(crate) fn close(&self, why: HostError) {
        let mut state = lock(&self.0);
        let why = state.closed.get_or_insert(why).clone();
        for (_, sender) in state.open.drain() {
            let _ = sender.send(Err(why.clone()));
        }
    }

    pub(crate) fn has_open(&self) -> bool {
        !lock(&self.0).open.is_empty()
    }

    /// Why it was closed, if it was.
    pub(crate) fn closed(&self) -> Option<HostError> {
        lock(&self.0).closed.clone()
    }
}

/// One open request. Dropping it gives the request up.
#[derive(Debug)]
pub(crate) struct Ticket<K: Eq + Hash, T> {
    replies: Replies<K, T>,
    id: K,
    receiver: oneshot::Receiver<Outcome<T>>,
}

impl<K: Eq + Hash, T> Ticket<K, T> {
    pub(crate) async fn reply(&mut self) -> Outcome<T> {
        let taken = |_| Err(HostErrorKind::Refused.because("a later request took its id"));
        (&mut self.receiver).await.unwrap_or_else(taken)
    }

    /// The reply, if it has come and has not been taken.
    pub(crate) fn try_reply(&mut self) -> Option<Outcome<T>> {
        self.receiver.try_recv().ok()
    }
}

impl<K: Eq + Hash, T> Drop for Ticket<K, T> {
    fn drop(&mut self) {
        self.receiver.close();
        let open = &mut lock(&self.replies.0).open;
        // The id may have gone to a later request.
        if open.get(&self.id).is_some_and(oneshot::Sender::is_closed) {
            open.remove(&self.id);
        }
    }
}
