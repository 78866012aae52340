//! Telling from a series of looks when a turn in a terminal is over.

use std::time::{Duration, Instant};

use super::Spec;
use super::progress::Progress;
use super::state::Sent;
use super::view::View;

/// The quiet that ends a turn for which there is no better sign: a slash command that the agent
/// handles alone, or a turn so quick that the screen never showed it as busy.
pub(super) const QUIET: Duration = Duration::from_secs(1);

/// What is known of the agent at one moment. The screen is no older than the log.
pub(super) struct Look<'a> {
    pub(super) at: Instant,
    pub(super) view: &'a View,
    pub(super) progress: &'a Progress,
    /// `None` for a turn that the agent starts by itself.
    pub(super) sent: Option<&'a Sent>,
    /// Whether the model has had a request in this turn, if it is ours.
    pub(super) model_was_asked: Option<bool>,
    pub(super) runs_hooks: bool,
    /// A hook has blocked the prompt, and the log is not going to say so.
    pub(super) is_blocked: bool,
    /// The command is a plugin's, so no quiet is a sign of its end.
    pub(super) becomes_a_prompt: bool,
}

/// What the looks so far have shown.
pub(super) struct Ending {
    spec: &'static Spec,
    quiet: Duration,
    screen: String,
    last_activity: Option<Instant>,
    ran_hooks: bool,
    undrawn_since: Option<Instant>,
}

impl Ending {
    pub(super) fn new(spec: &'static Spec, quiet: Duration) -> Self {
        Self {
            spec,
            quiet,
            screen: String::new(),
            last_activity: None,
            ran_hooks: false,
            undrawn_since: None,
        }
    }

    pub(super) fn is_over(&mut self, look: &Look<'_>) -> bool {
        let (is_quiet, is_behind) = (self.is_quiet(look), self.is_screen_behind(look));
        let unsent = Sent::default();
        let (sent, progress) = (look.sent.unwrap_or(&unsent), look.progress);
        let is_local_command = sent.is_command
            && !look.becomes_a_prompt
            && !progress.has_answer
            && look.model_was_asked != Some(true);
        if is_local_command && is_quiet && !look.view.is_busy() {
            return true;
        }
        let is_settled =
            (self.spec.tui.end_is_final || sent.was_busy) && !(is_local_command && look.runs_hooks);
        let is_logged = progress.has_ended && !is_behind && (is_settled || is_quiet);
        look.view.is_idle()
            && (is_logged
                || self.is_shown(look, is_quiet)
                || ((sent.is_cut_short || look.is_blocked) && is_quiet))
    }

    fn is_quiet(&mut self, look: &Look<'_>) -> bool {
        // The last look may be long ago, and a hook may have run until now.
        let ran_hooks = std::mem::replace(&mut self.ran_hooks, look.runs_hooks);
        if look.view.text != self.screen || look.runs_hooks || ran_hooks {
            self.screen.clone_from(&look.view.text);
            self.last_activity = None;
        }
        look.at - *self.last_activity.get_or_insert(look.at) > self.quiet
    }

    /// The log can be ahead of the screen. Some Markdown is never drawn as it was written, so the
    /// screen only gets so long.
    fn is_screen_behind(&mut self, look: &Look<'_>) -> bool {
        if !look.progress.has_ended || look.view.shows_end_of(&look.progress.turn.reply) {
            self.undrawn_since = None;
            return false;
        }
        look.at - *self.undrawn_since.get_or_insert(look.at) < self.quiet
    }

    /// With no log and no model there is only the screen, which has to show that something happened.
    fn is_shown(&self, look: &Look<'_>, is_quiet: bool) -> bool {
        let is_only_sign = !look.progress.has_begun && look.model_was_asked.is_none();
        let Some(sent) = look.sent.filter(|_| is_only_sign) else {
            return false;
        };
        match self.spec.log.files {
            None => sent.was_busy || (look.view.text != sent.screen && is_quiet),
            Some(_) => sent.was_busy && is_quiet,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a turn whose end is in the log is over at each look: a time in milliseconds, and
    /// what is above the input box then.
    fn verdicts<const N: usize>(looks: [(u64, &str); N]) -> [bool; N] {
        let (spec, start) = (crate::claude().0, Instant::now());
        let mut progress = Progress::default();
        (progress.has_begun, progress.has_answer, progress.has_ended) = (true, true, true);
        progress.turn.reply = "Paris, of course.".into();
        let sent = Sent {
            was_busy: true,
            ..Sent::default()
        };
        let mut ending = Ending::new(spec, QUIET);
        looks.map(|(millis, above)| {
            let screen = format!("{above}\n────\n❯\u{a0}\n────\n  ? for shortcuts");
            ending.is_over(&Look {
                at: start + Duration::from_millis(millis),
                view: &View::new(&spec.tui, &screen),
                progress: &progress,
                sent: Some(&sent),
                model_was_asked: Some(true),
                runs_hooks: false,
                is_blocked: false,
                becomes_a_prompt: false,
            })
        })
    }

    #[test]
    fn a_turn_ends_as_soon_as_the_screen_has_caught_up_with_the_log() {
        let looks = [(0, ""), (1, "● Paris, of"), (2, "● Paris, of course.")];
        assert_eq!(verdicts(looks), [false, false, true]);
    }

    #[test]
    fn quiet_ends_a_command_of_the_agents_own_and_never_a_plugins() {
        let (spec, start, progress) = (crate::claude().0, Instant::now(), Progress::default());
        let view = View::new(&spec.tui, "────\n❯\u{a0}\n────\n  ? for shortcuts");
        let sent = Sent {
            is_command: true,
            ..Sent::default()
        };
        for becomes_a_prompt in [false, true] {
            let mut ending = Ending::new(spec, QUIET);
            let verdicts = [0, 60].map(|seconds| {
                ending.is_over(&Look {
                    at: start + Duration::from_secs(seconds),
                    view: &view,
                    progress: &progress,
                    sent: Some(&sent),
                    model_was_asked: Some(false),
                    runs_hooks: false,
                    is_blocked: false,
                    becomes_a_prompt,
                })
            });
            assert_eq!(verdicts, [false, !becomes_a_prompt]);
        }
    }

    #[test]
    fn a_reply_that_is_never_drawn_holds_its_turn_for_a_second() {
        let looks = [(0, "● 1"), (999, "● 2"), (1000, "● 3")];
        assert_eq!(verdicts(looks), [false, false, true]);
    }
}
