//! Waits, journals, stand-in executables, process ownership and gates for rehearsal.
