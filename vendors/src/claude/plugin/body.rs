//! The commands that the text of a skill or a command runs, and the files that it names.

use std::path::Path;

use super::super::hooks::ROOT;
use super::tools;
use crate::base::plugin::{Action, Effect, Folder, Markdown, Part, Place, Program};
use crate::base::shell::{Word, commands};

const SKILL_DIR: &str = "${CLAUDE_SKILL_DIR}";

/// Claude Code runs most uses of these without asking.
const READ_ONLY: &str = "[ basename cat cd cut date diff dirname du echo false file find grep head \
    ls printf pwd rg sed sort stat tail test tr tree true uname uniq wc which whoami";
const READ_ONLY_GIT: &str = "blame branch config describe diff log ls-files merge-base remote \
    rev-list rev-parse show stash status tag worktree";

pub(super) fn check(folder: &mut Folder<'_>, file: &str, markdown: &Markdown) {
    let dir = Path::new(file)
        .parent()
        .unwrap_or("".as_ref())
        .to_string_lossy();
    let own_dir = format!("${{{ROOT}}}/{dir}");
    let allowed = tools::rules(&markdown.fields.top().get("allowed-tools"));
    let allowed = Vec::from_iter(allowed.iter().map(|it| it.replace(SKILL_DIR, &own_dir)));
    for (number, line) in markdown.prose() {
        let place = Place {
            line: number,
            ..markdown.fields.place("")
        };
        let line = if folder.plugin.is_project {
            line.into()
        } else {
            line.replace(SKILL_DIR, &own_dir)
        };
        let inline = inline_commands(&line);
        for command in &inline {
            if let Some(program) = unapproved(command, &allowed) {
                let cause = format!(
                    "runs `{program}` inline, which its allowed-tools does not cover; \
                    that fails the permission check, unless its user has allowed it"
                );
                folder.add(Part::Documents, Effect::Advice, place.clone(), cause);
            }
            let action = Action::Shell {
                shell: "bash",
                line: command.to_string(),
            };
            let (part, place) = (Part::Documents, place.clone());
            folder.plugin.programs.push(Program {
                part,
                action,
                place,
            });
        }
        if inline.is_empty() && !folder.plugin.is_project {
            let paths = line
                .split(&format!("${{{ROOT}}}/"))
                .skip(1)
                .map(str::to_owned)
                .collect::<Vec<_>>();
            paths
                .iter()
                .for_each(|rest| folder.mentions(&place, "", rest));
        }
    }
    folder.check_links(file, markdown);
}

/// Each is in backquotes, after a `!` that starts a word.
fn inline_commands(line: &str) -> Vec<&str> {
    let marks = line.match_indices("!`");
    let marks = marks.filter(|(at, _)| {
        line[..*at]
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace)
    });
    let commands = marks.filter_map(|(at, _)| Some(line[at + 2..].split_once('`')?.0));
    commands.filter(|it| !it.is_empty()).collect()
}

/// The first program of `line` that needs an approval which no rule gives.
fn unapproved(line: &str, rules: &[String]) -> Option<String> {
    let words_of = |text: &str| commands(text, |name| Some(format!("${name}")));
    let joined = |words: &[Word]| Vec::from_iter(words.iter().map(|it| &*it.text)).join(" ");
    let is_among = |all: &str, word: &Word| all.split_whitespace().any(|it| it == word.text);
    let is_approved = |words: &Vec<Word>| match &words[..] {
        [program, ..] if program.is_uncertain || is_among(READ_ONLY, program) => true,
        [program, first, ..] if program.text == "git" && is_among(READ_ONLY_GIT, first) => true,
        _ => rules.iter().any(|rule| {
            let pattern = rule
                .strip_prefix("Bash(")
                .and_then(|it| it.strip_suffix(')'));
            let fixed = pattern
                .and_then(|it| it.split('*').next())
                .map(|it| it.trim_end_matches(':'));
            rule == "Bash"
                || fixed
                    .is_some_and(|it| joined(words).starts_with(&joined(&words_of(it).concat())))
        }),
    };
    let words = words_of(line).into_iter().find(|it| !is_approved(it))?;
    Some(words[0].text.clone())
}
