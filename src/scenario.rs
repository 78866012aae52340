//! Scenario files, as `rehearsal test` runs them. One call makes a file a test.
//!
//! ```no_run
//! rehearsal::scenario::run("tests/plugin.rehearsal.yaml");
//! ```

pub use rehearsal_scenario::{CaseResult, Outcome, Part, PartState, Report, Suite, run};
