//! Cursor's agent. It needs a login, so its plugins and requests are not known.

use crate::base::Vendor;

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "cursor-cli",
    binary: "agent",
    title: "Cursor",
    config_variables: &["XDG_CONFIG_HOME"],
};
