//! Test hosts.

#![cfg(unix)]
