//! The named ways to misbehave.

use std::fmt;
use std::str::FromStr;

use rehearsal_support::Error;
use serde::Serialize;

/// Declares each fault once: its variant, its name, the constant for its code, its Go names and
/// what it does.
macro_rules! modes {
    ($($variant:ident $name:literal $code:ident
        $go_mode:literal $go_code:literal $summary:literal)*) => {
        /// How a [`FakeBackend`](super::FakeBackend) behaves.
        ///
        /// To "fail" is to end the call with the gRPC status `Unknown` and the mode's
        /// [`code`](Self::code) as its message. In process nothing exits and no junk is sent; the
        /// failure is all there is of those faults.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Mode {
            /// Sends a whole, well-ordered reply.
            #[default]
            #[doc(alias = "ModeValid")]
            Valid,
            $(#[doc = $summary] #[doc(alias = $go_mode)] $variant,)*
        }

        /// The message that each mode fails with.
        pub mod code {
            $(
                #[doc = concat!("The code of the mode `", $name, "`.")]
                #[doc(alias = $go_code)]
                pub const $code: &str = concat!("fake:", $name);
            )*
        }

        impl Mode {
            /// Every mode.
            pub const ALL: &[Self] = &[Self::Valid, $(Self::$variant),*];

            /// Its name on a command line, such as `commit_then_fail`.
            pub const fn name(self) -> &'static str {
                match self {
                    Self::Valid => "valid",
                    $(Self::$variant => $name,)*
                }
            }

            /// `fake:` and its name. [`Valid`](Self::Valid) has none.
            pub const fn code(self) -> Option<&'static str> {
                match self {
                    Self::Valid => None,
                    $(Self::$variant => Some(code::$code),)*
                }
            }
        }

        /// What a mode does, in a sentence.
        pub fn summary(mode: Mode) -> &'static str {
            match mode {
                Mode::Valid => "Sends a whole, well-ordered reply.",
                $(Mode::$variant => $summary,)*
            }
        }
    };
}

modes! {
    MalformedFrame "malformed_frame" MALFORMED_FRAME
        "ModeMalformedFrame" "DiagMalformedFrame"
        "Accepts, sends a message that is not protobuf, and fails."
    SlowOutput "slow_output" SLOW_OUTPUT
        "ModeSlowOutput" "DiagSlowOutput"
        "Accepts, sends nothing until the slow wait is over or it is cancelled, and fails."
    BlockedCancel "blocked_cancel" BLOCKED_CANCEL
        "ModeBlockedCancel" "DiagBlockedCancel"
        "Accepts, sends nothing until it is cancelled or its input ends, and fails."
    ProcessExit "process_exit" PROCESS_EXIT
        "ModeProcessExit" "DiagProcessExit"
        "Exits when it is asked to execute, before any frame."
    CommitThenFail "commit_then_fail" COMMIT_THEN_FAIL
        "ModeCommitThenFail" "DiagCommitThenFail"
        "Sends some text, which rules out a retry, and fails."
    DuplicateTerminal "duplicate_terminal" DUPLICATE_TERMINAL
        "ModeDuplicateTerminal" "DiagDuplicateTerminal"
        "Sends two terminal frames, and fails."
    Oversize "oversize" OVERSIZE
        "ModeOversize" "DiagOversize"
        "Sends a text delta that is over the frame limit, and fails."
    Shutdown "shutdown" SHUTDOWN
        "ModeShutdown" "DiagShutdown"
        "Fails Configure, as a plugin that is shutting down."
    UnknownEventKind "unknown_event_kind" UNKNOWN_EVENT_KIND
        "ModeUnknownEventKind" "DiagUnknownEventKind"
        "Sends an event of kind 99, and fails."
    SecretTerminal "secret_terminal" SECRET_TERMINAL
        "ModeSecretTerminal" "DiagSecretTerminal"
        "Ends with an error whose text holds made-up keys, for the host to redact."
    ExactReasoningEvent "exact_reasoning_event" EXACT_REASONING_EVENT
        "ModeExactReasoning" "DiagExactReasoning"
        "Sends a reasoning part that needs minor 3 and its feature, and succeeds."
    UnauthorizedPeer "unauthorized_peer" UNAUTHORIZED_PEER
        "ModeUnauthorizedPeer" "DiagUnauthorizedPeer"
        "Fails Configure, as a plugin that does not trust its host."
}

impl Mode {
    pub(super) fn fails_configure(self) -> bool {
        matches!(self, Self::Shutdown | Self::UnauthorizedPeer)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        super::by_name("mode", name, Self::ALL, Self::name)
    }
}
