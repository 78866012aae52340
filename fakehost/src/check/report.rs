//! The result of a conformance run: as data, as a table and as JUnit XML.

use std::fmt::{self, Write};

use serde::Serialize;

use crate::base::{Check, Outcome};

/// All that a conformance run found. `Display` gives a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[must_use = "a report fails no test without `.assert_passed()`"]
pub struct Report {
    /// What was checked, and as what.
    pub target: String,
    /// Each check, in a fixed order.
    pub checks: Vec<Check>,
}

impl Check {
    fn name(&self) -> String {
        match &self.subject {
            Some(subject) => format!("{} [{subject}]", self.id),
            None => self.id.to_owned(),
        }
    }

    fn explanation(&self) -> String {
        format!("{}\nrule: {}\nhint: {}", self.detail, self.rule, self.hint)
    }
}

impl Report {
    /// Whether no check failed. Warnings do not count, unless the check was
    /// [`strict`](crate::Checker::strict).
    pub fn passed(&self) -> bool {
        self.ids(Outcome::Fail).is_empty()
    }

    /// Panics with the failures and warnings, unless it [`passed`](Self::passed).
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "{}{}", self.target, self.findings());
    }

    /// The ids of the checks with this outcome.
    pub fn ids(&self, outcome: Outcome) -> Vec<&'static str> {
        let with_it = self.checks.iter().filter(|it| it.outcome == outcome);
        with_it.map(|check| check.id).collect()
    }

    /// The check with this id. Where it ran for several subjects, the one that did worst, unless it
    /// is asked for as `id [subject]`.
    pub fn get(&self, id: &str) -> Option<&Check> {
        let is_it = |it: &&Check| it.id == id || it.name() == id;
        let with_it = self.checks.iter().rev().filter(is_it);
        with_it.max_by_key(|check| check.outcome.weight())
    }

    /// The report as JUnit XML. A warning is a passed case with output.
    pub fn junit(&self) -> String {
        let counts = format!(
            r#"tests="{}" failures="{}" errors="0""#,
            self.checks.len(),
            self.ids(Outcome::Fail).len()
        );
        let (target, skipped) = (escape(&self.target), self.ids(Outcome::Skip).len());
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
             <testsuite name=\"{target}\" {counts} skipped=\"{skipped}\">\n"
        );
        for check in &self.checks {
            let headline = escape(check.detail.lines().next().unwrap_or_default());
            let text = escape(&check.explanation());
            let inner = match check.outcome {
                Outcome::Pass => String::new(),
                Outcome::Fail => format!(r#"<failure message="{headline}">{text}</failure>"#),
                Outcome::Warn => format!("<system-out>warning: {text}</system-out>"),
                Outcome::Skip => format!(r#"<skipped message="{headline}"/>"#),
            };
            let name = escape(&check.name());
            let case =
                format!(r#"<testcase classname="{target}" name="{name}">{inner}</testcase>"#);
            let _ = writeln!(xml, "    {case}");
        }
        xml + "  </testsuite>\n</testsuites>\n"
    }

    /// Each warning and failure in full, and the totals. The failures come last, to stay in view.
    fn findings(&self) -> String {
        let mut text = String::new();
        for outcome in [Outcome::Warn, Outcome::Fail] {
            for check in self.checks.iter().filter(|it| it.outcome == outcome) {
                let known = if check.known { " (known)" } else { "" };
                let _ = write!(text, "\n\n{outcome} {}{known}", check.name());
                for line in check.explanation().lines() {
                    let _ = write!(text, "\n     {}", printable(line));
                }
            }
        }
        let [failed, warned, passed, skipped] =
            [Outcome::Fail, Outcome::Warn, Outcome::Pass, Outcome::Skip]
                .map(|it| self.ids(it).len());
        text + &format!("\n\n{failed} failed, {warned} warned, {passed} passed, {skipped} skipped")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.target)?;
        let widths = self.checks.iter().map(|check| check.name().chars().count());
        let width = widths.max().unwrap_or(0);
        for check in &self.checks {
            let why = Some(&check.detail).filter(|_| check.outcome == Outcome::Skip);
            let why = why.and_then(|why| why.lines().next()).unwrap_or_default();
            let row = format!("{} {:width$}  {why}", check.outcome, check.name());
            write!(f, "\n{}", printable(row.trim_end()))?;
        }
        f.write_str(&self.findings())
    }
}

/// The JUnit XML of a run that could not be made. An empty file would fail a CI system's parser, and
/// one with no case would pass.
#[doc(hidden)]
pub fn junit_of_no_run(error: &str) -> String {
    let (counts, error) = (r#"tests="1" failures="0" errors="1""#, escape(error));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites {counts}>
  <testsuite name="rehearsal check" {counts}>
    <testcase classname="rehearsal check" name="run"><error message="{error}"/></testcase>
  </testsuite>
</testsuites>
"#
    )
}

/// A plugin's stderr may hold what would upset a terminal, or that XML 1.0 forbids.
fn printable(text: &str) -> String {
    let is_bad =
        |it: char| it.is_control() && !"\n\t".contains(it) || "\u{fffe}\u{ffff}".contains(it);
    text.replace(is_bad, "\u{fffd}")
}

fn escape(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
    ];
    (entities.iter()).fold(printable(text), |text, (it, entity)| {
        text.replace(*it, entity)
    })
}
