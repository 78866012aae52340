//! The lone-hook runner.
