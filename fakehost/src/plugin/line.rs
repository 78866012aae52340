//! Following one command line, to see whether its programs and scripts exist and can run.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use rehearsal_support::executable::on_path;
use rehearsal_vendors::plugins::{Word, commands, inside};
use rehearsal_wire::shell::expand;

use crate::base::{ensure, resolved};

/// Programs that run the rest of their words as a command.
const WRAPPERS: &str = "exec env nice nohup time timeout";
const BUILTINS: &str = ". : [ case cd command echo eval exit export false local printf read return \
    set shift source test trap true type umask unset wait";
/// A line with one of these may have thought of a missing file.
const GUARDS: &str = "[ test command type which";
/// A line with one of these may make the file that it goes on to run.
const BUILDERS: &str = "bun cargo cp curl go make npm pip pnpm tsc uv yarn";
const SHELLS: &str = ". source sh bash dash zsh";
const INTERPRETERS: &str = "python node ruby perl php bun deno tsx npx uv pwsh";
const SCRIPT_SUFFIXES: &str = "sh bash zsh py js mjs cjs ts mts cts rb pl php ps1";

fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

pub(super) enum Flaw {
    OfThePlugin(String),
    /// The line may well allow for it.
    Likely(String),
    /// Its users' machines may have what this one lacks.
    OfThisMachine(String),
}

/// One line, while it is followed.
#[derive(Default)]
pub(super) struct Line<'a> {
    pub(super) root: PathBuf,
    /// The names that stand for `root`.
    pub(super) roots: &'a [&'a str],
    /// The folder that an install may follow a link within. `None` for what is never installed.
    pub(super) base: Option<&'a Path>,
    pub(super) path: &'a OsStr,
    /// Where it starts, or a `cd` has led. `None` is the project, or a place that is not known.
    pub(super) dir: Option<PathBuf>,
    /// Whether the plugin's `bin` is on its `PATH`, as it is for the shell tool.
    pub(super) has_bin: bool,
    /// `None` where the words are run without one.
    pub(super) shell: Option<String>,
    pub(super) has_moved: bool,
    /// The plugin's scripts that it runs, each with the name of its interpreter.
    pub(super) scripts: Vec<(String, PathBuf)>,
    pub(super) flaws: Vec<Flaw>,
}

pub(super) fn is_assignment(word: &Word) -> bool {
    let is_a_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.text.split_once('=').is_some_and(|it| is_a_name(it.0))
}

/// Without its assignments, and without the programs that only pass the rest on.
fn unwrapped(mut words: &[Word]) -> &[Word] {
    let mut is_wrapped = false;
    while let [first, rest @ ..] = words {
        let is_an_option = first
            .text
            .starts_with(|c: char| c == '-' || c.is_ascii_digit());
        words = match &*first.text {
            "-u" | "-s" if is_wrapped => rest.get(1..).unwrap_or_default(),
            _ if is_assignment(first) || is_wrapped && is_an_option => rest,
            name if is_among(WRAPPERS, name) => rest,
            _ => break,
        };
        is_wrapped = true;
    }
    words
}

