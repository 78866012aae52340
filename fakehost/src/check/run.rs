//! One conformance run, as a format's probes see it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rehearsal_support::error::or_panic;
use rehearsal_support::{lock, runtime};
use serde_json::Value;

use super::Findings;
use super::rule::CALLS_USED;
use crate::clock::Hurry;
use crate::log::Log;
use crate::process::Crew;
use crate::variables::Variables;

/// Outcomes are given through its [`Findings`].
#[derive(Clone, Debug)]
pub(crate) struct Run {
    findings: Findings,
    shared: Arc<Shared>,
}

#[derive(Debug)]
pub(super) struct Terms {
    pub(super) calls: Vec<(String, Value)>,
    pub(super) env: Variables,
    pub(super) timeout: Duration,
    pub(super) grace: Duration,
    pub(super) hurry: Option<Hurry>,
}

#[derive(Debug)]
struct Shared {
    terms: Terms,
    /// The tools on offer, once any part of the plugin has listed its own.
    offered: Mutex<Option<BTreeSet<String>>>,
    crews: Mutex<Vec<Crew>>,
    /// The plugin of a folder that is being checked, and those after it.
    unfinished: Mutex<Vec<String>>,
}

impl Run {
    pub(super) fn new(terms: Terms) -> Self {
        let shared = Shared {
            terms,
            offered: Mutex::default(),
            crews: Mutex::default(),
            unfinished: Mutex::default(),
        };
        Self {
            findings: Findings::default(),
            shared: Arc::new(shared),
        }
    }

    /// The same run, for one of several parts of the target, such as one plugin of a root.
    pub(crate) fn about(&self, subject: impl Into<String>) -> Self {
        Self {
            findings: self.findings.about(subject.into()),
            shared: self.shared.clone(),
        }
    }

    /// A journal for one host of this run. Its violations fail their checks, it fails no test, and
    /// its processes are gone before the run ends.
    pub(crate) fn log(&self) -> Log {
        // Only bad settings can fail it, and the run has read those.
        let (findings, hurry) = (self.findings.clone(), self.shared.terms.hurry.clone());
        let log = or_panic(Log::reporting_to("check", Some(findings), hurry));
        lock(&self.shared.crews).push(log.crew.clone());
        log
    }

    /// How long a plugin gets to answer, where its real host allows as much or more.
    pub(crate) fn timeout(&self) -> Duration {
        self.shared.terms.timeout
    }

    /// How long a plugin, or a child of it, gets to end.
    pub(crate) fn grace(&self) -> Duration {
        self.shared.terms.grace
    }

    /// The variables that the host has besides this process's own.
    pub(crate) fn env(&self) -> &Variables {
        &self.shared.terms.env
    }

    /// The calls, with their arguments, that the user named for these tools. No other may be made.
    pub(crate) fn calls<S: AsRef<str>>(
        &self,
        offered: impl IntoIterator<Item = S>,
    ) -> Vec<(String, Value)> {
        let offered: BTreeSet<String> = offered.into_iter().map(|it| it.as_ref().into()).collect();
        let named = self.shared.terms.calls.iter();
        let calls = named.filter(|(tool, _)| offered.contains(tool)).cloned();
        let calls = calls.collect();
        lock(&self.shared.offered)
            .get_or_insert_default()
            .extend(offered);
        calls
    }

    /// For a plugin that has no way to list its own.
    pub(crate) fn named_tools(&self) -> Vec<String> {
        self.shared
            .terms
            .calls
            .iter()
            .map(|(tool, _)| tool.clone())
            .collect()
    }

    pub(super) fn set_unfinished(&self, mut plugins: Vec<String>) {
        plugins.dedup();
        *lock(&self.shared.unfinished) = plugins;
    }

    /// The evidence for a run that was cut short. `how` completes "it was stopped …".
    pub(super) fn stopped(&self, how: &str) -> String {
        match &lock(&self.shared.unfinished)[..] {
            [] => format!("it was stopped {how}"),
            [last] => format!("it was stopped {how}, in {last}"),
            [now, rest @ ..] => format!(
                "it was stopped {how}, in {now}; not checked: {}",
                rest.join(", ")
            ),
        }
    }

    /// Ends every process, and judges the named calls.
    pub(super) fn close(&self) {
        let crews = std::mem::take(&mut *lock(&self.shared.crews));
        for crew in crews {
            runtime::await_clean_up(crew.dismiss());
        }
        let offered = lock(&self.shared.offered);
        for (tool, _) in &self.shared.terms.calls {
            match &*offered {
                None => self.skip(&CALLS_USED, "no tools were listed"),
                Some(offered) if offered.contains(tool) => self.pass(&CALLS_USED),
                Some(offered) => {
                    let some: Vec<_> = offered.iter().take(30).collect();
                    let evidence = format!("there is no tool {tool:?}, only {some:?}");
                    self.fail(&CALLS_USED, evidence);
                }
            }
        }
    }
}

impl Deref for Run {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        &self.findings
    }
}
