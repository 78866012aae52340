//! The steps that need the real agent.

use rehearsal_agents::{HookRun, Permissions, RealAgent, ToolUse, Turn, internal};
use rehearsal_fakemodel::internal::{self as model, Script};
use rehearsal_fakemodel::{FakeModel, Reply, Request, Side};
use rehearsal_support::Error;
use rehearsal_support::error::setup;
use rehearsal_support::journal::cut;
use rehearsal_vendors::plugins::{self, DocumentKind, Plugin};
use rehearsal_vendors::{Event, rules, vendor};
use serde_json::{Value, json};

use super::cell::{CaseRun, Done};
use super::verdict::Failure;
use super::{AgentRun, Launch, Use};
use crate::expect::{Expect, HOOKS};
use crate::file::Action;

pub(super) const HARMLESS_PROMPT: &str = "Say hello in a file";
/// A Stop hook may well ask for more, but one that never stops should not take the whole timeout.
const MOST_REPLIES: usize = 12;
const BYTES_REPORTED: usize = 2000;

/// A case's agent, and its model.
pub(super) struct Conversation {
    pub(super) run: AgentRun,
    model: OwnModel,
    /// The plugin, as that agent reads it.
    declared: Plugin,
    /// Those of the last turn.
    hooks: Vec<HookRun>,
}

/// It is judged after each turn, and never by being dropped.
struct OwnModel(FakeModel);

impl Drop for OwnModel {
    fn drop(&mut self) {
        self.0.close();
        model::take_verdict(&self.0);
    }
}

fn done() -> Reply {
    Reply::text("Done.").times(MOST_REPLIES)
}

/// Adds to the record of a turn what it has left out, if that is asked about.
pub(super) fn add_requests(done: &mut Done, expect: &Expect) {
    if expect.has("requests") {
        done.record["requests"] = json!(done.requests);
    }
    if expect.has("model_saw") {
        let texts = Vec::from_iter(done.requests.iter().flat_map(model::texts));
        done.record["model_saw"] = texts.join("\n").into();
    }
}