impl Line<'_> {
    pub(super) fn value_of(&self, name: &str) -> Option<String> {
        (self.roots.contains(&name)).then(|| self.root.to_string_lossy().into_owned())
    }

    /// What stands for the plugin's folder, for a person to read.
    pub(super) fn placeholder(&self) -> String {
        (self.roots.first()).map_or("the plugin's folder".into(), |it| format!("${{{it}}}"))
    }

    /// Follows a shell's line, and gives its commands.
    pub(super) fn follow_text(&mut self, text: &str) -> Vec<Vec<Word>> {
        let commands = commands(text, |name| self.value_of(name));
        self.follow(&commands, text.replace(' ', "").contains("(cd"));
        commands
    }

    /// `has_subshell` says that a `cd` may not last.
    pub(super) fn follow(&mut self, commands: &[Vec<Word>], has_subshell: bool) {
        let (mut guards, mut may_be_made) = (Vec::<&[Word]>::new(), false);
        for words in commands.iter().map(|it| unwrapped(it)) {
            let [program, args @ ..] = words else {
                continue;
            };
            guards.extend(is_among(GUARDS, &program.text).then_some(args));
            // What `[[` tests is not known.
            let tests_it = |guard: &&[Word]| {
                guard.is_empty()
                    || guard.iter().any(|it| {
                        words
                            .iter()
                            .any(|word| word.text == it.text && it.text.contains('/'))
                    })
            };
            let is_unsure =
                may_be_made || guards.iter().any(tests_it) || has_subshell && self.has_moved;
            match self.command(program, args) {
                Err(Flaw::OfThePlugin(cause)) if is_unsure => self.flaws.push(Flaw::Likely(cause)),
                Err(Flaw::OfThisMachine(_)) if !guards.is_empty() => {}
                outcome => self.flaws.extend(outcome.err()),
            }
            may_be_made |= is_among(BUILDERS, &program.text);
        }
    }

    fn command(&mut self, program: &Word, args: &[Word]) -> Result<(), Flaw> {
        if program.is_uncertain || program.text.starts_with('-') {
            return Ok(());
        }
        let name = program.text.rsplit('/').next().unwrap_or_default();
        let kind = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let mut certain = args
            .iter()
            .filter(|it| !it.is_uncertain)
            .map(|it| &*it.text);
        if name == "cd" {
            let target = args.first().filter(|it| !it.is_uncertain);
            let target = target.map(|it| self.dir.clone().unwrap_or_default().join(&it.text));
            (self.dir, self.has_moved) = (target.filter(|it| it.is_absolute()), true);
            if let Some(dir) = self
                .dir
                .clone()
                .filter(|it| it.starts_with(&self.root) && !it.is_dir())
            {
                self.dir = None;
                return Err(self.flaw(&dir, "is not a folder"));
            }
        } else if name == "cat" {
            let root = self.root.clone();
            certain.try_for_each(|it| {
                if Path::new(it).starts_with(&root) {
                    self.file(it).map(drop)
                } else {
                    Ok(())
                }
            })?;
        } else if is_among(SHELLS, name) || is_among(INTERPRETERS, kind) {
            self.interpreter(name, args)?;
        }
        let is_bashs = name == "source" || name == "[" && args.is_empty();
        if is_bashs && self.shell.as_deref() == Some("/bin/sh") {
            let word = if name == "[" { "[[" } else { name };
            return Err(Flaw::Likely(format!(
                "`{word}` is bash's, and /bin/sh may be another shell"
            )));
        } else if program.text.contains('/') {
            return (self.file(&program.text)?).map_or(Ok(()), |file| self.can_run(&file));
        } else if self.shell.is_some() && is_among(BUILTINS, name) {
            return Ok(());
        }
        self.is_on_path(name)
    }

    fn interpreter(&mut self, name: &str, args: &[Word]) -> Result<(), Flaw> {
        let is_shell = is_among(SHELLS, name);
        let gives_code = |word: &Word| match &*word.text {
            flag if is_shell => {
                flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c')
            }
            flag => ["-c", "-e", "-m", "-p", "--eval"].contains(&flag),
        };
        let (before, code) = args.split_at(args.iter().position(gives_code).unwrap_or(args.len()));
        let Some(script) = script_among(before, name == "." || name == "source") else {
            if let Some(code) = code.get(1).filter(|it| is_shell && !it.is_uncertain) {
                let outer = (self.shell.replace(name.into()), self.dir.clone());
                self.follow_text(&code.text);
                (self.shell, self.dir) = outer;
            }
            return Ok(());
        };
        // Node adds the suffix that a script's name lacks.
        let suffixed =
            Some(format!("{script}.js")).filter(|it| name == "node" && Path::new(it).is_file());
        let Some(file) = self.file(suffixed.as_deref().unwrap_or(script))? else {
            return Ok(());
        };
        if is_shell && first_line(&file).ends_with('\r') {
            return Err(self.flaw(&file, "has CRLF line endings, which a shell cannot read"));
        }
        let runner = match name {
            "." => self.own_shell(),
            "source" => "bash".into(),
            _ => name.into(),
        };
        self.runs(&runner, file);
        Ok(())
    }

    fn own_shell(&self) -> String {
        let shell = self.shell.as_deref().unwrap_or("sh");
        shell.rsplit('/').next().unwrap_or_default().into()
    }

    /// The file that `text` names. `None` if that depends on the project.
    fn file(&self, text: &str) -> Result<Option<PathBuf>, Flaw> {
        // The agent fills a placeholder in before the shell sees its quotes.
        let text = &*expand(text, |name| self.value_of(name));
        if let Some(name) = self
            .roots
            .iter()
            .find(|it| text.starts_with(&format!("${it}")))
        {
            return Err(Flaw::OfThePlugin(format!(
                "${name} stays as it is; write ${{{name}}}, in double quotes"
            )));
        }
        let file = self.dir.clone().unwrap_or_default().join(text);
        if file.is_absolute() {
            let within = file.strip_prefix(&self.root).ok().zip(self.base);
            if within.is_some_and(|(path, _)| inside(path).is_none()) {
                return Err(self.flaw(&file, "is outside what an install copies"));
            }
            ensure(file.exists(), || self.flaw(&file, "does not exist"))?;
            let leaves = |base| {
                !resolved(&file).starts_with(base)
                    && !resolved(&file).starts_with(resolved(&self.root))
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
        if file.starts_with(&self.root) && file.is_file() {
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
            if file.extension().is_some_and(|it| it == "sh") {
                self.runs(&self.own_shell(), file.into());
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
                self.placeholder()
            ))),
            None if self.root.join(name).is_file() => Err(self.relative(name)),
            None if self.shell.is_none() && name.contains(' ') => Err(Flaw::OfThePlugin(format!(
                "with `args`, {name:?} is taken for one program's name"
            ))),
            None => Err(Flaw::OfThisMachine(format!("{name} is not on PATH here"))),
        }
    }

    fn about(&self, file: &Path, cause: &str) -> String {
        let shown = file.strip_prefix(&self.root).unwrap_or(file);
        format!("{} {cause}", shown.display())
    }

    fn flaw(&self, file: &Path, cause: &str) -> Flaw {
        if file.starts_with(&self.root) {
            return Flaw::OfThePlugin(self.about(file, cause));
        }
        Flaw::OfThisMachine(self.about(file, cause))
    }

    fn relative(&self, text: &str) -> Flaw {
        let root = self.placeholder();
        Flaw::OfThePlugin(format!(
            "{text} is in the plugin, but this runs in the project; put {root}/ before it"
        ))
    }
}

/// The script among an interpreter's arguments, which may also be subcommands and flags' values.
/// That `is_first` for a program that has neither.
fn script_among(args: &[Word], is_first: bool) -> Option<&str> {
    let has_suffix = |word: &Word| {
        word.text
            .rsplit_once('.')
            .is_some_and(|it| is_among(SCRIPT_SUFFIXES, it.1))
    };
    let first = args
        .first()
        .filter(|it| is_first || it.is_uncertain || it.text.contains('/'));
    let first = first.filter(|it| !it.text.starts_with('-'));
    let script = first.or_else(|| {
        args.iter()
            .find(|it| has_suffix(it) && !it.text.starts_with('-'))
    })?;
    (!script.is_uncertain && !script.text.starts_with('@')).then_some(&script.text)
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
