//! The calls that a real model would make on its way to what the script asks for. They take nothing
//! from the script, so that it is the same for every agent.

use std::collections::BTreeMap;
use std::sync::Arc;

use rehearsal_vendors::requests::{ModelRequest, RequestRules};
use serde_json::Value;

use crate::record::after_last_reply;
use crate::script::reply::{Content, Piece};
use crate::{Message, Reply};

/// The calls whose results decide what comes next, by their ids.
#[derive(Debug, Default)]
pub(super) struct Steps {
    /// Those that start a subagent, for an agent that does not wait for one, with the waits left.
    unawaited: BTreeMap<String, usize>,
    /// Those that a reply of the script's waits behind.
    pub(super) postponed: BTreeMap<String, Arc<Reply>>,
}

impl Steps {
    /// The reply that the newest results call for, if the script has no say in it.
    pub(super) fn next(
        &mut self,
        rules: &RequestRules,
        request: &ModelRequest<'_>,
        messages: &[Message],
    ) -> Option<Arc<Reply>> {
        let mut new = after_last_reply(messages)
            .iter()
            .flat_map(Message::tool_results)
            .peekable();
        new.peek()?;
        if let Some(reply) = new.find_map(|it| self.postponed.remove(&it.id)) {
            return Some(reply);
        }
        let wait = rules.await_subagent?;
        let call = messages
            .iter()
            .flat_map(Message::tool_results)
            .find_map(|started| {
                let left = self.unawaited.get_mut(&started.id)?;
                *left = left.checked_sub(1)?;
                wait(request, &started.text)
            });
        step(call.into_iter(), None)
    }

    /// A wait may end at the news of another subagent. One that a hook denies must not go on for ever.
    pub(super) fn await_subagent(&mut self, id: String) {
        const MOST_WAITS: usize = 8;
        self.unawaited.insert(id, MOST_WAITS);
    }
}

/// What has to come before `reply`: a search for each tool that the agent holds back, or a question
/// about the tools of the `plugins`' servers, by which a session can tell whether they have loaded.
pub(super) fn before(
    reply: &Arc<Reply>,
    rules: &RequestRules,
    request: &ModelRequest<'_>,
    plugins: &BTreeMap<String, String>,
) -> Option<Arc<Reply>> {
    let Content::Pieces(pieces) = &reply.content else {
        return None;
    };
    let searches = pieces.iter().filter_map(|piece| match piece {
        Piece::Action(action) => action.call(request, plugins).ok()?.first,
        _ => None,
    });
    let is_wanted = !plugins.is_empty() && (rules.subagent)(request).is_none();
    let list = (rules.list_mcp_tools)(request).filter(|_| is_wanted);
    step(list.into_iter().chain(searches), Some(reply.clone()))
}

fn step(
    calls: impl Iterator<Item = (&'static str, Value)>,
    then: Option<Arc<Reply>>,
) -> Option<Arc<Reply>> {
    let mut reply = calls
        .map(|(name, input)| Reply::tool(name, input))
        .reduce(Reply::and)?;
    (reply.is_step, reply.then) = (true, then);
    Some(Arc::new(reply))
}
