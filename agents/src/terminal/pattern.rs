//! The rule of `wait_for`: a pattern has to match more often than it did at the last `send`.

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::screen::{Emulator, Mark};

#[derive(Debug)]
pub(super) struct Pattern {
    regex: Regex,
    /// The most newlines in a match, if that is known. Then old lines need not be searched again.
    newlines: Option<usize>,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Result<Self, String> {
        let hir = regex_syntax::parse(source).map_err(|error| error.to_string())?;
        let facts = hir.properties();
        let is_local = !facts.look_set().contains(Look::Start) && facts.minimum_len() != Some(0);
        let newlines = most_newlines(&hir).filter(|_| is_local);

        let regex = Regex::new(source).map_err(|error| error.to_string())?;
        Ok(Self { regex, newlines })
    }

    /// How many matches start before `end`.
    fn count(&self, text: &str, end: usize) -> usize {
        let starts = self.regex.find_iter(text).map(|found| found.start());
        starts.take_while(|&start| start < end).count()
    }

    /// The start of one of the last lines of `settled`, such that no match lies across it, whatever
    /// follows them.
    fn late_cut(&self, settled: &str) -> Option<usize> {
        let newlines = self.newlines?;
        let lines_back = |end: usize| {
            let earlier = settled[..end].rmatch_indices('\n').nth(newlines);
            earlier.map_or(0, |(at, _)| at + 1)
        };
        let cut = lines_back(settled.len());
        let mut start = lines_back(cut);
        while let Some(found) = self.regex.find_at(settled, start)
            && found.start() < cut
        {
            if found.end() > cut {
                return None;
            }
            start = settled.ceil_char_boundary(found.start() + 1);
        }
        Some(cut)
    }
}

#[derive(Debug)]
pub(super) struct Search {
    pattern: Pattern,
    /// Where the text that is searched each time starts.
    start: usize,
    /// The matches that it takes from there on.
    missing: usize,
}

impl Search {
    pub(super) fn new(pattern: Pattern, baseline: &Mark, emulator: &Emulator) -> Self {
        let settled = &emulator.settled()[..baseline.settled];
        let start = pattern.late_cut(settled).unwrap_or(0);
        let before = [&settled[start..], &baseline.rest].concat();
        Self {
            missing: pattern.count(&before, usize::MAX) + 1,
            pattern,
            start,
        }
    }

    pub(super) fn has_new_match(&mut self, emulator: &Emulator) -> bool {
        let settled = &emulator.settled()[self.start..];
        if let Some(cut @ 1..) = self.pattern.late_cut(settled) {
            self.missing = self
                .missing
                .saturating_sub(self.pattern.count(settled, cut));
            self.start += cut;
        }
        self.pattern
            .count(&emulator.text_from(self.start), usize::MAX)
            >= self.missing
    }

    /// Whether it matches anywhere, however old the text.
    pub(super) fn has_any_match(&self, emulator: &Emulator) -> bool {
        self.pattern.regex.is_match(&emulator.text_from(0))
    }
}

fn most_newlines(hir: &Hir) -> Option<usize> {
    let mut parts = hir.kind().subs().iter().map(most_newlines);
    match hir.kind() {
        HirKind::Literal(literal) => Some(literal.0.iter().filter(|&&byte| byte == b'\n').count()),
        HirKind::Class(Class::Unicode(class)) => Some(
            class
                .iter()
                .filter(|range| (range.start()..=range.end()).contains(&'\n'))
                .count(),
        ),
        HirKind::Class(Class::Bytes(class)) => Some(
            class
                .iter()
                .filter(|range| (range.start()..=range.end()).contains(&b'\n'))
                .count(),
        ),
        HirKind::Repetition(repetition) => match parts.next()?? {
            0 => Some(0),
            each => each.checked_mul(repetition.max? as usize),
        },
        _ => parts.try_fold(0, |sum: usize, part| sum.checked_add(part?)),
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU16;

    use super::*;

    #[test]
    fn the_shortcuts_agree_with_counting_over_the_whole_text() {
        let patterns = [
            "ab",
            "(?m)^a$",
            "^a",
            "b$",
            r"a\s+b",
            r"a\nb",
            r"\bab\b",
            "(?m)^$",
            "a+",
            "[^a]b",
            r"\n\n",
            r"a?\n$",
            r"(?m)\s{2}^",
            r"\n.*\n",
        ];
        let mut rng = fastrand::Rng::with_seed(8);
        let mut outcomes = [0, 0];
        let regexes = patterns.map(|pattern| Regex::new(pattern).unwrap());
        for round in 0..300 {
            let mut print = |emulator: &mut Emulator| {
                let pieces = ["a", "b", " ", "\r\n", "\r\n", "\r"];
                let output: String = (0..rng.usize(..20))
                    .map(|_| pieces[rng.usize(..pieces.len())])
                    .collect();
                emulator.feed(output.as_bytes());
            };
            let pattern = patterns[round % patterns.len()];
            let regex = &regexes[round % patterns.len()];
            let count = |emulator: &Emulator| regex.find_iter(&emulator.text_from(0)).count();
            let mut emulator =
                Emulator::new(NonZeroU16::new(4).unwrap(), NonZeroU16::new(2).unwrap());
            print(&mut emulator);
            let (baseline, before) = (emulator.mark(), count(&emulator));
            print(&mut emulator);
            let mut search = Search::new(Pattern::new(pattern).unwrap(), &baseline, &emulator);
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
        assert!(outcomes.iter().all(|&count| count > 150), "{outcomes:?}");
    }
}
