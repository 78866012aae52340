//! A report as JUnit XML.

use std::fmt::Write;

use rehearsal_wire::markup::escaped;

use super::Report;
use crate::base::Outcome;

impl Report {
    /// The report as JUnit XML. A warning is a passed case with output.
    pub fn junit(&self) -> String {
        let counts = format!(
            r#"tests="{}" failures="{}" errors="0""#,
            self.checks.len() + self.not_checked.len(),
            self.ids(Outcome::Fail).len()
        );
        let (target, skipped) = (
            escaped(&self.target),
            self.ids(Outcome::Skip).len() + self.not_checked.len(),
        );
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
             <testsuite name=\"{target}\" {counts} skipped=\"{skipped}\">\n"
        );
        for check in &self.checks {
            let headline = escaped(check.detail.lines().next().unwrap_or_default());
            let text = escaped(&check.explanation());
            let inner = match check.outcome {
                Outcome::Pass => String::new(),
                Outcome::Fail => format!(r#"<failure message="{headline}">{text}</failure>"#),
                Outcome::Warn => format!("<system-out>warning: {text}</system-out>"),
                Outcome::Skip => format!(r#"<skipped message="{headline}"/>"#),
            };
            let name = escaped(&check.name());
            let case =
                format!(r#"<testcase classname="{target}" name="{name}">{inner}</testcase>"#);
            let _ = writeln!(xml, "    {case}");
        }
        for finding in &self.not_checked {
            let name = escaped(&format!("not checked [{finding}]"));
            let _ = writeln!(
                xml,
                r#"    <testcase classname="{target}" name="{name}"><skipped/></testcase>"#
            );
        }
        xml + "  </testsuite>\n</testsuites>\n"
    }
}

/// The JUnit XML of a run that could not be made. An empty file would fail a CI system's parser, and
/// one with no case would pass.
#[doc(hidden)]
pub fn junit_of_no_run(error: &str) -> String {
    let (counts, error) = (r#"tests="1" failures="0" errors="1""#, escaped(error));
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
