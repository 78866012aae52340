//! The outcomes of a run, as they come in.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use rehearsal_support::lock;
use serde::Serialize;
use serde_json::Value;

use super::{Rule, Severity, Unfit, schema};

/// More pieces of evidence for one check are only counted.
const EVIDENCE_KEPT: usize = 5;

/// Why a rule is skipped when the plugin has nothing that it is about.
pub(crate) const DOES_NOT_APPLY: &str = "it does not apply";

/// How a plugin did against one [`Rule`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The rule's stable name.
    pub id: &'static str,
    /// Which part is meant, where there can be several: a plugin of a root, or an MCP server.
    pub subject: Option<String>,
    /// How it did.
    pub outcome: Outcome,
    /// The evidence, or why it was skipped.
    pub detail: String,
    /// The rule in words.
    pub rule: &'static str,
    /// How to mend it.
    pub hint: &'static str,
    /// Whether its being a known failure changed the outcome.
    pub known: bool,
    /// Each failure and warning that has a place in the plugin's files.
    pub findings: Vec<Finding>,
}

/// What was found, or could not be checked, at one place in a plugin's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// From the folder that was checked.
    pub file: String,
    /// From 1. It is 1 for a file as a whole.
    pub line: usize,
    /// `Skip` for what was not checked.
    pub outcome: Outcome,
    /// What there is to say of that place.
    pub text: String,
}

impl Finding {
    pub(crate) fn at(file: &str, line: usize, outcome: Outcome, text: String) -> Self {
        Self {
            file: file.into(),
            line,
            outcome,
            text,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.text)
    }
}

/// How a [`Check`] came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The rule held.
    Pass,
    /// The plugin broke a rule that it must keep.
    Fail,
    /// It broke one that it should keep, or the failure is a known one.
    Warn,
    /// The rule could not be tried, or does not apply.
    Skip,
}

impl Outcome {
    /// Of two outcomes for one rule, the heavier stands.
    pub(crate) fn weight(self) -> u8 {
        match self {
            Self::Skip => 0,
            Self::Pass => 1,
            Self::Warn => 2,
            Self::Fail => 3,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "FAIL",
            Self::Warn => "warn",
            Self::Skip => "skip",
        })
    }
}

/// A rule may be judged any number of times, and its worst outcome stands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    table: Arc<Mutex<Table>>,
    /// Which part is meant, where the target has several.
    subject: Option<String>,
}

#[derive(Debug, Default)]
struct Table {
    rows: Vec<Row>,
    /// The place in `rows` of each subject's rule.
    index: HashMap<(Option<String>, &'static str), usize>,
    unchecked: Vec<Finding>,
}

#[derive(Debug)]
struct Row {
    rule: &'static Rule,
    subject: Option<String>,
    outcome: Option<Outcome>,
    evidence: Vec<String>,
    more: usize,
    findings: Vec<Finding>,
    /// Why it cannot pass, though the fault is another rule's.
    referral: Option<String>,
}

impl Findings {
    pub(crate) fn subject(&self) -> Option<String> {
        self.subject.clone()
    }

    pub(crate) fn about(&self, subject: String) -> Self {
        Self {
            table: self.table.clone(),
            subject: Some(match &self.subject {
                Some(whole) => format!("{whole}, {subject}"),
                None => subject,
            }),
        }
    }

