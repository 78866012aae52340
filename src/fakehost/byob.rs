//! byob
