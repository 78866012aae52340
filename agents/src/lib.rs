//! Terminal sessions in tmux or a PTY, part of rehearsal.
