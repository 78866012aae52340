//! The checks of a Claude Code plugin folder.

use crate::check::Format;

pub(crate) const FORMAT: Format = Format {
    name: "",
    mark: "",
    recognises: |_| false,
    check: |_, _| Box::pin(async {}),
    rules: &[],
};
