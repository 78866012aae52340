//! The byob checks.

use rehearsal_support::child::Program;

use crate::check::{Format, Probing, Run};

pub(crate) const FORMAT: Format = Format {
    name: "",
    mark: "",
    recognises: |_| false,
    check: |_, _| Box::pin(async {}),
    rules: &[],
};

pub(crate) fn program<'a>(_: &'a Run, _: &'a Program) -> Probing<'a> {
    Box::pin(async {})
}