    /// Gives these rules their rows, in this order. One that is never judged is skipped.
    pub(crate) fn plan(&self, rules: &[&'static Rule]) {
        for rule in rules {
            self.with_row(rule, |_| {});
        }
    }

    pub(crate) fn pass(&self, rule: &'static Rule) {
        self.record(rule, Outcome::Pass, "");
    }

    /// Passes those that only watch, and fail when a violation is recorded.
    pub(crate) fn pass_all(&self, rules: &[&'static Rule]) {
        rules.iter().for_each(|rule| self.pass(rule));
    }

    /// Fails or warns, as the rule's severity says.
    pub(crate) fn fail(&self, rule: &'static Rule, evidence: impl AsRef<str>) {
        let outcome = match rule.severity {
            Severity::Must => Outcome::Fail,
            Severity::Should => Outcome::Warn,
        };
        self.record(rule, outcome, evidence.as_ref());
    }

    /// Gives the rule the finding's own outcome, whatever its severity.
    pub(crate) fn found(&self, rule: &'static Rule, finding: Finding) {
        if finding.outcome == Outcome::Skip {
            return self.leave_unchecked(finding);
        }
        self.with_row(rule, |row| {
            row.add(finding.outcome, "");
            row.findings.push(finding);
        });
    }

    /// Names what was not looked at.
    pub(crate) fn leave_unchecked(&self, finding: Finding) {
        lock(&self.table).unchecked.push(finding);
    }

    pub(crate) fn unchecked(&self) -> Vec<Finding> {
        in_order(&lock(&self.table).unchecked)
    }

    /// For a loss that is sure to have been recorded under one of `causes`, so that one fault is one
    /// finding. The rule is then skipped, with a pointer to that one.
    pub(crate) fn fail_unless(
        &self,
        causes: &[&'static Rule],
        rule: &'static Rule,
        evidence: &str,
    ) {
        let Some(cause) = causes.iter().find(|cause| self.has_failed(cause)) else {
            return self.fail(rule, evidence);
        };
        let headline = evidence.lines().next().unwrap_or_default();
        let referral = format!("see {}: {headline}", cause.id);
        self.with_row(rule, |row| _ = row.referral.get_or_insert(referral));
    }

    /// Fails it whatever its severity, since the test has asked for what this build cannot do.
    pub(crate) fn lacks_validator(&self, rule: &'static Rule) {
        self.record(rule, Outcome::Fail, schema::MISSING);
    }

    /// Judges a schema that a plugin declares. `about` says whose it is, before why it is wrong.
    pub(crate) fn judge_schema(&self, rule: &'static Rule, about: &str, schema: &Value) {
        match schema::judge(schema, None) {
            Ok(()) => self.pass(rule),
            Err(Unfit::Wrong(why)) => self.fail(rule, format!("{about} {why}")),
            Err(Unfit::Unknown(why)) => self.skip(rule, why),
            Err(Unfit::NoValidator) => self.lacks_validator(rule),
        }
    }

    /// For a breach of a "must" that the evidence makes only likely.
    pub(crate) fn warn(&self, rule: &'static Rule, evidence: impl AsRef<str>) {
        self.record(rule, Outcome::Warn, evidence.as_ref());
    }

    /// Passes it, unless there is any evidence against it.
    pub(crate) fn judge_all(&self, rule: &'static Rule, against: impl IntoIterator<Item = String>) {
        self.pass(rule);
        against.into_iter().for_each(|it| self.fail(rule, it));
    }

    /// The error is the evidence. Says whether it passed.
    pub(crate) fn judge(&self, rule: &'static Rule, outcome: Result<(), String>) -> bool {
        match &outcome {
            Ok(()) => self.pass(rule),
            Err(evidence) => self.fail(rule, evidence),
        }
        outcome.is_ok()
    }

    pub(crate) fn skip(&self, rule: &'static Rule, why: impl AsRef<str>) {
        self.record(rule, Outcome::Skip, why.as_ref());
    }

    pub(crate) fn skip_all(&self, rules: &[&'static Rule], why: &str) {
        rules.iter().for_each(|rule| self.skip(rule, why));
    }

    /// Gives the reason only to those that have neither an outcome nor another reason.
    pub(crate) fn skip_unjudged(&self, rules: &[&'static Rule], why: &str) {
        for rule in rules {
            self.with_row(rule, |row| row.skip_unjudged(why));
        }
    }

    /// Whether it has failed or warned, so that a probe which waits need not be repeated.
    pub(crate) fn has_failed(&self, rule: &'static Rule) -> bool {
        self.with_row(rule, |row| {
            matches!(row.outcome, Some(Outcome::Fail | Outcome::Warn))
        })
    }

    /// Skips each of this subject's rules that has not been judged. It is how "never started"
    /// stays one finding.
    pub(crate) fn skip_rest(&self, why: impl AsRef<str>) {
        let rows = &mut lock(&self.table).rows;
        let is_ours = |row: &&mut Row| self.subject.is_none() || row.subject == self.subject;
        for row in rows.iter_mut().filter(is_ours) {
            row.skip_unjudged(why.as_ref());
        }
    }

    pub(crate) fn checks(&self) -> Vec<Check> {
        lock(&self.table).rows.iter().map(Row::check).collect()
    }

    fn record(&self, rule: &'static Rule, outcome: Outcome, evidence: &str) {
        self.with_row(rule, |row| row.add(outcome, evidence));
    }

    fn with_row<T>(&self, rule: &'static Rule, change: impl FnOnce(&mut Row) -> T) -> T {
        let Table { rows, index, .. } = &mut *lock(&self.table);
        let index = *index
            .entry((self.subject.clone(), rule.id))
            .or_insert_with(|| {
                rows.push(Row {
                    rule,
                    subject: self.subject.clone(),
                    outcome: None,
                    evidence: Vec::new(),
                    more: 0,
                    findings: Vec::new(),
                    referral: None,
                });
                rows.len() - 1
            });
        change(&mut rows[index])
    }
}

/// In the order of their files, and each once, though several agents or hooks may have led to it.
fn in_order(findings: &[Finding]) -> Vec<Finding> {
    let mut all = findings.to_vec();
    all.sort_by(|a, b| (&a.file, a.line, &a.text).cmp(&(&b.file, b.line, &b.text)));
    all.dedup();
    all
}

impl Row {
    fn skip_unjudged(&mut self, why: &str) {
        if self.outcome.is_none() {
            self.add(Outcome::Skip, why);
        }
    }

    fn add(&mut self, outcome: Outcome, evidence: &str) {
        let weight = |outcome: Option<Outcome>| outcome.map(Outcome::weight);
        if weight(Some(outcome)) > weight(self.outcome) {
            (self.outcome, self.evidence, self.more) = (Some(outcome), Vec::new(), 0);
        }
        let is_new = !evidence.is_empty() && !self.evidence.iter().any(|known| known == evidence);
        if self.outcome != Some(outcome) || !is_new {
            return;
        }
        if self.evidence.len() < EVIDENCE_KEPT {
            return self.evidence.push(evidence.to_owned());
        }
        self.more += 1;
    }

    fn check(&self) -> Check {
        let findings = in_order(&self.findings);
        let worst = findings
            .iter()
            .filter(|it| Some(it.outcome) == self.outcome);
        let mut lines = Vec::from_iter(worst.map(Finding::to_string));
        let more = self.more + lines.len().saturating_sub(EVIDENCE_KEPT);
        lines.truncate(EVIDENCE_KEPT);
        lines.extend(self.evidence.clone());
        lines.extend((more > 0).then(|| format!("and {more} more")));
        let detail = lines.join("\n");
        let (outcome, detail) = match (self.outcome, &self.referral) {
            (None | Some(Outcome::Pass | Outcome::Skip), Some(why)) => (Outcome::Skip, why.clone()),
            (outcome, _) => (outcome.unwrap_or(Outcome::Skip), detail),
        };
        Check {
            id: self.rule.id,
            subject: self.subject.clone(),
            outcome,
            detail,
            rule: self.rule.text,
            hint: self.rule.hint,
            known: false,
            findings,
        }
    }
}
