//! A request as the journal keeps it. The full [`Request`] is built only for those who ask.

use std::collections::BTreeMap;

use rehearsal_support::journal::MASKED;
use rehearsal_wire::http::Head;
use serde_json::Value;

use crate::api::{Input, Route};
use crate::record::{Key, Origin, after_last_reply, excerpt, prompts};
use crate::{Message, Request};

const KEY_HEADERS: [&str; 4] = ["x-api-key", "x-goog-api-key", "api-key", "authorization"];

#[derive(Debug)]
pub(crate) struct Received {
    pub(crate) number: usize,
    pub(crate) head: Head,
    pub(crate) route: Route,
    pub(crate) body: Box<[u8]>,
    pub(crate) origin: Origin,
    pub(crate) violations: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// What is new in it, for the journal's line.
    pub(crate) gist: String,
}

impl Received {
    /// Whether it asked for a reply of the script's, for the agent itself.
    pub(crate) fn is_own(&self) -> bool {
        let is_main = self.origin.side.is_none() && matches!(self.route, Route::Generate(_));
        is_main && self.origin.subagent.is_none()
    }

    pub(crate) fn request(&self) -> Request {
        let body = serde_json::from_str(&String::from_utf8_lossy(&self.body)).unwrap_or_default();
        self.request_of(self.route.read(&self.head, &body), body)
    }

    /// For one who has parsed the body already.
    pub(crate) fn request_of(&self, input: Input, body: Value) -> Request {
        Request {
            number: self.number,
            api: self.route.api(),
            caller: self.origin.caller,
            side: self.origin.side,
            session: self.origin.session.clone(),
            subagent: self.origin.subagent.clone(),
            method: self.head.method.clone(),
            path: masked_target(&self.head),
            headers: masked_headers(&self.head),
            raw: String::from_utf8_lossy(&self.body).into_owned(),
            body,
            model: input.model,
            stream: input.stream,
            system: input.system,
            messages: input.messages,
            tools: input.tools,
            violations: self.violations.clone(),
            warnings: self.warnings.clone(),
            answer: None,
            key: Key(key(&self.head).map(str::to_owned)),
        }
    }
}

pub(crate) fn gist(messages: &[Message]) -> String {
    let new = after_last_reply(messages);
    let results = new.iter().flat_map(Message::tool_results).map(|result| {
        let verb = if result.is_error { "failed" } else { "gave" };
        format!("{} {verb} {}", result.name, excerpt(&result.text))
    });
    let prompt = prompts(new).last();
    let said = prompt.or_else(|| new.iter().flat_map(Message::texts).last());
    let mut gist = Vec::from_iter(results);
    if prompt.is_some() || gist.is_empty() {
        gist.extend(said.map(excerpt));
    }
    gist.join(", ")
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
    for (name, value) in &head.headers {
        let is_secret = SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let value = if is_secret { MASKED } else { value };
        (headers.entry(name.to_owned()))
            .and_modify(|earlier| *earlier += &format!(", {value}"))
            .or_insert_with(|| value.to_owned());
    }
    headers
}
