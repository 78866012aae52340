//! The steps of one case in one agent.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rehearsal_agents::internal::{self, Running};
use rehearsal_fakehost::{hooks, mcp};
use rehearsal_fakemodel::Request;
use rehearsal_support::{Error, scratch};
use rehearsal_vendors::Layout;
use rehearsal_vendors::plugins::{Plugin, Transport};
use rehearsal_wire::yaml::Node;
use serde_json::{Value, json};

use super::copies::Copy;
use super::place::Place;
use super::turns::Conversation;
use super::verdict::{Failure, Told};
use super::{Replacements, Shared};
use crate::expect::Expect;
use crate::file::{Action, Kind, Settings, Step};
use crate::matrix::Cell;
use crate::placeholders::Values;

/// How long a lone step may take, unless the case says.
const USUAL_LIMIT: Duration = Duration::from_secs(30);

/// A case that is under way. All that it has started lasts until it is dropped.
pub(super) struct CaseRun<'a> {
    pub(super) cell: &'a Cell,
    pub(super) agent: Layout,
    pub(super) shared: &'a Shared<'a>,
    pub(super) told: &'a mut Told,
    pub(super) settings: Settings,
    pub(super) conversation: Option<Conversation>,
    pub(super) hosts: Vec<hooks::Host>,
    /// Each with the names of its tools.
    pub(super) servers: BTreeMap<String, (mcp::Host, Vec<String>)>,
    pub(super) replacements: Replacements,
    pub(super) commands: Vec<Running>,
    pub(super) copy: Option<Copy>,
    pub(super) place: Place,
}

/// What a step did.
#[derive(Default)]
pub(super) struct Done {
    /// The fields that can be expected of it.
    pub(super) record: Value,
    /// Those of a turn. They are long, so they join the record only if they are asked about.
    pub(super) requests: Vec<Request>,
    /// What fails it, whatever is expected.
    pub(super) faults: Vec<String>,
    /// What fails it unless it is expected.
    pub(super) surprises: Vec<(Foresees, String)>,
    pub(super) evidence: String,
    /// It could not be done, so nothing is compared, and its fault tells all that happened.
    pub(super) is_cut_short: bool,
}

impl Done {
    /// Has `text`, if there is one, fail the step unless its expectations have `foreseen` that.
    pub(super) fn unless(mut self, foreseen: Foresees, text: Option<String>) -> Self {
        self.surprises.extend(text.map(|it| (foreseen, it)));
        self
    }
}

type Foresees = fn(&Expect) -> bool;

pub(super) fn run(
    cell: &Cell,
    agent: Layout,
    shared: &Shared<'_>,
    told: &mut Told,
) -> Result<(), Failure> {
    let mut run = CaseRun {
        cell,
        agent,
        shared,
        told,
        settings: Settings::default(),
        conversation: None,
        hosts: Vec::new(),
        servers: BTreeMap::new(),
        replacements: Replacements::default(),
        commands: Vec::new(),
        copy: None,
        place: Place::new(Some(agent))?,
    };
    let outcome = run.all_steps();
    let outcome = outcome.and(run.end_conversation());
    let outcome = outcome.and_then(|()| Ok(run.replacements.finish()?));
    let (copy, repository) = (run.copy.take(), run.place.repository.take());
    let (folder, workspace) = (run.place.scratch.clone(), run.place.session.cwd.clone());
    drop(run);
    let has_failed = outcome.is_err();
    copy.into_iter().for_each(|it| shared.copies.give_back(it));
    (repository.into_iter().filter(|_| !has_failed))
        .for_each(|it| shared.take_back_repository(&workspace, it));
    (Arc::into_inner(folder).into_iter()).for_each(|it| scratch::drop_after_test(it, has_failed));
    outcome
}

