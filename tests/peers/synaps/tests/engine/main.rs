//! The published Synaps engine, loading staged fakes, alone and beside our own host.

mod calls;
mod clock;
mod engine;
mod faults;
mod hazards;
mod modes;
mod notifications;
mod parity;
mod reaction;
mod requests;
mod roots;
mod timeouts;
