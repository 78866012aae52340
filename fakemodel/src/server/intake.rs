//! Reading just enough of a request to answer it, and putting it in the journal.

use std::sync::Arc;

use rehearsal_support::lock;
use serde_json::Value;

use super::http::{CALLER_LEFT, Refusal};
use super::{Head, Shared, decide};
use crate::api::{Input, Route};
use crate::body::Body;
use crate::journal::Event;
use crate::received::{self, Received};
use crate::{Message, callers};

/// The large members that choosing a reply does not need.
const UNREAD: [&str; 4] = ["tools", "system", "instructions", "systemInstruction"];
/// A shorter key, such as `fake`, is also an ordinary word of the journal.
const SHORTEST_KEY: usize = 8;

#[derive(Debug, Default)]
pub(super) struct State {
    count: usize,
    /// The last request of the conversation, whose members the next one may repeat.
    last: Option<Arc<Received>>,
    /// What was read of it, until a later request takes that.
    last_json: Value,
}

pub(super) struct Asked {
    pub(super) received: Arc<Received>,
    /// Without tools and system text.
    pub(super) input: Input,
    pub(super) streams_usage: bool,
    pub(super) body_len: usize,
    pub(super) refusal: Option<Refusal>,
}

impl State {
    pub(super) fn record(
        &mut self,
        shared: &Shared,
        head: Head,
        bytes: Result<&[u8], Refusal>,
    ) -> Asked {
        let route = Route::of(&head);
        let sent = *bytes.as_ref().unwrap_or(&&[][..]);
        let (body, json, mut refusal) = match bytes.and_then(|_| self.parse(&head, &route, sent)) {
            Ok((body, json)) => (body, json, None),
            Err(refusal) => (Body::unparsed(sent), Value::Null, Some(refusal)),
        };
        let input = route
            .api()
            .map(|api| api.read(&head, &json))
            .unwrap_or_default();

        let origin = callers::origin(&head, &route, &input, &body);

        let unreadable = refusal.as_ref().map(|refusal| refusal.why.clone());
        let mut violations = Vec::from_iter(unreadable.filter(|why| why != CALLER_LEFT));
        if origin.side.is_none() {
            let decided = lock(&shared.decided);
            let unpaired = received::unpaired(&input).into_iter();
            let unpaired = unpaired.chain(left_open(&decided, &input));
            let own_doing = unpaired.filter(|(id, _)| !decided.spoiled_calls.contains(*id));
            violations.extend(own_doing.map(|(_, violation)| violation));
        }
        if let Some(key) = received::key(&head).filter(|key| key.len() >= SHORTEST_KEY) {
            shared.journal.mask(key);
        }
        self.count += 1;
        let received = Arc::new(Received {
            number: self.count,
            gist: received::gist(&input.messages),
            head,
            route,
            body,
            origin,
            violations,
        });
        if !shared.journal.push(Event::Request(received.clone())) {
            refusal = Some(Refusal::bad(
                "the journal is full; REHEARSAL_JOURNAL_MIB raises its limit",
            ));
        }
        let streams_usage = json["stream_options"]["include_usage"] == true;
        if received.is_main() {
            (self.last, self.last_json) = (Some(received.clone()), json);
        }
        Asked {
            received,
            input,
            streams_usage,
            body_len: sent.len(),
            refusal,
        }
    }

    fn parse(
        &mut self,
        head: &Head,
        route: &Route,
        bytes: &[u8],
    ) -> Result<(Body, Value), Refusal> {
        let (Route::Generate(api) | Route::Count(api)) = route else {
            return Ok((Body::unparsed(bytes), Value::Null));
        };
        if let Some(encoding) = head
            .header("content-encoding")
            .filter(|own| *own != "identity")
        {
            let why = format!("the body is compressed with {encoding}, which is not supported");
            return Err(Refusal { status: 415, why });
        }
        let not_json = |why| Refusal::bad(format!("the body is not a JSON object: {why}"));
        let none = Body::default();
        let last = self.last.as_ref().map_or(&none, |last| &last.body);
        let (body, json) =
            Body::split(bytes, last, self.last_json.take(), &UNREAD).map_err(not_json)?;
        let keys = api.format().conversation_keys();
        let holds_conversation = |key: &&str| match *key {
            "messages" => json[key].is_array(),
            _ => !json[key].is_null(),
        };
        match keys.iter().any(holds_conversation) {
            true => Ok((body, json)),
            false => Err(Refusal::bad(format!(
                "the body has no list of `{}`",
                keys[0]
            ))),
        }
    }
}

/// The calls without a result, of a reply that the request names instead of repeating it.
fn left_open<'a>(decided: &'a decide::State, input: &Input) -> Vec<(&'a str, String)> {
    let Some(id) = &input.continues else {
        return Vec::new();
    };
    let results = || input.messages.iter().flat_map(Message::tool_results);
    let calls = id
        .strip_prefix("resp_")
        .and_then(|id| decided.calls.get(id));
    let open = (calls.into_iter().flatten()).filter(|(id, _)| !results().any(|own| own.id == *id));
    open.map(|(id, name)| received::no_result(name, id))
        .collect()
}