impl CaseRun<'_> {
    fn all_steps(&mut self) -> Result<(), Failure> {
        let case = &self.cell.case;
        let declared = (!case.is_lone())
            .then(|| self.read_for_agent())
            .transpose()?;
        if case.is_lone() {
            self.plugin()?;
        }
        self.settings = case.settings(Values::new(&case.row, &|name| self.value(name)))?;
        let dir = case
            .source
            .as_ref()
            .map_or(&self.cell.subject.root, |it| &it.dir);
        self.place.set_variables(self.shared, &self.settings, dir)?;
        let plugin = match &declared {
            Some(declared) => declared,
            None => &*self.plugin()?,
        };
        self.replacements = self.start_replacements(plugin)?;
        match declared {
            Some(declared) => self.start_conversation(declared)?,
            None => {
                self.place.furnish(self.shared, &self.settings)?;
                self.run_setup()?;
            }
        }
        match &case.kind {
            Kind::Written(nodes, _) => nodes.iter().try_for_each(|it| self.step(it))?,
            _ => {
                let done = self.harmless_turn()?;
                let told = json!({"step": "prompt", "text": super::turns::HARMLESS_PROMPT});
                self.judge(done, &Expect::default(), None, told)?;
            }
        }
        self.judge_servers()?;
        Ok(self.exit_at_the_end()?)
    }

    fn step(&mut self, node: &Node) -> Result<(), Failure> {
        let (case, at) = (&self.cell.case, Some(node.span.start));
        let step = Step::without_expect(node, Values::new(&case.row, &|name| self.value(name)))?;
        let done = self.act(&step).unwrap_or_else(|error| Done {
            faults: vec![error.to_string()],
            is_cut_short: true,
            ..Done::default()
        });
        let expect = step.expect(node, Values::new(&case.row, &|name| self.value(name)));
        let expect = if done.is_cut_short {
            Expect::default()
        } else {
            expect?
        };
        let line = case.source.as_ref().map(|it| it.line(step.at));
        self.judge(
            done,
            &expect,
            at,
            json!({"step": step.kind, "text": step.text, "line": line}),
        )
    }

    fn act(&mut self, step: &Step) -> Result<Done, Error> {
        if step.action.is_lone() {
            self.place.prepare_step()?;
        }
        match &step.action {
            Action::Turn {
                is_command,
                script,
                answer,
            } => self.turn(&step.text, *is_command, script.clone(), *answer),
            Action::Compact => self.compact(),
            Action::Resume => self.resume(),
            Action::Exit => self.exit(),
            Action::Hook(hook) => self.fire(&step.text, hook),
            Action::Call(arguments) => self.call(&step.text, arguments),
            Action::Run => self.run_step(&step.text),
        }
    }

    /// `told` is the start of the step's entry in the report.
    fn judge(
        &mut self,
        mut done: Done,
        expect: &Expect,
        at: Option<usize>,
        mut told: Value,
    ) -> Result<(), Failure> {
        for (key, value) in done.record.as_object().into_iter().flatten() {
            // A call's own `text` is its result.
            told[if key == "text" { "result" } else { key }] = value.clone();
        }
        self.told.steps.push(told);
        super::turns::add_requests(&mut done, expect);
        let misses = expect.misses(&done.record, |path| self.place.read(path));
        let surprises = done
            .surprises
            .into_iter()
            .filter(|it| !it.0(expect))
            .map(|it| it.1);
        let mut causes = Vec::from_iter(misses.into_iter().map(|it| (Some(it.at), it.text)));
        causes.extend(surprises.chain(done.faults).map(|it| (at, it)));
        if causes.is_empty() {
            return Ok(());
        }
        let of_agent = self.conversation.as_ref().filter(|_| !done.is_cut_short);
        let of_agent = of_agent.map(|it| internal::evidence(&it.run.session));
        let evidence = Vec::from_iter([done.evidence].into_iter().chain(of_agent));
        let evidence = evidence.join("\n").trim_start().into();
        Err(Failure { causes, evidence })
    }

    /// The value of a placeholder that every case has.
    pub(super) fn value(&self, name: &str) -> Result<String, String> {
        let (session, agent) = (
            &self.place.session,
            self.conversation.as_ref().map(|it| &it.run.session),
        );
        let path: &Path = match name {
            "agent" => return Ok(self.agent.name().into()),
            "session" if self.cell.case.is_lone() => return Ok(session.id.clone()),
            "session" => {
                let lack = "the agent gives its session an id only in its first turn";
                return agent.and_then(|it| it.id()).ok_or(lack.into());
            }
            "work" => &session.cwd,
            "home" => &session.home,
            "data" => &session.data,
            _ => (agent.and_then(internal::plugin_root))
                .or(self.copy.as_ref().map(|it| &*it.root))
                .unwrap_or(&self.cell.subject.root),
        };
        Ok(path.to_string_lossy().into())
    }

    /// The plugin as lone steps have it.
    pub(super) fn plugin(&mut self) -> Result<Arc<Plugin>, Error> {
        let copy = match self.copy.take() {
            Some(copy) => copy,
            None => self.shared.copies.take(&self.cell.subject.root)?,
        };
        self.copy.insert(copy).plugin(self.agent)
    }

    /// Those that `plugin` has in this agent.
    pub(super) fn options(&self, plugin: &Plugin) -> Vec<(String, String)> {
        let own = self
            .settings
            .options
            .iter()
            .filter(|it| plugin.options.contains_key(it.0));
        own.map(|(name, it)| (name.clone(), it.0.clone())).collect()
    }

    /// Of the servers that `plugin` reaches by a URL in this agent.
    fn start_replacements(&self, plugin: &Plugin) -> Result<Replacements, Error> {
        let is_remote = |name: &String| {
            (plugin.servers.get(name))
                .is_some_and(|it| matches!(it.transport, Transport::Remote(_)))
        };
        let own = self.settings.servers.iter().filter(|it| is_remote(it.0));
        Replacements::start(
            own.map(|(name, it)| (name.clone(), it.0.clone())),
            self.settings.allowed,
        )
    }

    pub(super) fn limit(&self) -> Duration {
        self.settings.timeout.unwrap_or(USUAL_LIMIT)
    }
}
