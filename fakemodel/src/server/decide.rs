//! What a request gets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rehearsal_support::lock;
use rehearsal_vendors::requests::{self, Call, RequestRules, STEP};
use rehearsal_vendors::scripts;
use serde_json::json;

use super::Shared;
use super::intake::Asked;
use super::response::Response;
use super::steps::{self, Steps};
use crate::api::{Block, KNOWN_PATHS, Output, Route, format, limits, vendor};
use crate::journal::received::masked_target;
use crate::record::{Turn, after_last_reply, excerpt};
use crate::script::Verdicts;
use crate::script::action::Action;
use crate::script::hold::HoldPoint;
use crate::script::reply::{Content, Piece, Repeat};
use crate::{Api, Message, Reply, Request, Role, Stop, ToolCall};

#[derive(Debug, Default)]
pub(crate) struct State {
    pub(super) requests: usize,
    /// Counted apart, since side requests race with the others.
    main_replies: usize,
    side_replies: usize,
    /// The ids and names of each reply's calls, by the end of its id.
    pub(super) calls: BTreeMap<String, Vec<(String, String)>>,
    /// What the script called each call, by its id.
    pub(crate) actions: BTreeMap<String, (&'static str, String)>,
    /// The ids of the calls in replies that the script broke off. A caller may drop half of one.
    pub(super) spoiled_calls: BTreeSet<String>,
    /// The calls of what the agent may not have, by id, until their results come: each action, and
    /// how a result starts that refuses it.
    unconfirmed: BTreeMap<String, (String, Vec<String>)>,
    steps: Steps,
    /// The last turn that failed the test. Its retries say nothing new.
    failed: Option<Turn>,
}

struct Deciding<'a> {
    shared: &'a Shared,
    asked: &'a Asked,
    api: Api,
    turn: Turn,
    rules: &'static RequestRules,
}

pub(super) async fn response(shared: &Shared, asked: &Asked) -> Response {
    let received = &asked.received;
    let (head, route, number) = (&received.head, &received.route, received.number);
    let api = route.api().unwrap_or_else(|| vendor(head));
    if let Some(refusal) = &asked.refusal {
        return Response::of(api, asked, &final_error(refusal.status, &refusal.why), None);
    }
    if let Some(breach) = &asked.refused_for {
        return Response::refusal(api, asked, breach);
    }
    if *route == Route::Unknown {
        let (method, target) = (&head.method, masked_target(head));
        let why = format!(
            "request {number} is for an unknown path, {method} {target}; known are {KNOWN_PATHS}"
        );
        shared.journal.fail(&why);
        return Response::of(api, asked, &final_error(404, &why), None);
    }
    let deciding = Deciding {
        shared,
        asked,
        api,
        turn: received.origin.turn(&asked.input.messages),
        rules: requests::rules(received.origin.caller),
    };
    let response = deciding.response().await;
    response.unwrap_or_else(|why| Response::of(api, asked, &deciding.fail(&why), None))
}

/// An error that no caller waits to retry.
fn final_error(status: u16, why: &str) -> Reply {
    Reply::error(status, format!("rehearsal: {why}")).header("x-should-retry", "false")
}

