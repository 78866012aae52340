//! The step `hook`.

use std::fs::File;
use std::io::Write;

use rehearsal_fakehost::hooks::{Decision, Event, Fired, Host};
use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use rehearsal_vendors::hooks::{self, Session};
use serde_json::json;

use super::Use;
use super::cell::{CaseRun, Done};
use crate::file::{HookStep, Said};

impl CaseRun<'_> {
    pub(super) fn fire(&mut self, name: &str, step: &HookStep) -> Result<Done, Error> {
        let plugin = self.plugin()?;
        let (event, fields) = step
            .event(name, self.agent, &plugin.name)
            .flatten()
            .map_err(setup)?;
        let mut session = self.place.session.clone();
        if let Ok(id) = self.value("session") {
            session.id = id;
        }
        self.add_to_transcript(&session, &step.transcript)?;

        // A step is judged here, where it is known what it expects.
        let builder = Host::builder()
            .allow_failed_hooks()
            .allow_no_hooks()
            .allow_skipped_hooks();
        let options = self.options(&plugin).into_iter();
        let builder = options.fold(builder, |it, (key, value)| it.setting(key, value));
        let variables = self.place.variables_of_plugin(self.shared);
        let host =
            builder
                .timeout(self.limit())
                .in_session((self.agent, plugin), session, variables)?;
        let host = self
            .hosts
            .push_mut(host.context(|| "the plugin does not load")?);
        let event = fields
            .into_iter()
            .fold(Event::new(event), |it, (key, value)| it.field(key, value));
        let fired = host.fire(event).fallible().block()?;

        let mut faults = Vec::new();
        if !self.settings.allowed.load_failures {
            let dropped = host.violations().into_iter();
            faults.extend(dropped.map(|it| {
                format!(
                    "the agent drops a hook, which `allow: [load_failures]` would waive: {}",
                    it.detail
                )
            }));
        }
        faults.extend(self.faults_of(&fired));
        let uses = fired
            .hooks
            .iter()
            .map(|it| Use::Hook(fired.event.clone(), it.command.clone()));
        self.told.seen.uses.extend(uses);
        let verdict = &fired.verdict;
        let unheard = "no hook ran; expect `hooks: {count: 0}` if none should";
        let done = Done {
            record: json!({
                "event": fired.event,
                "input": fired.input,
                "decision": verdict.decision,
                "reason": verdict.reason,
                "context": verdict.context.join("\n"),
                "updated_input": verdict.updated_input,
                "hooks": fired.hooks,
            }),
            faults,
            evidence: fired.to_string(),
            ..Done::default()
        };
        Ok(done.unless(
            |it| it.wants_none("hooks"),
            fired.hooks.is_empty().then(|| unheard.into()),
        ))
    }

    fn faults_of(&self, fired: &Fired) -> Vec<String> {
        let failed = fired
            .hooks
            .iter()
            .filter(|it| it.verdict.has_failed() && !self.settings.allowed.failed_hooks);
        let failed = failed.map(|it| {
            format!(
                "the hook `{}` failed, which `allow: [failed_hooks]` would waive",
                it.command
            )
        });
        // No other hook can take a block back.
        let skipped = fired
            .skipped
            .iter()
            .filter(|it| it.needs_agent && fired.verdict.decision != Decision::Block);
        let skipped = skipped.map(|it| {
            format!(
                "this step needs the real agent, so use a `prompt`: {}",
                it.reason
            )
        });
        failed.chain(skipped).collect()
    }

    fn add_to_transcript(&self, session: &Session, lines: &[Said]) -> Result<(), Error> {
        let (_, rules) = hooks::choose(Some(self.agent.name()), None)?;
        let action = || format!("cannot write {}", session.transcript.display());
        for said in lines {
            let line = match said {
                Said::User(text) => (rules.transcript_line)(session, true, text).to_string(),
                Said::Assistant(text) => (rules.transcript_line)(session, false, text).to_string(),
                Said::Line(line) => line.clone(),
            };
            let mut file = File::options()
                .append(true)
                .open(&session.transcript)
                .context(action)?;
            writeln!(file, "{line}").context(action)?;
        }
        Ok(())
    }
}
