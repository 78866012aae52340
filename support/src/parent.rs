//! Noticing that the process which started this one has ended.

use std::time::Duration;

use nix::unistd::getppid;

/// It looks, since Linux's signal for this comes when the starting *thread* ends, and a suite may
/// well start a fake from a short-lived one.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Ends once this process has another parent than it has at this call. Poll it on a runtime.
pub fn ended() -> impl Future<Output = ()> + Send + use<> {
    let parent = getppid();
    async move {
        while getppid() == parent {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
