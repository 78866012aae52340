//! Staged discovery roots and host configs, part of rehearsal.