impl CaseRun<'_> {
    fn real_agent(&self) -> RealAgent {
        self.cell.agent.expect("only `check` has no agent").agent
    }

    /// Also learns where the agent will keep the plugin's data, which settings may name.
    pub(super) fn read_for_agent(&mut self) -> Result<Plugin, Error> {
        let declared = plugins::read(self.agent, &self.cell.subject.root)?;
        let (root, is_listed) = (self.place.scratch.path(), self.cell.case.outline.is_listed);
        if let Some(dir) = internal::data_dir(self.real_agent(), root, &declared, is_listed) {
            self.place.session.data = dir;
        }
        Ok(declared)
    }

    pub(super) fn start_conversation(&mut self, declared: Plugin) -> Result<(), Error> {
        let (agent, settings, root) = (self.real_agent(), &self.settings, &self.cell.subject.root);
        let steps = || self.cell.case.steps().iter();
        let asks = steps().any(|it| {
            matches!(
                it.action,
                Action::Turn {
                    answer: Some(_),
                    ..
                }
            )
        });
        let needs_terminal = steps().any(|step| match step.action {
            Action::Turn {
                is_command: true, ..
            } => internal::needs_terminal(agent, &declared, &step.text),
            Action::Compact => internal::compact(agent).is_some(),
            _ => false,
        });
        let placeholders = self
            .placeholders()
            .into_iter()
            .filter(|_| !settings.setup.is_empty());
        let launch = Launch {
            plugins: Vec::from_iter((!settings.is_listed).then(|| root.clone())),
            options: self.options(&declared),
            env: placeholders.chain(self.place.given.clone()).collect(),
            setup: settings
                .setup
                .iter()
                .map(|it| format!("set -e; {it}"))
                .collect(),
            is_headless: !settings.terminal.unwrap_or(asks || needs_terminal),
            permissions: settings.permissions.or(asks.then_some(Permissions::Ask)),
            timeout: settings.timeout,
            allowed: settings.allowed,
            ..Launch::default()
        };
        let model = OwnModel(FakeModel::try_start([])?);
        let mut builder = self
            .replacements
            .give_to(launch.builder(agent, Some(&model.0)));
        builder = internal::in_scratch(builder, self.place.scratch.clone(), settings.timeout);
        builder = (settings.files.iter()).fold(builder, |it, (path, text)| it.file(path, &**text));
        builder = (settings.home_files.iter())
            .fold(builder, |it, (path, text)| it.home_file(path, &**text));
        if settings.is_listed {
            builder = internal::listed_plugin(builder, root);
        }
        self.conversation = Some(Conversation {
            run: AgentRun::start(builder)?,
            model,
            declared,
            hooks: Vec::new(),
        });
        Ok(())
    }

    fn conversation(&mut self) -> &mut Conversation {
        self.conversation
            .as_mut()
            .expect("a case with such a step has an agent")
    }

    /// The turn of `loads`, which makes the common hooks fire.
    pub(super) fn harmless_turn(&mut self) -> Result<Done, Error> {
        let replies = [
            Reply::shell("echo hello"),
            Reply::write_file("hello.txt", "hello\n"),
            done(),
        ];
        let mut done = self.turn(
            HARMLESS_PROMPT,
            false,
            Some(Script::optional(replies)),
            None,
        )?;
        let tools = done.record["tools"].as_array().into_iter().flatten();
        let denied = tools
            .filter(|it| it["denied"] == true)
            .filter_map(|it| it["action"].as_str());
        (self.told.notes).extend(
            denied.map(|it| format!("its harmless {it} was denied, so no hook ran after it")),
        );
        let options = self.conversation().declared.options.clone().into_iter();
        let unset = Vec::from_iter(
            options
                .filter(|it| it.1.is_none() && !self.settings.options.contains_key(&it.0))
                .map(|it| it.0),
        );
        if !unset.is_empty() && !done.faults.is_empty() {
            done.evidence = format!(
                "These options have no value, which `options` in a scenario file would give them: {}.",
                unset.join(", ")
            );
        }
        Ok(done)
    }

    pub(super) fn turn(
        &mut self,
        text: &str,
        is_command: bool,
        script: Option<Script>,
        answer: Option<bool>,
    ) -> Result<Done, Error> {
        let (agent, conversation) = (self.real_agent(), self.conversation());
        let model = conversation.model.0.clone();
        script
            .unwrap_or_else(|| Script::optional([done()]))
            .give_to(&model)?;
        // With its slash it would be typed as it is, which suits only some agents.
        let is_the_plugins =
            is_command && internal::command(agent, &conversation.declared, text).is_some();
        let text = if is_the_plugins {
            text.trim_start_matches('/')
        } else {
            text
        };
        let (turn, outcome) = conversation.run.turn(text, is_command, answer);
        let mut faults = Vec::from_iter(internal::take_verdict(&conversation.run.session));
        let Some(turn) = turn else {
            return Err(outcome
                .err()
                .unwrap_or_else(|| setup("the agent gave no turn")));
        };
        conversation.hooks.clone_from(&turn.hooks);
        let command = internal::command(agent, &conversation.declared, text).filter(|_| is_command);
        let key = |kind| {
            if kind == DocumentKind::Skill {
                "skill"
            } else {
                "command"
            }
        };
        let command = command.map(|it| Use::Named(key(it.kind), it.name.clone()));
        self.told.seen.uses.extend(command);
        let record = self.record(&turn, &model);
        if let Err(error) = outcome {
            // The error has all that happened. The report still gets the turn so far.
            faults.insert(0, error.to_string());
            return Ok(Done {
                record,
                faults,
                is_cut_short: true,
                ..Done::default()
            });
        }
        faults.extend(model::take_verdict(&model));
        let mut tools = record["tools"].as_array().into_iter().flatten();
        let failed = tools.find(|it| {
            it["action"] == "mcp_tool" && it["is_error"] == true && it["denied"] == false
        });
        let failed = failed.map(|it| {
            format!(
                "the call of {} ended in an error, which `tools` does not expect: {}",
                it["name"], it["result"]
            )
        });
        let done = Done {
            record,
            requests: turn.requests,
            faults,
            ..Done::default()
        };
        let done = done.unless(|it| it.has("tools"), failed);
        Ok(done.unless(
            |it| it.has("error"),
            turn.error
                .map(|why| format!("the turn ended in an error: {why}")),
        ))
    }

    fn record(&mut self, turn: &Turn, model: &FakeModel) -> Value {
        let answers = turn
            .requests
            .iter()
            .filter(|it| it.subagent.is_none())
            .flat_map(|it| &it.answer);
        let mut calls = Vec::from_iter(answers.flat_map(|it| &it.tool_calls));
        calls.retain(|it| !it.id.ends_with(rehearsal_vendors::requests::STEP));
        let tool = |tool: &ToolUse| {
            // An agent's log may have another name for a tool than its requests do.
            let place = calls
                .iter()
                .position(|it| it.name == tool.name && it.input == tool.input);
            let place = place.or(calls.iter().position(|it| it.name == tool.name));
            let call = place
                .or((!calls.is_empty()).then_some(0))
                .map(|it| calls.remove(it));
            let (action, name) = call
                .and_then(|it| model::action(model, &it.id))
                .unwrap_or(("tool", String::new()));
            // An MCP tool that reports an error has still run.
            if !tool.denied && (!tool.is_error || action == "mcp_tool") {
                self.told.seen.uses.push(Use::Named(action, name));
            }
            let mut record = json!(tool);
            record["action"] = action.into();
            record
        };
        let tools = Vec::from_iter(turn.tools.iter().map(tool));
        self.told
            .seen
            .uses
            .extend((!turn.requests.is_empty()).then_some(Use::Turn));
        json!({
            "reply": turn.reply,
            "error": turn.error,
            "tools": tools,
            "hooks": self.record_hooks(&turn.hooks),
            "requests": Vec::from_iter(turn.requests.iter().map(outline)),
        })
    }

    /// Each gains `hook`, its event's portable name.
    fn record_hooks(&mut self, hooks: &[HookRun]) -> Value {
        let rules = rules(self.agent);
        let record = |hook: &HookRun| {
            let own = rules
                .hooks
                .map_or(&*hook.event, |it| it.own_name(&hook.event));
            let place = Event::ALL
                .iter()
                .position(|it| rules.event_name(*it) == Some(own));
            self.told
                .seen
                .uses
                .push(Use::Hook(hook.event.clone(), hook.command.clone()));
            let mut record = json!(hook);
            record["hook"] = place.map(|it| HOOKS[it]).into();
            record
        };
        hooks.iter().map(record).collect()
    }

    pub(super) fn compact(&mut self) -> Result<Done, Error> {
        let title = vendor(self.agent).title;
        let command = internal::compact(self.real_agent());
        let command =
            command.ok_or_else(|| setup(format!("{title} cannot be made to compact offline")))?;
        let model = self.conversation().model.0.clone();
        let mark = model::mark(&model);
        let mut done = self.turn(command, true, None, None)?;
        done.requests = model::all_since(&model, mark);
        let has_asked = done.is_cut_short
            || done
                .requests
                .iter()
                .any(|it| it.side == Some(Side::Compaction));
        let lack = format!(
            "{title} did not ask the model for a summary; the conversation may be too short"
        );
        Ok(done.unless(|it| it.has("error"), (!has_asked).then_some(lack)))
    }

    pub(super) fn resume(&mut self) -> Result<Done, Error> {
        let session = &self.conversation().run.session;
        session.resume().fallible().block()?;
        Ok(Done {
            record: json!({}),
            faults: Vec::from_iter(internal::take_verdict(session)),
            ..Done::default()
        })
    }

    pub(super) fn exit(&mut self) -> Result<Done, Error> {
        let end = rules(self.agent).event_name(Event::SessionEnd);
        let Conversation { run, hooks, .. } = self.conversation();
        run.exit()?;
        let faults = Vec::from_iter(internal::take_verdict(&run.session));
        // Headless, each turn has ended with an exit.
        let of_turn = hooks
            .iter()
            .filter(|it| run.session.terminal().is_none() && Some(&*it.event) == end);
        let hooks = Vec::from_iter(of_turn.cloned().chain(run.ending().exit_hooks));
        Ok(Done {
            record: json!({"hooks": self.record_hooks(&hooks)}),
            faults,
            ..Done::default()
        })
    }

    /// So that the last hooks run, and are judged.
    pub(super) fn exit_at_the_end(&mut self) -> Result<(), Error> {
        let Some(Conversation { run, .. }) = &self.conversation else {
            return Ok(());
        };
        run.exit()?;
        let hooks = run.ending().exit_hooks;
        self.record_hooks(&hooks);
        Ok(())
    }

    pub(super) fn end_conversation(&mut self) -> Result<(), Failure> {
        let Some(Conversation { run, model, .. }) = &self.conversation else {
            return Ok(());
        };
        let ending = run.ending();
        // The parts' own rows tell of those that are unchecked.
        let unjudged = ending
            .not_recorded
            .iter()
            .filter(|it| !it.starts_with("the loading of "));
        self.told
            .notes
            .extend(unjudged.map(|it| format!("not judged: {it}")));
        (self.told.notes).extend(
            ending
                .network_attempts
                .iter()
                .map(|it| format!("refused a connection to {it}")),
        );
        let warnings = model.0.warnings().into_iter();
        (self.told.notes).extend(warnings.map(|it| format!("warning: {it}")));
        (self.told.seen.parts, self.told.version) = (ending.parts, run.version());
        Ok(run.finish().and(model.0.try_verify())?)
    }
}

/// What the report keeps of a request, since each repeats the whole conversation.
fn outline(request: &Request) -> Value {
    json!({
        "number": request.number,
        "subagent": request.subagent,
        "new_text": cut(&request.new_text(), BYTES_REPORTED),
        "answer": request.answer,
    })
}
