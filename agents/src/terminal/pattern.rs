//! The rule of `wait_for`: a pattern has to match more often than it did at the last `send`.

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::screen::{Emulator, Mark};

#[derive(Debug)]
pub(super) struct Search {
    regex: Regex,
    /// Whether each match lies within a line. Then settled lines are searched once, or, if they
    /// were there at the baseline, never.
    by_line: bool,
    /// Where the text that is searched each time starts, and the matches between the baseline's
    /// start and there.
    resume: (usize, usize),
    /// The baseline's matches, from its start.
    before: usize,
}

impl Search {
    pub(super) fn new(pattern: &str, baseline: &Mark, emulator: &Emulator) -> Result<Self, String> {
        let regex = Regex::new(pattern).map_err(|error| error.to_string())?;
        let by_line = regex_syntax::parse(pattern).is_ok_and(|hir| {
            let looks = hir.properties().look_set();
            !looks.contains(Look::Start)
                && hir.properties().minimum_len() != Some(0)
                && !takes_newline(&hir)
        });
        let start = if by_line { baseline.settled } else { 0 };
        let text = [&emulator.settled()[start..baseline.settled], &baseline.rest].concat();
        Ok(Self {
            before: regex.find_iter(&text).count(),
            regex,
            by_line,
            resume: (start, 0),
        })
    }

    pub(super) fn has_new_match(&mut self, emulator: &Emulator) -> bool {
        let (start, found) = &mut self.resume;
        if self.by_line {
            *found += self.regex.find_iter(&emulator.settled()[*start..]).count();
            *start = emulator.settled().len();
        }
        let text = emulator.text_from(*start);
        let missing = (self.before + 1).saturating_sub(*found);
        self.regex.find_iter(&text).take(missing).count() == missing
    }

    /// Whether it matches anywhere, however old the text.
    pub(super) fn has_any_match(&self, emulator: &Emulator) -> bool {
        self.regex.is_match(&emulator.text_from(0))
    }
}

fn takes_newline(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.contains(&b'\n'),
        HirKind::Class(Class::Unicode(class)) => class
            .iter()
            .any(|range| (range.start()..=range.end()).contains(&'\n')),
        HirKind::Class(Class::Bytes(class)) => class
            .iter()
            .any(|range| (range.start()..=range.end()).contains(&b'\n')),
        other => other.subs().iter().any(takes_newline),
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU16;

    use super::*;

    #[test]
    fn the_shortcuts_agree_with_counting_over_the_whole_text() {
        let patterns = [
            "ab", "(?m)^a$", "^a", "b$", r"a\s+b", r"a\nb", r"\bab\b", "(?m)^$", "a+", "[^a]b",
        ];
        let mut rng = fastrand::Rng::with_seed(8);
        let mut outcomes = [0, 0];
        for round in 0..1000 {
            let mut print = |emulator: &mut Emulator| {
                let pieces = ["a", "b", " ", "\r\n", "\r"];
                let output: String = (0..rng.usize(..12))
                    .map(|_| pieces[rng.usize(..5)])
                    .collect();
                emulator.feed(output.as_bytes());
            };
            let pattern = patterns[round % patterns.len()];
            let regex = Regex::new(pattern).unwrap();
            let count = |emulator: &Emulator| regex.find_iter(&emulator.text_from(0)).count();
            let mut emulator =
                Emulator::new(NonZeroU16::new(4).unwrap(), NonZeroU16::new(2).unwrap());
            print(&mut emulator);
            let (baseline, before) = (emulator.mark(), count(&emulator));
            print(&mut emulator);
            let mut search = Search::new(pattern, &baseline, &emulator).unwrap();
            for _ in 0..4 {
                let expected = count(&emulator) > before;
                assert_eq!(
                    search.has_new_match(&emulator),
                    expected,
                    "{pattern} in {:?}",
                    emulator.text_from(0)
                );
                outcomes[usize::from(expected)] += 1;
                print(&mut emulator);
            }
        }
        assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
    }
}
