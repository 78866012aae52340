//! What comes of each answer. Every agent gets the answers of all, since authors mix them up.

use std::path::Path;

use rehearsal::Scratch;
use rehearsal::agents::Turn;
use rehearsal::fakehost::hooks::{Decision, Event as Firing, Host, Verdict};
use rehearsal::fakemodel::Reply;
use rehearsal::staging::agents::{Event, Layout};
use serde_json::{Value, json};

use super::{Dialect, Disagreements, Hooks, alone, dialects, in_session, prints, specific};
use crate::pinned;

dialects!(each_answer_has_the_same_effect);

/// What two hooks before a tool answer, and two after it. In each, `WORD` becomes a word of its own.
type Row = [String; 4];

/// Runs the answer that the command's number and this hook's name lead to.
const DISPATCH: &str = r#"input=$(cat); n=${input#*case-}; file=$0.${n%%[!0-9]*}
[ ! -f "$file" ] || . "$file""#;

fn by_status() -> Vec<String> {
    let answers = [
        "echo WORD",
        "echo WORD >&2; exit 1",
        "echo WORD >&2; exit 2",
        "echo WORD; exit 2",
        "exit 2",
        "echo WORD >&2; exit 127",
    ];
    answers.map(Into::into).to_vec()
}

fn refusals() -> Vec<String> {
    let answers = [
        // Copilot merges answers that come together, so last it would take another's reason.
        json!({"decision": "block"}),
        json!({"decision": "block", "reason": "WORD"}),
        json!({"decision": "deny", "reason": "WORD"}),
    ];
    answers.map(prints).to_vec()
}

fn contexts(event: &str) -> Vec<String> {
    let inner = prints(specific(event, json!({"additionalContext": "WORD"})));
    vec![
        format!("{inner}; exit 1"),
        inner,
        prints(json!({"additionalContext": "WORD"})),
        prints(json!({"systemMessage": "WORD"})),
    ]
}

/// One answer that denies in each agent that overlooks the others' fields.
fn permission(event: &str, decision: &str) -> [Value; 2] {
    let fields = json!({"permissionDecision": decision, "permissionDecisionReason": "WORD"});
    let mut all = specific(event, fields.clone());
    let top = all.as_object_mut().unwrap();
    top.extend(fields.as_object().unwrap().clone());
    [specific(event, fields), all]
}

fn before_tool(event: &str) -> Vec<String> {
    let [deny, everywhere] = permission(event, "deny");
    let with = |pointer: &str, key: &str, value: Value| {
        let mut answer = deny.clone();
        answer.pointer_mut(pointer).unwrap()[key] = value;
        prints(answer)
    };
    let (new, inner) = (json!({"command": "touch new-N"}), "/hookSpecificOutput");
    let of_event = |fields| prints(specific(event, fields));
    let mut all = [by_status(), refusals(), contexts(event)].concat();
    for denial in [&deny, &json!({"decision": "block", "reason": "WORD"})] {
        let denial = prints(denial.clone());
        all.extend([
            format!("{denial}; exit 1"),
            format!("{denial} >&2"),
            format!("echo checking; {denial}"),
            format!(r"printf '\357\273\277'; {denial}"),
        ]);
    }
    all.extend([
        "kill -9 $$".into(),
        "echo '{no}'".into(),
        prints(deny.clone()),
        prints(everywhere.clone()),
        format!("{}; exit 2", prints(everywhere.clone())),
        format!(
            r#"echo '{{"type":"progress","message":"a"}}'; {}"#,
            prints(everywhere)
        ),
        r#"echo '{"async":true}'; echo no >&2; exit 2"#.into(),
        with("", "reason", Value::Null),
        with("", "systemMessage", 3.into()),
        with("", "suppressOutput", true.into()),
        with(inner, "rule", "r7".into()),
        with(inner, "hookEventName", "Stop".into()),
        with(inner, "permissionDecision", "block".into()),
        with(inner, "additionalContext", "more".into()),
        of_event(json!({"permissionDecision": "deny"})),
        of_event(json!({"permissionDecision": "ask"})),
        of_event(json!({"permissionDecision": "allow"})) + "; echo WORD >&2; exit 2",
        of_event(json!({"updatedInput": new})),
        of_event(json!({"permissionDecision": "allow", "updatedInput": new})),
        of_event(json!({"permissionDecision": "allow", "updatedInput": {"cmd": "true"}})),
        of_event(json!({"tool_input": new})),
        of_event(json!({"tool_input": {"cmd": "true"}})),
        prints(json!({"modifiedArgs": new})),
        prints(json!({"modifiedArgs": {"cmd": "true"}})),
    ]);
    all
}

