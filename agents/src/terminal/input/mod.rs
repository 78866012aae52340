//! Typing into a session, so that text arrives as text and Enter submits it.

mod discipline;
mod echo;
mod keys;

use std::sync::Arc;
use std::time::{Duration, Instant};

use rehearsal_support::journal::quote;
use rehearsal_support::runtime::block_within;
use rehearsal_support::settings::Settings;
use rehearsal_support::wait::DEFAULT_LIMIT;
use tokio::sync::oneshot::error::TryRecvError;

use self::discipline::Discipline;
use self::echo::Echo;
use super::backend::{Delivery, Link};
use super::tty::Tty;
use super::view::View;

const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";
/// Programs that guess at pastes take an Enter within 120 ms of text for a newline.
const ENTER_GAP: Duration = Duration::from_millis(150);
/// How long a program that has read its input stays silent before we take it to show no echo.
const SILENCE: Duration = Duration::from_millis(500);
/// No event says that a program has read its input, so until then we look this often.
const UNREAD_CHECK: Duration = Duration::from_millis(10);
/// What each byte adds to the time that text may take to be read and echoed.
const TIME_PER_BYTE: Duration = Duration::from_micros(20);
const ENTERS_AFTER_PLACEHOLDER: usize = 3;

/// What has been typed since the last Enter.
#[derive(Debug, Default)]
pub(super) struct Typed {
    /// The length of the tty's unfinished line, in canonical mode.
    line: usize,
    pending: Option<Pending>,
}

#[derive(Debug)]
struct Pending {
    /// `None` after keys, which may edit or recall text.
    echo: Option<Echo>,
    len: usize,
    delivery: Delivery,
}

/// One turn at a session's keyboard. Its errors are reasons, for the caller to put in context.
pub(super) struct Keyboard<'a> {
    pub(super) view: &'a View,
    pub(super) link: &'a Link,
    pub(super) tty: &'a Arc<Tty>,
    pub(super) typed: &'a mut Typed,
    pub(super) settings: &'static Settings,
    pub(super) enter_gap: Option<Duration>,
}

