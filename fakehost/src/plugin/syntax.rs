//! Whether a plugin's scripts parse, told by their own interpreters without running them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use rehearsal_support::captured::Captured;
use rehearsal_support::executable::on_path;

use super::ignored;
use crate::base::{Finding, Outcome, Rule, Run};

/// Its `$0` is the shell, and its arguments are the files.
const EACH_SHELL_SCRIPT: &str =
    r#"for file; do "$0" -n "$file" 2>&1 || printf ' '; printf '\0'; done"#;
/// A subshell that runs nothing after `set -n` is far quicker than a new bash, which then only has to
/// word a fault. A script may turn on `extglob` for its later lines.
const EACH_BASH_SCRIPT: &str = r#"shopt -s extglob
for file; do
    (eval $'set -n || exit\n'"$(<"$file")") 2>/dev/null || bash -O extglob -n "$file" 2>&1 || printf ' '
    printf '\0'
done"#;

/// The scripts that are still to be parsed. Each interpreter starts once, however many there are.
#[derive(Default)]
pub(super) struct Parsing {
    by_parser: BTreeMap<&'static str, BTreeMap<PathBuf, Vec<Asker>>>,
    /// Every file that a plugin needs to run, in whatever language.
    needed: BTreeMap<PathBuf, Vec<Asker>>,
}

/// The check that a script's fault counts against.
#[derive(Clone)]
pub(super) struct Asker {
    pub(super) run: Run,
    pub(super) rule: &'static Rule,
    /// Whether the interpreter here is the one that would run it.
    pub(super) is_sure: bool,
}

impl Parsing {
    /// `runner` is the name of the program that runs `file`, or `module` for an agent itself.
    pub(super) fn add(&mut self, runner: &str, file: PathBuf, mut asker: Asker) {
        let suffix = file.extension().unwrap_or_default().to_string_lossy();
        let is_javascript =
            ["js", "mjs", "cjs", "ts", "mts", "cts", "jsx", "tsx"].contains(&&*suffix);
        let runner = runner.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let parser = match runner {
            "python" => "python3",
            "uv" if suffix == "py" || suffix.is_empty() => "python3",
            "node" => "node",
            "module" | "bun" | "deno" | "tsx" | "npx" if is_javascript => "node",
            _ => match ["sh", "bash", "dash", "zsh"]
                .into_iter()
                .find(|it| *it == runner)
            {
                Some(shell) => shell,
                None => return,
            },
        };
        // It may bring a newer Python than this machine's.
        asker.is_sure &= runner != "uv";
        self.by_parser
            .entry(parser)
            .or_default()
            .entry(file)
            .or_default()
            .push(asker);
    }

    /// Says that an install has to copy this file.
    pub(super) fn needs(&mut self, file: PathBuf, asker: Asker) {
        self.needed.entry(file).or_default().push(asker);
    }

    pub(super) async fn finish(self, whole: &Run, base: &Path) {
        let finding = |file: &Path, line, outcome, text| {
            let shown = file.strip_prefix(base).unwrap_or(file);
            Finding::at(&shown.to_string_lossy(), line, outcome, text)
        };
        let jobs = self.by_parser.iter();
        let jobs = jobs.map(|(parser, files)| (parser, files, start(whole, parser, files.keys())));
        let jobs = Vec::from_iter(jobs);
        for file in ignored::among(whole, base, &Vec::from_iter(self.needed.keys())).await {
            let text = "it is ignored by git, so an install from the repository lacks it";
            for Asker { run, rule, .. } in self.needed.get(&file).into_iter().flatten() {
                run.found(rule, finding(&file, 1, Outcome::Warn, text.into()));
            }
        }
        for (parser, files, started) in jobs {
            let (records, otherwise) = match started {
                Ok(running) => (
                    records(parser, running).await,
                    format!("?{parser} ended early"),
                ),
                Err(why) => (Vec::new(), format!("?{why}")),
            };
            let records = records.iter().chain(std::iter::repeat(&otherwise));
            for ((file, askers), said) in files.iter().zip(records).filter(|it| !it.1.is_empty()) {
                let (line, cause) = located(said, file);
                for Asker { run, rule, is_sure } in askers {
                    let fault = format!("it does not load in {parser}: {cause}");
                    let (outcome, text) = match said.strip_prefix('?') {
                        Some(why) => (Outcome::Skip, format!("it was not parsed: {why}")),
                        None if *is_sure => (Outcome::Fail, fault),
                        None => (Outcome::Warn, fault),
                    };
                    run.found(rule, finding(file, line, outcome, text));
                }
            }
        }
    }
}

fn start<'f>(
    run: &Run,
    parser: &str,
    files: impl Iterator<Item = &'f PathBuf>,
) -> Result<Captured, String> {
    let mut command = Command::new(parser);
    match parser {
        "python3" => command.args(["-I", "-S", "-c", include_str!("parse.py")]),
        "node" => command.args([
            "--experimental-vm-modules",
            "--no-warnings",
            "--input-type=module",
            "-e",
            include_str!("parse.js"),
        ]),
        "bash" => command.args(["-c", EACH_BASH_SCRIPT, parser]),
        _ => command.args(["-c", EACH_SHELL_SCRIPT, parser]),
    };
    // Neither is to run any code but ours.
    command.env_remove("BASH_ENV").env_remove("NODE_OPTIONS");
    let program = run.program(command.args(files), |_| true);
    let path = program
        .env
        .get(std::ffi::OsStr::new("PATH"))
        .cloned()
        .unwrap_or_default();
    if on_path(parser.as_ref(), &path, "/".as_ref())
        .next()
        .is_none()
    {
        return Err(format!("{parser} is not on PATH here"));
    }
    Captured::start(&program, "").map_err(|it| it.to_string())
}

/// What `parser` says of each file: nothing, its fault, or `?` and why it cannot tell.
async fn records(parser: &str, running: Captured) -> Vec<String> {
    running.child.ended().await;
    let [stdout, _] = running.printed();
    let records = stdout
        .split_inclusive('\0')
        .filter_map(|it| it.strip_suffix('\0'));
    // A shell may warn of a script that it can parse. The space marks one that it cannot.
    let is_shell = !["python3", "node"].contains(&parser);
    let is_sound = |record: &str| is_shell && !record.ends_with(' ');
    let records = records.map(|it| if is_sound(it) { "" } else { it });
    records.map(Into::into).collect()
}

/// The line and the cause in `FILE: line 2: …`, or in `FILE: 2: …`.
fn located<'s>(said: &'s str, file: &Path) -> (usize, &'s str) {
    let first = said.lines().next().unwrap_or_default();
    let rest = first
        .strip_prefix(&*file.to_string_lossy())
        .unwrap_or(first);
    let rest = rest.trim_start_matches([':', ' ']);
    let numbered = rest.trim_start_matches("line ").split_once(':');
    let numbered = numbered.and_then(|(line, cause)| Some((line.parse().ok()?, cause.trim())));
    numbered.unwrap_or((1, rest))
}
