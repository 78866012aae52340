//! Whether the programs of hooks, monitors and the like exist and can run, told without running them.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use rehearsal_support::executable::on_path;
use rehearsal_vendors::plugins::{
    Action, Effect, Part, Place, Problem, Transport, Word, commands, inside, syntax_error,
};
use rehearsal_wire::shell::expand;

use super::syntax::{Asker, Parsing};
use super::{Found, record, rules};
use crate::base::{Run, ensure, resolved};

/// Words that stand before the program.
const PREFIXES: &str = "! { if then else elif while until do exec env nohup time";
const BUILTINS: &str = ". : [ } cd command done echo eval exit export false fi for printf read \
    return set shift test trap true type umask unset wait";
/// A line with one of these may have thought of a missing file.
const GUARDS: &str = "[ test command type which";
const SHELLS: &str = ". sh bash dash zsh";
const INTERPRETERS: &str = "python node ruby perl php bun deno tsx uv pwsh";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

enum Flaw {
    OfThePlugin(String),
    /// Its users' machines may have what this one lacks.
    OfThisMachine(String),
}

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

/// One line, while it is followed.
struct Context<'a> {
    root: &'a Path,
    /// The folder that an install may follow a link within. `None` for what is never installed.
    base: Option<&'a Path>,
    /// The placeholder of `root`.
    placeholder: String,
    path: &'a OsStr,
    /// Where a `cd` has led. `None` is the project, or a place that is not known.
    dir: Option<PathBuf>,
    has_moved: bool,
    /// Whether the plugin's `bin` is on its `PATH`, as it is for the shell tool.
    has_bin: bool,
    /// `None` where the words are run without one.
    shell: Option<&'a str>,
    /// The plugin's scripts that it runs, each with the name of its interpreter.
    scripts: Vec<(String, PathBuf)>,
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
        let root_of = |name: &str| {
            reader
                .roots
                .contains(&name)
                .then(|| root.to_string_lossy().into_owned())
        };
        let (shell, commands) = match action {
            Action::Module(file) => return self.parsing.add("module", file.clone(), asker(true)),
            Action::Shell { shell: "pwsh", .. } => {
                return note(part, Effect::Unchecked, "is for PowerShell".into());
            }
            Action::Other(kind) => {
                return note(
                    part,
                    Effect::Unchecked,
                    format!("is of the type {kind}, and runs no script"),
                );
            }
            Action::Shell { line, .. }
                if part == Part::HookScripts
                    && let Some(why) = syntax_error(line) =>
            {
                let cause = format!("has a command that no shell can parse: {why}");
                return note(part, Effect::Dropped, cause);
            }
            Action::Shell { shell, line } => (Some(*shell), commands(line, root_of)),
            Action::Exec(words) => (
                None,
                vec![words.iter().map(|it| word(it, root_of)).collect()],
            ),
        };
        run.pass(rule);
        let placeholder = reader
            .roots
            .first()
            .map_or("the plugin's folder".into(), |it| format!("${{{it}}}"));
        if part == Part::HookScripts && reader.parts.contains(&Part::HookQuoting) {
            run.pass(rules::of(reader, Part::HookQuoting));
            if commands
                .iter()
                .flatten()
                .any(|word| word.is_unquoted && !is_assignment(word))
            {
                note(
                    Part::HookQuoting,
                    Effect::Advice,
                    format!("has {placeholder} outside quotes"),
                );
            }
        }
        let project = if plugin.is_project { root } else { "".as_ref() };
        let dir = project.join(dir.map(|it| expand(it, root_of)).unwrap_or_default());
        let mut context = Context {
            root,
            base: Some(self.base).filter(|_| !plugin.is_project),
            placeholder,
            path: &self.path,
            dir: Some(dir).filter(|it| it.is_absolute()),
            has_moved: false,
            has_bin: part == Part::Documents,
            shell,
            scripts: Vec::new(),
        };
        let mut is_guarded = false;
        for words in &commands {
            let is_prefix = |word: &&Word| is_among(PREFIXES, &word.text) || is_assignment(word);
            let words: Vec<_> = words.iter().skip_while(is_prefix).collect();
            let Some((program, args)) = words.split_first() else {
                continue;
            };
            if program.text == "case" {
                // Its patterns look like commands.
                break;
            }
            is_guarded |= is_among(GUARDS, &program.text);
            let (effect, cause) = match context.command(program, args) {
                Err(Flaw::OfThePlugin(cause)) if is_guarded => (Effect::Advice, cause),
                Err(Flaw::OfThePlugin(cause)) => (Effect::Dropped, cause),
                Err(Flaw::OfThisMachine(cause))
                    if !is_guarded && self.lacks.insert(cause.clone()) =>
                {
                    // A language server is for its user to install.
                    (
                        if part == Part::LspServers {
                            Effect::Unchecked
                        } else {
                            Effect::Advice
                        },
                        cause,
                    )
                }
                _ => continue,
            };
            note(part, effect, format!("cannot run: {cause}"));
        }
        for (runner, file) in context.scripts {
            if !plugin.is_project {
                self.parsing.needs(file.clone(), asker(true));
            }
            self.parsing.add(&runner, file, asker(true));
        }
    }
}

