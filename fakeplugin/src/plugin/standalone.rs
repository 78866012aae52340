//! A fake on stdio as the current process.

use rehearsal_support::error::Context;
use rehearsal_support::standin::ProcessEvent;
use rehearsal_support::{Error, Launch, runtime, standin};
use tokio::sync::watch;

use super::FakePlugin;
use crate::engine::script::Observer;
use crate::process::Process;
use crate::verdict::{Verdict, Waivers};
use crate::{Mode, Protocol};

/// Makes this process a fake with the one tool `echo`, and judges the run. It ends early with `stop`.
pub fn serve(
    protocol: Protocol,
    mode: Mode,
    observer: Option<Observer>,
    waivers: Waivers,
    stop: impl Future<Output = ()>,
) -> Result<Verdict, Error> {
    let launch: Launch = standin::own_launch();
    let (script, options) = FakePlugin::builder(protocol).mode(mode).script(observer)?;
    let pid = launch.pid;
    script.journal.mask_own_variables();
    script.record(ProcessEvent::Launched(launch.into()));
    let exit = watch::Sender::new(None);
    let process = Process::Current(exit.clone());
    let serving = options.run(script.clone(), process);
    let serving = runtime::handle()?.spawn(serving);
    let served = runtime::block_on(async {
        tokio::select! {
            biased;
            served = serving => served,
            () = stop => Ok(()),
        }
    });
    served.context(|| "the fake stopped")?;
    let code = exit.borrow().unwrap_or_default();
    let verdict = Verdict::of(&script.journal, code, waivers)?;
    let ending = rehearsal_support::Ending::Exited(verdict.code.into());
    script.record(ProcessEvent::Ended { pid, ending });
    Ok(verdict)
}
