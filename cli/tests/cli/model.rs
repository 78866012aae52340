//! `rehearsal model`.
