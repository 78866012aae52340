//! A scripted model server.

#![cfg(unix)]
