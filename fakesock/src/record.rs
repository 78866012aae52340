//! What a test can read of each connection.

use std::fmt;

use serde::Serialize;

/// One accepted connection, as it stood when it was asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Connection {
    /// The token of each auth line, right or wrong.
    pub auth: Vec<String>,
    /// The content of each user line that was delivered.
    pub frames: Vec<String>,
    /// Each malformed line as it came, without its line ending. One over the cap is
    /// [`OVERLONG_LINE`](crate::OVERLONG_LINE).
    pub invalid: Vec<String>,
    /// How many lines were read, of any kind.
    pub lines: usize,
    /// Whether the inbox stalled on it, and will read no more.
    pub held: bool,
    /// Whether it is over, and all that the inbox will take from it is recorded. A held connection
    /// is never done.
    pub done: bool,
    /// What became of each line, in order.
    pub verdicts: Vec<Verdict>,
    /// Each line that was dropped, malformed or not, with the reason.
    pub dropped: Vec<Dropped>,
    /// The start of a line that the inbox cut off, by closing or stalling.
    pub partial: Option<String>,
    /// Why it is done.
    pub end: Option<End>,
}

/// A line that had no effect, of which the poster was not told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Dropped {
    /// The kind of reason.
    pub verdict: Verdict,
    /// The reason in words.
    pub why: String,
    /// The line, without its ending. Bytes that are not UTF-8 read as U+FFFD.
    pub line: String,
    /// The exact bytes, if they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Vec<u8>>,
}

/// What became of one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// An auth line.
    Auth,
    /// A user line, whose content is now a frame.
    Delivered,
    /// Only white space, which the `claude` profile skips.
    Blank,
    /// A control line, which the `claude` profile accepts.
    Control,
    /// Invalid: not JSON.
    BadJson,
    /// Invalid: not an object with a `type`.
    NoType,
    /// Invalid: a `type` that the profile does not know.
    UnknownType,
    /// Invalid: a known `type`, with a field that is missing or wrong.
    BadContent,
    /// Invalid: over the cap.
    Overlong,
    /// Dropped: its `session_id` is another session's.
    WrongSession,
    /// Dropped: the same as its sender's last message, and too soon after it.
    Repeat,
    /// Dropped: its sender is over the rate limit.
    RateLimited,
}

impl Verdict {
    pub(crate) fn is_invalid(self) -> bool {
        use Verdict::{BadContent, BadJson, NoType, Overlong, UnknownType};
        matches!(self, BadJson | NoType | UnknownType | BadContent | Overlong)
    }
}

/// Why a connection is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum End {
    /// The poster closed it.
    PosterClosed,
    /// [`Inbox::close_at_once`](crate::Inbox::close_at_once) was on.
    ClosedAtOnce,
    /// A [`Fault`](crate::Fault) closed it.
    Fault,
    /// The `claude` profile closed it, for bringing no whole line in time.
    Idle,
    /// The `claude` profile closed it, for a line over the cap.
    Overlong,
    /// The inbox was closed, or its journal was full.
    InboxClosed,
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PosterClosed => "closed by the poster",
            Self::ClosedAtOnce => "closed at once",
            Self::Fault => "closed by the fault",
            Self::Idle => "closed: no whole line came in time",
            Self::Overlong => "closed: a line was over the cap",
            Self::InboxClosed => "closed with the inbox",
        })
    }
}
