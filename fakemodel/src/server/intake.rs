//! Reading a request, and putting it in the journal.

use std::sync::Arc;

use rehearsal_support::lock;
use rehearsal_vendors::requests::{self, ModelRequest};
use rehearsal_wire::apis::Breach;
use rehearsal_wire::http::{CALLER_LEFT, Head, Refusal};
use serde_json::Value;

use super::Shared;
use super::judge::{Judgement, judge};
use crate::api::limits::{self, Subject};
use crate::api::{Input, Route, format};
use crate::journal::Event;
use crate::journal::received::{self, Received};
use crate::record::Origin;
use crate::{Request, Side};

/// A shorter key, such as `fake`, is also an ordinary word of the journal.
const SHORTEST_KEY: usize = 8;

/// A request while it is being answered. The journal keeps only `received`.
pub(super) struct Asked {
    pub(super) received: Arc<Received>,
    pub(super) json: Value,
    pub(super) input: Input,
    pub(super) tokens: usize,
    /// Why it cannot be read or kept.
    pub(super) refusal: Option<Refusal>,
    /// Why its vendor would refuse it.
    pub(super) refused_for: Option<Breach>,
}

pub(super) async fn record(shared: &Shared, head: Head, bytes: Result<Vec<u8>, Refusal>) -> Asked {
    let route = Route::of(&head);
    let body = Box::<[u8]>::from(bytes.as_deref().unwrap_or_default());
    let (json, mut refusal) = match bytes.and_then(|bytes| parse(&head, &route, &bytes)) {
        Ok(json) => (json, None),
        Err(refusal) => (Value::Null, Some(refusal)),
    };
    let input = route.read(&head, &json);
    let mut origin = origin(&route, &input.for_rules(&head));
    if matches!(route, Route::Generate(_)) && origin.side.is_none() && refusal.is_none() {
        let unnumbered = || {
            let received = Received {
                number: 0,
                gist: String::new(),
                head: head.clone(),
                route: route.clone(),
                body: body.clone(),
                origin: origin.clone(),
                violations: Vec::new(),
                warnings: Vec::new(),
            };
            received.request_of(input.clone(), json.clone())
        };
        origin.side = marked_side(shared, unnumbered).await;
        origin.subagent.take_if(|_| origin.side.is_some());
    }

    let tokens = limits::tokens(body.len().saturating_sub(limits::media_bytes(&json)));
    let mut judgement = match (&route, &refusal) {
        (Route::Generate(api), None) => {
            let subject = Subject {
                head: &head,
                body: &json,
                input: &input,
                bytes: body.len(),
                tokens,
                window: shared.context_window,
            };
            judge(shared, *api, &origin, &subject)
        }
        _ => Judgement::default(),
    };
    let unreadable = refusal.as_ref().map(|refusal| refusal.why.clone());
    (judgement.violations).extend(unreadable.filter(|why| why != CALLER_LEFT));
    let mut decided = lock(&shared.decided);
    if let Some(key) = received::key(&head).filter(|key| key.len() >= SHORTEST_KEY) {
        shared.journal.mask(key);
    }
    decided.requests += 1;
    let received = Arc::new(Received {
        number: decided.requests,
        gist: received::gist(&input.messages),
        head,
        route,
        body,
        origin,
        violations: judgement.violations,
        warnings: judgement.warnings,
    });
    if !shared.journal.push(Event::Request(received.clone())) {
        let why = "the journal is full; REHEARSAL_JOURNAL_MIB raises its limit";
        refusal = Some(Refusal::bad(why));
    }
    Asked {
        received,
        json,
        input,
        tokens,
        refusal,
        refused_for: judgement.refused_for,
    }
}

/// The kind of side request that the script takes this one for.
async fn marked_side(shared: &Shared, request: impl FnOnce() -> Request) -> Option<Side> {
    let (sides, workers) = {
        let script = lock(&shared.script);
        (script.sides(), script.workers())
    };
    let (workers, request) = (workers.filter(|_| !sides.is_empty())?, request());
    let first = move || Some(sides.iter().find(|it| it.0.matches(&request))?.1);
    workers.run(first).await.unwrap_or_else(|panic| {
        shared.journal.fail(format!("a matcher panicked: {panic}"));
        None
    })
}

fn parse(head: &Head, route: &Route, bytes: &[u8]) -> Result<Value, Refusal> {
    let (Route::Generate(api) | Route::Count(api)) = route else {
        return Ok(Value::Null);
    };
    let encoding = head.header("content-encoding").unwrap_or("identity");
    if encoding != "identity" {
        let why = format!("the body is compressed with {encoding}, which is not supported");
        return Err(Refusal { status: 415, why });
    }
    let not_json = |why: &str| {
        let why = why.replace(
            "recursion limit exceeded",
            "nesting reaches the limit of 128",
        );
        Refusal::bad(format!("the body is not a JSON object: {why}"))
    };
    let text = str::from_utf8(bytes).map_err(|why| not_json(&why.to_string()))?;
    let json: Value = serde_json::from_str(text).map_err(|why| not_json(&why.to_string()))?;
    if !json.is_object() {
        return Err(not_json("it is not an object"));
    }
    let keys = format(*api).conversation_keys();
    let holds_conversation = |key: &&str| match *key {
        "messages" => json[key].is_array(),
        _ => !json[key].is_null(),
    };
    if !keys.iter().any(holds_conversation) {
        let why = format!("the body has no list of `{}`", keys[0]);
        return Err(Refusal::bad(why));
    }
    Ok(json)
}

fn origin(route: &Route, request: &ModelRequest<'_>) -> Origin {
    let caller = requests::caller(request);
    let rules = requests::rules(caller);
    let side = match route {
        Route::Generate(_) => (rules.side)(request),
        Route::Count(_) => Some(Side::TokenCount),
        Route::Models(..) => Some(Side::Models),
        Route::Probe => Some(Side::Probe),
        Route::Unknown => None,
    };
    Origin {
        caller,
        side,
        session: (rules.session)(request.head),
        subagent: (rules.subagent)(request).filter(|_| side.is_none()),
    }
}
