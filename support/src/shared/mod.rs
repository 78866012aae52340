//! Compiled into both the library and the helper program, so `std` only.

pub(crate) mod lock_file;
#[allow(dead_code, reason = "each side uses its own half")]
pub(crate) mod protocol;
pub(crate) mod remove;
