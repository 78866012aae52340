//! A fake Claude Code inbox socket, part of rehearsal.
