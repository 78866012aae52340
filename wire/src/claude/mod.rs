//! Claude Code's plugin folders and hooks.
