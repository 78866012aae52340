//! The backend plugin protocol of LIP, the Go LLM interactive proxy.

pub mod manifest;
