//! The hooks that an extension declares.

use std::time::Duration;

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::HOOKS;
use super::{READER, with_slashes};
use crate::base::plugin::{
    Action, Effect, Folder, Hook, HookForm, Part, Syntax, duration, matcher, members,
    not_a_pattern, scalar, words,
};

pub(super) const FILE: &str = "hooks/hooks.json";

const RULES: HookForm = HookForm {
    events: HOOKS.events,
    settings: &["enabled", "disabled", "notifications"],
    of_a_bad_event: Effect::Dropped,
    of_a_bad_hook: Effect::Dropped,
    is_ungrouped: |_, _| false,
    hook,
};

/// The events whose matcher is no pattern, each with all that it can be.
const WORDS: [(&str, &[&str]); 3] = [
    ("SessionStart", &["startup", "resume", "clear"]),
    (
        "SessionEnd",
        &["exit", "clear", "logout", "prompt_input_exit", "other"],
    ),
    ("PreCompress", &["manual", "auto"]),
];

const RENAMED: [(&str, &str); 4] = [
    ("Bash", "run_shell_command"),
    ("Write", "write_file"),
    ("Edit", "replace"),
    ("Read", "read_file"),
];

pub(super) fn read(folder: &mut Folder<'_>) {
    let Some(source) = folder.object(Part::Hooks, Effect::Unread, FILE, Syntax::Json) else {
        return;
    };
    let mut notes = folder.notes(Part::Hooks, &source);
    if let Some(events) = notes.keep(Effect::Unread, source.top().get("hooks").object()) {
        notes.hooks(&events, &RULES);
    }
    folder.check_hook_types(&[]);
    for hook in folder.plugin.hooks.clone() {
        let (event, text) = (&hook.event, &hook.matcher);
        let words = WORDS.iter().find(|it| it.0 == event).map(|it| it.1);
        let is_among =
            |words: &&[&str]| words.iter().chain(&["", "*"]).any(|it| *it == text.trim());
        if let Some(words) = words.filter(|it| !is_among(it)) {
            let words = words.join(", ");
            let cause =
                format!("has the matcher {text:?}, but {event} takes one whole word of {words}");
            folder.never_runs(Part::Matchers, &hook, cause);
        } else if hook.timeout < Duration::from_millis(200) {
            let cause = format!(
                "has a timeout of {:?}; it is counted in milliseconds",
                hook.timeout
            );
            folder.add(Part::Hooks, Effect::Advice, hook.place, cause);
        }
    }
    folder.check_matchers(refusal, &RENAMED);
    folder.check_hook_roots(READER.roots);
}

fn hook(event: &str, group: Option<&Field<'_>>, entry: &Field<'_>) -> Read<Hook> {
    let kind = (entry.get("type")).string_that(r#""command""#, |it| !it.is_empty())?;
    let action = if kind == "command" {
        let line = with_slashes(&words(&entry.get("command"))?);
        Action::Shell {
            shell: "bash",
            line,
        }
    } else {
        Action::Other(kind)
    };
    let timeout = duration(&entry.get("timeout"), Duration::from_millis(1));
    let env = members(&entry.get("env")).into_iter();
    Ok(Hook {
        matcher: matcher(group)?,
        name: entry.get("name").string().unwrap_or_default(),
        is_sequential: group.is_some_and(|it| it.get("sequential").flag() == Ok(true)),
        env: Vec::from_iter(env.filter_map(|(name, it)| Some((name.into(), scalar(&it).ok()?)))),
        ..Hook::new(event, action, timeout.unwrap_or((HOOKS.timeout)(event)))
    })
}

/// What is not a pattern is taken for a tool's whole name, and no name has such characters.
fn refusal(hook: &Hook) -> Option<String> {
    let text = hook.matcher.trim();
    not_a_pattern(text).filter(|_| text != "*" && HOOKS.kind(&hook.event).is_about_a_tool())
}
