//! What shows only from outside a test process: kills, other environments, and what is printed.

#![cfg(all(unix, feature = "default"))]

mod environment;
mod failures;
mod gates;
mod leftovers;
mod limits;
mod subprocess;
