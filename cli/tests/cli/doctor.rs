//! `rehearsal doctor`.
