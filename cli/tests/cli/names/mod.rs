//! Every name that suites and stored files depend on, held to `api/names.txt`.

mod porting;
mod reports;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rehearsal_agents::{Agent, RealAgent};
use rehearsal_fakeplugin::Protocol;
use rehearsal_support::Scratch;

use crate::rehearsal;

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const HEADER: &str = "\
# The names that suites and stored files depend on. One that changes or goes needs an upgrade step.
# To rewrite it: REHEARSAL_BLESS=1 cargo nextest run --test cli names
";

type Names = BTreeSet<String>;

fn stdout(args: &[&str]) -> String {
    let output = rehearsal().args(args).output().unwrap();
    assert!(output.status.success(), "{args:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The text of a note such as `[default: valid]`.
fn note<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let rest = line.split_once(&format!("[{label}: "))?.1;
    Some(rest.split_once(']')?.0)
}

fn commands(path: &[&str], names: &mut Names) {
    let help = stdout(&[&path[1..], &["-h"]].concat());
    let command = format!("command {}", path.join(" "));
    for (heading, rows) in help.split("\n\n").filter_map(|it| it.split_once(":\n")) {
        for row in rows.lines().map(str::trim) {
            let name = row.split("  ").next().unwrap();
            match heading {
                "Commands" if name != "help" => commands(&[path, &[name]].concat(), names),
                "Arguments" | "Options" if name != "-h, --help" => {}
                _ => continue,
            }
            names.insert(format!("{command} {name}"));
            for label in ["possible values", "default", "aliases", "alias"] {
                for value in note(row, label).into_iter().flat_map(|it| it.split(", ")) {
                    let label = label
                        .trim_end_matches("es")
                        .replace("possible valu", "takes");
                    names.insert(format!("{command} {name} {label} {value}"));
                }
            }
        }
    }
}

fn listed(names: &mut Names) {
    for protocol in Protocol::ALL.iter().map(|protocol| protocol.name()) {
        let modes = stdout(&["plugin", "--list", "--protocol", protocol]);
        let modes = modes.lines().filter_map(|line| line.split(' ').next());
        names.extend(modes.map(|mode| format!("mode {protocol} {mode}")));
    }
    for line in stdout(&["check", "--list"]).lines() {
        let id_and_severity = Vec::from_iter(line.split_whitespace().take(2));
        names.insert(format!("check {}", id_and_severity.join(" ")));
    }
    names.extend(
        RealAgent::ALL
            .iter()
            .map(|it| format!("agent {}", it.name())),
    );
}

/// From the source, since no run reads them all. A name counts if it has one of our prefixes, is
/// looked up on the spot, or is a constant that is called a variable.
fn variables(path: &Path, names: &mut Names) {
    if let Ok(entries) = path.read_dir() {
        return entries.for_each(|entry| variables(&entry.unwrap().path(), names));
    }
    let source = fs::read_to_string(path).unwrap();
    let pieces = Vec::from_iter(source.split('"'));
    for pair in pieces.windows(2) {
        let is_plain = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        if pair[1].is_empty() || !pair[1].chars().all(is_plain) {
            continue;
        }
        let cues = ["var(", "var_os(", "self.variable(", "_VAR: &str ="];
        let is_cued = cues.iter().any(|cue| pair[0].trim_end().ends_with(cue));
        if is_cued
            || ["REHEARSAL_", "E2E_"]
                .iter()
                .any(|it| pair[1].starts_with(it))
        {
            names.insert(format!("variable {}", pair[1]));
        }
    }
}

/// From the choices that the errors of wrong scripts give.
fn script_keys(names: &mut Names) {
    let dir = Scratch::new("script");
    let file = dir.path().join("script.yaml");
    for (place, step) in [
        ("reply", "{bad: 1}"),
        ("reply.tool", "{tool: {bad: 1}}"),
        ("reply.write_file", "{write_file: {bad: 1}}"),
        ("reply.mcp_tool", "{mcp_tool: {bad: 1}}"),
        ("reply.usage", "{text: a, usage: {bad: 1}}"),
        ("reply.when", "{text: a, when: {bad: 1}}"),
        ("reply.when.api =", "{text: a, when: {api: bad}}"),
        ("reply.when.side =", "{text: a, when: {side: bad}}"),
        ("reply.stop =", "{text: a, stop: bad}"),
        ("reply.fault =", "{fault: bad}"),
        ("reply.times =", "{text: a, times: bad}"),
        ("own script", "{replies: [], bad: 1}"),
    ] {
        fs::write(&file, format!("- {step}")).unwrap();
        let mut model = rehearsal();
        model.args(["model", "--script"]).arg(&file);
        let error = model.args(["--", "true"]).output().unwrap().stderr;
        let error = String::from_utf8(error).unwrap();
        let cues = ["its keys are ", "expected one of ", "expected "];
        let choices = cues.iter().find_map(|cue| error.split_once(cue));
        let choices = choices.unwrap_or_else(|| panic!("{step}: {error}")).1;
        let choices = choices.trim().split(", found").next().unwrap();
        let choices = choices.split(", ").flat_map(|it| it.split(" or "));
        names.extend(choices.map(|key| format!("script {place} {key}")));
    }
}

/// From the schema, which a test of its own holds to the reader.
fn scenario_keys(place: &str, schema: &serde_json::Value, names: &mut Names) {
    for (key, inner) in schema.as_object().into_iter().flatten() {
        for (name, value) in inner.as_object().into_iter().flatten() {
            match &**key {
                "definitions" => scenario_keys(&format!("{name} "), value, names),
                "properties" => drop(names.insert(format!("scenario {place}{name}"))),
                _ => {}
            }
        }
        if key != "definitions" {
            scenario_keys(place, inner, names);
        }
    }
    (schema.as_array().into_iter().flatten()).for_each(|it| scenario_keys(place, it, names));
}

#[test]
fn are_those_of_the_listing() {
    let mut names = Names::new();
    commands(&["rehearsal"], &mut names);
    listed(&mut names);
    let crates = Path::new(CHECKOUT).read_dir().unwrap();
    let sources = crates.map(|entry| entry.unwrap().path().join("src"));
    (sources.filter(|dir| dir.is_dir())).for_each(|dir| variables(&dir, &mut names));
    script_keys(&mut names);
    scenario_keys(
        "",
        &stdout(&["schema", "scenario"]).parse().unwrap(),
        &mut names,
    );
    reports::keys(&mut names);

    let file = Path::new(CHECKOUT).join("api/names.txt");
    if std::env::var_os("REHEARSAL_BLESS").is_some_and(|value| value == "1") {
        let lines = names.iter().map(|name| format!("{name}\n"));
        fs::write(&file, HEADER.to_owned() + &String::from_iter(lines)).unwrap();
    }
    let stored = fs::read_to_string(&file).unwrap();
    let stored = stored.lines().filter(|line| !line.starts_with('#'));
    let stored = Names::from_iter(stored.map(Into::into));
    let gone = stored.difference(&names).map(|it| format!("- {it}\n"));
    let new = names.difference(&stored).map(|it| format!("+ {it}\n"));
    let changes = String::from_iter(gone.chain(new));
    assert!(
        changes.is_empty(),
        "api/names.txt differs:\n{changes}{HEADER}"
    );
}
