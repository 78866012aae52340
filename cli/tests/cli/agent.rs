//! `rehearsal agent`.
