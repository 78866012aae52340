//! Telling from a series of looks whether typed text was taken, and what to press if not.

use std::time::{Duration, Instant};

use super::spec::Keys;
use super::view::View;
use super::{Remedy, Spec};

const MOST_ENTERS: usize = 6;

/// What is known of the agent at one moment.
pub(super) struct Look<'a> {
    pub(super) at: Instant,
    pub(super) view: &'a View,
    /// Its log or the model tells of a turn, or it has exited.
    pub(super) has_begun: bool,
    /// A hook that has started shows that it is at work, if not yet on what.
    pub(super) runs_new_hooks: bool,
    /// Whether it has yet to read the last key.
    pub(super) is_behind: &'a dyn Fn() -> bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Taken,
    Wait,
    Press(Keys),
    /// Press these, and then type the text again.
    Retype(Keys),
}

/// What the looks since the first Enter have shown.
pub(super) struct Submission {
    spec: &'static Spec,
    /// How long a key is given.
    reaction: Duration,
    is_command: bool,
    /// The screen before the text was typed.
    before: View,
    /// Whether the input box was seen to hold the text.
    was_shown: bool,
    enters: usize,
    has_retyped: bool,
    /// `None` until the first look after a key.
    pressed: Option<Instant>,
    boxless_since: Option<Instant>,
}

impl Submission {
    pub(super) fn new(spec: &'static Spec, reaction: Duration, text: &str, before: View) -> Self {
        Self {
            spec,
            reaction,
            is_command: text.starts_with('/'),
            before,
            was_shown: false,
            enters: 1,
            has_retyped: false,
            pressed: None,
            boxless_since: None,
        }
    }

    pub(super) fn typed(&mut self, was_shown: bool) {
        self.was_shown = was_shown;
    }

    pub(super) fn next_step(&mut self, look: &Look<'_>) -> Step {
        let (view, pressed) = (look.view, *self.pressed.get_or_insert(look.at));
        let remedy = self.remedy(view);
        let is_at_work = look.has_begun || view.is_busy() || view.asks_permission();
        if is_at_work || (self.has_left_box(look) && remedy.is_none()) {
            return Step::Taken;
        }
        let is_early = look.at - pressed < self.reaction;
        let is_in_dialog = self.has_dialog(view) && remedy.is_none();
        if is_early || self.enters == MOST_ENTERS || look.runs_new_hooks || is_in_dialog {
            return Step::Wait;
        }
        self.pressed = None;
        if (look.is_behind)() {
            return Step::Wait;
        }
        self.enters += 1;
        match remedy {
            Some(remedy) if remedy.retypes => {
                self.has_retyped = true;
                Step::Retype(remedy.keys)
            }
            remedy => Step::Press(remedy.map_or(&["Enter"], |remedy| remedy.keys)),
        }
    }

    fn remedy(&self, view: &View) -> Option<&'static Remedy> {
        let mut remedies = self.spec.tui.remedies.iter();
        remedies.find(|it| {
            !(it.retypes && self.has_retyped) && view.count(it.shows) > self.before.count(it.shows)
        })
    }

    /// A command may open a dialog in place of the box.
    fn has_dialog(&self, view: &View) -> bool {
        self.is_command && !view.shows(self.spec.tui.ready)
    }

    fn has_left_box(&mut self, look: &Look<'_>) -> bool {
        // A half-drawn screen lacks the box too, so a dialog has to last.
        let since = self.boxless_since.unwrap_or(look.at);
        self.boxless_since = self.has_dialog(look.view).then_some(since);
        let is_in_dialog = self.boxless_since.is_some() && look.at - since > self.reaction;
        let tui = &self.spec.tui;
        let cannot_tell = !tui.can_tell_empty() && self.spec.log.files.is_none();
        (self.was_shown && look.view.shows(tui.empty)) || is_in_dialog || cannot_tell
    }
}

#[cfg(test)]
mod tests {
    use super::Step::{Press, Taken, Wait};
    use super::*;

    const HOLDS: &str = "────\n❯\u{a0}go on\n────";
    const EMPTY: &str = "────\n❯\u{a0}\n────";

    /// Each look is a time in milliseconds, a screen, and whether a key is unread.
    fn steps<const N: usize>(text: &str, looks: [(u64, &str, bool); N]) -> [Step; N] {
        let (spec, start) = (crate::claude().0, Instant::now());
        let view = |screen| View::new(&spec.tui, screen);
        let mut submission = Submission::new(spec, Duration::from_secs(1), text, view(EMPTY));
        submission.typed(true);
        looks.map(|(millis, screen, is_behind)| {
            submission.next_step(&Look {
                at: start + Duration::from_millis(millis),
                view: &view(screen),
                has_begun: false,
                runs_new_hooks: false,
                is_behind: &|| is_behind,
            })
        })
    }

    #[test]
    fn enter_is_pressed_again_once_it_has_been_read_and_had_no_effect() {
        let looks = [
            (0, false),
            (999, false),
            (1000, true),
            (1500, false),
            (2500, false),
        ];
        let steps = steps("go on", looks.map(|(at, is_behind)| (at, HOLDS, is_behind)));
        assert_eq!(steps, [Wait, Wait, Wait, Wait, Press(&["Enter"])]);
    }

    #[test]
    fn text_is_taken_when_the_box_is_empty_or_a_commands_dialog_lasts() {
        assert_eq!(
            steps("go on", [(0, HOLDS, false), (1, EMPTY, false)]),
            [Wait, Taken]
        );
        let looks = [
            (0, "Pick"),
            (500, HOLDS),
            (600, "Pick"),
            (1500, "Pick"),
            (1601, "Pick"),
        ];
        let steps = steps("/model", looks.map(|(at, screen)| (at, screen, false)));
        assert_eq!(steps, [Wait, Wait, Wait, Wait, Taken]);
    }
}
