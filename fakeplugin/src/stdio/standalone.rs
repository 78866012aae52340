//! A fake on stdio as the current process.

use rehearsal_support::error::{Context, setup};
use rehearsal_support::standin::ProcessEvent;
use rehearsal_support::{Error, Launch, runtime, standin};
use tokio::sync::watch;

use super::script::Observer;
use super::{FakePlugin, session};
use crate::process::Process;
use crate::{Mode, Protocol};

/// Makes this process a fake with the one tool `echo`. Gives the code to exit with at once.
pub fn serve(protocol: Protocol, mode: Mode, observer: Option<Observer>) -> Result<u8, Error> {
    let launch: Launch = standin::own_launch();
    let script = FakePlugin::builder(protocol).mode(mode).script(observer)?;
    let pid = launch.pid;
    script.record(ProcessEvent::Launched(launch.into()));
    let exit = watch::Sender::new(None);
    let serving =
        runtime::handle()?.spawn(session::run(script.clone(), Process::Current(exit.clone())));
    runtime::block_on(serving).context(|| "the fake stopped")?;
    let code = exit.borrow().unwrap_or_default();
    let ending = rehearsal_support::Ending::Exited(code.into());
    script.record(ProcessEvent::Ended { pid, ending });
    script
        .journal
        .failure()
        .map_or(Ok(code), |failure| Err(setup(failure)))
}
