//! `rehearsal hook`.
