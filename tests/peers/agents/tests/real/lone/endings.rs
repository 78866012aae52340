//! The answers that end a turn, and so need a launch each. `hook_table` has Claude Code's.

use rehearsal::fakehost::hooks::{Decision, Event as Firing};
use rehearsal::fakemodel::Reply;
use rehearsal::staging::agents::{Event, Layout};

use super::{Dialect, Disagreements, Hooks, alone, dialects, in_session};
use crate::pinned;

dialects! { a_turn_ends_at_the_same_point:
    codex codex Codex,
    copilot copilot Copilot,
    droid droid Droid,
    gemini gemini Gemini,
    goose goose Goose,
    kimi kimi Kimi #[ignore = "the full table; run it with --run-ignored all"],
    qwen qwen Qwen #[ignore = "the full table; run it with --run-ignored all"],
}

fn a_turn_ends_at_the_same_point(dialect: Dialect) {
    let mut wrong = Disagreements::default();
    let block = r#"{"decision":"block","reason":"no"}"#;
    let mut cases = vec![
        (Event::Prompt, vec![block]),
        (Event::BeforeTool, vec![r#"{"continue":false}"#]),
    ];
    if dialect.layout == Layout::Copilot {
        cases.push((Event::Prompt, vec![block, r#"{"decision":"allow"}"#]));
    }
    for (event, answers) in cases.into_iter().filter(|it| dialect.fires(it.0)) {
        let mut hooks = Hooks::new(dialect);
        for (n, answer) in answers.iter().enumerate() {
            hooks.script(event, &format!("hook{n}"), format!("echo '{answer}'"));
        }
        let (plugin, model) = (hooks.stage(), pinned::model());
        model.add([Reply::shell("touch ran"), Reply::text("Done.")]);
        let session = in_session(dialect, &plugin, &model);
        let turn = session.prompt("Do it").within(pinned::PATIENCE).block();
        assert_eq!(turn.hooks.len(), answers.len(), "{turn}");

        let firing = Firing::new(dialect.event(event));
        let verdict = alone(&plugin).fire(firing).block().verdict;
        let is_blocked = verdict.decision == Decision::Block;
        let requests = match event {
            Event::Prompt if is_blocked => 0,
            _ => 2 - usize::from(verdict.ends_turn),
        };
        let real = (session.dir().join("ran").exists(), turn.requests.len());
        wrong.compare(answers, real, (!is_blocked, requests));
    }
    wrong.assert_none();
}
