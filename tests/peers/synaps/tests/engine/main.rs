//! The published Synaps engine, loading staged fakes.

mod calls;
mod clock;
mod engine;
mod faults;
mod hazards;
mod modes;
mod notifications;
mod reaction;
mod requests;
mod roots;
mod timeouts;
