//! Which of Claude Code's hooks an `if` lets run. A guard blocks every call, so no command runs.

use std::collections::BTreeSet;

use rehearsal::agents;
use rehearsal::fakehost::hooks::{Event as Firing, Host};
use rehearsal::fakemodel::Reply;
use rehearsal::fakeplugin::FakePlugin;
use rehearsal::staging::agents::{Event, Layout};
use serde_json::{Value, json};

use super::{Dialect, Disagreements, Hooks, in_session};
use crate::pinned;

/// A shell line each, with `⏎` for a new line inside one.
const LINES: &str = include_str!("lines.txt");

/// The first two run only where it cannot tell.
const OF_COMMANDS: &str = "zzz *,zzz,git *,git push,git push:*,* push";

const OF_PATHS: &str = "*,*.txt,*.TS,a[0-9].txt,a?.txt,*.{ts;txt},sub,sub/,sub/*,sub/**,/sub/*,\
    ./out.txt,/out.txt,out.txt,out.txt/,*/out.txt,**/sub/**,sub/**/out.txt,./**,../*,!*.txt,.env,\
    ~/x/**,//**/sub/*";
const PATHS: &str = "out.txt sub/out.txt a/sub/out.txt sub/deep/a2.txt a.ts .env ../up.txt ~/x/a";

const OTHERS: &str = ",Write,Write(),write,Wri*,*,Write|Read,Edit,Edit(*.txt),Read(*.txt),Task,\
    Agent,Agent(general-purpose),Skill,Skill(lone:plan),mcp__plugin_lone_notes,\
    mcp__plugin_lone_notes__*,mcp__plugin_lone_notes__echo,mcp__plugin_lone_notes__echo(a)";

fn calls() -> Vec<(&'static str, Value)> {
    let runs = |line: &str| ("Bash", json!({"command": line.replace('⏎', "\n")}));
    let writes = |path| ("Write", json!({"file_path": path, "content": ""}));
    let task = json!({"subagent_type": "general-purpose", "prompt": "a", "description": "a"});
    let others = [
        ("Read", json!({"file_path": "out.txt"})),
        ("Agent", task),
        ("Skill", json!({"skill": "lone:plan"})),
        ("mcp__plugin_lone_notes__echo", json!({})),
    ];
    let calls = LINES.lines().map(runs).chain(PATHS.split(' ').map(writes));
    calls.chain(others).collect()
}

#[test]
fn an_if_chooses_the_same_hooks() {
    let dialect = Dialect::new(agents::claude(), Layout::Claude);
    let (mut hooks, server) = (
        Hooks::new(dialect),
        FakePlugin::mcp().tool("echo", Ok).start(),
    );
    hooks.plugin = (hooks.plugin.mcp("notes", &server)).skill("plan", "Plans", "Plan first.");
    let of = |tool, patterns: &'static str| {
        let rule = move |it: &str| format!("{tool}({})", it.replace(';', ","));
        patterns.split(',').map(rule)
    };
    let rules = of("Bash", OF_COMMANDS).chain(of("Write", OF_PATHS));
    let rules = Vec::from_iter(rules.chain(OTHERS.split(',').map(Into::into)));
    for (n, rule) in rules.iter().enumerate() {
        // It spares each line a run of the hook whose `if` is empty.
        let group = json!({"matcher": if rule.is_empty() { "Read" } else { "*" }});
        let hook = json!({"command": format!(": rule-{n}"), "if": rule});
        hooks.add(Event::BeforeTool, group, hook);
    }
    hooks.add(Event::BeforeTool, json!({}), json!({"command": "exit 2"}));

    let (plugin, model, calls) = (hooks.stage(), pinned::model(), calls());
    let replies = calls.iter().map(|it| Reply::tool(it.0, it.1.clone()));
    model.add([replies.reduce(Reply::and).unwrap(), Reply::text("Done.")]);
    let session = in_session(dialect, &plugin, &model);
    let turn = session.prompt("Do it").within(2 * pinned::PATIENCE).block();

    let builder = Host::builder().dir(session.dir());
    let host = builder.env("HOME", session.home()).load(&plugin);
    let (host, mut wrong) = (host.block().unwrap(), Disagreements::default());
    let rule_of = |command: &String| {
        let number: usize = command.rsplit_once("rule-")?.1.parse().ok()?;
        Some(&rules[number])
    };
    let guards = turn.hooks.iter().filter(|it| it.exit_code == Some(2));
    assert_eq!(guards.clone().count(), calls.len());
    for call in guards.map(|it| &it.input) {
        let is_for_it = |input: &Value| input["tool_use_id"] == call["tool_use_id"];
        let real = turn.hooks.iter().filter(|it| is_for_it(&it.input));
        let real = BTreeSet::from_iter(real.filter_map(|it| rule_of(&it.command)));
        let (tool, input) = (call["tool_name"].as_str().unwrap(), &call["tool_input"]);
        let firing = Firing::new("PreToolUse").tool(tool, input.clone());
        let fired = host.fire(firing).block();
        let alone = fired.hooks.iter().filter_map(|it| rule_of(&it.command));
        wrong.compare((tool, input.to_string()), real, alone.collect());
    }
    wrong.assert_none();
}
