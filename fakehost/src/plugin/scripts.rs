//! Whether a hook's programs exist and can run, told without running them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use rehearsal_support::executable::on_path;
use rehearsal_vendors::claude::{Action, Hook, ROOT};

use super::SessionEnv;
use super::rules::{HOOK_QUOTING, HOOK_SCRIPTS};
use super::shell::{self, Word};
use crate::base::{Run, ensure};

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

struct Context<'a> {
    root: &'a Path,
    path: OsString,
    /// Where a `cd` has led. `None` is the project, or a place that is not known.
    dir: Option<PathBuf>,
    has_moved: bool,
    has_shell: bool,
}

pub(super) fn check(run: &Run, root: &Path, env: &SessionEnv, hook: &Hook) {
    let about = |cause: &str| format!("{}: {cause}", hook.place);
    let root_of = |name: &str| (name == ROOT).then(|| root.to_string_lossy().into_owned());
    if let Some(cause) = hook.refusal() {
        return run.fail(&HOOK_SCRIPTS, about(&cause));
    }
    let commands = match &hook.action {
        Action::Shell { shell, line } if *shell == "/bin/sh" => shell::commands(line, root_of),
        Action::Shell { .. } | Action::Other(_) => return,
        Action::Exec(words) => vec![words.iter().map(|it| word(it, root_of)).collect()],
    };
    run.pass_all(&[&HOOK_SCRIPTS, &HOOK_QUOTING]);
    let is_split = |word: &Word| word.is_unquoted && !is_assignment(word);
    if commands.iter().flatten().any(is_split) {
        run.fail(&HOOK_QUOTING, about(&format!("${{{ROOT}}} is not quoted")));
    }
    let mut context = Context {
        root,
        path: env.value_of("PATH").unwrap_or_default().into(),
        dir: None,
        has_moved: false,
        has_shell: matches!(hook.action, Action::Shell { .. }),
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
            return;
        }
        is_guarded |= is_among(GUARDS, &program.text);
        match context.command(program, args) {
            Ok(()) => {}
            Err(Flaw::OfThePlugin(cause)) if !is_guarded => run.fail(&HOOK_SCRIPTS, about(&cause)),
            Err(Flaw::OfThisMachine(_)) if is_guarded => {}
            Err(Flaw::OfThePlugin(cause) | Flaw::OfThisMachine(cause)) => {
                run.warn(&HOOK_SCRIPTS, about(&cause));
            }
        }
    }
}

fn word(text: &str, root_of: impl Fn(&str) -> Option<String>) -> Word {
    let text = rehearsal_wire::shell::expand(text, root_of);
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
            && is_shell
            && first_line(&file).ends_with('\r')
        {
            return Err(self.flaw(&file, "has CRLF line endings, which a shell cannot read"));
        }
        if program.text.contains('/') {
            return (self.file(&program.text)?).map_or(Ok(()), |file| self.can_run(&file));
        } else if self.has_shell && is_among(BUILTINS, name) {
            return Ok(());
        }
        self.is_on_path(name)
    }

    /// The file that `text` names. `None` if that depends on the project.
    fn file(&self, text: &str) -> Result<Option<PathBuf>, Flaw> {
        let file = self.dir.clone().unwrap_or_default().join(text);
        if file.is_absolute() {
            ensure(file.exists(), || self.flaw(&file, "does not exist"))?;
            return Ok(Some(file));
        }
        let is_the_plugins = !self.has_moved && self.root.join(text).is_file();
        ensure(!is_the_plugins, || relative(text)).map(|()| None)
    }

    fn can_run(&self, file: &Path) -> Result<(), Flaw> {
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
                name.map_or(Ok(()), |name| self.is_on_path(name))
            }
            _ => Ok(()),
        }
    }

    fn is_on_path(&self, name: &str) -> Result<(), Flaw> {
        let in_bin = format!("bin/{name}");
        match on_path(name.as_ref(), &self.path, "/".as_ref()).next() {
            Some(_) => Ok(()),
            None if self.root.join(&in_bin).is_file() => Err(Flaw::OfThePlugin(format!(
                "bin/ is not on a hook's PATH; name ${{{ROOT}}}/{in_bin}"
            ))),
            None if self.root.join(name).is_file() => Err(relative(name)),
            None if !self.has_shell && name.contains(' ') => Err(Flaw::OfThePlugin(format!(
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
}

fn relative(text: &str) -> Flaw {
    Flaw::OfThePlugin(format!(
        "{text} is in the plugin, but hooks run in the project; put ${{{ROOT}}}/ before it"
    ))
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
