//! One conformance run, as a format's probes see it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rehearsal_support::child::{ChildSet, Program};
use rehearsal_support::error::or_panic;
use rehearsal_support::home::Home;
use rehearsal_support::{lock, runtime};
use serde_json::Value;

use super::{CALLS_USED, EarlyTimeout, Findings, HostContext, Variables, variables};

/// Outcomes are given through its [`Findings`].
#[derive(Clone, Debug)]
pub(crate) struct Run {
    findings: Findings,
    shared: Arc<Shared>,
}

#[derive(Debug)]
pub(crate) struct Terms {
    pub(crate) calls: Vec<(String, Value)>,
    pub(crate) env: Variables,
    pub(crate) home: Home,
    pub(crate) file: Option<PathBuf>,
    pub(crate) timeout: Duration,
    pub(crate) grace: Duration,
    pub(crate) early_timeout: Option<EarlyTimeout>,
}

#[derive(Debug)]
struct Shared {
    terms: Terms,
    /// The tools on offer, once any part of the plugin has listed its own.
    offered: Mutex<Option<BTreeSet<String>>>,
    /// The named tools that have been called, or that have failed a rule for not being.
    judged: Mutex<BTreeSet<String>>,
    children: Mutex<Vec<ChildSet>>,
    /// The plugin of a folder that is being checked, and those after it.
    unfinished: Mutex<Vec<String>>,
}

impl Run {
    pub(crate) fn new(terms: Terms) -> Self {
        let shared = Shared {
            terms,
            offered: Mutex::default(),
            judged: Mutex::default(),
            children: Mutex::default(),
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
    pub(crate) fn cx(&self) -> HostContext {
        // Only bad settings can fail it, and the run has read those.
        let (findings, early_timeout) = (
            self.findings.clone(),
            self.shared.terms.early_timeout.clone(),
        );
        let cx = or_panic(HostContext::reporting_to(
            "check",
            Some(findings),
            early_timeout,
        ));
        lock(&self.shared.children).push(cx.children.clone());
        cx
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

    pub(crate) fn home(&self) -> &Home {
        &self.shared.terms.home
    }

    /// What `command` runs under a host that `passes` these of its variables on.
    pub(crate) fn program(&self, command: &Command, passes: fn(&str) -> bool) -> Program {
        variables::program(command, passes, self.home(), self.env())
    }

    /// The file that the user named, where it was not a folder. Others of its kind are left out.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.shared.terms.file.as_deref()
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

    /// Says that a named call has an outcome. One that is left without fails the run.
    pub(crate) fn mark_judged(&self, tool: &str) {
        lock(&self.shared.judged).insert(tool.into());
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

    pub(crate) fn set_unfinished(&self, mut plugins: Vec<String>) {
        plugins.dedup();
        *lock(&self.shared.unfinished) = plugins;
    }

    /// The evidence for a run that was cut short. `how` completes "it was stopped …".
    pub(crate) fn stopped(&self, how: &str) -> String {
        match &lock(&self.shared.unfinished)[..] {
            [] => format!("it was stopped {how}"),
            [last] => format!("it was stopped {how}, in {last}"),
            [now, rest @ ..] => format!(
                "it was stopped {how}, in {now}; not checked: {}",
                rest.join(", ")
            ),
        }
    }

    /// Ends every process.
    pub(crate) fn close(&self) {
        let sets = std::mem::take(&mut *lock(&self.shared.children));
        (sets.iter()).for_each(|children| runtime::await_clean_up(children.end()));
    }

    /// `fails_anyway` says that another failure may be why a tool was not listed or called.
    pub(crate) fn judge_named_tools(&self, fails_anyway: bool) {
        let offered = lock(&self.shared.offered);
        for (tool, _) in &self.shared.terms.calls {
            match &*offered {
                None if fails_anyway => self.skip(&CALLS_USED, "no tools were listed"),
                None => {
                    let evidence = format!("there is no tool {tool:?}: no tools were listed");
                    self.fail(&CALLS_USED, evidence);
                }
                Some(offered) if offered.contains(tool) => {
                    let is_fine = fails_anyway || lock(&self.shared.judged).contains(tool);
                    let evidence = || format!("the check ended before {tool:?} could be called");
                    self.judge(&CALLS_USED, is_fine.then_some(()).ok_or_else(evidence));
                }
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
