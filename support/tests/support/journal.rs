use std::fmt;
use std::time::Duration;

use rehearsal_support::ErrorKind;
use rehearsal_support::journal::{Entry, Journal, ProblemKind};

use crate::panic_of;

struct Note(String);

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Entry for Note {
    fn heap_size(&self) -> usize {
        self.0.len()
    }

    fn problems(&self) -> Vec<(ProblemKind, String)> {
        let evidence = self.0.strip_prefix("bad: ");
        Vec::from_iter(evidence.map(|it| (ProblemKind::VIOLATION, it.to_owned())))
    }
}

fn journal(name: &str, notes: &[&str]) -> Journal<Note> {
    let journal = Journal::new(name).unwrap();
    journal.extend(notes.iter().map(|&note| Note(note.into())));
    journal
}

#[test]
fn a_long_journal_is_cut_to_a_screenful_that_keeps_both_ends() {
    let journal = journal("fake", &[]);
    journal.mask("sesame");
    journal.extend((0..1000).map(|n| Note(format!("note {n}"))));
    journal.push(Note(format!(
        "{}sesame{}end",
        "é".repeat(79),
        "é".repeat(1000)
    )));
    journal.exhibit(|| "an exhibit with sesame".into());
    let text = journal.report("headline");
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!((lines.len(), lines[0]), (33, "fake: headline"));
    assert!(
        lines[1].ends_with("note 0") && lines[30].ends_with("note 999"),
        "{text}"
    );
    assert_eq!(lines[6], "  … 971 more; REHEARSAL_LOG=1 prints them all");
    assert!(
        lines[31].len() < 300 && lines[31].ends_with("éend") && !lines[31].contains("se"),
        "{text}"
    );
    assert_eq!(lines[32], "  an exhibit with [masked]");
}

#[test]
fn a_short_secret_spares_other_words_and_a_longer_one_that_holds_it_goes_whole() {
    let journal = journal("fake", &[]);
    journal.mask("t");
    journal.mask("t-and-more");
    assert_eq!(
        journal.masked("wanted \"t\", got t-and-more"),
        "wanted \"[masked]\", got [masked]"
    );
}

#[test]
fn the_limit_refuses_the_first_byte_over_it_and_fails_the_test() {
    let journal = journal("fake", &[]);
    let wait = journal.wait("a note", |notes, _| Ok(notes.first().map(drop)));
    assert!(journal.reserve(256 << 20));
    assert!(!journal.reserve(1) && !journal.push(Note(String::new())));
    let error = wait.within(Duration::MAX).fallible().block().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Impossible);
    for text in [error.to_string(), panic_of(|| journal.finish())] {
        assert!(
            text.contains("limit of 256 MiB") && text.contains("REHEARSAL_JOURNAL_MIB"),
            "{text}"
        );
    }
}

#[test]
fn an_unreached_expectation_names_where_the_fake_began_and_shows_its_companions() {
    journal("long gone", &["unrelated"]).finish();
    let (line, failing) = (line!(), Journal::<Note>::new("failing").unwrap());
    failing.expect("the first never fired").reach();
    failing.expect("the second never fired");
    journal("companion", &["the clue"]).finish();
    let text = panic_of(|| failing.finish());
    let start = format!("failing (started at {}:{line}:", file!());
    assert!(
        text.starts_with(&start) && text.contains("): the second never fired\n"),
        "{text}"
    );
    assert!(
        text.contains("the clue") && !text.contains("unrelated") && !text.contains("first"),
        "{text}"
    );
}

#[test]
fn the_check_never_adds_to_a_panic_under_way() {
    struct Fake(Journal<Note>);
    impl Drop for Fake {
        fn drop(&mut self) {
            self.0.finish();
        }
    }
    let text = panic_of(|| {
        let fake = Fake(journal("fake", &[]));
        fake.0.expect("it never fired");
        panic!("the test's {}", String::from("own"));
    });
    assert_eq!(text, "the test's own");
}

#[test]
fn evidence_is_held_until_the_check() {
    let journal = journal("fake", &[]);
    let scratch = rehearsal_support::Scratch::new("evidence");
    let path = scratch.path().to_owned();
    journal.hold(scratch);
    assert!(path.exists());
    journal.finish();
    assert!(!path.exists());
}

#[test]
fn a_problem_fails_once_with_its_evidence_and_its_waiver() {
    let journal = journal("fake", &["fine", "bad: it said sesame"]);
    journal.mask("sesame");
    journal.close("it ended");
    journal.raise(ProblemKind::FAILED_HOOK, "it crashed\nits stderr");
    let text = journal.verify().unwrap_err().to_string();
    let expected = "\
fake: 1 violation, which `allow_violations` or `--allow-violations` would waive:
  - it said [masked]
1 failed hook, which `allow_failed_hooks` or `--allow-failed-hooks` would waive:
  - it crashed
    its stderr
";
    assert!(text.starts_with(expected), "{text}");
    journal.finish();
}

#[test]
fn a_waiver_covers_its_own_kind_early_and_late() {
    let journal = journal("fake", &["bad: early"]);
    journal.allow(ProblemKind::VIOLATION);
    journal.push(Note("bad: late".into()));
    journal.raise(ProblemKind::LOAD_FAILURE, "it died");
    let text = panic_of(|| journal.finish());
    assert!(
        text.contains("): 1 load failure") && !text.contains("violation"),
        "{text}"
    );
}

#[test]
fn reading_covers_only_what_was_there_to_read() {
    let journal = journal("fake", &["bad: seen"]);
    journal.raise(ProblemKind::FAILED_HOOK, "shown").mark_read();
    journal.raise(ProblemKind::FAILED_HOOK, "not shown");
    assert_eq!(journal.read_problems(ProblemKind::VIOLATION, <[_]>::len), 1);
    journal.push(Note("bad: unseen".into()));
    let text = journal.verify().unwrap_err().to_string();
    let listed = Vec::from_iter(text.lines().filter_map(|it| it.strip_prefix("  - ")));
    assert_eq!(listed, ["not shown", "unseen"]);
}

#[test]
fn a_flood_of_problems_is_counted() {
    let text = journal("fake", &["bad: again"; 25]).verify().unwrap_err();
    let text = text.to_string();
    assert!(
        text.starts_with("fake: 25 violations") && text.contains("  - and 15 more\n"),
        "{text}"
    );
}

/// Prints the variable `DB_PASSWORD` as Python's own encoders write it.
const PRINT: &str = r#"
import html, json, os, shlex, urllib.parse as url
it = os.environ["DB_PASSWORD"]
for text in [it, json.dumps(it), json.dumps(json.dumps(it)), json.dumps(it, ensure_ascii=False),
             repr(it), ascii(it), repr(it.encode()), shlex.quote(it), html.escape(it),
             url.quote(it), url.quote_plus(it), url.quote(url.quote(it))]:
    print(text)
"#;
const PASSWORD: &str = "\"madeup' <a&b>\\\n\t/é😀 madeup";

#[test]
fn a_secret_is_masked_however_another_program_escapes_it() {
    let mut python = std::process::Command::new("python3");
    python
        .args(["-S", "-X", "utf8", "-c", PRINT])
        .env("DB_PASSWORD", PASSWORD);
    let printed = String::from_utf8(python.output().unwrap().stdout).unwrap();
    let journal = journal("fake", &[]);
    journal.mask(PASSWORD);
    let masked = journal.masked(&format!("{printed}{PASSWORD:?}"));
    assert_eq!(masked.matches("[masked]").count(), 13, "{masked}");
    assert!(!masked.contains("madeup"), "{masked}");
}
