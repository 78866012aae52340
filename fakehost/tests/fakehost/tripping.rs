//! Proof that every check can fail.

use rehearsal_fakehost::clock::Expiry;
use rehearsal_fakehost::{Outcome, Report, Rule, Severity};

use crate::waits;

/// Makes a test of each case, and one that fails if a rule of `family` has no case. A case is a
/// name, the id that it trips, a part of the evidence, and an expression that gives the report.
macro_rules! trips {
    ($family:literal; $($name:ident: $id:literal, $evidence:literal => $report:expr;)*) => {
        $(#[test]
        fn $name() {
            let _expiry = $crate::tripping::outlasted($id);
            $crate::tripping::assert_tripped(&$report, $id, $evidence);
        })*

        #[test]
        fn every_check_has_a_broken_plugin_that_trips_it() {
            $crate::tripping::assert_covered($family, &[$($id),*]);
        }
    };
}
pub(crate) use trips;

/// The end that a plugin which breaks this rule will never come to.
pub(crate) fn outlasted(id: &str) -> Option<Expiry> {
    waits::is_about_an_end(id).then(|| waits::never(&[id]))
}

#[track_caller]
pub(crate) fn assert_tripped(report: &Report, id: &str, evidence: &str) {
    let rule = Rule::all().into_iter().find(|rule| rule.id == id).unwrap();
    let wanted = match rule.severity {
        Severity::Must => Outcome::Fail,
        _ => Outcome::Warn,
    };
    let is_tripped = (report.get(id))
        .is_some_and(|check| check.outcome == wanted && check.detail.contains(evidence));
    assert!(
        is_tripped,
        "wanted {wanted} {id} with {evidence:?} in\n{report}"
    );
}

#[track_caller]
pub(crate) fn assert_covered(family: &str, tripped: &[&str]) {
    let ids = Rule::all().into_iter().map(|rule| rule.id);
    let ids: Vec<_> = ids
        .filter(|id| id.starts_with(&format!("{family}.")))
        .collect();
    assert!(!ids.is_empty(), "there are no rules of {family}");
    let untried: Vec<_> = ids.iter().filter(|id| !tripped.contains(id)).collect();
    assert!(untried.is_empty(), "no broken plugin trips {untried:?}");
}
