//! What a tty does to input before the program sees it, and so which text can arrive unchanged.

use nix::sys::termios::{InputFlags, LocalFlags, SpecialCharacterIndices as Special, Termios};

/// What a tty in canonical mode keeps of a line. It drops the rest without a word.
const LONGEST_LINE: usize = if cfg!(target_os = "linux") {
    4095
} else {
    1023
};

pub(super) struct Discipline(pub(super) Termios);

impl Discipline {
    /// Whether the tty gathers lines, and the program sees nothing before Enter.
    pub(super) fn is_canonical(&self) -> bool {
        self.local(LocalFlags::ICANON)
    }

    pub(super) fn is_password_prompt(&self) -> bool {
        self.is_canonical() && !self.local(LocalFlags::ECHO)
    }

    /// The modes that readline and its like set: keys one by one, CR as it is, and signals on.
    pub(super) fn is_line_editor(&self) -> bool {
        !self.is_canonical() && self.local(LocalFlags::ISIG) && !self.input(InputFlags::ICRNL)
    }

    fn local(&self, flags: LocalFlags) -> bool {
        self.0.local_flags.contains(flags)
    }

    fn input(&self, flags: InputFlags) -> bool {
        self.0.input_flags.contains(flags)
    }

    /// Says why `text` would not arrive as it is, after `typed` bytes on the same line.
    pub(super) fn check(&self, text: &[u8], typed: usize) -> Result<(), String> {
        let specials = self.specials();
        for (at, &byte) in text.iter().enumerate() {
            let stripped = !byte.is_ascii() && self.input(InputFlags::ISTRIP);
            let special = specials
                .iter()
                .find(|special| special.0 == byte)
                .map(|special| special.1);
            if let Some(effect) = special.or(stripped.then_some("lose its top bit")) {
                return Err(format!(
                    "byte {at} (0x{byte:02x}) would not reach the program as text: in the terminal's \
                     present mode it would {effect}; `send_keys` or `send_bytes` send it anyway"
                ));
            }
        }
        let lengths = text.split(|&byte| byte == b'\n').map(<[u8]>::len);
        let longest = lengths
            .enumerate()
            .map(|(line, len)| if line == 0 { typed + len } else { len })
            .max();
        match longest.filter(|&len| len > LONGEST_LINE && self.is_canonical()) {
            Some(len) => Err(format!(
                "a line of {len} bytes would be cut to {LONGEST_LINE}, because the terminal is in \
                 canonical mode; if the program leaves that mode, wait for its prompt first"
            )),
            None => Ok(()),
        }
    }

    /// How long the tty's unfinished line is once `bytes` follow `typed` bytes.
    pub(super) fn line_after(&self, bytes: &[u8], typed: usize) -> usize {
        let enders = [Special::VINTR, Special::VEOF, Special::VKILL].map(|key| self.key(key));
        let ends_line = |byte: &u8| b"\r\n".contains(byte) || enders.contains(byte);
        match bytes.iter().rposition(ends_line) {
            _ if !self.is_canonical() => 0,
            Some(end) => bytes.len() - end - 1,
            None => typed + bytes.len(),
        }
    }

    fn key(&self, key: Special) -> u8 {
        self.0.control_chars[key as usize]
    }

    /// The bytes that the tty acts on now, each with what it would do.
    fn specials(&self) -> Vec<(u8, &'static str)> {
        let (signals, flow) = (self.local(LocalFlags::ISIG), self.input(InputFlags::IXON));
        let (lines, extended) = (
            self.is_canonical(),
            self.local(LocalFlags::ICANON | LocalFlags::IEXTEN),
        );
        let quotes = extended || (cfg!(target_os = "macos") && self.local(LocalFlags::IEXTEN));
        let keys = [
            (signals, Special::VINTR, "send SIGINT"),
            (signals, Special::VQUIT, "send SIGQUIT"),
            (signals, Special::VSUSP, "send SIGTSTP"),
            (flow, Special::VSTOP, "stop output"),
            (flow, Special::VSTART, "restart output"),
            (lines, Special::VEOF, "end the input"),
            (lines, Special::VERASE, "erase a character"),
            (lines, Special::VKILL, "erase the line"),
            (extended, Special::VWERASE, "erase a word"),
            (quotes, Special::VLNEXT, "quote the next byte"),
            #[cfg(target_os = "macos")]
            (quotes, Special::VDISCARD, "discard output"),
            #[cfg(target_os = "macos")]
            (quotes && signals, Special::VDSUSP, "send SIGTSTP"),
            #[cfg(target_os = "macos")]
            (extended, Special::VSTATUS, "send SIGINFO"),
            (extended, Special::VREPRINT, "reprint the line"),
        ];
        let active = keys
            .into_iter()
            .filter(|&(on, key, _)| on && self.key(key) != nix::libc::_POSIX_VDISABLE);
        let translations = [
            (InputFlags::IGNCR, b'\r', "be dropped"),
            (InputFlags::ICRNL, b'\r', "become a line feed"),
            (InputFlags::INLCR, b'\n', "become a carriage return"),
        ];
        let translated = translations
            .into_iter()
            .filter(|&(flag, ..)| self.input(flag));
        (active.map(|(_, key, effect)| (self.key(key), effect)))
            .chain(translated.map(|(_, byte, effect)| (byte, effect)))
            .collect()
    }
}
