//! For the other crates of `rehearsal`. It may change in any release.

pub use crate::agents::lasting::stage_agent;
#[cfg(feature = "lip")]
pub use crate::lip::lasting::{stage_lip, stage_lip_config};
pub use crate::plugins::lasting::{stage_byob, stage_mcp, stage_synaps};
pub use crate::staged_fake::{Program, StagedFake};
