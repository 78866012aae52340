//! How a fake that is a process of its own judges its run.

use rehearsal_support::Error;
use rehearsal_support::error::setup;
use rehearsal_support::journal::ProblemKind;

use crate::log::{Log, Own};

/// What does not fail the run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waivers {
    /// A mode that never fired.
    pub unreached: bool,
    /// The rules that the host broke.
    pub violations: bool,
}

impl Waivers {
    /// For an executable that stands in for another, and so has no flags of ours.
    pub const ALL: Self = Self {
        unreached: true,
        violations: true,
    };

    pub(crate) fn grant<E: Own>(self, log: &Log<E>) {
        if self.unreached {
            log.allow_unreached();
        }
        if self.violations {
            log.allow(ProblemKind::VIOLATION);
        }
    }
}

/// How a run ended.
#[derive(Debug)]
pub struct Verdict {
    /// The code to exit with at once. That of a mode which crashes goes before the failure's.
    pub code: u8,
    /// Why the run failed, if it did.
    pub failure: Option<Error>,
}

impl Verdict {
    /// An error is a failure of the fake itself.
    pub(crate) fn of<E: Own>(log: &Log<E>, code: u8, waivers: Waivers) -> Result<Self, Error> {
        if let Some(failure) = log.failure() {
            return Err(setup(failure));
        }
        waivers.grant(log);
        let failure = log.verify().err();
        let code = code.max(failure.is_some().into());
        Ok(Self { code, failure })
    }
}