impl Keyboard<'_> {
    pub(super) fn bytes(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.press(format!("sent the bytes {}", quote(bytes)), bytes)
    }

    pub(super) fn keys(&mut self, names: &[String]) -> Result<(), String> {
        let application_cursor = self.view.state().emulator.application_cursor();
        let encoded = names
            .iter()
            .map(|name| keys::encode(name, application_cursor));
        let bytes: String = encoded.collect::<Result<_, _>>()?;
        self.press(format!("pressed {}", names.join(" ")), bytes.as_bytes())
    }

    /// Text with control characters is pasted if the program takes pastes, since it would take
    /// them for keys.
    pub(super) fn text(&mut self, text: &str) -> Result<(), String> {
        let as_paste = text.contains(char::is_control) && self.view.state().emulator.takes_pastes();
        self.put(text, as_paste)
    }

    pub(super) fn paste(&mut self, text: &str) -> Result<(), String> {
        if !self.view.state().emulator.takes_pastes() {
            return Err(
                "the program has not turned bracketed paste on; wait for its prompt first, \
                        or use `type_text`"
                    .into(),
            );
        }
        self.put(text, true)
    }

    pub(super) fn send(&mut self, text: &str) -> Result<(), String> {
        if !text.is_empty() {
            self.text(text)?;
        }
        let Some(mut pending) = self.typed.pending.take() else {
            return self.enter();
        };
        let discipline = self.discipline()?;
        let (is_shown, last_sign) = if discipline.is_password_prompt() {
            (false, Instant::now())
        } else {
            self.await_echo(&mut pending, &discipline)?
        };
        let needs_gap = !discipline.is_canonical() && !discipline.is_line_editor();
        let gap = self
            .enter_gap
            .or(needs_gap.then_some(ENTER_GAP))
            .unwrap_or_default();
        std::thread::sleep(gap.saturating_sub(last_sign.elapsed()));

        let is_replaced = |echo: Echo| echo.is_replaced(&self.view.state().emulator);
        if is_shown || !pending.echo.is_some_and(is_replaced) {
            return self.enter();
        }
        // Such a program may spend an Enter on ending the paste. One that submits redraws.
        for _ in 0..ENTERS_AFTER_PLACEHOLDER {
            self.enter()?;
            if self.await_reaction() {
                return Ok(());
            }
        }
        Err(format!(
            "the program shows a placeholder for the text, and did nothing on \
             {ENTERS_AFTER_PLACEHOLDER} presses of Enter"
        ))
    }

    fn discipline(&self) -> Result<Discipline, String> {
        let modes = self.tty.modes().map(Discipline);
        modes.map_err(|error| format!("cannot read the terminal's modes: {error}"))
    }

    fn press(&mut self, note: String, bytes: &[u8]) -> Result<(), String> {
        self.typed.line = self.discipline()?.line_after(bytes, self.typed.line);
        self.view.note(note);
        let delivery = self.link.write(bytes);
        let submits = matches!(bytes.last(), Some(b'\r' | b'\n'));
        self.typed.pending = (!submits).then_some(Pending {
            echo: None,
            len: bytes.len(),
            delivery,
        });
        Ok(())
    }

    fn enter(&mut self) -> Result<(), String> {
        let mut state = self.view.state();
        state.baseline = Some(state.emulator.mark());
        state.shown_at_enter = state.emulator.visible().to_owned();
        drop(state);
        self.press("pressed Enter".into(), b"\r")
    }

    fn put(&mut self, text: &str, as_paste: bool) -> Result<(), String> {
        if as_paste && text.contains(PASTE_END) {
            return Err("the text holds the sequence that ends a paste".into());
        }
        let discipline = self.discipline()?;
        let (start, end) = if as_paste {
            (PASTE_START, PASTE_END)
        } else {
            ("", "")
        };
        discipline.check(
            [text, end].concat().as_bytes(),
            self.typed.line + start.len(),
        )?;
        let bytes = [start, text, end].concat().into_bytes();
        self.typed.line = discipline.line_after(&bytes, self.typed.line);

        let (echo, len) = match self.typed.pending.take() {
            Some(earlier) => (earlier.echo, earlier.len + bytes.len()),
            None => (None, bytes.len()),
        };
        let mut echo = echo.unwrap_or_else(|| Echo::new(self.view.state().emulator.mark()));
        echo.add(text);
        self.view
            .note(match (discipline.is_password_prompt(), as_paste) {
                (true, _) => format!("typed {} bytes with echo off", text.len()),
                (_, true) => format!("pasted {text:?}"),
                _ => format!("typed {text:?}"),
            });
        let delivery = self.link.write(&bytes);
        self.typed.pending = Some(Pending {
            echo: Some(echo),
            len,
            delivery,
        });
        Ok(())
    }

    /// Waits until the text is on the screen, or the program has read it and fallen silent. Says
    /// which, and when the program last showed that it was at it.
    fn await_echo(
        &self,
        pending: &mut Pending,
        discipline: &Discipline,
    ) -> Result<(bool, Instant), String> {
        let limit = DEFAULT_LIMIT + TIME_PER_BYTE.saturating_mul(pending.len as u32);
        let (limit, silence) = (self.settings.scale(limit), self.settings.scale(SILENCE));
        let mut changes = self.view.changes();
        let mut is_unread = || {
            pending.delivery.try_recv() == Err(TryRecvError::Empty)
                || (!discipline.is_canonical() && self.tty.has_unread_input())
        };
        let started = Instant::now();
        loop {
            let state = self.view.state();
            if (pending.echo.as_ref()).is_some_and(|echo| echo.is_shown(&state.emulator)) {
                return Ok((true, Instant::now()));
            }
            if let Some(why) = &state.over {
                return Err(format!("{why} before Enter was pressed"));
            }
            drop(state);
            let (was_unread, now) = (is_unread(), Instant::now());
            if now - started > limit {
                return if was_unread {
                    Err(format!(
                        "the program did not read it within {limit:?}, so Enter was not pressed"
                    ))
                } else {
                    Ok((false, now))
                };
            }
            let printed = block_within(
                if was_unread { UNREAD_CHECK } else { silence },
                changes.changed(),
            );
            // Asked again, since input that has been delivered takes a moment to reach the tty.
            if printed.is_some()
                || was_unread
                || is_unread()
                || self.is_behind()
                || changes.has_changed().is_ok_and(|has| has)
            {
                continue;
            }
            if let Some(echo) = &pending.echo {
                // A program may pause in its echo. The tty does not, but it may drop a part.
                let state = self.view.state();
                if !discipline.is_canonical() && echo.is_under_way(&state.emulator) {
                    continue;
                }
                drop(state);
                self.view.note("saw no echo of that".into());
            }
            return Ok((false, now));
        }
    }

    /// Whether the screen changes, or the program ends, before it has read Enter and fallen silent.
    fn await_reaction(&self) -> bool {
        let reacts = || {
            let reaction = (self.view).until(|state| {
                (state.over.is_some() || state.has_changed_since_enter()).then_some(())
            });
            block_within(self.settings.scale(SILENCE * 2), reaction).is_some()
        };
        let started = Instant::now();
        while !reacts() {
            if !self.is_behind() {
                return self.view.state().has_changed_since_enter();
            }
            // An Enter that is still unread was not swallowed, and another must not pile up behind it.
            if started.elapsed() > self.settings.scale(DEFAULT_LIMIT) {
                break;
            }
        }
        true
    }

    fn is_behind(&self) -> bool {
        is_behind(self.view, self.link, self.tty)
    }
}

/// Whether a silence may be the machine's and not the program's: it has yet to read a key, or what it
/// has printed was held up on its way here.
pub(super) fn is_behind(view: &View, link: &Link, tty: &Tty) -> bool {
    let changes = view.changes();
    // Output that is ready as the first returns is taken in before the second does.
    for _ in 0..2 {
        block_within(DEFAULT_LIMIT, link.round_trip());
    }
    let reads_keys = tty
        .modes()
        .is_ok_and(|modes| !Discipline(modes).is_canonical());
    changes.has_changed().is_ok_and(|has| has) || (reads_keys && tty.has_unread_input())
}
