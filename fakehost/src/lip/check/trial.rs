//! The probes of a running plugin. Those in this file reach no provider, so they always run.

use std::sync::Arc;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use rehearsal_wire::grpc::Code;
use rehearsal_wire::lip::manifest::Manifest;
use rehearsal_wire::lip::{Descriptor, Factory};

use super::invalid_requests;
use super::named::{self, Named};
use crate::base::{HostError, HostErrorKind, Rule, Run, endings};
use crate::lip::builder::Limits;
use crate::lip::launch::Target;
use crate::lip::link::Link;
use crate::lip::rules::*;
use crate::lip::session::{Row, Session, Terms};
use crate::lip::sideband::snake_case;

/// Why no more can be learnt from this kind of backend.
pub(super) struct Over(&'static str);

/// The check of one executable.
pub(super) struct Trial<'a> {
    pub(super) run: &'a Run,
    target: &'a Target,
    manifest: Option<&'a Manifest>,
    pub(super) descriptor: Option<Descriptor>,
}

/// A process that has answered Negotiate.
type Greeted = (Arc<Link>, Terms);

/// A configured instance, and what it takes to make another.
pub(super) struct Subject {
    pub(super) session: Session,
    pub(super) row: Row,
    pub(super) terms: Terms,
}

impl<'a> Trial<'a> {
    pub(super) fn new(run: &'a Run, target: &'a Target, manifest: Option<&'a Manifest>) -> Self {
        Self {
            run,
            target,
            manifest,
            descriptor: None,
        }
    }

    /// A launch for each kind, or for each call that names it. Without `kinds` it asks for them.
    pub(super) async fn of_kinds(mut self, kinds: Vec<String>) {
        if let Err(Over(why)) = self.try_kinds(kinds).await {
            self.run.skip_rest(why);
        }
    }

    async fn try_kinds(&mut self, mut kinds: Vec<String>) -> Result<(), Over> {
        let run = self.run;
        let mut greeted = Some(self.greet().await?);
        if let Some((link, _)) = &greeted
            && !self.describe(link).await?
        {
            greeted = None;
        }
        if kinds.is_empty() {
            let factories = self.descriptor.iter().flat_map(|it| &it.factories);
            kinds.extend(factories.map(|factory| factory.kind.clone()));
        }
        if kinds.is_empty() {
            return Err(Over(
                "with no manifest and no descriptor, its kinds are unknown",
            ));
        }
        let calls = run.calls(&kinds);
        let mut outcome = Ok(());
        for kind in &kinds {
            let own = calls.iter().filter(|(named, _)| named == kind);
            let mut cases: Vec<_> = own
                .map(|(_, arguments)| Named::read(run, kind, arguments))
                .collect();
            cases.resize_with(cases.len().max(1), || None);
            for named in cases {
                let greeted = match greeted.take() {
                    Some(greeted) => greeted,
                    None => self.greet().await?,
                };
                outcome = outcome.and(self.try_kind(greeted, kind, named).await);
            }
        }
        outcome
    }

    async fn greet(&self) -> Result<Greeted, Over> {
        let (run, never_started) = (self.run, Over("it never started"));
        let limits = Limits {
            timeout: run.timeout(),
            metadata_timeout: run.timeout().min(Limits::REAL.metadata_timeout),
            ..Limits::REAL
        };
        let link = match Link::open(&run.cx(), self.target, &[], limits).await {
            Ok(link) => Arc::new(link),
            Err(error) => {
                run.fail(&STARTS, error.brief());
                return Err(never_started);
            }
        };
        let terms = link.negotiate().await;
        if let Err(error) = &terms
            && !is_answer(error)
        {
            link.kill().await;
            run.fail(&STARTS, link.process.blame(error.clone()).brief());
            return Err(never_started);
        }
        run.pass_all(&[&STARTS, &CLEAN_STDOUT, &PIPE_CAPACITY]);
        let terms = self.judge(&NEGOTIATION, terms)?;
        Ok((link, terms.ok_or(Over("the handshake failed"))?))
    }

