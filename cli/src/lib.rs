//! The rehearsal command line.
