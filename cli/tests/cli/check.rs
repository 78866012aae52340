//! `rehearsal check`.
