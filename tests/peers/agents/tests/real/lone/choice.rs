//! Which hooks run, and what they find on stdin and around them.

use std::collections::BTreeSet;
use std::sync::Arc;

use rehearsal::eventually;
use rehearsal::fakehost::hooks::{Decision, Event as Firing};
use rehearsal::fakemodel::{Reply, When};
use rehearsal::staging::agents::{Event, Layout};
use rehearsal_vendors::rules;
use serde_json::{Value, json};

use super::{Dialect, Disagreements, Hooks, alone, dialects, in_session};
use crate::pinned;

dialects!(the_same_hooks_run_in_the_same_surroundings);

const EVENTS: [Event; 6] = [
    Event::SessionStart,
    Event::Prompt,
    Event::BeforeTool,
    Event::AfterTool,
    Event::Stop,
    Event::SessionEnd,
];

/// Tells what each of its arguments and of any agent's variables stands for.
const SURROUNDINGS: &str = r#"exec >&2
tell() {
    if [ -f "$2/surroundings" ]; then echo "$1=plugin"
    elif [ -d "$2/.git" ]; then echo "$1=project"
    elif [ -n "$2" ]; then echo "$1=set"
    fi
}
tell shell "$1"; tell quoted "$2"; tell dir "$(pwd)"; echo "lines=$(wc -l)"
for name in PLUGIN_ROOT PLUGIN_DATA CLAUDE_PLUGIN_ROOT CLAUDE_PLUGIN_DATA CLAUDE_PROJECT_DIR \
    CLAUDE_ENV_FILE CLAUDECODE CODEX_HOME COPILOT_CLI COPILOT_PLUGIN_ROOT COPILOT_PLUGIN_DATA \
    COPILOT_PROJECT_DIR DROID_PLUGIN_ROOT DROID_PROJECT_DIR FACTORY_PROJECT_DIR GEMINI_CWD \
    GEMINI_PROJECT_DIR GEMINI_PLANS_DIR GEMINI_SESSION_ID KIMI_CODE_HOME KIMI_PLUGIN_ROOT \
  QWEN_PROJECT_DIR extensionPath session_id tool_name
do tell $name "$(printenv $name)"; done"#;

fn matchers(names: &[&str]) -> BTreeSet<String> {
    let forms = |name: &&str| {
        let (lower, inside) = (name.to_lowercase(), &name[1..name.len() - 1]);
        [
            name.to_string(),
            name.to_uppercase(),
            inside.into(),
            format!("{inside}."),
            format!(" {name} "),
            format!("^{name}$"),
            format!("other|{name}"),
            format!("other, {name}"),
            format!("(?i){lower}"),
        ]
    };
    let odd = ["*", "**", ".*", "(", "^(?!other)"].map(Into::into);
    names.iter().flat_map(forms).chain(odd).collect()
}

/// The keys of a payload, with the kind of each value. How a result is shown is left out.
fn shape(value: &Value) -> Value {
    let of_member = |(key, value): (&String, _)| match &**key {
        // Codex has it for a call that a program makes.
        "parent_tool_use_id" => None,
        "returnDisplay" => Some((key.clone(), Value::Null)),
        _ => Some((key.clone(), shape(value))),
    };
    match value {
        Value::Object(members) => members.iter().filter_map(of_member).collect(),
        Value::Array(_) => "list".into(),
        Value::String(_) => "text".into(),
        Value::Number(_) => "number".into(),
        other => other.is_boolean().into(),
    }
}

fn call(payload: &Value) -> [&Value; 2] {
    let either = |keys: [&str; 2]| payload.get(keys[0]).unwrap_or(&payload[keys[1]]);
    [["tool_name", "toolName"], ["tool_input", "toolArgs"]].map(either)
}

fn matcher_of(command: &str) -> Option<usize> {
    let (_, number) = command.rsplit_once("matcher-")?;
    number.trim_end_matches('\'').parse().ok()
}

