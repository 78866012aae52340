//! Reading a stream of events, and opening one with GET.

use std::time::Duration;

use rehearsal_support::journal::count;
use rehearsal_wire::mcp::http::{EVENT_STREAM, LAST_EVENT_HEADER};
use serde_json::Value;

use super::client::Response;
use super::endpoint::refusal;
use super::events::Events;
use super::link::{Link, media_type};
use crate::base::HostError;
use crate::mcp::rules;
use crate::mcp::transport::Arrival;

/// The wait before a stream is resumed, where the server names none. It is the npm SDK's.
const RETRY: Duration = Duration::from_secs(1);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);
/// After a read of more bytes, other tasks get their turn.
const BUSY: usize = 4096;

pub(super) struct Stream<'a> {
    link: &'a Link,
    /// What it was opened for.
    about: &'a str,
    response: Response,
    events: Events,
    ready: std::vec::IntoIter<Vec<u8>>,
    /// Why its connection broke, if it did.
    breakage: Option<String>,
    pub(super) messages: usize,
}

impl<'a> Stream<'a> {
    pub(super) fn new(link: &'a Link, about: &'a str, response: Response) -> Self {
        Self {
            link,
            about,
            response,
            events: Events::default(),
            ready: Default::default(),
            breakage: None,
            messages: 0,
        }
    }

    /// The next message, or `None` when the connection ends.
    pub(super) async fn next(&mut self) -> Result<Option<Value>, HostError> {
        let (link, limit) = (self.link, self.link.limits.message);
        loop {
            // A flood must not keep the runtime from its timers.
            tokio::task::coop::consume_budget().await;
            let data = self.ready.next();
            if data.as_ref().map_or(self.events.unspent, Vec::len) > limit {
                let why = format!("the stream brought over {limit} bytes without ending a message");
                return Err(link.broken(&rules::HTTP_RESPONSE, self.about, why));
            }
            match data.map(|it| link.parse(&it)).transpose()? {
                Some(Ok(message)) => {
                    self.messages += 1;
                    return Ok(Some(message));
                }
                Some(Err(why)) => {
                    let evidence = format!("{}: an event {why}", self.about);
                    link.cx.violation(&rules::HTTP_RESPONSE, evidence);
                }
                None => match self.response.read().await {
                    Ok(Some(bytes)) => {
                        self.ready = self.events.feed(&bytes).into_iter();
                        if bytes.len() > BUSY {
                            tokio::task::yield_now().await;
                        }
                    }
                    end => {
                        self.breakage = end.err();
                        return Ok(None);
                    }
                },
            }
        }
    }

    /// Hands on each message until the connection ends.
    pub(super) async fn drain(&mut self) -> Result<(), HostError> {
        while let Some(message) = self.next().await? {
            self.link.hand_on(Arrival::Message(message, None)).await;
        }
        Ok(())
    }

    /// How the connection ended, in words.
    pub(super) fn ending(&self) -> String {
        let after = count(self.messages, "message");
        match &self.breakage {
            Some(why) => format!("the stream broke off after {after} ({why})"),
            None if self.events.is_within_one() => {
                format!("the stream ended after {after}, within an event that no blank line ends")
            }
            None => format!("the stream ended after {after}"),
        }
    }

    pub(super) fn can_resume(&self) -> bool {
        self.events.last_id.is_some()
    }

    /// Waits as long as the server has asked, and connects again.
    pub(super) async fn resume(&mut self, version: &str) -> Result<(), HostError> {
        tokio::time::sleep(self.events.retry.unwrap_or(RETRY).max(SHORTEST_RETRY)).await;
        self.events.restart();
        self.response = get(self.link, version, self.events.last_id.as_deref()).await?;
        Ok(())
    }
}

/// Opens a stream of a legacy server. Any other response is an error.
pub(super) async fn get(
    link: &Link,
    version: &str,
    after: Option<&str>,
) -> Result<Response, HostError> {
    let mut headers = link.headers(version);
    headers.set("accept", EVENT_STREAM);
    if let Some(id) = after {
        headers.set(LAST_EVENT_HEADER, id);
    }
    let mut response = link.endpoint.send("GET", &headers, &[]).await?;
    match (response.status(), media_type(&response)) {
        (200, kind) if kind == EVENT_STREAM => Ok(response),
        (200, kind) => Err(refusal(200, format!("the content type is {kind:.80?}"))),
        _ => {
            let body = link.explanation(&mut response).await;
            Err(link.refused(&response, &body))
        }
    }
}
