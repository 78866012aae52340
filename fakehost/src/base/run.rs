//! One conformance run, as a format's probes see it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rehearsal_support::child::{ChildSet, Program};
use rehearsal_support::error::or_panic;
use rehearsal_support::home::Home;
use rehearsal_support::{lock, runtime};
use serde::Serialize;
use serde_json::Value;

use super::{
    CALLS_USED, EarlyTimeout, Findings, HostContext, HostError, Variables, ensure, variables,
};

/// What a tool gave for a call that the check was told to make.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CallResult {
    /// The plugin or the server that has the tool, where there can be several.
    pub subject: Option<String>,
    /// The tool's name.
    pub tool: String,
    /// What it was given.
    pub arguments: Value,
    /// Its whole result, as its protocol has it. A call that got none has `null`.
    pub result: Value,
    /// Why it got none.
    pub error: Option<String>,
}

/// Outcomes are given through its [`Findings`].
#[derive(Clone, Debug)]
pub(crate) struct Run {
    findings: Findings,
    pub(crate) terms: Arc<Terms>,
    pub(crate) home: Arc<Home>,
    shared: Arc<Shared>,
}

/// What the user has asked of a run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms {
    pub(crate) calls: Vec<(String, Value)>,
    /// The variables that the host has besides this process's own.
    pub(crate) env: Variables,
    /// The file that the user named, where it was not a folder. Others of its kind are left out.
    pub(crate) file: Option<PathBuf>,
    /// How long a plugin gets to answer, where its real host allows as much or more.
    pub(crate) timeout: Duration,
    /// How long a plugin, or a child of it, gets to end.
    pub(crate) grace: Duration,
    /// Whether a server may be started by a program that downloads it, and a remote one dialled.
    pub(crate) allows_network: bool,
    /// The values of agents' plugins' options.
    pub(crate) options: Vec<(String, String)>,
    pub(crate) early_timeout: Option<EarlyTimeout>,
}

#[derive(Debug, Default)]
struct Shared {
    /// The tools on offer, once any part of the plugin has listed its own.
    offered: Mutex<Option<BTreeSet<String>>>,
    /// The named tools that have been called, or that have failed a rule for not being.
    judged: Mutex<BTreeSet<String>>,
    results: Mutex<Vec<CallResult>>,
    /// Those that no variable holds.
    secrets: Mutex<Vec<String>>,
    children: Mutex<Vec<ChildSet>>,
    /// The plugin of a folder that is being checked, and those after it.
    unfinished: Mutex<Vec<String>>,
}

impl Run {
    pub(crate) fn new(terms: Terms, home: Home) -> Self {
        Self {
            findings: Findings::default(),
            terms: terms.into(),
            home: home.into(),
            shared: Arc::default(),
        }
    }

    /// The same run, for one of several parts of the target, such as one plugin of a root.
    pub(crate) fn about(&self, subject: impl Into<String>) -> Self {
        Self {
            findings: self.findings.about(subject.into()),
            ..self.clone()
        }
    }

    /// The context of one host of this run. Its violations fail their checks, it fails no test, and
    /// its processes are gone before the run ends.
    pub(crate) fn new_context(&self) -> HostContext {
        // Only bad settings can fail it, and the run has read those.
        let mut cx = or_panic(HostContext::new("check"));
        cx.findings = Some(self.findings.clone());
        cx.early_timeout = self.terms.early_timeout.clone();
        lock(&self.shared.children).push(cx.children.clone());
        cx
    }

    /// Keeps these out of the report.
    pub(crate) fn mask(&self, secrets: Vec<String>) {
        lock(&self.shared.secrets).extend(secrets);
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        lock(&self.shared.secrets).clone()
    }

    /// What `command` runs under a host that `passes` these of its variables on.
    pub(crate) fn program(&self, command: &Command, passes: fn(&str) -> bool) -> Program {
        variables::program(command, passes, &self.home, &self.terms.env)
    }

    /// The calls, with their arguments, that the user named for these tools. No other may be made.
    pub(crate) fn calls<S: AsRef<str>>(
        &self,
        offered: impl IntoIterator<Item = S>,
    ) -> Vec<(String, Value)> {
        let offered: BTreeSet<String> = offered.into_iter().map(|it| it.as_ref().into()).collect();
        let named = self.terms.calls.iter();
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

    /// Keeps what a named call gave, unless it has been made before.
    pub(crate) fn keep_result(
        &self,
        tool: &str,
        arguments: &Value,
        outcome: &Result<Value, HostError>,
    ) {
        let (subject, mut results) = (self.subject(), lock(&self.shared.results));
        if !results
            .iter()
            .any(|it| (&it.subject, &*it.tool, &it.arguments) == (&subject, tool, arguments))
        {
            results.push(CallResult {
                subject,
                tool: tool.into(),
                arguments: arguments.clone(),
                result: outcome.as_ref().cloned().unwrap_or_default(),
                error: outcome.as_ref().err().map(|it| it.message.clone()),
            });
        }
    }

    pub(crate) fn results(&self) -> Vec<CallResult> {
        lock(&self.shared.results).clone()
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
        for (tool, _) in &self.terms.calls {
            match &*offered {
                None if fails_anyway => self.skip(&CALLS_USED, "no tools were listed"),
                None => {
                    let evidence = format!("there is no tool {tool:?}: no tools were listed");
                    self.fail(&CALLS_USED, evidence);
                }
                Some(offered) if offered.contains(tool) => {
                    let is_fine = fails_anyway || lock(&self.shared.judged).contains(tool);
                    let evidence = || format!("the check ended before {tool:?} could be called");
                    self.judge(&CALLS_USED, ensure(is_fine, evidence));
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
