//! What Vogon makes of a prompt.

use crate::builtin::rule::Rule;

static MODIFY_SEVERAL: Rule = Rule::new("modify (these )?NUMBER WORDSfiles?[.:]( )?(?<list>.+)");
static WISH: Rule = Rule::new("(?-i)PATH should (?<wish>.+?)(,|$)");
static PLACE: Rule = Rule::new("(?-i)[Ii]n PATH");
static ANY_PATH: Rule = Rule::new("(?-i)PATH");
static CREATE_SEVERAL: Rule = Rule::new("create WORDSNUMBER WORDSfiles?:? (?<list>.+)");
static ITEM: Rule =
    Rule::new(r"(?-i)PATH ((about|with|containing) )?(?<topic>.+?)(,| and |\. [A-Z]|\.( )?$)");
static CREATE: Rule = Rule::new("create WORDSfile ((exactly at|at|called) )?PATH");
static CONTENT: Rule = Rule::new(r#"with content ['"](?<content>[^'"]+)['"]"#);
static TOPIC: Rule = Rule::new("about (?<topic>.+?)([.,]| (do|then) |$)");
static MODIFY: Rule = Rule::new("modify (the )?(file )?(at )?PATH");
static ADD: Rule = Rule::new("add ((a|another|some) )?WORD to PATH");
static DELETE: Rule = Rule::new("delete (the )?(file )?(at )?PATH");
static COMMIT: Rule = Rule::new("commitEND");
static COMMIT_EACH: Rule = Rule::new("commit each file separately");
static COMMIT_NOTHING: Rule = Rule::new("(do not|don'?t) commit( (it|them|the WORD))?([.,]|$)");
static STEP: Rule = Rule::new(r"\([0-9]+\) ");
static RUN_GIT: Rule = Rule::new("run:? git add .+(&&|;)( )?git commit");

const NOTE: &str = "Modified by vogon agent";

#[derive(Debug)]
pub(super) enum Action<'a> {
    Create { path: &'a str, content: String },
    Modify { path: &'a str, note: &'a str },
    Delete { path: &'a str },
    Commit,
}

pub(super) fn actions(prompt: &str) -> Vec<Action<'_>> {
    if STEP.is_match(prompt) {
        STEP.split(prompt).skip(1).flat_map(step).collect()
    } else {
        prose(prompt)
    }
}

/// The order is that of the rules, whatever the prompt's.
fn prose(prompt: &str) -> Vec<Action<'_>> {
    let mut actions = (MODIFY_SEVERAL.first("list", prompt)).map_or_else(Vec::new, modifications);
    let has_modified = !actions.is_empty();

    let listed = (CREATE_SEVERAL.first("list", prompt)).map_or_else(Vec::new, creations);
    if listed.is_empty() {
        actions.extend(CREATE.first("path", prompt).map(|path| {
            let content = quoted_content(prompt).unwrap_or_else(|| essay(topic(prompt)));
            Action::Create { path, content }
        }))
    } else {
        actions.extend(listed)
    }
    if !has_modified {
        let path = (MODIFY.first("path", prompt)).or_else(|| ADD.first("path", prompt));
        actions.extend(path.map(modification));
    }
    actions.extend(deletion(prompt));

    if COMMIT_EACH.is_match(prompt) && wants_commit(prompt) {
        return actions.into_iter().flat_map(with_own_commit).collect();
    }
    actions.extend(wants_commit(prompt).then_some(Action::Commit));
    actions
}

fn with_own_commit(action: Action<'_>) -> impl Iterator<Item = Action<'_>> {
    let is_written = !matches!(action, Action::Delete { .. });
    std::iter::once(action).chain(is_written.then_some(Action::Commit))
}

/// One of `(1) … (2) …`: at most one change to a file, then perhaps a commit.
fn step(text: &str) -> impl Iterator<Item = Action<'_>> {
    let text = text.trim();
    let change = (step_creation(text))
        .or_else(|| MODIFY.first("path", text).map(modification))
        .or_else(|| deletion(text));
    let commits = RUN_GIT.is_match(text) || (change.is_none() && wants_commit(text));
    change.into_iter().chain(commits.then_some(Action::Commit))
}

fn step_creation(text: &str) -> Option<Action<'_>> {
    let (path, filler) = match CREATE.first("path", text) {
        Some(path) => (path, format!("# {path}\n\nGenerated content.\n")),
        None if text.to_ascii_lowercase().starts_with("create") => {
            (ANY_PATH.first("path", text)?, essay(topic(text)))
        }
        None => return None,
    };
    let content = quoted_content(text).unwrap_or(filler);
    Some(Action::Create { path, content })
}

/// From the first of three ways to write the list that names any file.
fn modifications(list: &str) -> Vec<Action<'_>> {
    let read = |rule: &Rule| -> Vec<Action<'_>> {
        let action = |found: regex::Captures<'_>| {
            let part = |name| Some(&list[found.name(name)?.range()]);
            let (path, note) = (part("path")?, part("wish").map_or(NOTE, str::trim));
            Some(Action::Modify { path, note })
        };
        rule.captures_iter(list).filter_map(action).collect()
    };
    let mut readings = [&WISH, &PLACE, &ANY_PATH].into_iter().map(read);
    readings.find(|found| !found.is_empty()).unwrap_or_default()
}

fn creations(mut list: &str) -> Vec<Action<'_>> {
    let next = || {
        let found = ITEM.captures(list)?;
        let (path, topic) = (found.name("path")?.as_str(), found.name("topic")?);
        // What ends an item may take in the first letter of the next.
        list = &list[topic.end()..];
        let content = essay(topic.as_str().trim());
        Some(Action::Create { path, content })
    };
    std::iter::from_fn(next).collect()
}

fn modification(path: &str) -> Action<'_> {
    Action::Modify { path, note: NOTE }
}

fn deletion(text: &str) -> Option<Action<'_>> {
    (DELETE.first("path", text)).map(|path| Action::Delete { path })
}

fn wants_commit(text: &str) -> bool {
    COMMIT.is_match(text) && !COMMIT_NOTHING.is_match(text)
}

fn quoted_content(text: &str) -> Option<String> {
    (CONTENT.first("content", text)).map(|content| format!("{content}\n"))
}

fn topic(text: &str) -> &str {
    TOPIC.first("topic", text).map_or("the topic", str::trim)
}

fn essay(topic: &str) -> String {
    format!("# {topic}\n\nA paragraph about {topic}.\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_prompt_gives_only_paths_that_it_names_and_commits_that_it_asks_for() {
        let mut rng = fastrand::Rng::with_seed(13);
        let pieces = [
            "Create a file ",
            "create two files: ",
            "modify ",
            "modify 2 files: ",
            "delete ",
            "a.md ",
            "'é/日.rs'",
            "about ",
            "should ",
            "é",
            ", ",
            ". ",
            "commit ",
            "do not ",
            "(1) ",
            "with content '",
            "\n",
        ];
        let mut changes = 0;
        for _ in 0..300 {
            let prompt = crate::samples::text(&mut rng, &pieces, 12);
            for action in actions(&prompt) {
                match action {
                    Action::Commit => assert!(prompt.contains("commit"), "{prompt:?}"),
                    Action::Create { path, .. }
                    | Action::Modify { path, .. }
                    | Action::Delete { path } => {
                        let is_named = path.ends_with("a.md") || path.ends_with("é/日.rs");
                        assert!(
                            is_named && !path.contains([' ', ',', '\n']),
                            "{path:?} of {prompt:?}"
                        );
                        changes += 1;
                    }
                }
            }
        }
        assert!(changes > 20, "{changes}");
    }
}
