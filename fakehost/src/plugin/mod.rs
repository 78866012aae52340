//! The checks of agents' plugins and marketplaces. They run a plugin's MCP servers, and never its
//! hooks.

mod ignored;
mod line;
pub(crate) mod rules;
mod scripts;
mod servers;
mod survey;
mod syntax;
pub(crate) mod tools;

use rehearsal_vendors::plugins::{Effect, Part, Problem, Reader};

use self::survey::Found;
pub(crate) use self::survey::Survey;
use self::syntax::Parsing;
use crate::base::{Finding, Outcome, Run};

/// All that can be told from the files comes first, so that a server which hangs hides none of it.
pub(crate) async fn check(whole: &Run, survey: &Survey) {
    let about =
        |subject: &Option<String>| subject.as_ref().map_or(whole.clone(), |it| whole.about(it));
    let mut parsing = Parsing::default();
    for (subject, reader, problems) in &survey.marketplaces {
        let run = about(subject);
        run.pass(rules::of(reader, Part::Marketplace));
        problems.iter().for_each(|it| record(&run, reader, it));
    }
    for found in &survey.plugins {
        let (run, Found { reader, plugin, .. }) = (about(&found.subject), found);
        for &part in reader.parts.iter().filter(|it| **it != Part::Marketplace) {
            let rule = rules::of(reader, part);
            run.plan(&[rule]);
            if plugin.parts.contains(&part) {
                run.pass(rule);
            }
        }
        plugin
            .problems
            .iter()
            .for_each(|it| record(&run, reader, it));
        scripts::check(&run, found, &survey.base, &mut parsing);
    }
    let unknown = survey
        .unknown
        .iter()
        .map(|it| (it, "it is for an agent that is not known"));
    let apart = survey.apart.iter().map(|it| {
        (
            it,
            "it holds a plugin of its own; give that folder to check it",
        )
    });
    for (file, text) in unknown.chain(apart) {
        whole.leave_unchecked(Finding::at(file, 1, Outcome::Skip, text.into()));
    }
    parsing.finish(whole, &survey.base).await;
    whole.skip_rest(crate::base::DOES_NOT_APPLY);

    let serving = Vec::from_iter(
        survey
            .plugins
            .iter()
            .filter(|it| !it.plugin.servers.is_empty()),
    );
    for (index, found) in serving.iter().enumerate() {
        whole.set_unfinished(
            serving[index..]
                .iter()
                .filter_map(|it| it.subject.clone())
                .collect(),
        );
        let is_again = serving[..index]
            .iter()
            .any(|it| it.subject == found.subject);
        servers::check(&about(&found.subject), found, is_again).await;
    }
}

fn record(run: &Run, reader: &Reader, problem: &Problem) {
    let outcome = match problem.effect {
        Effect::Fatal | Effect::Unread | Effect::Dropped => Outcome::Fail,
        Effect::Advice => Outcome::Warn,
        Effect::Unchecked => Outcome::Skip,
    };
    let place = &problem.place;
    let finding = Finding::at(&place.file, place.line, outcome, problem.text());
    run.found(rules::of(reader, problem.part), finding);
}

#[cfg(test)]
mod tests {
    use rehearsal_support::Scratch;
    use rehearsal_vendors::claude::{HOOKS_FILE, MANIFEST_FILE};
    use rehearsal_vendors::{Layout, plugins};
    use serde_json::json;

    use crate::damage::{self, each, soup};

    #[test]
    fn any_manifest_and_file_of_hooks_is_read_and_no_hook_is_lost_in_silence() {
        let hook = json!({"type": "command", "command": "a", "args": ["b"], "if": "Bash(c)", "timeout": 5});
        let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}});
        let manifest = json!({
            "name": "a", "version": "1.0.0", "description": "A", "author": {"name": "A"},
            "skills": ["./hooks"], "mcpServers": {"s": {"command": "s"}},
            "userConfig": {"key": {"type": "string", "title": "K", "description": "K", "default": "v"}},
        });
        let dir = Scratch::new("plugin");
        let files = [MANIFEST_FILE, HOOKS_FILE].map(|file| dir.path().join(file));
        (files.iter()).for_each(|file| std::fs::create_dir(file.parent().unwrap()).unwrap());
        let damaged = |rng: &mut fastrand::Rng| {
            if rng.bool() {
                [damage::json(rng, &manifest), hooks.clone()]
            } else {
                [manifest.clone(), damage::json(rng, &hooks)]
            }
        };
        each(120, damaged, |contents| {
            for (file, json) in files.iter().zip(contents) {
                std::fs::write(file, json.to_string()).unwrap();
            }
            let plugin = plugins::read(Layout::Claude, dir.path()).unwrap();
            let declares_one = contents[1].pointer("/hooks/PreToolUse/0/hooks/0").is_some();
            assert!(!declares_one || plugin.hooks.len() + plugin.problems.len() > 0);
            plugin.problems.is_empty()
        });
    }

    #[test]
    fn any_line_is_read_and_is_one_word_once_it_is_quoted() {
        let pieces = r#"a é ␣ " \ $ ${ R } $( ( ) ` ; | & < > << 2 # * :-"#;
        each(
            500,
            |rng| soup(rng, pieces, 8),
            |line| {
                let value_of = |name: &str| (name == "R").then(|| "/r".into());
                let quoted = plugins::commands(&format!("'{line}'"), value_of).concat();
                assert_eq!(Vec::from_iter(quoted.iter().map(|it| &it.text)), [line]);
                !plugins::commands(line, value_of).is_empty()
            },
        );
    }
}
