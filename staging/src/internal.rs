//! For the command line. It may change in any release.

pub use crate::lip::lasting::{Program, stage_lip, stage_lip_config};
pub use crate::staged_fake::StagedFake;