fn after_tool(event: &str) -> Vec<String> {
    let output = json!({"stdout": "WORD", "stderr": "", "interrupted": false});
    let padded = |n| format!("{0}WORD {0}", "a ".repeat(n));
    let mut all = [by_status(), refusals(), contexts(event)].concat();
    let answers = [
        specific(event, json!({"updatedToolOutput": output})),
        specific(event, json!({"updatedToolOutput": "WORD"})),
        specific(event, json!({"updatedMCPToolOutput": "WORD"})),
        specific(event, json!({"additionalContext": padded(2400)})),
        specific(event, json!({"additionalContext": padded(2600)})),
        json!({"additionalContext": padded(5000)}),
        json!({"additionalContext": padded(5200)}),
        json!({"modifiedResult": {"resultType": "success", "textResultForLlm": "WORD"}}),
    ];
    all.extend(answers.map(prints));
    all
}

fn rows(dialect: Dialect) -> Vec<Row> {
    let [before, after] = [Event::BeforeTool, Event::AfterTool].map(|it| dialect.event(it));
    let none = String::new;
    let (befores, afters) = (before_tool(before), after_tool(after));
    let befores = befores.into_iter().map(|it| [it, none(), none(), none()]);
    let afters = afters.into_iter().map(|it| [none(), none(), it, none()]);
    let mut rows = Vec::from_iter(befores.chain(afters));
    let [allows, denies] = ["allow", "deny"].map(|it| permission(before, it).map(prints));
    for (allow, deny) in allows.into_iter().zip(denies) {
        rows.push([allow.clone(), deny.clone(), none(), none()]);
        rows.push([deny, allow, none(), none()]);
    }
    for context in &contexts(after)[1..3] {
        rows.push([none(), none(), context.clone(), context.clone()]);
    }
    rows
}

fn command(n: usize) -> String {
    format!("touch case-{n}; printf out%s. {n}")
}

fn word(name: impl std::fmt::Display) -> String {
    format!("word-{name}-")
}

/// Whether the model gets this word.
fn tells(verdict: &Verdict, word: &str) -> bool {
    let reason = (verdict.decision == Decision::Block).then_some(&verdict.reason);
    format!(
        "{reason:?}{:?}{:?}",
        verdict.context, verdict.updated_output
    )
    .contains(word)
}

#[derive(Debug, PartialEq)]
struct Effects {
    /// Whether the model's command ran, and whether the hook's did.
    ran: [bool; 2],
    is_heard: [bool; 4],
    has_its_result: bool,
}

fn predicted(dialect: Dialect, host: &Host, n: usize) -> Effects {
    let fire = |event| {
        let firing = Firing::new(dialect.event(event)).shell(command(n));
        host.fire(firing).block().verdict
    };
    let before = fire(Event::BeforeTool);
    let runs = before.decision < Decision::Ask;
    let input = before.updated_input.clone().unwrap_or_default();
    let is_changed = input["command"].as_str().is_some_and(|it| it != command(n));
    let after = (runs && !is_changed).then(|| fire(Event::AfterTool));
    let is_heard = |slot| {
        let word = word(format_args!("{n}.{slot}"));
        tells(&before, &word) || after.as_ref().is_some_and(|it| tells(it, &word))
    };
    Effects {
        ran: [after.is_some(), runs && is_changed],
        is_heard: [0, 1, 2, 3].map(is_heard),
        has_its_result: after
            .is_some_and(|it| it.decision != Decision::Block && it.updated_output.is_none()),
    }
}

fn observed(turn: &Turn, dir: &Path, n: usize) -> Effects {
    Effects {
        ran: ["case", "new"].map(|name| dir.join(format!("{name}-{n}")).exists()),
        is_heard: [0, 1, 2, 3].map(|slot| turn.model_saw(&word(format_args!("{n}.{slot}")))),
        has_its_result: turn.model_saw(&format!("out{n}.")),
    }
}

/// What the runner makes of one hook with this code.
fn verdict_of(dialect: Dialect, event: Event, code: &str) -> Verdict {
    let mut hooks = Hooks::new(dialect);
    hooks.script(event, "hook", code);
    let plugin = hooks.stage();
    alone(&plugin).fire(dialect.event(event)).block().verdict
}

