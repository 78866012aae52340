//! The one catalogue of faults: what can go wrong, when, and the named presets of the two.

mod binding;
mod fault;
mod mode;
mod on;
mod rules;

pub(crate) use binding::Binding;
pub use fault::Fault;
pub(crate) use fault::copies;
#[cfg(feature = "lip")]
pub use mode::code;
pub use mode::{EXIT_CODE, Mode, summary, summary_over_http};
pub(crate) use on::Moment;
pub use on::{Message, On};
pub(crate) use rules::{Act, Due, Rules, check, reach_ahead};
