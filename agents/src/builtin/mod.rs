//! The agents that are built in, and need nothing installed.
//!
//! Each is a stand-in executable whose `main` runs in the test process, on a [`process::Process`].

mod conversation;
mod executables;
mod files;
mod handle;
mod host;
mod launcher;
mod process;
mod record;
mod roger;
mod rule;
mod session;
mod vogon;

use std::sync::Arc;

pub use handle::{RogerRoger, Vogon, roger_roger, vogon};

use crate::Agent;

/// Their entries in the registry.
pub(crate) fn registered() -> Vec<Arc<dyn Agent>> {
    vec![Arc::new(vogon()), Arc::new(roger_roger())]
}

/// Which of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Vogon,
    RogerRoger,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Vogon => "vogon",
            Self::RogerRoger => "roger-roger",
        }
    }
}

/// RFC 3339, in UTC.
fn now() -> String {
    humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string()
}
