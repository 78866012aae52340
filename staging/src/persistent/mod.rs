//! Staging into a directory of the user's, which outlives the process. It is for the command line,
//! and may change in any release.

mod agents;
mod folder;
#[cfg(feature = "lip")]
mod lip;
mod plugins;
mod sidecar;
mod staged_fake;

pub use agents::stage_agent;
#[cfg(feature = "lip")]
pub use lip::{stage_lip, stage_lip_config};
pub use plugins::{stage_byob, stage_mcp, stage_synaps};
pub use staged_fake::{Program, StagedFake};
