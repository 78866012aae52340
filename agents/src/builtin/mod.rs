//! The agents that are built in, and need nothing installed.

use std::sync::Arc;

use crate::Agent;

/// Their entries in the registry.
pub(crate) fn registered() -> Vec<Arc<dyn Agent>> {
    Vec::new()
}
