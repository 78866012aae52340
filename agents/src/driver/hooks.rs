//! What agents pass over in a hook: a name that they do not know, and a run that failed.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use rehearsal_staging::agents::{Event, Layout};
use rehearsal_staging::internal::places;
use rehearsal_wire::claude::{self, HookOutput, HookStatus};
use rehearsal_wire::crash;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::HookRun;

const EVENTS: [Event; 6] = [
    Event::SessionStart,
    Event::Prompt,
    Event::BeforeTool,
    Event::AfterTool,
    Event::Stop,
    Event::SessionEnd,
];

/// Why no hook of `event` would ever run. Agents gain events, so a name is refused only if it is
/// another agent's, or a slip of one letter from a known one.
pub(super) fn misnamed(layout: Layout, event: &str) -> Option<String> {
    if layout == Layout::Claude && claude::known_event(event).is_ok() {
        return None;
    }
    // Copilot also takes Claude Code's names.
    let spoken = [
        layout,
        if layout == Layout::Copilot {
            Layout::Claude
        } else {
            layout
        },
    ];
    let is_spoken = |known: &Event| {
        spoken
            .iter()
            .any(|&layout| places(layout).event_name(*known) == Some(event))
    };
    if EVENTS.iter().any(is_spoken) {
        return None;
    }
    let is_meant = |known: &Event| {
        let mut names = Layout::ALL
            .iter()
            .filter_map(|&other| places(other).event_name(*known));
        names.any(|name| strsim::osa_distance(&name.to_lowercase(), &event.to_lowercase()) <= 1)
    };
    let meant = places(layout).event_name(EVENTS.into_iter().find(is_meant)?)?;
    Some(format!(
        "{layout} has no event {event}; it calls that {meant}"
    ))
}

/// A hook that the agent does not wait for, and so ends at its own exit.
#[derive(Clone)]
pub(super) struct AsyncHook {
    event: String,
    /// Of its command. The agent may fill in the placeholders before that.
    end: String,
}

impl AsyncHook {
    /// `None` if the declaration `hook` is of another kind.
    pub(super) fn declared(event: &str, hook: &Value) -> Option<Self> {
        let last = hook["args"].as_array().and_then(|args| args.last());
        let end = last
            .unwrap_or(&hook["command"])
            .as_str()?
            .rsplit('}')
            .next()?;
        (hook["async"] == true || hook["asyncRewake"] == true).then(|| Self {
            event: event.into(),
            end: end.trim().into(),
        })
    }

    pub(super) fn is(&self, run: &HookRun) -> bool {
        run.event == self.event && run.command.trim().ends_with(&self.end)
    }
}

/// Whether it is the status of a process that was told to end, or of the shell that ran it.
pub(super) fn is_shutdown(status: ExitStatus) -> bool {
    let signal = status.signal().or(status.code().map(|code| code - 128));
    matches!(signal, Some(SIGHUP | SIGINT | SIGKILL | SIGTERM))
}

/// How the run failed, if it did. `status` is `None` if the agent killed it.
pub(super) fn failure(
    layout: Option<Layout>,
    run: &HookRun,
    status: Option<ExitStatus>,
) -> Option<String> {
    let Some(status) = status else {
        let after = run.duration;
        return Some(format!(
            "the agent killed it after {after:.1?}, at its timeout or to cancel it"
        ));
    };
    let Some(code) = status.code() else {
        return Some(how_it_ended(status));
    };
    if code == 2 && crash::interpreter_error(&run.command, &run.stderr).is_some() {
        return Some(crash::FAILURE.into());
    }
    if layout == Some(Layout::Claude) {
        let action = claude::Action::Exec(vec![run.command.clone()]);
        let verdict = claude::Hook::new(&run.event, action).verdict(HookOutput {
            status: &HookStatus::Exited(code),
            stdout: &run.stdout,
            stderr: &run.stderr,
        });
        return Some(verdict.failed_open.join("; ")).filter(|why| !why.is_empty());
    }
    let looks_like_json = run
        .stdout
        .lines()
        .any(|line| line.trim_start().starts_with('{'));
    match (code, serde_json::from_str::<IgnoredAny>(&run.stdout)) {
        (0, Err(error)) if looks_like_json => {
            Some(format!("its output is not one JSON value: {error}"))
        }
        (2, _) if lacks_reason(layout, run) => {
            Some("it exited with 2 but gave no reason on stderr, so the agent went on".into())
        }
        (0 | 2, _) => None,
        _ => Some(how_it_ended(status)),
    }
}

fn lacks_reason(layout: Option<Layout>, run: &HookRun) -> bool {
    let is_heard = match layout {
        Some(Layout::Codex) => false,
        Some(Layout::Gemini) => !run.stdout.trim().is_empty(),
        _ => true,
    };
    !is_heard && run.stderr.trim().is_empty()
}

/// Whether the run is of a prompt's hook that refuses the prompt.
pub(super) fn refuses_prompt(layout: Layout, run: &HookRun) -> bool {
    let answer: Value = serde_json::from_str(&run.stdout).unwrap_or_default();
    let refuses = run.exit_code == Some(2)
        || matches!(answer["decision"].as_str(), Some("block" | "deny"))
        || answer["continue"] == false;
    refuses && places(layout).event_name(Event::Prompt) == Some(&run.event)
}

pub(crate) fn how_it_ended(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("it exited with {code}"),
        None => format!("it died by signal {}", status.signal().unwrap_or_default()),
    }
}
