//! The hooks that a plugin declares, in its own form or in Claude Code's.

use std::time::Duration;

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::HOOKS;
use super::READER;
use crate::base::plugin::{
    Action, Effect, Folder, Hook, HookForm, Notes, Part, Syntax, duration, matcher, not_a_pattern,
};

/// Only the first that is there is read.
pub(super) const FILES: [&str; 2] = ["hooks.json", "hooks/hooks.json"];

const RULES: HookForm = HookForm {
    events: HOOKS.events,
    settings: &[],
    of_a_bad_event: Effect::Dropped,
    of_a_bad_hook: Effect::Unread,
    is_ungrouped: |_, item| !item.get("hooks").is_given(),
    hook,
};

/// The events that have a use for a matcher, in either spelling.
const MATCHED: &str =
    "preToolUse preMcpToolCall postToolUse permissionRequest subagentStart preCompact notification";

/// `declared` is the manifest's field, which takes the place of the usual file.
pub(super) fn read(declared: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if declared.object().is_ok() {
        notes.of(Part::Hooks).hooks(declared, &RULES);
        return check(notes.folder);
    }
    let path = declared
        .string()
        .ok()
        .and_then(|it| notes.file(declared, &it));
    let usual = notes.folder.first(&FILES).unwrap_or(FILES[0]);
    of_file(notes.folder, path.as_deref().unwrap_or(usual));
    if declared.string().is_err() {
        notes.ignored(Effect::Dropped, declared, usual);
        let why = format!(", since {usual} is");
        notes.folder.unused(Effect::Unread, FILES[1], "", &why);
    }
}

pub(super) fn of_file(folder: &mut Folder<'_>, file: &str) {
    let Some(source) = folder.object(Part::Hooks, Effect::Unread, file, Syntax::Json) else {
        return;
    };
    let (top, mut notes) = (source.top(), folder.notes(Part::Hooks, &source));
    let version = top
        .get("version")
        .optional(|it| it.integer(1..=1).or(it.must_be(1)));
    let events = notes.keep(Effect::Unread, version.and(top.get("hooks").object()));
    let switch = top.get("disableAllHooks");
    if switch.flag() == Ok(true) {
        notes.add(
            Effect::Advice,
            &switch,
            "switches off every hook of this file",
        );
    } else if let Some(events) = events {
        notes.hooks(&events, &RULES);
        check(folder);
    }
}

fn check(folder: &mut Folder<'_>) {
    folder.check_matchers(refusal, &[]);
    folder.check_hook_roots(READER.roots);
}

fn is_matched(event: &str) -> bool {
    MATCHED.split(' ').any(|it| it.eq_ignore_ascii_case(event))
}

fn hook(event: &str, group: Option<&Field<'_>>, entry: &Field<'_>) -> Read<Hook> {
    let own = entry.get("matcher").is_given();
    let holder = group.filter(|_| !own).unwrap_or(entry);
    if is_matched(event) && holder.get("matcher").string().is_ok_and(|it| it.is_empty()) {
        return holder
            .get("matcher")
            .fail("is empty; leave it out to match everything");
    }
    let second = Duration::from_secs(1);
    let seconds = |key| {
        let read = |it: &Field<'_>| {
            duration(it, second).map_or_else(|| it.must_be("a number of seconds above 0"), Ok)
        };
        entry.get(key).optional(read)
    };
    let timeout = seconds("timeoutSec")?.or(seconds("timeout")?);
    let dir = entry.get("cwd").optional(Field::string)?;
    Ok(Hook {
        matcher: matcher(Some(holder))?,
        dir: dir.or(Some(format!("${{{}}}", READER.roots[0]))),
        env: entry.get("env").members(Field::string)?,
        ..Hook::new(
            event,
            action(event, entry)?,
            timeout.unwrap_or((HOOKS.timeout)(event)),
        )
    })
}

fn action(event: &str, entry: &Field<'_>) -> Read<Action> {
    let kinds: &[_] = if event.eq_ignore_ascii_case("sessionStart") {
        &["command", "http", "prompt"]
    } else {
        &["command", "http"]
    };
    let kind = entry.get("type").optional(|it| it.one_of(kinds))?;
    if let Some(kind) = kind.filter(|it| it != "command") {
        entry
            .get(if kind == "http" { "url" } else { "prompt" })
            .string()?;
        return Ok(Action::Other(kind));
    } else if let Some(program) = entry.get("exec").optional(Field::string)? {
        return Ok(Action::Exec(
            [vec![program], entry.get("args").each(Field::string)?].concat(),
        ));
    }
    for (key, shell) in [
        ("bash", "bash"),
        ("command", "bash"),
        ("powershell", "pwsh"),
    ] {
        if let Some(line) = entry.get(key).optional(Field::string)? {
            return Ok(Action::Shell { shell, line });
        }
    }
    entry.fail("needs one of `bash`, `command`, `powershell` and `exec`")
}

/// Under Claude Code's names for the events, it takes that agent's `*` too.
fn refusal(hook: &Hook) -> Option<String> {
    let is_borrowed = hook.event.starts_with(char::is_uppercase);
    let counts =
        is_matched(&hook.event) && !(is_borrowed && hook.matcher.trim_matches('*').is_empty());
    not_a_pattern(&hook.matcher).filter(|_| counts && !hook.matcher.contains("(?"))
}