impl Deciding<'_> {
    async fn response(&self) -> Result<Response, String> {
        // A retry must not get the next reply as if nothing had happened.
        let refuse_retries = |why: &String| {
            lock(&self.shared.script).keep_for(self.turn, Arc::new(self.refusal(why)));
        };
        self.check_results().inspect_err(refuse_retries)?;
        let Asked {
            input, received, ..
        } = self.asked;
        let request = input.for_rules(&received.head);
        let next = (lock(&self.shared.decided).steps).next(self.rules, &request, &input.messages);
        let is_scripted = next.is_none() && received.origin.side.is_none();
        let (reply, points) = match next {
            Some(reply) => (Some(reply), Vec::new()),
            None => self.take().await?,
        };
        let mut reply = reply.unwrap_or_else(|| Arc::new(self.usual_side_reply()));
        (self.run_closures(&mut reply).await).inspect_err(refuse_retries)?;
        if is_scripted {
            let plugins = lock(&self.shared.plugin_servers);
            reply = steps::before(&reply, self.rules, &request, &plugins).unwrap_or(reply);
        }
        let output = self.output(&reply).inspect_err(refuse_retries)?;
        let mut response = Response::of(self.api, self.asked, &reply, output);
        response.hold_points = points;
        Ok(response)
    }

    /// Fails if the agent says that it does not have a skill or a tool that the script called.
    fn check_results(&self) -> Result<(), String> {
        let unconfirmed = &mut lock(&self.shared.decided).unconfirmed;
        let new = after_last_reply(&self.asked.input.messages).iter();
        for result in new.flat_map(Message::tool_results) {
            let (action, refusals) = unconfirmed.remove(&result.id).unwrap_or_default();
            let text = scripts::outcome(&result.text).map_or(&*result.text, |it| it.1);
            if refusals.iter().any(|it| text.starts_with(it)) {
                let said = excerpt(text);
                return Err(format!(
                    "the agent does not have the {action}; it said {said}"
                ));
            }
        }
        Ok(())
    }

    /// Only a side request may go without a reply.
    async fn take(&self) -> Result<(Option<Arc<Reply>>, Vec<Arc<HoldPoint>>), String> {
        let side = self.asked.received.origin.side;
        let mut verdicts = Verdicts::new();
        loop {
            // The test may add matchers while others are being asked.
            let unjudged = {
                let mut script = lock(&self.shared.script);
                let unjudged = script.unjudged(side, &mut verdicts);
                if unjudged.is_empty() {
                    return match script.take(&verdicts, self.turn, side.is_some()) {
                        None if side.is_none() => Err(script.why_none(&verdicts)),
                        reply => Ok((reply, script.hold_points(&verdicts))),
                    };
                }
                unjudged
            };
            let judge = move |request: &Request| {
                let each = unjudged.iter();
                Vec::from_iter(each.map(|(id, when)| (*id, when.matches(request))))
            };
            verdicts.extend(self.off_thread("a matcher", judge).await?);
        }
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        what: &str,
        job: impl FnOnce(&Request) -> T + Send + 'static,
    ) -> Result<T, String> {
        let workers = lock(&self.shared.script).workers();
        let workers = workers.ok_or_else(|| format!("{what} has no thread to run on"))?;
        let (input, json) = (&self.asked.input, &self.asked.json);
        let request = self.asked.received.request_of(input.clone(), json.clone());
        let done = workers.run(move || job(&request)).await;
        done.map_err(|panic| format!("{what} panicked: {panic}"))
    }

    async fn run_closures(&self, reply: &mut Arc<Reply>) -> Result<(), String> {
        while let Content::Closure(closure) = &reply.content {
            let closure = closure.0.clone();
            let given = self.off_thread("the reply's closure", move |asked| closure(asked));
            let given = given.await?.with_settings_of(reply);
            given
                .check()
                .map_err(|why| format!("the reply's closure made a mistake: {why}"))?;
            if given.when.is_some() || given.repeat != Repeat::Times(1) {
                return Err(
                    "`when`, `times`, `for_turn` and `always` belong on `Reply::from_fn`, \
                    not on the reply that its closure gives"
                        .into(),
                );
            }
            *reply = Arc::new(given);
        }
        Ok(())
    }

    fn usual_side_reply(&self) -> Reply {
        let (format, received) = (format(self.api), &self.asked.received);
        let body = match (&received.route, received.origin.side) {
            (Route::Generate(_), Some(side)) => {
                return Reply::text((self.rules.side_text)(side, &self.asked.input.schema));
            }
            (Route::Count(_), _) => format.token_count(self.asked.tokens),
            (Route::Models(_, Some(name)), _) => format.model(name),
            (Route::Models(_, None), _) => format.models(&self.shared.models),
            _ => json!({}),
        };
        Reply::raw(200, body.to_string())
    }

    fn output(&self, reply: &Reply) -> Result<Option<Output>, String> {
        let Content::Pieces(pieces) = &reply.content else {
            return Ok(None);
        };
        if !matches!(self.asked.received.route, Route::Generate(_)) {
            return Err("this kind of side request takes only a status or a raw body".into());
        }
        let Asked {
            received,
            input,
            json,
            ..
        } = self.asked;
        let (id, request) = (self.next_id(), input.for_rules(&received.head));
        let (mut blocks, mut calls) = (Vec::new(), Vec::new());
        let is_spoiled = reply.delivery.fault.is_some()
            || matches!(reply.stop, Some(Stop::MaxTokens | Stop::Refusal));
        let is_last = !pieces.iter().any(|it| matches!(it, Piece::Action(_)));
        for piece in pieces {
            let call = match piece {
                Piece::Action(action) => {
                    match action.call(&request, &lock(&self.shared.plugin_servers)) {
                        Err(why) if reply.is_optional => {
                            blocks.push(Block::Text(why));
                            continue;
                        }
                        call => call?,
                    }
                }
                Piece::Text(text)
                    if is_last && let Some(way) = (self.rules.text_as_call)(&request, text) =>
                {
                    Call::new(way.0, way.1)
                }
                Piece::Text(text) => {
                    blocks.push(Block::Text(text.clone()));
                    continue;
                }
                Piece::Thinking(text) => {
                    blocks.push(Block::Thinking(text.clone()));
                    continue;
                }
            };
            let end = if reply.is_step { STEP } else { "" };
            let id = format!("{}{}{end}", self.call_id_stem(&id), calls.len() + 1);
            let mut decided = lock(&self.shared.decided);
            let then = reply.then.clone().filter(|_| calls.is_empty());
            (decided.steps.postponed).extend(then.map(|it| (id.clone(), it)));
            if let Piece::Action(action) = piece {
                decided.actions.insert(id.clone(), action.summary());
            }
            if !call.refusals.is_empty() {
                let unconfirmed = (piece.describe(), call.refusals);
                decided.unconfirmed.insert(id.clone(), unconfirmed);
            }
            if matches!(piece, Piece::Action(Action::Subagent { .. }))
                && self.rules.await_subagent.is_some()
            {
                decided.steps.await_subagent(id.clone());
            }
            decided.spoiled_calls.extend(is_spoiled.then(|| id.clone()));
            calls.push((id.clone(), call.name.clone()));
            let offered = input.tools.iter().find(|tool| tool.name == call.name);
            let namespace = offered.map_or(call.namespace, |tool| tool.namespace.clone());
            let (name, input) = (call.name, call.input);
            let call = ToolCall { id, name, input };
            blocks.push(Block::Call { call, namespace });
        }
        for (task, replies) in &reply.errands {
            let added = lock(&self.shared.script).add_errand(&self.shared.journal, task, replies);
            added.map_err(|error| error.to_string())?;
        }
        let usual_stop = if calls.is_empty() {
            Stop::EndTurn
        } else {
            Stop::ToolUse
        };
        if !calls.is_empty() {
            lock(&self.shared.decided).calls.insert(id.clone(), calls);
        }
        let (input_tokens, output_tokens) = match reply.usage {
            Some((input, output)) => (input.into(), output.into()),
            None => {
                let output = limits::tokens(blocks.iter().map(Block::len).sum());
                (self.asked.tokens as u64, output as u64)
            }
        };
        Ok(Some(Output {
            id,
            model: input.model.clone(),
            blocks,
            stop: reply.stop.unwrap_or(usual_stop),
            input_tokens,
            output_tokens,
            chunk: reply.delivery.chunk,
            streams_usage: json["stream_options"]["include_usage"] == true,
        }))
    }

    /// The reply's place in its conversation, then in this model's life. The first keeps it apart
    /// from the ids of a model that served the conversation before it was resumed.
    fn next_id(&self) -> String {
        let mut decided = lock(&self.shared.decided);
        if self.asked.received.origin.side.is_some() {
            decided.side_replies += 1;
            return format!("side_{}", decided.side_replies);
        }
        let history = &self.asked.input.messages;
        let replies = history.iter().filter(|old| old.role == Role::Assistant);
        let place = replies.count() + 1;
        loop {
            decided.main_replies += 1;
            let id = format!("{place}_{}", decided.main_replies);
            // A history that was shortened can hold ids from beyond its length.
            let stem = self.call_id_stem(&id);
            let mut calls = history.iter().flat_map(Message::tool_calls);
            if !calls.any(|call| call.id.contains(&stem)) {
                return id;
            }
        }
    }

    fn call_id_stem(&self, reply_id: &str) -> String {
        format!("{}_{reply_id}_", format(self.api).call_id_prefix())
    }

    fn fail(&self, why: &str) -> Reply {
        let (received, model) = (&self.asked.received, &self.asked.input.model);
        let why = format!("request {} has no reply: {why}", received.number);
        let earlier = lock(&self.shared.decided).failed.replace(self.turn);
        if earlier != Some(self.turn) || self.shared.journal.failure().is_none() {
            self.shared
                .journal
                .fail(format!("{why}. It was {received}, for the model {model:?}"));
        }
        self.refusal(&why)
    }

    fn refusal(&self, why: &str) -> Reply {
        final_error(self.rules.final_status, &self.shared.journal.masked(why))
    }
}
