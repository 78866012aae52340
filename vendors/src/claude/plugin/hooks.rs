//! The hooks that a plugin declares.

use std::path::Path;
use std::time::Duration;

use rehearsal_wire::manifest::{Field, Read};
use serde_json::Value;

use super::super::hooks::{KINDS, known_event, timeout};
use crate::base::plugin::{Action, Effect, Folder, Hook, Notes, Part, Syntax, items, members};

/// Where a plugin's hooks are, besides those that its manifest adds.
pub const HOOKS_FILE: &str = "hooks/hooks.json";

/// If a hook of one of these cannot be loaded, nothing of its plugin is.
const GUARDS: [&str; 2] = ["PreToolUse", "PermissionRequest"];

const MODULE_SUFFIXES: [&str; 8] = ["ts", "tsx", "js", "jsx", "mjs", "cjs", "mts", "cts"];

/// Reads a whole file of hooks.
pub(super) fn of_file(folder: &mut Folder<'_>, file: &str) {
    let Some(source) = folder.object(Part::Hooks, Effect::Unread, file, Syntax::Json) else {
        return;
    };
    let (top, notes) = (source.top(), &mut folder.notes(Part::Hooks, &source));
    let [events, modules] = ["hooks", "modules"].map(|key| top.get(key));
    for (event, stray) in members(&top)
        .into_iter()
        .filter(|it| known_event(it.0).is_ok())
    {
        notes.add(
            effect_of(GUARDS.contains(&event)),
            &stray,
            "has to be inside `hooks`",
        );
    }
    if !events.is_given() && !modules.is_given() {
        let cause = r#"is missing; the events go inside it, as in {"hooks": {"Stop": […]}}"#;
        notes.add(Effect::Unread, &events, cause);
    }
    notes.keep(Effect::Unread, events.optional(Field::object));
    of_events(&events, None, notes);
    if modules.is_given() {
        let (mut notes, beside) = (notes.of(Part::Modules), Path::new(file).parent());
        let paths = notes.keep(Effect::Unread, modules.each_of_at_most(1, Field::string));
        if let Some(path) = paths.and_then(|mut it| it.pop()) {
            module(
                &modules.at(0),
                &beside.unwrap_or("".as_ref()).join(path),
                &mut notes,
            );
        }
    }
}

fn module(field: &Field<'_>, path: &Path, notes: &mut Notes<'_, '_>) {
    let Some(file) = notes.file(field, &path.to_string_lossy()) else {
        return;
    };
    if !MODULE_SUFFIXES
        .iter()
        .any(|suffix| path.extension().is_some_and(|it| it == *suffix))
    {
        let cause = format!("has to end in one of .{}", MODULE_SUFFIXES.join(", ."));
        notes.add(Effect::Dropped, field, cause);
    } else if let Some(text) = notes.folder.bytes(Part::Modules, Effect::Unread, &file) {
        let text = String::from_utf8_lossy(&text);
        if !text.contains("register") && !text.contains("export *") {
            notes.folder.of_file(
                Part::Modules,
                Effect::Unread,
                &file,
                "does not export `register`",
            );
        }
        notes.runs(field, Action::Module(notes.folder.root.join(file)));
    }
}

fn effect_of(takes_the_plugin: bool) -> Effect {
    if takes_the_plugin {
        Effect::Fatal
    } else {
        Effect::Dropped
    }
}

/// Reads an object that has a list of groups for each event. `owner` is the skill or subagent
/// whose front matter has it.
pub(super) fn of_events(events: &Field<'_>, owner: Option<&str>, notes: &mut Notes<'_, '_>) {
    let is_the_plugins = owner.is_none() && !notes.folder.plugin.is_project;
    for (event, groups) in members(events) {
        if event == "hooks" {
            let holds_a_guard = GUARDS.iter().any(|guard| groups.get(guard).is_given());
            let cause = "is one level too deep; the events go right here";
            notes.add(effect_of(holds_a_guard && is_the_plugins), &groups, cause);
            continue;
        } else if !notes.event(&groups, event, KINDS.iter().map(|kind| kind.name)) {
            continue;
        }
        let effect = effect_of(GUARDS.contains(&event) && is_the_plugins);
        for field in notes.keep(effect, items(&groups)).unwrap_or_default() {
            let (matcher, entries) = notes.keep(effect, group(&field)).unwrap_or_default();
            for entry in entries {
                if entry.get("matcher").is_given() {
                    notes.add(
                        Effect::Advice,
                        &entry.get("matcher"),
                        "is ignored here; it goes beside `hooks`",
                    );
                }
                if let Some(hook) = notes.keep(effect, hook(event, &matcher, &entry)) {
                    let owner = owner.map(Into::into);
                    notes.hook(&entry, Hook { owner, ..hook });
                }
            }
        }
    }
}

fn group<'j>(field: &Field<'j>) -> Read<(String, Vec<Field<'j>>)> {
    let matcher = field.object()?.get("matcher").optional(Field::string)?;
    Ok((matcher.unwrap_or_default(), items(&field.get("hooks"))?))
}

fn hook(event: &str, matcher: &str, entry: &Field<'_>) -> Read<Hook> {
    let flag = |key| Ok(entry.get(key).optional(Field::flag)? == Some(true));
    let action = action(&entry.object()?)?;
    let on_failure = entry.get("onFailure");
    let on_failure = on_failure.optional(|it| it.one_of(&["continue", "block"]))?;
    let timeout = timeout(event, entry.get("timeout").optional(seconds)?);
    Ok(Hook {
        matcher: matcher.into(),
        condition: entry.get("if").optional(Field::string)?,
        is_async: flag("async")? || flag("asyncRewake")?,
        fails_closed: on_failure.as_deref() == Some("block"),
        ..Hook::new(event, action, timeout)
    })
}

fn action(entry: &Field<'_>) -> Read<Action> {
    let kinds = ["command", "http", "mcp_tool", "prompt", "agent"];
    let kind = entry.get("type").one_of(&kinds)?;
    let needs: &[&str] = match kind.as_str() {
        "command" => return command(entry),
        "http" => &["url"],
        "mcp_tool" => &["server", "tool"],
        _ => &["prompt"],
    };
    for key in needs {
        entry.get(key).string()?;
    }
    Ok(Action::Other(kind))
}

fn command(entry: &Field<'_>) -> Read<Action> {
    let (line, args) = (entry.get("command").string()?, entry.get("args"));
    let shell = entry.get("shell");
    let shell = match shell.optional(|name| name.one_of(&["bash", "powershell"]))? {
        Some(name) if name == "powershell" => "pwsh",
        _ => "/bin/sh",
    };
    Ok(if args.is_given() {
        Action::Exec([vec![line], args.each(Field::string)?].concat())
    } else {
        Action::Shell { shell, line }
    })
}

fn seconds(field: &Field<'_>) -> Read<Duration> {
    match field.value.and_then(Value::as_f64) {
        Some(seconds) if seconds > 0.0 => {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        _ => field.must_be("a number of seconds above 0"),
    }
}
