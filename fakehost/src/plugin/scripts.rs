//! Whether the programs of hooks, monitors and the like exist and can run, told without running them.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use rehearsal_vendors::plugins::{
    Action, Effect, Part, Place, Problem, Transport, Word, inside, syntax_error,
};
use rehearsal_wire::shell::expand;

use super::line::{Flaw, Line, is_assignment};
use super::syntax::{Asker, Parsing};
use super::{Found, record, rules};
use crate::base::Run;

/// The commands of one plugin.
struct Commands<'a> {
    run: &'a Run,
    found: &'a Found,
    base: &'a Path,
    parsing: &'a mut Parsing,
    path: OsString,
    /// What this machine lacks is said once.
    lacks: BTreeSet<String>,
}

pub(super) fn check(run: &Run, found: &Found, base: &Path, parsing: &mut Parsing) {
    let path = run.terms.env.get(OsStr::new("PATH")).cloned();
    let path = path
        .or_else(|| std::env::var_os("PATH"))
        .unwrap_or_default();
    let mut commands = Commands {
        run,
        found,
        base,
        parsing,
        path,
        lacks: BTreeSet::new(),
    };
    for hook in &found.plugin.hooks {
        commands.check(
            Part::HookScripts,
            &hook.action,
            &hook.place,
            hook.dir.as_deref(),
        );
    }
    for program in &found.plugin.programs {
        commands.check(program.part, &program.action, &program.place, None);
    }
    for server in found
        .plugin
        .servers
        .values()
        .filter(|_| !found.plugin.is_project)
    {
        if let Transport::Stdio(launch) = &server.transport {
            commands.server(&launch.argv, &server.place);
        }
    }
}

impl Commands<'_> {
    /// A server is started, which shows all but whether an install would have its files.
    fn server(&mut self, argv: &[String], place: &Place) {
        let Found { reader, plugin, .. } = self.found;
        let root_of = |name: &str| {
            reader
                .roots
                .contains(&name)
                .then(|| plugin.root.to_string_lossy().into_owned())
        };
        for file in argv.iter().map(|it| PathBuf::from(expand(it, root_of))) {
            let Some(within) = file
                .strip_prefix(&plugin.root)
                .ok()
                .filter(|_| file.is_file())
            else {
                continue;
            };
            let (run, rule) = (self.run.clone(), rules::of(reader, Part::Servers));
            match inside(within) {
                Some(path) => self.parsing.needs(
                    plugin.root.join(path),
                    Asker {
                        run,
                        rule,
                        is_sure: true,
                    },
                ),
                None => {
                    let cause = format!(
                        "cannot run: {} is outside what an install copies",
                        within.display()
                    );
                    record(
                        &run,
                        reader,
                        &Problem::new(Part::Servers, Effect::Dropped, place, cause),
                    );
                }
            }
        }
    }

    fn check(&mut self, part: Part, action: &Action, place: &Place, dir: Option<&str>) {
        let Found { reader, plugin, .. } = self.found;
        let (run, root, rule) = (self.run, &*plugin.root, rules::of(reader, part));
        let note =
            |part, effect, cause| record(run, reader, &Problem::new(part, effect, place, cause));
        let asker = |is_sure| Asker {
            run: run.clone(),
            rule,
            is_sure,
        };
        let mut line = Line {
            root: root.into(),
            roots: reader.roots,
            base: Some(self.base).filter(|_| !plugin.is_project),
            path: &self.path,
            has_bin: part == Part::Documents,
            ..Line::default()
        };
        let project = if plugin.is_project { root } else { "".as_ref() };
        let dir = project.join(expand(dir.unwrap_or_default(), |name| line.value_of(name)));
        line.dir = Some(dir).filter(|it| it.is_absolute());
        match action {
            Action::Module(file) => return self.parsing.add("module", file.clone(), asker(true)),
            Action::Shell { shell: "pwsh", .. } => {
                return note(part, Effect::Unchecked, "is for PowerShell".into());
            }
            Action::Other(kind) => {
                let cause = format!("is of the type {kind}, and runs no script");
                return note(part, Effect::Unchecked, cause);
            }
            Action::Shell { line, .. }
                if part == Part::HookScripts
                    && let Some(why) = syntax_error(line) =>
            {
                let cause = format!("has a command that no shell can parse: {why}");
                return note(part, Effect::Dropped, cause);
            }
            Action::Shell { shell, line: text } => {
                line.shell = Some(shell.to_string());
                let words = line.follow_text(text).concat();
                if part == Part::HookScripts && reader.parts.contains(&Part::HookQuoting) {
                    run.pass(rules::of(reader, Part::HookQuoting));
                    if words
                        .iter()
                        .any(|word| word.is_unquoted && !is_assignment(word))
                    {
                        let cause = format!("has {} outside quotes", line.placeholder());
                        note(Part::HookQuoting, Effect::Advice, cause);
                    }
                }
            }
            Action::Exec(words) => {
                let words = words
                    .iter()
                    .map(|it| word(expand(it, |name| line.value_of(name))));
                line.follow(&[words.collect()], false);
            }
        }
        run.pass(rule);
        for flaw in line.flaws {
            let (effect, cause) = match flaw {
                Flaw::OfThePlugin(cause) => (Effect::Dropped, cause),
                Flaw::Likely(cause) => (Effect::Advice, cause),
                Flaw::OfThisMachine(cause) if !self.lacks.insert(cause.clone()) => continue,
                // A language server is for its user to install.
                Flaw::OfThisMachine(cause) if part == Part::LspServers => {
                    (Effect::Unchecked, cause)
                }
                Flaw::OfThisMachine(cause) => (Effect::Advice, cause),
            };
            note(part, effect, format!("cannot run: {cause}"));
        }
        for (runner, file) in line.scripts {
            if !plugin.is_project {
                self.parsing.needs(file.clone(), asker(true));
            }
            self.parsing.add(&runner, file, asker(true));
        }
    }
}

fn word(text: String) -> Word {
    Word {
        is_uncertain: text.contains("${"),
        text,
        is_unquoted: false,
    }
}
