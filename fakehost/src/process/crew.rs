//! All the processes of one host, so that it can see them off.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Weak};

use rehearsal_support::child::Child;
use tokio::sync::Mutex;

use crate::{HostError, HostErrorKind};

type Member = (Weak<Child>, Pin<Box<dyn Future<Output = ()> + Send>>);

/// The lock is held across a start, so that no process can slip past a dismissal.
#[derive(Clone, Default)]
pub(crate) struct Crew(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    members: Vec<Member>,
    is_dismissed: bool,
}

impl Crew {
    /// Blocks, so it is for a thread of its own.
    pub(super) fn enlist<T>(
        &self,
        spawn: impl FnOnce() -> Result<(Child, T), HostError>,
    ) -> Result<(Arc<Child>, T), HostError> {
        let mut state = self.0.blocking_lock();
        if state.is_dismissed {
            return Err(HostErrorKind::Stopped.because("the host was dropped"));
        }
        let (child, beside) = spawn()?;
        let child = Arc::new(child);
        (state.members).push((Arc::downgrade(&child), Box::pin(child.gone())));
        Ok((child, beside))
    }

    /// Kills them all, waits until they are gone, and refuses any more.
    pub(crate) async fn dismiss(&self) {
        let mut state = self.0.lock().await;
        state.is_dismissed = true;
        let alive = state.members.iter().filter_map(|(it, _)| it.upgrade());
        alive.for_each(|child| child.kill());
        for (_, gone) in state.members.drain(..) {
            gone.await;
        }
    }
}

impl fmt::Debug for Crew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Crew")
    }
}
