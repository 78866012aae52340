//! A host for backend plugins of LIP, the Go LLM interactive proxy.

pub use rehearsal_fakehost::lip::{
    Accounting, Answer, Billing, CacheObservation, CacheRenewal, Catalog, Entry, Execution,
    Failure, Health, Host, HostBuilder, Inventory, Model, Profile, TokenCount, catalog, check,
};