    /// Says whether the process is still of use.
    async fn describe(&mut self, link: &Link) -> Result<bool, Over> {
        let described = link.describe().await;
        let is_alive = described.as_ref().err().is_none_or(is_answer);
        match described {
            Err(error) if is_unimplemented(&error) => self.run.warn(&DESCRIPTOR, error.message),
            described => self.descriptor = self.judge(&DESCRIPTOR, described)?,
        }
        if let (Some(manifest), Some(descriptor)) = (self.manifest, &self.descriptor) {
            self.run.pass(&MATCHES_MANIFEST);
            for difference in differences(manifest, descriptor) {
                self.run.fail(&MATCHES_MANIFEST, difference);
            }
        }
        Ok(is_alive)
    }

    async fn try_kind(
        &self,
        greeted: Greeted,
        kind: &str,
        named: Option<Named>,
    ) -> Result<(), Over> {
        let config = named.as_ref().and_then(|named| named.config.clone());
        let row = Row {
            id: kind.into(),
            kind: kind.into(),
            config: config.unwrap_or_default(),
        };
        let subject = &mut self.configure(greeted, row).await?;
        self.compare_capabilities(subject);
        match subject.session.link.health().await {
            Err(error) if is_unimplemented(&error) => self.run.skip(&HEALTH, "it has no Health"),
            Ok(health) if !health.serving => {
                self.run
                    .fail(&HEALTH, format!("it is not serving: {:?}", health.detail));
            }
            health => _ = self.step(subject, &HEALTH, health).await?,
        }
        self.run.mark_judged(kind);
        match named.filter(|named| named.reaches_provider) {
            Some(named) => named::probe(self, subject, &named).await?,
            None => named::skip(self.run, kind),
        }
        invalid_requests::probe(self, subject).await?;
        self.judge(&CLOSE, subject.session.close().await)?;
        self.kill_group(&subject.session.link).await;
        Ok(())
    }

    async fn configure(&self, (link, terms): Greeted, row: Row) -> Result<Subject, Over> {
        let failed = || Over("the handshake failed");
        match link.configure(&row, &terms).await {
            // Most real connectors need a key.
            Err(error) if error.kind == HostErrorKind::Plugin && row.config.is_empty() => {
                let evidence = format!("with no config for {:?}, {}", row.kind, error.brief());
                self.run.warn(&CONFIGURE, evidence);
                return Err(Over("it may need a config"));
            }
            outcome => self.judge(&CONFIGURE, outcome)?.ok_or_else(failed)?,
        }
        let profile = self.judge(&PROFILE, link.resolve(&row.id, None).await)?;
        let session = Session::new(link, &row, &terms, profile.ok_or_else(failed)?);
        Ok(Subject {
            session,
            row,
            terms,
        })
    }

    pub(super) fn factory(&self, kind: &str) -> Option<&Factory> {
        let mut factories = self.descriptor.as_ref()?.factories.iter();
        factories.find(|factory| factory.kind == kind)
    }

    fn compare_capabilities(&self, subject: &Subject) {
        let (run, kind, profile) = (self.run, &subject.row.kind, &subject.session.profile);
        let Some(factory) = self.factory(kind) else {
            return match self.descriptor {
                Some(_) => run.fail(&CAPABILITIES, format!("Describe has no factory {kind:?}")),
                None => run.skip(&CAPABILITIES, "it gave no descriptor"),
            };
        };
        run.pass(&CAPABILITIES);
        let streams = |names: &[String]| names.iter().any(|name| name == "streaming");
        let promised = streams(&factory.capabilities);
        for (flag, of_factory, of_profile) in [
            (
                "streaming",
                promised,
                promised && streams(&profile.capabilities),
            ),
            (
                "supports_count_tokens",
                factory.supports_count_tokens,
                profile.supports_count_tokens,
            ),
            (
                "supports_finalize_billing",
                factory.supports_finalize_billing,
                profile.supports_finalize_billing,
            ),
        ] {
            if of_factory != of_profile {
                let evidence = format!(
                    "{flag} is {of_factory} in the factory {kind:?}, but {of_profile} in its profile"
                );
                run.fail(&CAPABILITIES, evidence);
            }
        }
    }

