//! Whatever message an official client rejects, the host or the check flags.
//!
//! A case is a revision, the requests that a client makes, and the script of its server. A script
//! has the lines that answer each method, in which `"$id"` and `"$token"` stand for the request's id
//! and progress token. Those under `again` answer a request that brings input.

mod changes;
#[path = "../shared/installed.rs"]
mod installed;
mod seeds;

use std::fs::{self, File};
use std::process::Command;

use changes::Change;
use rehearsal::Scratch;
use rehearsal::fakehost::mcp::Host;
use rehearsal::fakehost::{Checker, Outcome};
use seeds::{MODERN, Seed};
use serde_json::{Value, json};

/// A host marks only so many violations of one rule.
const CASES_OF_A_HOST: usize = 20;

/// Members in which every client lets some breach of the specification pass, and we do not.
const STRICTER: &str = "uri src websiteUrl io.modelcontextprotocol~1serverInfo $schema enum enumNames \
    oneOf minLength maxLength minItems maxItems resultType ttlMs cacheScope";

struct Case<'a> {
    seed: &'a Seed,
    change: Option<Change>,
    script: Value,
}

impl<'a> Case<'a> {
    fn new(seed: &'a Seed, change: Option<Change>) -> Self {
        let script = seed.script(change.as_ref().map_or(&seed.message, |it| &it.message));
        Self {
            seed,
            change,
            script,
        }
    }

    fn name(&self) -> String {
        let about = self.seed.message["method"]
            .as_str()
            .unwrap_or(self.seed.method);
        match &self.change {
            Some(Change {
                at, to: Some(to), ..
            }) => format!("{about} with {at} = {to}"),
            Some(Change { at, .. }) => format!("{about} without {at}"),
            None => format!("{about} as it is"),
        }
    }

    fn server(&self) -> Command {
        let mut server = Command::new(env!("CARGO_BIN_EXE_replay-server"));
        server.arg(self.script.to_string());
        server
    }
}

/// Why the client rejects each case, if it does.
fn verdicts(mut client: Command, cases: &[Case<'_>]) -> Vec<Option<String>> {
    let line = |it: &Case<'_>| {
        let case =
            json!({"version": it.seed.version, "steps": it.seed.steps(), "script": it.script});
        format!("{case}\n")
    };
    let scratch = Scratch::new("cases");
    let file = scratch.path().join("cases");
    fs::write(&file, String::from_iter(cases.iter().map(line))).unwrap();
    let output = client.stdin(File::open(file).unwrap()).output().unwrap();
    let lines = str::from_utf8(&output.stdout).unwrap().lines();
    let verdicts = Vec::from_iter(lines.map(|it| serde_json::from_str(it).unwrap()));
    assert_eq!(
        verdicts.len(),
        cases.len(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    verdicts
}

fn open(case: &Case<'_>) -> Result<Host, String> {
    let mut builder = Host::builder()
        .version(case.seed.version)
        .allow_violations()
        .allow_unreached();
    if case.seed.method == "tools/call" && case.seed.version == MODERN {
        for method in ["roots/list", "sampling/createMessage", "elicitation/create"] {
            builder = builder.answer(method, |_| Ok(json!({})));
        }
    }
    let capabilities = ["roots", "sampling", "elicitation"].iter();
    let builder = capabilities.fold(builder, |it, name| it.capability(*name, json!({})));
    builder
        .spawn(case.server())
        .block()
        .map_err(|it| it.message)
}

/// The host's first complaint about each of these cases of one seed.
fn flags(cases: &[Case<'_>]) -> Vec<Option<String>> {
    let host = match open(&cases[0]) {
        Ok(host) => host,
        Err(why) => return vec![Some(why)],
    };
    let mut seen = 0;
    let flag = |case: &Case<'_>| {
        host.notify("replay/load", json!({"script": case.script}));
        for (method, params) in case.seed.steps() {
            // A call that fails for the server's fault leaves a violation too.
            match method {
                "tools/list" => drop(host.tools().block()),
                "tools/call" => drop(host.begin_tool("t", json!({})).finish().block()),
                _ => drop(host.request(method, params).block()),
            }
        }
        let violations = host.violations();
        let first = violations.get(std::mem::replace(&mut seen, violations.len()));
        first.map(|it| format!("{}: {}", it.id, it.detail))
    };
    cases.iter().map(flag).collect()
}

/// The check judges tools' schemas as schemas, which the host does not.
fn has_a_bad_schema(case: &Case<'_>) -> bool {
    let is_in_one = case
        .change
        .as_ref()
        .is_some_and(|it| it.at.contains("putSchema"));
    is_in_one && {
        let report = Checker::new().mcp(case.server()).block();
        report.get("mcp.tool_schemas").unwrap().outcome == Outcome::Fail
    }
}

fn compare(version: &'static str, clients: Vec<(&str, Command)>) {
    let (seeds, mut cases, mut ours) = (seeds::all(version), Vec::new(), Vec::new());
    for seed in &seeds {
        let changes = changes::all(&seed.message).into_iter().map(Some);
        let of_it = Vec::from_iter(
            [None]
                .into_iter()
                .chain(changes)
                .map(|it| Case::new(seed, it)),
        );
        let together = if seed.is_the_opening() {
            1
        } else {
            CASES_OF_A_HOST
        };
        ours.extend(of_it.chunks(together).flat_map(flags));
        cases.extend(of_it);
    }
    let theirs = Vec::from_iter(
        clients
            .into_iter()
            .map(|(name, it)| (name, verdicts(it, &cases))),
    );
    let (mut faults, mut rejected, mut accepted) = (Vec::new(), 0, 0);
    for (index, (case, flag)) in cases.iter().zip(ours).enumerate() {
        let mut complaints =
            (theirs.iter()).filter_map(|(name, all)| Some((name, all[index].as_ref()?)));
        let (name, complaint) = (case.name(), complaints.next());
        rejected += usize::from(complaint.is_some());
        accepted += usize::from(complaint.is_none() && flag.is_none());
        faults.extend(match (&case.change, complaint, flag) {
            (None, Some((client, why)), _) => Some(format!("{client} rejects {name}: {why}")),
            (Some(_), Some((client, why)), None) if !has_a_bad_schema(case) => {
                Some(format!("we pass {name}, and {client} says: {why}"))
            }
            // Clients read null as absent here and there, and no revision has it.
            (
                Some(Change {
                    to: Some(Value::Null),
                    ..
                }),
                None,
                Some(_),
            ) => None,
            (Some(Change { at, .. }), None, Some(_))
                if at
                    .split('/')
                    .any(|key| STRICTER.split_whitespace().any(|it| it == key)) =>
            {
                None
            }
            (_, None, Some(why)) => Some(format!("only we flag {name}: {why}")),
            _ => None,
        });
    }
    println!(
        "{} cases: {rejected} rejected by a client, {accepted} accepted by all",
        cases.len()
    );
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(rejected > cases.len() / 2 && accepted > cases.len() / 5);
}

fn npm(generation: &str) -> Command {
    let mut command = installed::node("judge.js");
    command.arg(generation);
    command
}

#[test]
fn generated_changes_in_the_legacy_era() {
    let clients = vec![
        ("npm's sdk", npm("v1")),
        ("npm's client", npm("v2")),
        ("PyPI's mcp", installed::python("judge.py")),
    ];
    compare("2025-11-25", clients);
}

#[test]
fn generated_changes_in_the_modern_era() {
    let clients = vec![
        ("npm's client", npm("v2")),
        ("PyPI's mcp", installed::python("judge.py")),
    ];
    compare(MODERN, clients);
}