fn word(text: &str, root_of: impl Fn(&str) -> Option<String>) -> Word {
    let text = expand(text, root_of);
    Word {
        is_uncertain: text.contains("${"),
        text,
        is_unquoted: false,
    }
}

fn is_assignment(word: &Word) -> bool {
    let is_a_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.text.split_once('=').is_some_and(|it| is_a_name(it.0))
}

impl Context<'_> {
    fn command(&mut self, program: &Word, args: &[&Word]) -> Result<(), Flaw> {
        if program.is_uncertain || program.text.starts_with('-') {
            return Ok(());
        }
        let name = program.text.rsplit('/').next().unwrap_or_default();
        let is_shell = is_among(SHELLS, name);
        let kind = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if name == "cd" {
            let target = args.first().filter(|it| !it.is_uncertain);
            let target = target.map(|it| self.dir.clone().unwrap_or_default().join(&it.text));
            (self.dir, self.has_moved) = (target.filter(|it| it.is_absolute()), true);
        } else if (is_shell || is_among(INTERPRETERS, kind))
            && let Some(script) = script_among(args)
            && let Some(file) = self.file(&script.text)?
        {
            if is_shell && first_line(&file).ends_with('\r') {
                return Err(self.flaw(&file, "has CRLF line endings, which a shell cannot read"));
            }
            let own = self.shell.and_then(|it| it.rsplit('/').next());
            self.runs(own.filter(|_| name == ".").unwrap_or(name), file);
        }
        if program.text.contains('/') {
            return (self.file(&program.text)?).map_or(Ok(()), |file| self.can_run(&file));
        } else if self.shell.is_some() && is_among(BUILTINS, name) {
            return Ok(());
        }
        self.is_on_path(name)
    }

    /// The file that `text` names. `None` if that depends on the project.
    fn file(&self, text: &str) -> Result<Option<PathBuf>, Flaw> {
        let file = self.dir.clone().unwrap_or_default().join(text);
        if file.is_absolute() {
            let within = file.strip_prefix(self.root).ok().zip(self.base);
            if within.is_some_and(|(path, _)| inside(path).is_none()) {
                return Err(self.flaw(&file, "is outside what an install copies"));
            }
            ensure(file.exists(), || self.flaw(&file, "does not exist"))?;
            let leaves = |base| {
                !resolved(&file).starts_with(base)
                    && !resolved(&file).starts_with(resolved(self.root))
            };
            if within.is_some_and(|(_, base)| leaves(base)) {
                return Err(Flaw::OfThisMachine(
                    self.about(&file, "is a link out of what an install copies"),
                ));
            }
            return Ok(Some(file));
        }
        let is_the_plugins = !self.has_moved && self.root.join(text).is_file();
        ensure(!is_the_plugins, || self.relative(text)).map(|()| None)
    }

    fn runs(&mut self, runner: &str, file: PathBuf) {
        if file.starts_with(self.root) && file.is_file() {
            self.scripts
                .push((runner.into(), PathBuf::from_iter(file.components())));
        }
    }

    fn can_run(&mut self, file: &Path) -> Result<(), Flaw> {
        if !file.is_file() {
            return Err(self.flaw(file, "is not a file"));
        } else if access(file, AccessFlags::X_OK).is_err() {
            return Err(self.flaw(file, "is not executable"));
        }
        let line = first_line(file);
        let Some(interpreter) = line.strip_prefix("#!") else {
            if line.starts_with("\u{feff}#!") {
                return Err(self.flaw(file, "has a byte order mark before its #!"));
            }
            let foreign = ["py", "js", "mjs", "ts", "rb", "pl"].map(OsStr::new);
            let is_foreign = file.extension().is_some_and(|it| foreign.contains(&it));
            return ensure(!is_foreign, || self.flaw(file, "has no #! line"));
        };
        if line.ends_with('\r') {
            return Err(self.flaw(file, "has a #! line that ends in CRLF"));
        }
        let mut words = interpreter.split_whitespace();
        match words.next().unwrap_or_default() {
            path if !Path::new(path).is_file() => {
                let cause = self.about(file, &format!("needs {path}, which this machine lacks"));
                Err(Flaw::OfThisMachine(cause))
            }
            path if path.ends_with("/env") => {
                let name = words.find(|it| !it.starts_with('-') && !it.contains('='));
                self.runs(name.unwrap_or_default(), file.into());
                name.map_or(Ok(()), |name| self.is_on_path(name))
            }
            path => {
                self.runs(path.rsplit('/').next().unwrap_or_default(), file.into());
                Ok(())
            }
        }
    }

    fn is_on_path(&self, name: &str) -> Result<(), Flaw> {
        let in_bin = format!("bin/{name}");
        match on_path(name.as_ref(), self.path, "/".as_ref()).next() {
            Some(_) => Ok(()),
            None if self.root.join(&in_bin).is_file() && self.has_bin => Ok(()),
            None if self.root.join(&in_bin).is_file() => Err(Flaw::OfThePlugin(format!(
                "bin/ is not on a hook's PATH; name {}/{in_bin}",
                self.placeholder
            ))),
            None if self.root.join(name).is_file() => Err(self.relative(name)),
            None if self.shell.is_none() && name.contains(' ') => Err(Flaw::OfThePlugin(format!(
                "with `args`, {name:?} is taken for one program's name"
            ))),
            None => Err(Flaw::OfThisMachine(format!("{name} is not on PATH here"))),
        }
    }

    fn about(&self, file: &Path, cause: &str) -> String {
        let shown = file.strip_prefix(self.root).unwrap_or(file);
        format!("{} {cause}", shown.display())
    }

    fn flaw(&self, file: &Path, cause: &str) -> Flaw {
        if file.starts_with(self.root) {
            return Flaw::OfThePlugin(self.about(file, cause));
        }
        Flaw::OfThisMachine(self.about(file, cause))
    }

    fn relative(&self, text: &str) -> Flaw {
        let root = &self.placeholder;
        Flaw::OfThePlugin(format!(
            "{text} is in the plugin, but this runs in the project; put {root}/ before it"
        ))
    }
}

/// The script among an interpreter's arguments, unless it is given code or a module.
fn script_among<'w>(args: &[&'w Word]) -> Option<&'w Word> {
    let gives_code = |word: &&&Word| ["-c", "-lc", "-m", "-p", "--eval"].contains(&&*word.text);
    let mut before_code = args.iter().take_while(|word| !gives_code(word));
    let first = before_code.find(|word| !word.text.starts_with('-') && word.text != "run")?;
    let is_code = first.text.contains(['(', ';', '\n']) && !first.text.starts_with('/');
    Some(*first).filter(|word| !word.is_uncertain && !is_code)
}

fn first_line(file: &Path) -> String {
    let mut head = Vec::new();
    if file.is_file() {
        // What cannot be read has no flaw that could be seen.
        let _ = File::open(file).and_then(|file| file.take(512).read_to_end(&mut head));
    }
    let line = head.split(|&byte| byte == b'\n').next();
    String::from_utf8_lossy(line.unwrap_or_default()).into()
}
