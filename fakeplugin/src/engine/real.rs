//! One launch's way to the real plugin behind it.

use std::collections::HashMap;
use std::sync::Mutex;

use rehearsal_support::lock;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

/// A reply, and its bytes if they are a real plugin's.
pub(crate) type Replied = (Value, Option<Vec<u8>>);

/// Bytes for a real plugin. `None` ends its input.
pub(crate) type Input = Option<Vec<u8>>;

pub(crate) struct Real {
    input: mpsc::UnboundedSender<Input>,
    /// The calls whose replies a rule is aimed at, by id.
    awaited: Mutex<HashMap<String, oneshot::Sender<Replied>>>,
}

impl Real {
    pub(crate) fn new(input: mpsc::UnboundedSender<Input>) -> Self {
        let awaited = Mutex::default();
        Self { input, awaited }
    }

    pub(crate) fn forward(&self, raw: &[u8]) {
        let _ = self.input.send(Some(raw.to_vec()));
    }

    pub(crate) fn end_input(&self) {
        let _ = self.input.send(None);
    }

    /// The call of this id, if it waits for its reply.
    pub(crate) fn take_awaited(&self, id: &str) -> Option<oneshot::Sender<Replied>> {
        lock(&self.awaited).remove(id)
    }

    /// After this, no reply is waited for.
    pub(crate) fn forget_calls(&self) {
        lock(&self.awaited).clear();
    }

    /// Forwards a call, and takes its reply instead of passing it on.
    pub(crate) async fn ask(&self, id: Option<String>, raw: &[u8]) -> Option<Replied> {
        let (sender, reply) = oneshot::channel();
        lock(&self.awaited).extend(id.zip(Some(sender)));
        self.forward(raw);
        reply.await.ok()
    }
}