    /// As the real host stops a plugin. The group's id is safe to use only while its leader runs.
    async fn kill_group(&self, link: &Link) {
        if link.process.ending().is_none() {
            let _just_ended = killpg(Pid::from_raw(link.process.pid() as i32), Signal::SIGKILL);
            endings::leaves_no_child(self.run, &LEAVES_NO_CHILD, &link.process).await;
        } else {
            self.run.skip(&LEAVES_NO_CHILD, "it had already ended");
        }
        link.kill().await;
    }

    /// Judges `rule` by a call's outcome. A plugin that stops answering ends the trial.
    fn judge<T>(
        &self,
        rule: &'static Rule,
        outcome: Result<T, HostError>,
    ) -> Result<Option<T>, Over> {
        match &outcome {
            Ok(_) => self.run.pass(rule),
            // Its violation has failed the rule that it broke.
            Err(error) if error.kind == HostErrorKind::Protocol => {
                self.run.skip_unjudged(rule, "the reply broke another rule");
            }
            Err(error) => self.run.fail(rule, error.brief()),
        }
        match outcome {
            Err(error) if error.kind == HostErrorKind::TimedOut => {
                Err(Over("it stopped answering"))
            }
            outcome => Ok(outcome.ok()),
        }
    }

    /// Like [`judge`](Self::judge), and replaces a plugin that died of it, so that one fault is one
    /// finding.
    pub(super) async fn step<T>(
        &self,
        subject: &mut Subject,
        rule: &'static Rule,
        outcome: Result<T, HostError>,
    ) -> Result<Option<T>, Over> {
        let is_lost = outcome.as_ref().is_err_and(|error| !is_answer(error));
        let value = match outcome {
            Err(error) if error.kind == HostErrorKind::Exited => {
                self.run
                    .fail(rule, subject.session.link.cx.evidence(&error));
                None
            }
            outcome => self.judge(rule, outcome)?,
        };
        if is_lost || subject.session.link.unless_killed().is_err() {
            self.revive(subject).await?;
        }
        Ok(value)
    }

    async fn revive(&self, subject: &mut Subject) -> Result<(), Over> {
        subject.session.link.kill().await;
        *subject = self
            .configure(self.greet().await?, subject.row.clone())
            .await?;
        Ok(())
    }
}

/// Whether the plugin replied at all.
pub(super) fn is_answer(error: &HostError) -> bool {
    matches!(error.kind, HostErrorKind::Plugin | HostErrorKind::Protocol)
}

fn is_unimplemented(error: &HostError) -> bool {
    error.code() == Some(Code::Unimplemented as i64)
}

fn differences(manifest: &Manifest, descriptor: &Descriptor) -> Vec<String> {
    let mut pairs = vec![(
        "plugin_id".to_owned(),
        &manifest.plugin_id,
        descriptor.plugin_id.clone(),
    )];
    for export in &manifest.exports {
        for factory in descriptor
            .factories
            .iter()
            .filter(|it| it.kind == export.kind)
        {
            let of = |field| format!("the {field} of {:?}", export.kind);
            pairs.extend([
                (
                    of("credential_mode"),
                    &export.credential_mode,
                    snake_case(factory.credential_mode),
                ),
                (
                    of("access_scope"),
                    &export.access_scope,
                    snake_case(factory.access_scope),
                ),
                (
                    of("process_sharing"),
                    &export.process_sharing,
                    snake_case(factory.process_sharing),
                ),
            ]);
        }
    }
    let differing = pairs
        .into_iter()
        .filter(|(_, listed, said)| *listed != said);
    differing
        .map(|(what, listed, said)| {
            format!("{what} is {listed:?} in the manifest, but {said:?} in Describe")
        })
        .collect()
}
