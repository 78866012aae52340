//! The probes of a running plugin. Those in this file reach no provider, so they always run.

use std::sync::Arc;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use rehearsal_wire::grpc::Code;
use rehearsal_wire::lip::manifest::Manifest;
use rehearsal_wire::lip::{Descriptor, Factory};

use super::invalid_requests;
use super::named::{self, Named};
use crate::base::{HostError, HostErrorKind, Rule, Run, endings, ensure};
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
    descriptor: Option<Descriptor>,
}

/// A process that has answered Negotiate.
type Greeted = (Arc<Link>, Terms);

pub(super) async fn try_out(run: &Run, target: &Target, manifest: Option<&Manifest>) {
    let mut trial = Trial {
        run,
        target,
        manifest,
        descriptor: None,
    };
    if let Err(Over(why)) = trial.try_kinds().await {
        run.skip_rest(why);
    }
}

impl Trial<'_> {
    /// A launch for each kind, or for each call that names it. Without a manifest it asks for them.
    async fn try_kinds(&mut self) -> Result<(), Over> {
        let (run, exports) = (self.run, self.manifest.iter().flat_map(|it| &it.exports));
        let mut kinds = Vec::from_iter(exports.map(|export| export.kind.clone()));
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
            timeout: run.terms.timeout,
            metadata_timeout: run.terms.timeout.min(Limits::REAL.metadata_timeout),
            ..Limits::REAL
        };
        let link = match Link::open(&run.new_context(), self.target, &[], limits).await {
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
            (self.run).judge_all(&MATCHES_MANIFEST, differences(manifest, descriptor));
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
        let session = &mut self.configure(greeted, row).await?;
        self.compare_capabilities(session);
        match session.link.health().await {
            Err(error) if is_unimplemented(&error) => self.run.skip(&HEALTH, "it has no Health"),
            Ok(health) if !health.serving => {
                self.run
                    .fail(&HEALTH, format!("it is not serving: {:?}", health.detail));
            }
            health => _ = self.step(session, &HEALTH, health).await?,
        }
        self.run.mark_judged(kind);
        match named.filter(|named| named.reaches_provider) {
            Some(named) => named::probe(self, session, &named).await?,
            None => named::skip(self.run, kind),
        }
        invalid_requests::probe(self, session).await?;
        self.judge(&CLOSE, session.close().await)?;
        self.kill_group(&session.link).await;
        Ok(())
    }

    async fn configure(&self, (link, terms): Greeted, row: Row) -> Result<Session, Over> {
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
        Ok(Session::new(link, row, terms, profile.ok_or_else(failed)?))
    }

    pub(super) fn factory(&self, kind: &str) -> Option<&Factory> {
        let mut factories = self.descriptor.as_ref()?.factories.iter();
        factories.find(|factory| factory.kind == kind)
    }

    fn compare_capabilities(&self, session: &Session) {
        let (run, kind, profile) = (self.run, &session.row.kind, &session.profile);
        let Some(factory) = self.factory(kind) else {
            return match self.descriptor {
                Some(_) => run.fail(&CAPABILITIES, format!("Describe has no factory {kind:?}")),
                None => run.skip(&CAPABILITIES, "it gave no descriptor"),
            };
        };
        let compare = |flag, of: bool, its: bool| {
            let evidence =
                || format!("{flag} is {of} in the factory {kind:?}, but {its} in its profile");
            run.judge(&CAPABILITIES, ensure(of == its, evidence));
        };
        let streams = |names: &[String]| names.iter().any(|name| name == "streaming");
        let promised = streams(&factory.capabilities);
        let kept = promised && streams(&profile.capabilities);
        compare("streaming", promised, kept);
        let (counts, bills) = (
            factory.supports_count_tokens,
            factory.supports_finalize_billing,
        );
        compare(
            "supports_count_tokens",
            counts,
            profile.supports_count_tokens,
        );
        compare(
            "supports_finalize_billing",
            bills,
            profile.supports_finalize_billing,
        );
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
                self.run
                    .skip_unjudged(&[rule], "the reply broke another rule");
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
        session: &mut Session,
        rule: &'static Rule,
        outcome: Result<T, HostError>,
    ) -> Result<Option<T>, Over> {
        let is_lost = outcome.as_ref().is_err_and(|error| !is_answer(error));
        let value = match outcome {
            Err(error) if error.kind == HostErrorKind::Exited => {
                self.run.fail(rule, session.link.cx.evidence(&error));
                None
            }
            outcome => self.judge(rule, outcome)?,
        };
        if is_lost || session.link.unless_killed().is_err() {
            session.link.kill().await;
            let greeted = self.greet().await?;
            *session = self.configure(greeted, session.row.clone()).await?;
        }
        Ok(value)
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
    let mut found = Vec::new();
    let mut compare = |what: &str, listed: &String, said: String| {
        let evidence = format!("{what} is {listed:?} in the manifest, but {said:?} in Describe");
        found.extend((*listed != said).then_some(evidence));
    };
    let id = descriptor.plugin_id.clone();
    compare("plugin_id", &manifest.plugin_id, id);
    for export in &manifest.exports {
        let of = |field| format!("the {field} of {:?}", export.kind);
        for factory in (descriptor.factories.iter()).filter(|it| it.kind == export.kind) {
            let said = snake_case(factory.credential_mode);
            compare(&of("credential_mode"), &export.credential_mode, said);
            let said = snake_case(factory.access_scope);
            compare(&of("access_scope"), &export.access_scope, said);
            let said = snake_case(factory.process_sharing);
            compare(&of("process_sharing"), &export.process_sharing, said);
        }
    }
    found
}
