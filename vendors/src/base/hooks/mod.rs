//! The terms in which an agent's module says how it runs hooks, and what it makes of their answers.

mod answer;
mod crash;
mod end;
mod event;
mod matcher;
mod payload;
mod rules;
mod spelling;
mod verdict;

pub(crate) use answer::{Places, Run, text_at, trimmed};
pub use end::{HookEnd, how_it_ended};
pub use event::EventKind;
pub(crate) use event::{Refusal, kind};
pub use matcher::is_a_pattern;
pub(crate) use matcher::{Subject, finds};
pub use payload::Session;
pub(crate) use payload::{Firing, Tool, fields, merged};
pub use rules::HookRules;
pub(crate) use rules::{ValueOf, Variables, passes, variables};
pub use verdict::{Decision, HookOutput, HookStatus, Verdict};
