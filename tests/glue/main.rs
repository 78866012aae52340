//! The toolkit beside rstest, insta, tokio and assert_cmd.

#![cfg(all(unix, feature = "default"))]

mod claude;
mod commands;
mod fixtures;
mod snapshots;
mod twice;

use rehearsal::Process;
