//! What a request gets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use rehearsal_support::lock;
use serde_json::json;

use super::Shared;
use super::intake::Asked;
use super::response::Response;
use crate::api::{Block, KNOWN_PATHS, Output, Route, vendor};
use crate::callers::{self, actions, hooks};
use crate::hold::Gate;
use crate::received::{Received, masked_target};
use crate::record::after_last_reply;
use crate::script::reply::{Content, Piece, Repeat};
use crate::script::{Turn, Verdicts};
use crate::{Api, Caller, Message, Reply, Request, Role, Side, Stop, ToolCall};

const USUAL_USAGE: (u32, u32) = (10, 5);
const BYTES_PER_TOKEN: usize = 4;

#[derive(Debug, Default)]
pub(super) struct State {
    /// Counted apart, since side requests race with the others.
    main_replies: usize,
    side_replies: usize,
    /// The ids and names of each reply's calls, by the end of its id.
    pub(super) calls: BTreeMap<String, Vec<(String, String)>>,
    /// The ids of the calls in replies that the script broke off. A caller may drop half of one.
    pub(super) spoiled_calls: BTreeSet<String>,
    /// The calls of what the agent may not have, by id, until their results come.
    unconfirmed: BTreeMap<String, actions::Unconfirmed>,
    /// The last turn that failed the test. Its retries say nothing new.
    failed: Option<Turn>,
}

struct Deciding<'a> {
    shared: &'a Shared,
    asked: &'a Asked,
    api: Api,
    turn: Turn,
    request: Arc<LazyRequest>,
}

struct LazyRequest(Arc<Received>, OnceLock<Request>);

impl LazyRequest {
    fn get(&self) -> &Request {
        self.1.get_or_init(|| self.0.request())
    }
}

pub(super) async fn response(shared: &Shared, asked: &Asked) -> Response {
    let Received {
        head,
        route,
        number,
        ..
    } = &*asked.received;
    let api = route.api().unwrap_or_else(|| vendor(head));
    if let Some(refusal) = &asked.refusal {
        return Response::of(api, asked, &final_error(refusal.status, &refusal.why), None);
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
        turn: callers::turn(&asked.received.origin, &asked.input.messages),
        request: Arc::new(LazyRequest(asked.received.clone(), OnceLock::new())),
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
        let (reply, gates) = self.take().await?;
        let mut reply = reply.unwrap_or_else(|| Arc::new(self.usual_side_reply()));
        let output = self
            .run_closures(&mut reply)
            .await
            .and_then(|()| self.output(&reply))
            .inspect_err(refuse_retries)?;
        let mut response = Response::of(self.api, self.asked, &reply, output);
        response.gates = gates;
        Ok(response)
    }

    /// Fails if the agent says that it does not have a skill or a tool that the script called.
    fn check_results(&self) -> Result<(), String> {
        let unconfirmed = &mut lock(&self.shared.decided).unconfirmed;
        let new = after_last_reply(&self.asked.input.messages).iter();
        new.flat_map(Message::tool_results).try_for_each(|result| {
            let call = unconfirmed.remove(&result.id);
            call.map_or(Ok(()), |call| call.check(&result.text))
        })
    }

    /// Only a side request may go without a reply.
    async fn take(&self) -> Result<(Option<Arc<Reply>>, Vec<Arc<Gate>>), String> {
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
                        reply => Ok((reply, script.gates(&verdicts))),
                    };
                }
                unjudged
            };
            let judge = move |request: &Request| {
                Vec::from_iter(
                    unjudged
                        .iter()
                        .map(|(id, when)| (*id, when.matches(request))),
                )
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
        let request = self.request.clone();
        let done = workers.run(move || job(request.get())).await;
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
        let (format, received) = (self.api.format(), &self.asked.received);
        let body = match (&received.route, received.origin.side) {
            (Route::Generate(_), Some(Side::Hook)) => return hooks::consent(),
            (Route::Generate(_), Some(side)) => {
                let schema = &self.asked.input.schema;
                return Reply::text(callers::side_text(side, received.origin.caller, schema));
            }
            (Route::Count(_), _) => {
                format.token_count(self.asked.body_len.div_ceil(BYTES_PER_TOKEN))
            }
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
        let id = self.next_id();
        let (mut blocks, mut calls) = (Vec::new(), Vec::new());
        let is_spoiled = reply.delivery.fault.is_some()
            || matches!(reply.stop, Some(Stop::MaxTokens | Stop::Refusal));
        for piece in pieces {
            let call = match piece {
                Piece::Action(action) => {
                    let plugins = lock(&self.shared.plugin_servers);
                    actions::translate(action, self.request.get(), &plugins)?
                }
                Piece::Text(text) if let Some(call) = self.verdict_call(text) => call,
                Piece::Text(text) => {
                    blocks.push(Block::Text(text.clone()));
                    continue;
                }
                Piece::Thinking(text) => {
                    blocks.push(Block::Thinking(text.clone()));
                    continue;
                }
            };
            let actions::Call {
                name,
                namespace,
                input,
                unconfirmed,
            } = call;
            let id = self.call_id(&id, calls.len() + 1);
            let mut decided = lock(&self.shared.decided);
            (decided.unconfirmed).extend(unconfirmed.map(|call| (id.clone(), call)));
            decided.spoiled_calls.extend(is_spoiled.then(|| id.clone()));
            calls.push((id.clone(), name.clone()));
            let call = ToolCall { id, name, input };
            blocks.push(Block::Call { call, namespace });
        }
        let usual_stop = if calls.is_empty() {
            Stop::EndTurn
        } else {
            Stop::ToolUse
        };
        if !calls.is_empty() {
            lock(&self.shared.decided).calls.insert(id.clone(), calls);
        }
        let (input_tokens, output_tokens) = reply.usage.unwrap_or(USUAL_USAGE);
        Ok(Some(Output {
            id,
            model: self.asked.input.model.clone(),
            blocks,
            stop: reply.stop.unwrap_or(usual_stop),
            input_tokens: input_tokens.into(),
            output_tokens: output_tokens.into(),
            chunk: reply.delivery.chunk,
            streams_usage: self.asked.streams_usage,
        }))
    }

    fn verdict_call(&self, text: &str) -> Option<actions::Call> {
        let received = &self.asked.received;
        let is_hook = received.origin.side == Some(Side::Hook);
        is_hook.then(|| hooks::verdict_call(text, &received.body))?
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
        let place = history
            .iter()
            .filter(|old| old.role == Role::Assistant)
            .count()
            + 1;
        loop {
            decided.main_replies += 1;
            let id = format!("{place}_{}", decided.main_replies);
            // A history that was shortened can hold ids from beyond its length.
            let stem = format!("{}_{id}_", self.api.format().call_id_prefix());
            let mut calls = history.iter().flat_map(Message::tool_calls);
            if !calls.any(|call| call.id.contains(&stem)) {
                return id;
            }
        }
    }

    fn call_id(&self, reply_id: &str, number: usize) -> String {
        format!("{}_{reply_id}_{number}", self.api.format().call_id_prefix())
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
        // Claude Code meets a 400 with eleven variations of the request, and this with none.
        let is_claude = self.asked.received.origin.caller == Some(Caller::Claude);
        let status = if is_claude { 500 } else { 400 };
        final_error(status, &self.shared.journal.masked(why))
    }
}