fn the_same_hooks_run_in_the_same_surroundings(dialect: Dialect) {
    let own = rules(dialect.layout).hooks.unwrap();
    let (shell, writer) = (own.shell("").0, own.write_file("", "").0);
    let (mut hooks, mut declared) = (Hooks::new(dialect), Vec::new());
    hooks.file("surroundings", SURROUNDINGS);
    let root = dialect.root();
    for event in EVENTS {
        let command = format!(r#"sh "{root}/surroundings" "$BASH_VERSION" '{root}'"#);
        hooks.add(event, json!({}), json!({"command": command}));
        let matchers = match event {
            Event::BeforeTool => matchers(&[shell, writer, "Bash", "Write"]),
            Event::SessionStart => matchers(&["startup"]),
            _ => ["unheard".into()].into(),
        };
        for matcher in matchers {
            let hook = json!({"command": format!(": matcher-{}", declared.len())});
            // One is there twice, to see whether it runs twice.
            for _ in 0..=usize::from(matcher == ".*") {
                hooks.add(event, json!({"matcher": matcher}), hook.clone());
            }
            declared.push(matcher);
        }
    }
    // Only the first outlasts its timeout in seconds, and both do in milliseconds.
    for (sleep, timeout) in [(10, 1), (1, 50)] {
        let hook = json!({"command": format!("exec sleep {sleep}"), "timeout": timeout});
        hooks.add(Event::BeforeTool, json!({}), hook);
    }
    let (plugin, model) = (hooks.stage(), pinned::model());
    model.add([
        Reply::shell("echo hello"),
        Reply::write_file("out.txt", "hello\n"),
        Reply::text("Done."),
    ]);
    let session = Arc::new(in_session(dialect, &plugin, &model));
    let (after, watched) = (dialect.event(Event::AfterTool), session.clone());
    let is_async = rules(dialect.layout).async_events.contains(&after);
    let hold = is_async.then(|| model.hold(When::says("out.txt")));
    let turn = session.prompt("Do it").within(pinned::PATIENCE);
    // An agent that does not wait for these hooks must not exit before they have run.
    if let Some(hold) = hold {
        let have_run = move || {
            watched
                .hooks()
                .iter()
                .filter(|it| it.event == after)
                .count()
                == 2
        };
        eventually("the hooks after both tools", have_run)
            .within(pinned::PATIENCE)
            .block();
        hold.release();
    }
    turn.block();
    let (mut runs, host) = (session.hooks(), alone(&plugin));
    // Qwen Code also runs the hooks of a prompt after each tool, with an empty one.
    runs.retain(|it| it.input["prompt"] != "");
    std::fs::create_dir(host.dir().join(".git")).unwrap();

    let (mut wrong, mut seen) = (Disagreements::default(), BTreeSet::new());
    for real in runs.iter().filter(|it| it.command.contains("surroundings")) {
        let (event, [tool, input]) = (&*real.event, call(&real.input));
        let firing = match tool.as_str() {
            None => Firing::new(event),
            Some(name) if name == shell || name == "Bash" => Firing::new(event).shell("echo hello"),
            Some(_) => Firing::new(event).write_file("out.txt", "hello\n"),
        };
        let (fired, case) = (host.fire(firing).block(), (event, tool.to_string()));
        wrong.compare(&case, tool, call(&fired.input)[0]);
        let mut payload = fired.input.clone();
        // Claude Code names its model at the start only in a terminal, as the captures show.
        if (dialect.layout, event) == (Layout::Claude, "SessionStart") {
            payload.as_object_mut().unwrap().remove("model");
        }
        wrong.compare(&case, shape(&real.input), shape(&payload));
        wrong.compare(&case, real.stderr.trim(), fired.hooks[0].stderr.trim());
        let beside = runs.iter().filter(|it| it.event == event);
        let beside = beside.filter(|it| call(&it.input) == [tool, input]);
        let woke = |command: &str, code| command.contains("exec sleep") && code == Some(0);
        wrong.compare(
            (&case, "hooks that ended in time"),
            beside
                .clone()
                .filter(|it| woke(&it.command, it.exit_code))
                .count(),
            fired
                .hooks
                .iter()
                .filter(|it| woke(&it.command, it.exit_code))
                .count(),
        );
        wrong.compare(&case, Decision::Proceed, fired.verdict.decision);
        let named = |commands: Vec<&String>| {
            let numbers = commands.into_iter().filter_map(|it| matcher_of(it));
            let mut matchers = Vec::from_iter(numbers.map(|n| &declared[n]));
            matchers.sort();
            matchers
        };
        wrong.compare(
            &case,
            named(beside.map(|it| &it.command).collect()),
            named(fired.hooks.iter().map(|it| &it.command).collect()),
        );
        seen.insert(case);
    }
    wrong.assert_none();
    // Each of the two events of a tool comes for both tools.
    let fired = EVENTS.iter().filter(|it| dialect.fires(**it)).count();
    assert_eq!(seen.len(), fired + 2, "{seen:?}");
}