fn each_answer_has_the_same_effect(dialect: Dialect) {
    let (mut hooks, rows) = (Hooks::new(dialect), rows(dialect));
    for slot in 0..4 {
        let event = [Event::BeforeTool, Event::AfterTool][slot / 2];
        hooks.script(event, &format!("slot{slot}"), DISPATCH);
        for (n, row) in rows.iter().enumerate().filter(|it| !it.1[slot].is_empty()) {
            let code = row[slot].replace("WORD", &word(format_args!("{n}.{slot}")));
            let code = code.replace("new-N", &format!("new-{n}"));
            hooks.file(&format!("slot{slot}.{n}"), code);
        }
    }

    // All the answers that let a prompt through come at once.
    let mut others = Vec::new();
    for event in [Event::SessionStart, Event::Prompt] {
        let odd = ["echo '[WORD] a'".into(), prints(json!({"a": "WORD"}))];
        let answers = [
            by_status(),
            refusals(),
            contexts(dialect.event(event)),
            odd.to_vec(),
        ];
        for code in answers.concat().iter().filter(|_| dialect.fires(event)) {
            let (name, word) = (format!("other{}", others.len()), word(others.len()));
            let code = code.replace("WORD", &word);
            if verdict_of(dialect, event, &code).decision == Decision::Proceed {
                hooks.script(event, &name, &code);
                others.push((event, code, word));
            }
        }
    }

    // Each answer that prolongs the turn has a round of its own, and all others share the last.
    let scratch = Scratch::new("round");
    let round_file = scratch.path().join("round");
    let mut stops = Vec::new();
    for (n, code) in [by_status(), refusals()].concat().iter().enumerate() {
        let word = word(format_args!("stop{n}"));
        let code = code.replace("WORD", &word);
        stops.push((verdict_of(dialect, Event::Stop, &code), code, word));
    }
    let blocks = |verdict: &Verdict| verdict.decision == Decision::Block;
    stops.sort_by_key(|it| !blocks(&it.0));
    // Kimi Code asks its hooks only until one has prolonged the turn.
    let has_one_round = dialect.layout == Layout::Kimi;
    if has_one_round {
        stops.dedup_by(|one, other| blocks(&one.0) && blocks(&other.0));
    }
    let last_round = stops.iter().filter(|it| blocks(&it.0)).count();
    for (n, (_, code, _)) in stops.iter().enumerate() {
        let (file, round) = (
            round_file.display(),
            if has_one_round { 0 } else { n.min(last_round) },
        );
        let code = format!("[ $(cat {file}) = {round} ] || exit 0\n{code}");
        hooks.script(Event::Stop, &format!("stop{n}"), code);
    }

    let (plugin, model) = (hooks.stage(), pinned::model());
    let calls = (0..rows.len()).map(|n| Reply::shell(command(n)));
    model.add(calls.reduce(Reply::and));
    model.add((0..last_round + 2).map(|round| {
        let file = round_file.clone();
        Reply::from_fn(move |_| {
            std::fs::write(&file, round.to_string()).unwrap();
            Reply::text("Done.")
        })
    }));
    let session = in_session(dialect, &plugin, &model);
    let turn = session.prompt("Do it").within(2 * pinned::PATIENCE).block();

    let (host, mut wrong) = (alone(&plugin), Disagreements::default());
    let mut outcomes = Vec::new();
    for (n, row) in rows.iter().enumerate() {
        let real = observed(&turn, session.dir(), n);
        outcomes.push(real.ran);
        let row = row.each_ref().map(|it| it.replace("a a ", ""));
        wrong.compare((n, row), real, predicted(dialect, &host, n));
    }
    for moment in [Event::SessionStart, Event::Prompt] {
        let verdict = host.fire(dialect.event(moment)).block().verdict;
        for (event, code, word) in others.iter().filter(|it| it.0 == moment) {
            wrong.compare((event, code), turn.model_saw(word), tells(&verdict, word));
        }
    }
    for (verdict, code, word) in &stops {
        wrong.compare(
            (Event::Stop, code),
            turn.model_saw(word),
            tells(verdict, word),
        );
    }
    wrong.compare("requests", turn.requests.len(), last_round + 2);
    wrong.assert_none();
    for outcome in [[true, false], [false, true], [false, false]] {
        let keeps_inputs = [Layout::Goose, Layout::Kimi, Layout::Qwen].contains(&dialect.layout);
        assert_eq!(
            outcomes.contains(&outcome),
            !(keeps_inputs && outcome[1]),
            "{outcome:?}"
        );
    }
    a_lost_denial_is_a_failed_hook(&turn, &rows, &outcomes);
}

/// Each lone guard that refused in some agent's way, while its tool ran, has to have been flagged.
fn a_lost_denial_is_a_failed_hook(turn: &Turn, rows: &[Row], outcomes: &[[bool; 2]]) {
    for (n, [guard, second, ..]) in rows.iter().enumerate() {
        let marks = [r#""deny""#, r#""block""#, "exit 2"];
        // Only a log goes to stderr.
        let refuses = marks.iter().any(|it| guard.contains(it)) && !guard.ends_with(">&2");
        if refuses && second.is_empty() && outcomes[n][0] {
            let is_its = |input: &Value| input.to_string().contains(&format!("case-{n};"));
            let failed = turn.failed_hooks();
            assert!(failed.iter().any(|it| is_its(&it.input)), "{guard}");
        }
    }
}
