//! Fake plugins that misbehave on cue, part of rehearsal.
