//! A request as the journal keeps it. The full [`Request`] is built only for those who ask.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::{Input, Route};
use crate::body::Body;
use crate::record::Key;
use crate::server::Head;
use crate::{Api, Caller, Message, Request, Side};

const MASKED: &str = "[masked]";
const KEY_HEADERS: [&str; 4] = ["x-api-key", "x-goog-api-key", "api-key", "authorization"];

/// Who sent a request, and what for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub(crate) caller: Option<Caller>,
    pub(crate) side: Option<Side>,
    pub(crate) session: Option<String>,
    pub(crate) subagent: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Received {
    pub(crate) number: usize,
    pub(crate) head: Head,
    pub(crate) route: Route,
    pub(crate) body: Body,
    pub(crate) origin: Origin,
    pub(crate) violations: Vec<String>,
    /// What is new in it, for the journal's line.
    pub(crate) gist: String,
}

impl Received {
    /// Whether it asked for a reply of the script's.
    pub(crate) fn is_main(&self) -> bool {
        self.origin.side.is_none() && matches!(self.route, Route::Generate(_))
    }

    /// Whether it did so for the agent itself.
    pub(crate) fn is_own(&self) -> bool {
        self.is_main() && self.origin.subagent.is_none()
    }

    pub(crate) fn request(&self) -> Request {
        let raw = self.body.raw();
        let body = serde_json::from_str(&raw).unwrap_or(Value::Null);
        // Tools that nest too deep to be read must not cost the record its messages.
        let rest = || Body::split(raw.as_bytes(), &self.body, Value::Null, &["tools"]).ok();
        let readable = body.is_null().then(rest).flatten().map(|(_, json)| json);
        let api = self.route.api();
        let read = |api: Api| api.read(&self.head, readable.as_ref().unwrap_or(&body));
        let input = api.map(read).unwrap_or_default();
        Request {
            number: self.number,
            api,
            caller: self.origin.caller,
            side: self.origin.side,
            session: self.origin.session.clone(),
            subagent: self.origin.subagent.clone(),
            method: self.head.method.clone(),
            path: masked_target(&self.head),
            headers: masked_headers(&self.head),
            raw,
            body,
            model: input.model,
            stream: input.stream,
            system: input.system,
            messages: input.messages,
            tools: input.tools,
            violations: self.violations.clone(),
            answer: None,
            key: Key(key(&self.head).map(str::to_owned)),
        }
    }
}

/// Calls without a result, and results without a call, each with its id. The vendors refuse both.
pub(crate) fn unpaired(input: &Input) -> Vec<(&str, String)> {
    let (mut open, mut violations) = (Vec::new(), Vec::new());
    for message in &input.messages {
        open.extend(message.tool_calls());
        for result in message.tool_results() {
            match open.iter().position(|call| call.id == result.id) {
                Some(call) => drop(open.remove(call)),
                None if input.continues.is_some() => {}
                None => {
                    let id = result.id.as_str();
                    violations.push((id, format!("the tool result {id:?} has no call")));
                }
            }
        }
    }
    violations.extend(open.iter().map(|call| no_result(&call.name, &call.id)));
    violations
}

pub(crate) fn no_result<'a>(name: &str, id: &'a str) -> (&'a str, String) {
    (id, format!("the call {id:?} of {name} has no result"))
}

pub(crate) fn gist(messages: &[Message]) -> String {
    let new = crate::record::after_last_reply(messages);
    let results = new.iter().flat_map(Message::tool_results).map(|result| {
        let verb = if result.is_error { "failed" } else { "gave" };
        format!("{} {verb} {}", result.name, excerpt(&result.text))
    });
    let prompt = crate::callers::prompts(new).last();
    let said = prompt.or_else(|| new.iter().flat_map(Message::texts).last());
    let mut gist = Vec::from_iter(results);
    if prompt.is_some() || gist.is_empty() {
        gist.extend(said.map(excerpt));
    }
    gist.join(", ")
}

/// The start of a text, quoted. It ends between words, so that no key is cut past recognition.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 200;
    if text.len() <= LONGEST {
        return format!("{text:?}");
    }
    let start = &text[..text.floor_char_boundary(LONGEST)];
    let words = start.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    format!("{words:?}… ({} bytes)", text.len())
}

pub(crate) fn key(head: &Head) -> Option<&str> {
    let in_header = KEY_HEADERS.iter().find_map(|name| head.header(name));
    let in_header = in_header.map(|value| match value.split_once(' ') {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key,
        _ => value,
    });
    in_header.or_else(|| head.query("key"))
}

pub(crate) fn masked_target(head: &Head) -> String {
    match head.query("key") {
        Some(key) => (head.target).replace(&format!("key={key}"), &format!("key={MASKED}")),
        None => head.target.clone(),
    }
}

fn masked_headers(head: &Head) -> BTreeMap<String, String> {
    const SECRET_ENDINGS: [&str; 5] = ["key", "authorization", "token", "secret", "cookie"];
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in head.headers() {
        let is_secret = SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let value = if is_secret { MASKED } else { value };
        (headers.entry(name.to_owned()))
            .and_modify(|earlier| *earlier += &format!(", {value}"))
            .or_insert_with(|| value.to_owned());
    }
    headers
}
