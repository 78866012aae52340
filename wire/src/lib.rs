//! Protocol messages, manifests and framing for rehearsal.
