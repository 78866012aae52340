//! `opencode.json`. A field of the wrong type in it keeps OpenCode from starting.

use rehearsal_wire::manifest::{Field, Read};

use super::{documents, modules};
use crate::base::plugin::{
    Action, DocumentKind, Effect, Folder, Launch, Notes, Part, Remote, Shape, Surroundings, Syntax,
    Transport, inside, items, joined, members, one_or_more, shaped,
};

pub(super) const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

const SHAPES: [(&str, Shape); 2] = [
    ("agent command", Shape::Object),
    ("instructions", Shape::Texts),
];
const SERVER: [(&str, Shape); 4] = [
    ("cwd", Shape::Text),
    ("environment headers", Shape::TextMap),
    ("enabled", Shape::Flag),
    ("timeout", Shape::Count),
];

pub(super) fn read(folder: &mut Folder<'_>, file: &str) {
    let Some(source) = folder.object(Part::Manifest, Effect::Fatal, file, Syntax::CommentedJson)
    else {
        return;
    };
    let (top, notes) = (source.top(), &mut folder.notes(Part::Manifest, &source));
    let dir = file.rsplit_once('/').map_or("", |it| it.0);
    notes.keep(Effect::Fatal, shaped(&top, &SHAPES));
    for (key, home) in [("mcpServers", "`mcp`"), ("hooks", "a module in plugins")] {
        notes.ignored(Effect::Dropped, &top.get(key), home);
    }
    if top.get("plugins").is_given() && !top.get("plugin").is_given() {
        notes.add(
            Effect::Advice,
            &top.get("plugins"),
            "is not a field of this version; `plugin` is",
        );
    }
    let plugins = notes.keep(Effect::Fatal, top.get("plugin").optional(items));
    for field in plugins.flatten().unwrap_or_default() {
        // It may be a pair of the plugin and its options.
        let field = one_or_more(&field).into_iter().next().unwrap_or(field);
        plugin(&field, dir, &mut notes.of(Part::Modules));
    }
    servers(&top.get("mcp"), notes);
    for (key, kind) in [
        ("command", DocumentKind::Command),
        ("agent", DocumentKind::Subagent),
    ] {
        for (name, field) in members(&top.get(key)) {
            documents::declare(kind, name, &field, &mut notes.of(Part::Documents));
            included_files(&field, dir, notes);
        }
    }
    documents::of_config(&top, notes);
    for (_, server) in members(&top.get("lsp")) {
        let mut notes = notes.of(Part::LspServers);
        let argv = notes.keep(Effect::Fatal, server.get("command").each(Field::string));
        if let Some(argv) = argv.filter(|it| !it.is_empty()) {
            notes.runs(&server, Action::Exec(argv));
        }
    }
}

fn plugin(field: &Field<'_>, dir: &str, notes: &mut Notes<'_, '_>) {
    let Some(name) = notes.keep(Effect::Fatal, field.string()) else {
        return;
    };
    let path = joined(dir, &name);
    if name.starts_with('.') && inside(path.as_ref()).is_some() {
        modules::at_path(field, &path, notes);
    } else {
        notes.add(
            Effect::Unchecked,
            field,
            format!("is {name}, which is not in this folder"),
        );
    }
}

/// A `{file:PATH}` that names nothing stops the start.
fn included_files(holder: &Field<'_>, dir: &str, notes: &mut Notes<'_, '_>) {
    for field in ["prompt", "template"].map(|key| holder.get(key)) {
        let text = field.string().unwrap_or_default();
        for (path, _) in text
            .split("{file:")
            .skip(1)
            .filter_map(|it| it.split_once('}'))
        {
            if !path.starts_with(['~', '/']) && !notes.folder.has(&joined(dir, path)) {
                let cause = format!("includes {path}, which does not exist");
                notes.of(Part::Documents).add(Effect::Fatal, &field, cause);
            }
        }
    }
}

fn servers(whole: &Field<'_>, notes: &mut Notes<'_, '_>) {
    // Its next version has them one level down, and this one takes that too.
    let inner = whole.get("servers").object().ok();
    let names = inner
        .filter(|it| !it.get("type").is_given())
        .unwrap_or(whole.clone());
    notes.servers(&names, Effect::Fatal, transport);
    for (_, server) in members(&names) {
        for (key, home) in [("args", "command"), ("env", "environment")] {
            if server.get(key).is_given() {
                let cause = format!("is ignored; what it holds goes in `{home}`");
                notes
                    .of(Part::Servers)
                    .add(Effect::Advice, &server.get(key), cause);
            }
        }
    }
}

fn transport(_: &str, server: &Field<'_>) -> Read<Option<Transport>> {
    let enabled = server.get("enabled").flag();
    // That alone switches a server that is declared elsewhere.
    if enabled == Ok(false) || enabled.is_ok() && members(server).len() == 1 {
        return Ok(None);
    }
    shaped(server, &SERVER)?;
    if server.get("type").one_of(&["local", "remote"])? == "remote" {
        let url = server.get("url").string()?;
        return Ok(Some(Transport::Remote(Remote::read(url, server))));
    }
    let command = server.get("command");
    if items(&command).is_ok_and(|it| !it.is_empty()) {
        Ok(Some(Transport::Stdio(Launch {
            argv: command.each(Field::string)?,
            env: server.get("environment").members(Field::string)?,
            dir: server.get("cwd").string().ok().map(Into::into),
            ..Launch::default()
        })))
    } else {
        command.must_be("a list of the program and its arguments")
    }
}

/// An `{env:NAME}` that has no value becomes nothing.
pub(super) fn launch(declared: &Launch, around: &Surroundings<'_>) -> Launch {
    let env = around.inherited(crate::base::hooks::passes);
    declared.filled(env.clone(), |text| {
        let mut pieces = text.split("{env:");
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |filled, piece| match piece.split_once('}') {
            Some((name, rest)) => filled + env.get(name).map_or("", |it| it) + rest,
            None => filled + "{env:" + piece,
        })
    })
}
